"""The order list in a real browser: reading it, approving and dismissing."""

import codecs
import csv
import io

import polars as pl
from playwright.sync_api import expect

from tests.live.rig import count, days_ago, sale
from tests.web.planner import ODD_NAMES
from tests.web.steps import click, freeze, go_ahead, go_back, idle, names, said, tab_to, undo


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
