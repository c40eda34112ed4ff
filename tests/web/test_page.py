"""The planner's page in a real browser: on SQLite, and on Kafka with two shards where that could differ."""

import codecs
import csv
import io
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import polars as pl
import pytest
from playwright.sync_api import expect

from restock.runtime.records import partition_of
from scripts.servers import HOST, Redis, free_port
from tests.live.fixtures import installation_in
from tests.live.rig import RESTOCK, count, days_ago, eventually, sale
from tests.web.planner import ODD_NAMES, history, running
from tests.web.serving import serving
from tests.web.steps import click, freeze, go_ahead, go_back, idle, names, said, save, tab_to, undo

SERIES = [(location, f"S{number}") for location in ("main", "fair", "quiet") for number in range(16)]
VIEWS = (
    *("/", "/overview", "/attention", "/attention?list=held-back", "/orders", "/on-order", "/items", "/unusual"),
    *("/item?location=main&sku=S1", "/activity", "/suppliers", "/locations", "/feeds"),
)
on_kafka = pytest.mark.parametrize("site", ["kafka"], indirect=True, scope="module")


def sold(location, sku, day):
    odd = {("fair", 3): 60, ("quiet", 1): 0, ("main", "S1", 2): 100, ("main", "S2", 4): 70, ("main", "S3", 12): 50}
    return odd.get((location, sku, day), odd.get((location, day), 10))


@pytest.fixture(scope="module")
def site(request, tmp_path_factory):
    request.param = getattr(request, "param", "sqlite")
    with running(installation_in(request, tmp_path_factory.mktemp("page")), history(SERIES, sold)) as site:
        yield site


def test_lines_are_by_supplier_with_most_money_at_risk_first_and_can_be_narrowed(site, tabs):
    for sku, supplier, price in (("rank cheap", "Low", 1), ("rank middle", "High", 5), ("rank dear", "High", 50)):
        site.stock(sku, 20, supplier=supplier, price=price)
    page = tabs("/?q=rank")
    expect(page.locator("section h2")).to_have_text(["High", "Low"])
    expect(names(page)).to_have_text(["rank dear", "rank middle", "rank cheap"])
    page.get_by_label("Supplier").select_option("Low")
    expect(names(page)).to_have_text(["rank cheap"])
    page.get_by_label("Supplier").select_option("")
    page.get_by_label("Search").fill("RANK mid")
    expect(names(page)).to_have_text(["rank middle"])


def test_a_long_list_is_paged_and_exported_whole(site, tabs):
    skus = [f"long {number}" for number in range(230)]
    terms = {"type": "item", "location": "far", "supplier": "Long", "expected_daily_demand": 10}
    site.live.send(*(terms | {"sku": sku, "price": 1 + rank} for rank, sku in enumerate(skus)))
    site.live.send(*(count(sku, 20, location="far") for sku in skus))
    page = tabs("/?location=far")
    expect(names(page)).to_have_text(skus[:29:-1])
    page.get_by_role("link", name="Next").click()
    expect(names(page)).to_have_text(skus[29::-1])
    assert site.client.get("/order_now.csv?supplier=Long").text.count("far,long") == 230


def test_a_double_click_and_a_second_tab_order_once(site, tabs):
    site.stock("twice", 20, supplier="Twice")
    site.stock("twice over", 30, supplier="Twice")
    first, second = tabs("/?q=twice"), tabs("/?q=twice")
    freeze(second)
    first.get_by_label("Quantity of twice", exact=True).fill("277")
    first.get_by_label("Approve twice", exact=True).dblclick()
    expect(said(first)).to_contain_text("Ordered 277 of twice on PO-")
    expect(names(first)).to_have_text(["twice over"])
    for button in ("Approve", "Dismiss"):
        with second.expect_response(f"**/actions/{button.lower()}") as answer:
            click(second, f"{button} twice")
        assert answer.value.status == 409 and "ordered already" in answer.value.json()["detail"]
        idle(second)
    assert (site.ordered("twice"), site.ordered("twice over")) == ([277], [])


def test_the_keyboard_is_enough_and_a_second_enter_does_nothing(site, tabs):
    site.stock("keys one", 10)
    site.stock("keys two", 30)
    page = tabs("/")
    page.keyboard.type("/keys")
    expect(names(page)).to_have_text(["keys one", "keys two"])
    tab_to(page, "Quantity of keys one")
    page.keyboard.type("30000\n")
    expect(page.get_by_role("dialog")).to_contain_text("times the")
    page.keyboard.press("Enter")
    idle(page)
    page.keyboard.press("Control+a")
    page.keyboard.type("300\n")
    expect(names(page)).to_have_text(["keys two"])
    page.keyboard.press("Enter")
    tab_to(page, "Dismiss keys two")
    page.keyboard.press("Enter")
    expect(names(page)).to_have_count(0)
    assert (site.ordered("keys one"), site.ordered("keys two")) == ([300], [])
    assert site.listed("/triggers", q="keys") == []


def test_an_unusual_quantity_is_asked_about_and_a_small_one_leaves_the_need_on_the_list(site, tabs):
    site.stock("doubt", 0, pack_size=6, min_order=12)
    page = tabs("/?q=doubt")
    quantity = page.get_by_label("Quantity of doubt")
    advised = quantity.input_value()
    quantity.click()
    page.mouse.wheel(0, 300)
    expect(quantity).to_have_value(advised)
    for typed, question in (
        ("100", "not whole packs of 6, as 96 and 102 are"),
        ("6", "under the smallest order of 12"),
    ):
        quantity.fill(typed)
        click(page, "Approve doubt")
        go_back(page, question)
    click(page, "Approve doubt")
    go_ahead(page, f"far below the {advised} advised")
    expect(quantity).to_have_value(str(int(advised) - 6))
    click(page, "Approve doubt")
    go_back(page, "6 were ordered today")
    assert site.ordered("doubt") == [6]


def test_totals_follow_what_is_typed_and_lines_with_no_cost_are_named(site, tabs):
    site.stock("sum one", 20, supplier="Sum", unit_cost=2, price_breaks="1000: 1.5")
    site.stock("sum two", 20, supplier="Sum", name="Crème brûlée")
    page = tabs("/?supplier=Sum")
    for typed, total in (("10,5", "21.00"), ("1 200", "1,800.00")):
        page.get_by_label("Quantity of sum one").fill(typed)
        expect(page.locator("[data-advised], [data-line-cost], [data-total]")).to_contain_text([total] * 3)
    expect(page.locator("#uncosted")).to_contain_text("1 line with no cost: Crème brûlée")
    page.get_by_label("Search").fill("CREME")
    expect(names(page)).to_have_text(["Crème brûlée"])
    assert "Crème brûlée" in site.client.get("/order_now.csv?q=creme").content.decode().removeprefix("\ufefflocation")
    assert site.client.get("/order_now.csv?q=creme").content.startswith(codecs.BOM_UTF8)


def test_a_dismissal_is_listed_as_held_back_and_can_be_lifted(site, tabs):
    site.stock("held", 0)
    page = tabs("/?q=held")
    click(page, "Dismiss held")
    expect(names(page)).to_have_count(0)
    undo(page)
    click(page, "Dismiss held")
    expect(names(page)).to_have_count(0)
    page.goto("/attention?q=held")
    expect(page.locator("#running-out")).to_contain_text("The shelf will be empty")
    page.goto("/attention?list=held-back&q=held")
    click(page, "Put back held")
    expect(page.locator("#held-back")).to_have_count(0)
    page.goto("/?q=held")
    expect(names(page)).to_have_text(["held"])


def test_what_needs_attention_is_listed_with_its_remedy(site, tabs):
    site.stock("late", 0)
    site.stock("capped", 30, max_stock=40, pack_size=100)
    site.stock("souring", 0, shelf_life_days=30, unit_cost=2)
    site.live.send(
        {"type": "order", "sku": "late", "order_id": "L/1", "quantity": 900, "due": str(days_ago(-6).date())},
        count("souring", 500, lots={str(days_ago(-2).date()): 500}),
    )
    page = tabs("/attention?q=late")
    expect(page.locator("#running-out")).to_contain_text("expedite order L/1")
    page.get_by_role("link", name="L/1").click()
    expect(page.locator("h1")).to_have_text("L/1")
    page.goto("/attention?list=held-back&q=capped")
    expect(page.locator("#held-back")).to_contain_text("would pass your maximum of 40")
    page.goto("/attention?list=expiring&q=souring")
    assert 400 < int(page.locator("[data-label='Left over']").inner_text()) < 500


def test_while_the_engine_is_away_an_action_is_pending_and_can_be_corrected(site, tabs):
    site.stock("waiting", 20)
    page = tabs("/?q=waiting")
    with site.engine_away():
        for quantity in ("400", "300"):
            page.get_by_label("Quantity of waiting").fill(quantity)
            click(page, "Approve waiting")
            expect(said(page)).to_contain_text(f"Pending: Ordered {quantity} of waiting")
            expect(page.locator("form.offer .tag")).to_have_text("pending")
            if quantity == "400":
                page.locator("#pending").get_by_role("button", name="Undo").click()
                idle(page)
    expect(page.locator("#pending, form.offer")).to_have_count(0)
    (order,) = site.listed("/purchase-orders", sku="waiting")
    assert [line["open"] for line in order["lines"] if line["sku"] == "waiting"] == [300]


def test_it_updates_by_itself_and_keeps_what_was_typed(site, tabs):
    site.stock("moving", 20, price=1)
    page = tabs("/?q=moving")
    page.get_by_text("Why").click()
    (quantity := page.get_by_label("Quantity of moving", exact=True)).fill("33")
    site.live.send(sale("moving", "1", 3))
    site.stock("moving too", 20, price=9)
    expect(names(page)).to_have_text(["moving too", "moving"])
    expect(page.locator("[data-label='On hand']")).to_have_text(["20", "17"])
    expect(quantity).to_have_value("33")
    expect(quantity).to_be_focused()
    expect(page.locator("details[open]")).to_contain_text("The position is 17")
    page.get_by_role("link", name="moving", exact=True).click()
    page.goto("/?q=moving")
    expect(quantity).to_have_value("33")


def test_any_name_stays_text_on_the_page_and_in_exports(site, tabs):
    for name in ODD_NAMES:
        site.stock(name, 20, location="a:b/c", supplier="<b>odd</b>", category="odd")
    page = tabs("/?q=odd")
    assert sorted(names(page).all_text_contents()) == sorted(ODD_NAMES)
    expect(page.locator("section h2")).to_have_text("<b>odd</b>")

    page.get_by_label("Quantity of =1+1").fill("5")
    exports = {}
    for form in ("CSV", "Excel"):
        with page.expect_download() as download:
            page.get_by_role("link", name=form).click()
        exports[form] = download.value.path().read_bytes()
    rows = {
        row["sku"]: row["quantity"]
        for row in csv.DictReader(io.StringIO(exports["CSV"].decode("utf-8-sig"), newline=""))
    }
    assert rows["'=1+1"] == "5" and len(rows) == len(ODD_NAMES)
    assert sorted(pl.read_excel(exports["Excel"])["sku"]) == sorted(ODD_NAMES)

    for link in [link.get_attribute("href") for link in names(page).all()]:
        assert site.client.get(link).status_code == 200
    page.get_by_label("Quantity of =1+1").fill("200")
    page.get_by_role("button", name="Approve these").click()
    go_ahead(page, f"<b>odd</b>: order {len(ODD_NAMES)} lines?")
    expect(said(page)).to_contain_text(f"Ordered {len(ODD_NAMES)} lines on PO-")
    page.get_by_role("link", name="Open the order").click()
    assert sorted(page.locator("#lines a").all_text_contents()) == sorted(ODD_NAMES)
    site.live.settle()
    assert {order["sku"] for order in site.live.read("orders") if order["location"] == "a:b/c"} == set(ODD_NAMES)
    page.goto("/on-order?q=script")
    page.locator("tbody a").first.click()
    expect(page.locator("h1")).to_have_text(ODD_NAMES[0])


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


def test_a_mistyped_closure_is_asked_about_and_can_be_removed(site, tabs):
    site.stock("shut", 20, location="kiosk")
    page = tabs("/locations")
    page.get_by_label("Where").select_option("kiosk")
    save(page, "closure", {"First day": days_ago(0).date(), "Last day": "2199-01-01"})
    go_ahead(page, "days.")
    held = tabs("/attention?list=held-back&q=kiosk")
    expect(held.locator("#held-back")).to_contain_text("closed for months")
    page.get_by_role("button", name="Remove: kiosk").click()
    expect(page.locator("#closures")).to_contain_text("None ahead")
    assert site.point("shut", "kiosk").json()["status"] == "ok"


def test_anomalies_are_ranked_folded_by_store_and_can_be_judged(site, tabs):
    page = tabs("/unusual")
    rows = page.locator("tbody tr")
    expect(rows.locator("a")).to_have_text(["16 items at fair", "S1", "S2", "S3"])
    expect(rows.last.get_by_role("button")).to_have_text(["One-off"])  # Its period is sealed.
    rows.last.get_by_role("button").click()
    expect(said(page)).to_contain_text("Its whole week is left out.")
    expect(rows.last.get_by_role("button", pressed=True)).to_have_text("One-off")
    undo(page)
    expect(rows.last.get_by_role("button", pressed=True)).to_have_count(0)
    for row, verdict in ((0, "One-off"), (2, "New normal")):
        rows.nth(row).get_by_role("button", name=verdict).click()
        expect(rows.nth(row).get_by_role("button", pressed=True)).to_have_text(verdict)
    assert [each["verdict"] for each in site.listed("/anomalies", location="fair")] == ["one_off"] * 16
    assert [each["verdict"] for each in site.listed("/anomalies", location="main")] == [None, "new_normal", None]
    undo(page)
    expect(rows.nth(2).get_by_role("button", pressed=True)).to_have_count(0)
    rows.first.get_by_role("link").click()
    expect(rows).to_have_count(16)


def test_todays_spike_shows_what_has_sold_by_now(site, tabs):
    site.live.send(sale("S8", "rush", 60))
    page = tabs("/item?location=main&sku=S8")
    site.live.send(sale("S8", "more", 25))
    expect(page.locator("#lists")).to_contain_text("sold 85 so far")


def test_feeds_show_silent_locations_and_rejects(site, tabs):
    site.live.send(sale("<i>unsold</i>", "1", -1))
    page = tabs("/feeds")
    expect(page.locator("#silent .urgent")).to_have_text("quiet")
    expect(page.locator("#rejected")).to_contain_text("<i>unsold</i>")
    expect(page.locator("#shards tr")).to_have_count(2)


def test_every_view_fits_a_phone(site, tabs):
    site.stock("W" * 200, 20, location="L" * 100, supplier="S" * 100, unit_cost=123456)
    order = {"type": "order", "sku": "W" * 200, "location": "L" * 100, "order_id": "N" * 100, "quantity": 1}
    site.live.send(order)
    page = tabs("/")
    page.set_viewport_size({"width": 360, "height": 740})
    of_order = [f"/order?number={'N' * 100}{to}" for to in ("", "&to=receive", "&to=change")]
    for path in (*VIEWS, f"/item?location={'L' * 100}&sku={'W' * 200}", f"/supplier?name={'S' * 100}", *of_order):
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path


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


@on_kafka
def test_approvals_sent_to_two_servers_while_the_worker_is_away_order_once_under_numbers_of_their_own(site, tabs):
    for sku in ("away", "away too"):
        site.stock(sku, 20, supplier=sku)
    same, other = (each.input_value() for each in tabs("/?q=away").locator("[name=offer]").all())
    with serving(site.live) as second, ThreadPoolExecutor() as pool:
        assert second.get("/purchase-orders").is_success
        (worker := site.live.workers[-1].process).terminate()
        worker.wait()
        posts = [(site.client, same), (second, other), (second, same)]
        answers = pool.map(lambda to: to[0].post("/actions/approve", data={"offer": to[1], "quantity": 250}), posts)
        assert {answer.status_code for answer in answers} <= {202, 409}
    site.live.worker().ready()
    assert (site.ordered("away"), site.ordered("away too")) == ([250], [250])
    assert sorted(order["supplier"] for order in site.listed("/purchase-orders", q="away")) == ["away", "away too"]


@on_kafka
def test_a_suppliers_minimum_is_reached_across_shards_and_makes_one_order(site, tabs):
    low, other = (next(sku for sku in map("min {}".format, range(9)) if partition_of(sku, 2) == n) for n in (0, 1))
    terms = {"supplier": "Minimum", "unit_cost": 1, "min_order_value": 2000}
    site.stock(low, 20, **terms, max_stock=600)
    site.stock(other, 800, **terms | {"unit_cost": 10})
    page = tabs("/?supplier=Minimum")
    expect(names(page)).to_have_text([low, other])
    click(page, "Approve these 2")
    go_ahead(page, "order 2 lines")
    page.get_by_role("link", name="Open the order").click()
    (order,) = site.listed("/purchase-orders", supplier="Minimum")
    assert len(order["lines"]) == 2 and 2000 <= order["total"] < 2010
    page.get_by_role("link", name="Receive").click()
    click(page, "Book the delivery")
    expect(said(page)).to_have_text(f"Received 2 lines of {order['number']}.")
    undo(page)
    assert site.purchase_order(order["number"])["status"] == "open"


@on_kafka
def test_a_reader_sees_everything_and_is_offered_no_action(site, tabs):
    site.stock("read only", 20)
    with serving(site.live, RESTOCK_READ_TOKEN="r" * 16, RESTOCK_WRITE_TOKEN="w" * 16) as client:
        page = tabs(f"{client.base_url}/items?q=read%20only")
        page.locator("[name=token]").fill("r" * 16)
        page.keyboard.press("Enter")
        expect(page.locator("h1").filter(has_text="Items")).to_be_visible()
        expect(page.get_by_label("Search")).to_have_value("read only")
        for path in VIEWS:
            page.goto(f"{client.base_url}{path}")
            expect(page.get_by_role("button")).to_have_text(["Sign out"])
        assert client.post("/actions/count", headers={"Authorization": "Bearer " + "r" * 16}).status_code == 403
        assert [client.get(path).status_code for path in ("/order_now.csv", "/triggers")] == [401, 401]


@on_kafka
def test_feeds_show_each_shard_and_its_rejects(site, tabs):
    site.live.send(b"not an event")
    page = tabs("/feeds")
    expect(page.locator("#rejected")).to_contain_text("not a valid event")
    expect(page.locator("#shards tr")).to_have_count(3)


def test_with_redis_down_the_page_and_the_api_say_so(live, local_servers):
    with local_servers(), Redis(live.folder / "redis") as redis, serving(live, RESTOCK_REDIS=redis.url) as client:
        assert "Waiting for the worker" in client.get("/").text
        redis.kill()
        page = client.get("/", headers={"Accept": "text/html"})
        assert page.status_code == 503 and "Redis is not answering" in page.text and "/page.js" in page.text
        assert client.get("/triggers").status_code == 503


def test_the_live_demo_orders_by_itself_and_leaves_nothing_behind(live, browser):
    port, log = free_port(), live.folder / "demo.log"
    with log.open("w") as file:
        command = [*RESTOCK, "demo", "--live", f"--port={port}"]
        demo = subprocess.Popen(command, env=live.environment, stdout=file, stderr=file)
    try:
        eventually(lambda: "Open http" in log.read_text() or demo.poll() is not None, "the demo to start")
        with browser.new_page() as page:
            page.goto(f"http://{HOST}:{port}/on-order")
            expect(page.locator("tbody")).to_contain_text("Drinks wholesaler")
            page.get_by_role("link", name="To order").click()
            expect(page.locator("section h2").filter(has_text="Dry goods importer")).to_be_visible()
    finally:
        demo.send_signal(signal.SIGINT)
        status = demo.wait(60)
    assert status == 0 and "Traceback" not in log.read_text(), log.read_text()
    assert not list(live.redis.scan_iter(f"{live.prefix}*"))
    eventually(
        lambda: all(live.prefix not in name for name in live.admin.list_topics(timeout=30).topics), "no topic", 30
    )


def test_the_list_of_items_counts_real_orders_and_no_advice(site, tabs):
    site.stock("listed advised", 20)
    site.stock("listed ordered", 20)
    site.live.send({"type": "order", "sku": "listed ordered", "order_id": "listed", "quantity": 40})
    expect(tabs("/items?q=listed").locator("[data-label='On order']")).to_have_text(["–", "40"])
