"""An item's screen in a real browser, and what its forms refuse."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.live.rig import days_ago, sale
from tests.web.steps import click, go_back, said, save, undo


def test_an_item_takes_counts_and_receipts_and_each_can_be_undone(site, tabs):
    page = tabs("/item?location=main&sku=S1")
    on_hand = page.locator(".tiles b").first
    expect(page.locator("path.band, path.bars.alert")).to_have_count(2)
    for counted in ("16", "160"):
        save(page, "count", {"On the shelf": counted})
        expect(on_hand).to_have_text(counted)
    expect(page.get_by_role("img", name="Projected stock of S1")).to_be_visible()
    undo(page)
    expect(on_hand).to_have_text("16")
    save(page, "count", {"On the shelf": 16000})
    go_back(page, "far more than S1 usually has")

    save(page, "receipt", {"Quantity": 100})
    expect(on_hand).to_have_text("116")
    save(page, "receipt", {"Quantity": 100})
    go_back(page, "100 were booked in at")
    page.goto("/activity?q=S1")
    expect(page.locator("tbody .what span")).to_contain_text(["Received 100", "Undone", "Counted 160", "Counted 16"])
    click(page, "Undo: Received 100 of S1.")
    expect(said(page)).to_have_text("Undone: Received 100 of S1.")
    assert site.point("S1").json()["on_hand"] == 16


def test_settings_are_set_cleared_and_undone(site, tabs):
    page, before = tabs("/item?location=main&sku=S4"), site.point("S4").json()["reorder_point"]
    save(page, "settings", {"Lead time": 14, "Service level": "0,975", "Delivery days": "Friday and Tuesday"})
    expect(said(page)).to_have_text("Changed S4: lead time, days 14; delivery days tue, fri; service level 97.5%.")
    assert site.point("S4").json()["reorder_point"] > before + 60
    save(page, "settings", {"Lead time": "", "Service level": "", "Delivery days": ""})
    expect(said(page)).to_contain_text("cleared")
    assert site.point("S4").json()["reorder_point"] == before
    undo(page)
    expect(page.get_by_label("Lead time")).to_have_value("14")

    page.get_by_label("When it is out").select_option("Customers wait")
    save(page, "settings", {"fill rate": 98, "working days": 3, "holidays": "2030-08-05 to 2030-08-16"})
    expect(page.get_by_label("Lead time")).to_have_value("")
    expect(page.get_by_label("Service level")).to_have_value("")
    expect(page.locator("#count")).to_contain_text("promised")


def test_at_every_location_skips_none(site, tabs):
    site.live.send({"type": "item", "sku": "S6", "location": "fair", "pack_size": 5})
    page = tabs("/item?location=main&sku=S6")
    page.get_by_label("At every location").check()
    save(page, "settings", {"Pack size": 12})
    expect(said(page)).to_contain_text("at every location")
    other = tabs("/item?location=fair&sku=S6")
    expect(other.get_by_label("Pack size")).to_have_value("12")
    save(other, "settings", {"Pack size": ""})
    expect(said(other)).to_contain_text("is set for every location")
    undo(page)
    other.reload()
    expect(other.get_by_label("Pack size")).to_have_value("5")


def test_the_coming_months_follow_a_promotion_an_own_forecast_and_the_end_of_a_season(site, tabs):
    page = tabs("/item?location=main&sku=S7")
    third = (days_ago(0).date().replace(day=1) + timedelta(70)).replace(day=1)
    days, last = {"First day": third, "Last day": third + timedelta(9)}, (third + timedelta(31)).replace(day=1)
    month = page.locator("#months td b").nth(2)
    usual = month.inner_text()
    assert float(usual) == pytest.approx(10 * (last - third).days, rel=0.15)

    save(page, "plan", days | {"Extra sales": 200})
    expect(page.locator("#lists")).to_contain_text("sales × 3")
    assert float(month.inner_text()) == pytest.approx(float(usual) + 200, rel=0.1)
    page.get_by_role("button", name="Remove").click()
    expect(month).to_have_text(usual)
    save(page, "forecast", days | {"Last day": last - timedelta(1), "Units a day": 40})
    expect(month).to_have_text(f"{40 * (last - third).days:,}")
    undo(page)
    save(page, "season", {"Last day of sale": third - timedelta(1), "On sale again": last})
    expect(month).to_have_text("0")


def test_todays_spike_shows_what_has_sold_by_now(site, tabs):
    site.live.send(sale("S8", "rush", 60))
    page = tabs("/item?location=main&sku=S8")
    site.live.send(sale("S8", "more", 25))
    expect(page.locator("#lists")).to_contain_text("sold 85 so far")


SOON, SOONER = str(days_ago(-9).date()), str(days_ago(-2).date())


@pytest.mark.parametrize(
    ("action", "form", "cause"),
    [
        ("count", {"on_hand": "many"}, "“On the shelf now” has “many”, which is not a number."),
        ("count", {"on_hand": "nan"}, "not a number"),
        ("count", {"on_hand": "1,200"}, "could mean 1200 or 1.200"),
        ("count", {"on_hand": ""}, "Enter a number for “On the shelf now”."),
        ("count", {"on_hand": "9" * 400}, "cannot be above 1,000,000,000"),
        ("receipt", {"quantity": "-1"}, "“Quantity received” cannot be below 0."),
        ("plan", {"start": SOON, "end": SOONER}, "The last day is before the first."),
        ("plan", {"start": "0027-01-01", "end": SOON}, "“First day” is in the year 27."),
        ("settings", {"service_level": "100"}, "“Service level, %” must be above 1 and below 100"),
        ("settings", {"order_days": "someday"}, "“Order days” must name each day"),
        ("settings", {"supplier_holidays": "August"}, "like “2027-08-02 to 2027-08-20"),
        ("settings", {"pack_size": "0"}, "“Pack size” must be above 0"),
        ("settings", {"name": "x" * 300}, "at most 256 characters"),
        ("settings", {"min_stock": "50", "max_stock": "20"}, "more than “Most stock”, 20"),
        ("settings", {"service_level": "90", "fill_rate": "90"}, "not both"),
        ("details", {"of": '["supplier","Mill"]', "email": "mill"}, "not an email address"),
        ("approve", {"offer": '["main","S5",0,0]', "quantity": "0"}, "above 0"),
        ("dismiss", {"offer": "{"}, "Reload"),
    ],
)
def test_a_bad_form_says_why_in_a_planners_words_and_sends_nothing(site, action, form, cause):
    site.live.settle()
    before = site.live.offsets()[1]
    answer = site.client.post(f"/actions/{action}", data={"series": '["main","S5"]'} | form)
    assert answer.status_code == 422 and cause in answer.json()["detail"]
    assert site.live.offsets()[1] == before


def test_a_request_that_is_sent_again_counts_once_and_a_corrected_one_is_no_conflict(site):
    form = {"series": '["main","S9"]', "attempt": "1"}
    for on_hand in (16, 60):
        assert site.client.post("/actions/count", data=form | {"on_hand": on_hand}).json()["state"] == "done"
    for _ in range(2):
        assert site.client.post("/actions/receipt", data=form | {"quantity": 5}).json()["state"] == "done"
    assert site.point("S9").json()["on_hand"] == 65
