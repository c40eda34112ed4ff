"""Purchase orders from approval to delivery: in a browser, in the API, and as files for the supplier."""

import codecs
import csv
import io
from urllib.parse import parse_qs, urlsplit

import polars as pl
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from tests.live.embedded import Embedded
from tests.live.rig import arriving, count, days_ago, eventually
from tests.web.planner import ODD_NAMES, Site, history, running
from tests.web.serving import serving
from tests.web.steps import click, fill, go_ahead, go_back, idle, names, said, save, undo


def order(number, sku, quantity, **fields):
    return {"type": "order", "order_id": number, "sku": sku, "quantity": quantity, **fields}


def receipt(number, sku, quantity):
    return {"type": "receipt", "id": number, "order_id": number, "sku": sku, "quantity": quantity}


def figures(site, number):
    return [(line["quantity"], line["received"], line["open"]) for line in site.purchase_order(number)["lines"]]


def pdf_text(content):
    return "\n".join(page.extract_text() for page in PdfReader(io.BytesIO(content)).pages)


def number_of(page):
    page.get_by_role("link", name="Open the order").click()
    page.wait_for_url("**/order?*")
    return page.locator("h1").inner_text()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """It starts with three orders that the engine has long forgotten."""
    past = [
        ([{"type": "item", "sku": "oats", "supplier": "Old mill", "lead_time_days": 4}], 200),
        ([order("OLD-1", "oats", 100)], 200),
        ([receipt("OLD-1", "oats", 100)], 196),
        ([order("OLD-2", "oats", 100)], 190),
        ([receipt("OLD-2", "oats", 70), order("OLD-2", "oats", 70, short_closed=30)], 182),
        ([order("OLD-3", "oats", 500), order("OLD-3", "oats", 0)], 180),
    ]
    days = [*((events, arriving(days_ago(day))) for events, day in past), *history([("main", "oats")])]
    with running(Embedded(tmp_path_factory.mktemp("orders")), days) as site:
        yield site


def test_lines_approved_before_an_order_is_sent_share_its_number_and_each_address_has_its_own(site, tabs):
    for sku, location in (("join a", "north"), ("join b", "north"), ("join c", "north"), ("join a", "south")):
        site.stock(sku, 20, location, supplier="Joiner", unit_cost=1)
    page = tabs("/?supplier=Joiner")
    for label in ("join a at north", "join b at north", "join a at south"):
        click(page, f"Approve {label}")
        expect(said(page)).to_contain_text(label)
    south, north = site.listed("/purchase-orders", supplier="Joiner")
    assert [[line["sku"] for line in each["lines"]] for each in (north, south)] == [["join a", "join b"], ["join a"]]

    sending = tabs(f"/order?number={north['number']}")
    with sending.expect_download():
        sending.get_by_role("link", name="PDF").click()
    expect(said(sending)).to_have_text(f"Marked {north['number']} as sent.")
    click(page, "Approve join c at north")
    expect(said(page)).to_contain_text("join c")
    assert number_of(page) > south["number"] > north["number"]


def test_no_number_is_used_again_after_a_backup_is_restored(tmp_path, browser):
    def approve(site, sku):
        site.settle()
        with browser.new_context(base_url=str(site.client.base_url)) as context:
            (page := context.new_page()).goto("/")
            click(page, f"Approve {sku}")
            return number_of(page)

    with running(Embedded(tmp_path), []) as site:
        for sku in ("rye", "spelt"):
            site.stock(sku, 20, supplier="Mill")
        numbers = [approve(site, "rye")]
        site.settle()
        site.live.run("backup", backup := tmp_path / "shop.backup")
        for name in ("one", "two"):
            site.live.run("restore", backup, "--data", tmp_path / name)
    for name in ("one", "two"):
        with running(Embedded(tmp_path, tmp_path / name), []) as restored:
            numbers.append(approve(restored, "spelt"))
    assert [number[:9] for number in numbers] == ["PO-00001", "PO-00002-", "PO-00002-"]
    assert numbers[1] != numbers[2]


def test_the_minimum_counts_what_was_approved_today_and_going_under_it_is_asked_about(site, tabs):
    terms = {"supplier": "Least", "unit_cost": 2, "min_order_value": 900}
    site.stock("least a", 20, **terms, max_stock=200)
    site.stock("least b", 500, **terms)
    page = tabs("/?supplier=Least")
    expect(page.locator(".minimum")).to_have_text("Minimum order 900.00. Subtotal: 900.00")
    click(page, "Approve least a")
    expect(names(page)).to_have_text(["least b"])
    expect(page.locator(".minimum")).to_contain_text("approved today: 900.00")
    quantity = page.get_by_label("Quantity of least b")
    quantity.fill(str(int(quantity.input_value()) - 50))
    expect(page.locator(".minimum")).to_contain_text("800.00, 100.00 short")
    click(page, "Approve least b")
    go_ahead(page, "comes to 800.00, under its minimum of 900.00")
    assert site.purchase_order(number_of(page))["total"] == 800
    expect(page.locator("#warnings")).to_contain_text("100.00 short")


def test_goods_that_came_on_the_day_of_their_order_still_count_towards_the_minimum(site, tabs):
    terms = {"supplier": "Prompt", "unit_cost": 2, "min_order_value": 900}
    site.stock("prompt a", 20, **terms, max_stock=200)
    site.stock("prompt b", 500, **terms)
    click(tabs("/?supplier=Prompt"), "Approve prompt a")
    site.settle()
    (order,) = site.listed("/purchase-orders", supplier="Prompt")
    site.live.send({"type": "receipt", "id": "1", "sku": "prompt a", "quantity": 200, "order_id": order["number"]})
    expect(tabs("/?supplier=Prompt").locator(".minimum")).to_contain_text("400.00 approved today: 900.00")


def test_the_supplier_gets_its_own_codes_packs_and_a_total_and_nothing_internal(site, tabs):
    site.stock("flour", 20, supplier="Młyn", name="Mąka żytnia", supplier_sku="0042", pack_size=25, unit_cost=0.845)
    site.stock("tea", 20, supplier="Młyn", name="=緑茶 <b>")
    page = tabs("/locations")
    fill(
        page.locator("form", has_text="Your business"), {"name": "Café Zoë", "Currency": "€", "Address": "1 Quay\nCork"}
    )
    click(page, "Save Your business")
    expect(said(page)).to_contain_text("Changed the details")
    page.goto("/supplier?name=Młyn")
    fill(page.locator("form", has_text="Contact"), {"Email": "orders@mill.example", "Our account": "K-17"})
    click(page, "Save Contact")
    expect(said(page)).to_contain_text("Changed the details")
    page.goto("/?supplier=Młyn")
    fill(page, {"Quantity of Mąka": 275, "Quantity of =緑茶": 200})
    click(page, "Approve these 2")
    go_ahead(page, "order 2 lines")
    path = f"/purchase-orders/{(number := number_of(page))}"
    site.live.send({"type": "item", "location": "main", "sku": "flour", "unit_cost": 9})
    assert site.purchase_order(number)["total"] == 232.38

    text = pdf_text(site.client.get(f"{path}.pdf").content)
    for words in (number, "Café Zoë", "Cork", "K-17", "0042", "Mąka żytnia", "<b>", "11 × 25", "0.845", "€ 232.38"):
        assert words in text
    assert not any(word in text.lower() for word in ("main", "stock", "reorder", "risk", "forecast"))
    content = site.client.get(f"{path}.csv").content
    assert content.startswith(codecs.BOM_UTF8)
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert [(row["name"], row["packs"], row["quantity"]) for row in rows] == [
        ("'=緑茶 <b>", "", "200"),
        ("Mąka żytnia", "11", "275"),
    ]
    cells = pl.read_excel(site.client.get(f"{path}.xlsx").content, has_header=False, infer_schema_length=0).rows()
    assert ("0042", "flour", "Mąka żytnia", "11", "25", "275", "0.845", "232.38") in [row[:8] for row in cells]
    assert "=緑茶 <b>" in [row[2] for row in cells]
    mail = urlsplit(page.get_by_role("link", name="Email").get_attribute("href"))
    assert mail.path == "orders@mill.example"
    assert "275 x Mąka żytnia (0042), 11 packs of 25" in parse_qs(mail.query)["body"][0]


def test_a_delivery_is_received_whole_with_exceptions_once_and_can_be_undone(site, tabs):
    for sku in ("box a", "box b", "box c"):
        site.stock(sku, 500)
        site.live.send(order("BOX", sku, 90))
    first, second = tabs("/order?number=BOX&to=receive"), tabs("/order?number=BOX&to=receive")
    fill(first, {"Received of box b": 900, "Received of box c": 0})
    click(first, "Book the delivery")
    go_back(first, "box b: 900 received, where 90 were still to come.")
    first.get_by_label("Received of box b").fill("45")
    first.keyboard.press("Enter")
    first.keyboard.press("Enter")
    expect(said(first)).to_have_text("Received 2 lines of BOX.")
    expect(first.locator("[data-label=Open]")).to_have_text(["0", "45", "90"])

    fill(second, {"Received of box a": 0, "Received of box b": 45})
    with second.expect_response(second.url):  # It has refreshed, and still sends what it first saw.
        pass
    click(second, "Book the delivery")
    expect(said(second)).to_contain_text("someone has received box b since you opened this")
    assert [site.point(sku).json()["on_hand"] for sku in ("box a", "box b", "box c")] == [590, 545, 500]
    first.get_by_role("button", name="Undo: Received").click()
    expect(first.locator("[data-label=Open]")).to_have_text(["90"] * 3)
    assert site.point("box a").json()["on_hand"] == 500


def test_a_delivery_that_is_pending_is_not_booked_again(site, tabs):
    site.stock("slow", 500)
    site.live.send(order("SLOW", "slow", 100))
    first, second = tabs("/order?number=SLOW&to=receive"), tabs("/order?number=SLOW&to=receive")
    with site.engine_away():
        click(first, "Book the delivery")
        expect(said(first)).to_contain_text("Pending: Received 100 of slow")
        click(second, "Book the delivery")
        expect(said(second)).to_contain_text("is pending")
    assert (figures(site, "SLOW"), site.point("slow").json()["on_hand"]) == ([(100, 100, 0)], 600)


def test_a_change_a_cancellation_and_a_close_reach_the_advice_and_are_announced_apart_from_orders(site, tabs):
    site.stock("amend", 20, supplier="Amend", unit_cost=1)
    page = tabs("/?q=amend")
    page.get_by_label("Quantity of amend").fill("400")
    click(page, "Approve amend")
    number = number_of(page)

    def is_advised():
        return "Quantity of amend" in site.client.get("/?q=amend").text

    click(page, "Mark as sent")
    idle(page)
    page.get_by_role("link", name="Change").click()
    fill(page, {"Quantity of": 100, "Due date": (due := days_ago(-3).date()), "Unit cost": "1,5", "Note": "Side door"})
    click(page, "Save changes")
    expect(page.locator("#warnings")).to_contain_text("changed since it was sent")
    expect(page.locator("#total")).to_contain_text("150.00")
    eventually(is_advised, "the line to return", 10)
    assert site.purchase_order(number)["due"] == str(due)
    undo(page)
    eventually(lambda: not is_advised(), "the line to go", 10)
    expect(page.locator("#warnings")).not_to_contain_text("changed since")

    for button, status, open_lines in (("Cancel order", "cancelled", []), ("Close", "closed", [(400, 0, 0)])):
        click(page, button)
        go_ahead(page, number)
        eventually(is_advised, "the line to return", 10)
        assert (site.purchase_order(number)["status"], figures(site, number)) == (status, open_lines)
        assert "please do not deliver" in pdf_text(site.client.get(f"/purchase-orders/{number}.pdf").content)
        undo(page)
    assert site.ordered("amend") == [400]
    announced = [line["open"] for line in site.live.read("order-lines") if line["order_id"] == number]
    assert announced == [400, 100, 400, 0, 400, 0, 400]


def test_a_delivery_that_a_count_has_found_is_confirmed_or_denied_and_never_added_again(site, tabs):
    then = {"time": days_ago(3).isoformat()}
    site.live.send(count("found", 100, **then), order("FOUND", "found", 300, **then), count("found", 400))
    page = tabs("/attention?list=arrived&q=found")
    click(page, "Not yet: found")
    expect(page.locator("#arrived")).to_have_count(0)
    assert figures(site, "FOUND") == [(300, 0, 300)]
    receiving = tabs("/order?number=FOUND&to=receive")
    click(receiving, "Book the delivery")
    go_back(receiving, "found 300 more than the books")
    undo(page)
    click(page, "It came: found")
    expect(page.locator("#arrived")).to_have_count(0)
    assert (figures(site, "FOUND"), site.point("found").json()["on_hand"]) == ([(300, 300, 0)], 400)


def test_a_suppliers_screen_shows_how_it_delivered_and_sets_its_items_terms(site, tabs):
    site.live.send({"type": "item", "sku": "oats", "location": "far", "supplier": "Another mill"})
    page = tabs("/suppliers?q=old")
    page.get_by_role("link", name="Old mill").click()
    expect(page.locator(".tiles b")).to_have_text(["6 days", "50.0%", "85.0%"])
    before = site.point("oats").json()["reorder_point"], site.point("oats", "far").json()["reorder_point"]
    save(page, "terms", {"Lead time": 14})
    expect(said(page)).to_contain_text("Changed the terms of Old mill")
    assert site.point("oats").json()["reorder_point"] > before[0] + 80
    assert site.point("oats", "far").json()["reorder_point"] == before[1]


def test_lines_that_share_a_number_are_one_order_whatever_the_number(site):
    for number in ODD_NAMES:
        site.live.send(*(order(number, sku, 3, unit_cost=cost) for sku, cost in (("odd a", 1.005), ("odd b", 2))))
        assert site.purchase_order(number)["total"] == 9.02
    assert sorted(each["number"] for each in site.listed("/purchase-orders", sku="odd a", limit=2)) == sorted(ODD_NAMES)
    assert site.client.get("/purchase-orders/a%3Ab%2Fc.pdf").content.startswith(b"%PDF")
    assert [site.client.get(f"/purchase-orders/{each}").status_code for each in ("none", "none.pdf")] == [404, 404]


def test_a_long_order_runs_over_pages_with_its_heading_on_each(site):
    site.live.send(*(order("LONG", f"line {n:03} {'long ' * n}"[:250], 1, unit_cost=1) for n in range(120)))
    assert site.purchase_order("LONG")["total"] == 120
    pages = [
        page.extract_text()
        for page in PdfReader(io.BytesIO(site.client.get("/purchase-orders/LONG.pdf").content)).pages
    ]
    assert len(pages) > 2 and all("Units" in page for page in pages[:-1]) and "120.00" in pages[-1]


def test_past_orders_and_the_activity_outlast_the_engines_memory_a_lost_cache_and_a_rebuild(site):
    """It ends the module's server, so it comes last."""
    site.client.post("/actions/count", data={"series": '["main","oats"]', "on_hand": 77})
    before = site.listed("/purchase-orders")
    site.live.vacate()
    for cache in site.live.data.glob("views.sqlite*"):
        cache.unlink()
    site.live.run("rebuild")
    with serving(site.live) as client:
        site = Site(site.live, client)
        site.settle()
        assert site.listed("/purchase-orders") == before
        for search in ({"q": "old-2"}, {"q": "OLD MILL oats"}, {"supplier": "Old mill", "status": "finished"}):
            assert "OLD-2" in [each["number"] for each in site.listed("/purchase-orders", **search)]
        assert "Counted 77 of oats." in client.get("/activity").text
