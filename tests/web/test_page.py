"""The screens of the whole shop in a real browser: locations, anomalies, feeds and items, and all on a phone."""

from playwright.sync_api import expect

from tests.live.rig import days_ago, sale
from tests.web.planner import VIEWS
from tests.web.steps import go_ahead, said, save, undo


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


def test_the_list_of_items_counts_real_orders_and_no_advice(site, tabs):
    site.stock("listed advised", 20)
    site.stock("listed ordered", 20)
    site.live.send({"type": "order", "sku": "listed ordered", "order_id": "listed", "quantity": 40})
    expect(tabs("/items?q=listed").locator("[data-label='On order']")).to_have_text(["–", "40"])
