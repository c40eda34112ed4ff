"""The planner's page in a real browser: on SQLite, and on Kafka with two shards where that could differ."""

import csv
import io
import signal
import subprocess

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from restock.runtime.records import partition_of
from scripts.install import program
from scripts.servers import HOST, Redis, free_port
from tests.live.fixtures import installation_in
from tests.live.rig import RESTOCK, count, days_ago, eventually, sale
from tests.web.planner import ODD_NAMES, history, running
from tests.web.serving import serving

SERIES = [(location, f"S{number}") for location in ("main", "fair", "quiet") for number in range(16)]
VIEWS = ("/", "/on-order", "/items", "/item?location=main&sku=S1", "/unusual", "/feeds")
on_kafka = pytest.mark.parametrize("site", ["kafka"], indirect=True, scope="module")
expect.set_options(timeout=30_000)


def sold(location, sku, day):
    odd = {("fair", 3): 60, ("quiet", 1): 0, ("main", "S1", 2): 100, ("main", "S2", 4): 70, ("main", "S3", 12): 50}
    return odd.get((location, sku, day), odd.get((location, day), 10))


@pytest.fixture(scope="module")
def site(request, tmp_path_factory):
    request.param = getattr(request, "param", "sqlite")
    with running(installation_in(request, tmp_path_factory.mktemp("page")), history(SERIES, sold)) as site:
        yield site


@pytest.fixture(scope="module")
def browser(local_servers):
    with local_servers():
        path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def tabs(site, browser):
    """Every test also shows that no script fails, no dialog is forged, and nothing is asked of another host."""
    origin, faults = str(site.client.base_url), []
    context = browser.new_context(base_url=origin)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda request: request.url.startswith(f"http://{HOST}:") or faults.append(request.url))
    context.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog.message))

    def open_tab(path):
        site.settle()
        page = context.new_page()
        page.goto(path)
        return page

    yield open_tab
    context.close()
    assert not faults


def ordered(site, sku):
    site.live.settle()
    return [order["quantity"] for order in site.live.read("orders") if order["sku"] == sku]


def names(page):
    return page.locator("form.offer .what a")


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
    second.route("**/?q=twice", lambda route: route.abort())
    first.get_by_label("Quantity of twice", exact=True).fill("77")
    first.get_by_label("Approve twice", exact=True).dblclick()
    expect(first.get_by_role("status")).to_have_text("Ordered 77 of twice.")
    expect(names(first)).to_have_text(["twice over"])
    with second.expect_response("**/actions/approve") as answer:
        second.get_by_label("Approve twice", exact=True).click()
    assert "already ordered" in answer.value.json()["detail"]
    assert (ordered(site, "twice"), ordered(site, "twice over")) == ([77], [])


def test_goods_are_received_against_an_open_order(site, tabs):
    site.stock("coming", 500)
    site.live.send({"type": "order", "sku": "coming", "order_id": "=7", "quantity": 77})
    page = tabs("/on-order?q=coming")
    page.get_by_label("Quantity received").fill("70")
    page.get_by_role("button", name="Receive").dblclick()
    expect(page.get_by_label("Quantity received")).to_have_value("7")
    assert site.point("coming").json()["on_hand"] == 570
    assert "'=7,7," in site.client.get("/on_order.csv?q=coming").text


def test_the_keyboard_is_enough(site, tabs):
    site.stock("keys one", 10)
    site.stock("keys two", 30)
    page = tabs("/")
    page.keyboard.type("/keys")
    expect(names(page)).to_have_text(["keys one", "keys two"])

    def tab_to(label):
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.ariaLabel") == label:
                return
        raise AssertionError(f"Tab does not reach {label}")

    tab_to("Quantity of keys one")
    page.keyboard.type("40\n")
    expect(names(page)).to_have_text(["keys two"])
    page.keyboard.press("Enter")
    tab_to("Dismiss keys two")
    page.keyboard.press("Enter")
    expect(names(page)).to_have_count(0)
    assert (ordered(site, "keys one"), ordered(site, "keys two")) == ([40], [])
    assert site.listed("/triggers", q="keys") == []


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
    rows = {row["sku"]: row["quantity"] for row in csv.DictReader(io.StringIO(exports["CSV"].decode(), newline=""))}
    assert rows["'=1+1"] == "5" and len(rows) == len(ODD_NAMES)
    assert sorted(pl.read_excel(exports["Excel"])["sku"]) == sorted(ODD_NAMES)

    for link in [link.get_attribute("href") for link in names(page).all()]:
        assert site.client.get(link).status_code == 200
    page.get_by_role("button", name="Approve these").click()
    expect(page.get_by_role("status")).to_have_text(f"Ordered {len(ODD_NAMES)} lines.")
    site.live.settle()
    assert {order["sku"] for order in site.live.read("orders") if order["location"] == "a:b/c"} == set(ODD_NAMES)
    page.goto("/on-order?q=script")
    page.locator("tbody a").click()
    expect(page.locator("h1")).to_have_text(ODD_NAMES[0])


def test_an_item_takes_counts_receipts_settings_and_promotions(site, tabs):
    page = tabs("/item?location=main&sku=S1")
    on_hand = page.locator(".tiles b").first
    expect(page.locator("path.band, path.bars.alert")).to_have_count(2)

    def save(what, **fields):
        for label, value in fields.items():
            page.locator(f"#{what}").get_by_label(label).fill(str(value))
        page.locator(f"#{what} button").dblclick()
        expect(page.locator("[aria-busy]")).to_have_count(0)

    save("count", **{"On the shelf": 30})
    expect(on_hand).to_have_text("30")
    expect(page.get_by_role("img", name="Projected stock of S1")).to_be_visible()
    page.get_by_label("Quantity to order").fill("300")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#lists")).to_contain_text("PO-")
    for total in ("130", "230"):
        save("receipt", Quantity=100)
        expect(on_hand).to_have_text(total)
    expect(page.locator(".tiles b").nth(1)).to_have_text("100")

    before = site.point("S1").json()["reorder_point"]
    save("settings", **{"Lead time": 14, "Service level": 97.5})
    site.settle()
    assert (longer := site.point("S1").json()["reorder_point"]) > before + 60
    sent = [event for event in site.live.read("events") if (event["type"], event.get("sku")) == ("item", "S1")]
    assert sent == [{"type": "item", "location": "main", "sku": "S1", "lead_time_days": 14, "service_level": 0.975}]

    save("plan", First=days_ago(-5).date(), Last=days_ago(-2).date())
    expect(page.get_by_role("status")).to_have_text("The promotion ends before it starts.")
    save("plan", Last=days_ago(-9).date(), **{"Extra sales": 200})
    expect(page.locator("#lists")).to_contain_text("sales × 3")
    assert site.point("S1").json()["reorder_point"] > longer + 80


def test_anomalies_are_ranked_folded_by_store_and_can_be_judged_until_sealed(site, tabs):
    page = tabs("/unusual")
    rows = page.locator("tbody tr")
    expect(rows.locator("a")).to_have_text(["16 items at fair", "S1", "S2", "S3"])
    expect(rows.last.get_by_role("button")).to_have_count(0)
    for row, verdict in ((0, "One-off"), (2, "New normal")):
        rows.nth(row).get_by_role("button", name=verdict).click()
        expect(rows.nth(row).get_by_role("button", pressed=True)).to_have_text(verdict)
    assert [each["verdict"] for each in site.listed("/anomalies", location="fair")] == ["one_off"] * 16
    assert [each["verdict"] for each in site.listed("/anomalies", location="main")] == [None, "new_normal", None]
    rows.first.get_by_role("link").click()
    expect(rows).to_have_count(16)


def test_feeds_show_silent_locations_and_rejects(site, tabs):
    site.live.send(b"<i>not an event</i>")
    page = tabs("/feeds")
    expect(page.locator("#silent .urgent")).to_have_text("quiet")
    expect(page.locator("#rejected")).to_contain_text("<i>not an event</i>")
    expect(page.locator("#shards tr")).to_have_count(2)


def test_every_view_fits_a_phone(site, tabs):
    site.stock("W" * 200, 20, location="L" * 100, supplier="S" * 100, unit_cost=123456)
    page = tabs("/")
    page.set_viewport_size({"width": 360, "height": 740})
    for path in (*VIEWS, f"/item?location={'L' * 100}&sku={'W' * 200}"):
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path


@pytest.mark.parametrize(
    ("action", "form", "cause"),
    [
        ("count", {"on_hand": "many"}, "not a number"),
        ("count", {"on_hand": "nan"}, "not a number"),
        ("receipt", {"quantity": "-1"}, "quantity"),
        ("settings", {"service_level": "100"}, "service_level"),
        ("settings", {"order_days": "someday"}, "order_days"),
        ("approve", {"offer": '["main","S5","PO",[]]', "quantity": "0"}, "above 0"),
        ("dismiss", {"offer": "{"}, "Reload"),
    ],
)
def test_a_bad_form_says_why_and_sends_nothing(site, action, form, cause):
    before = site.live.offsets()[1]
    answer = site.client.post(f"/actions/{action}", data={"series": '["main","S5"]', "id": "1"} | form)
    assert answer.status_code == 422 and cause in answer.json()["detail"]
    assert site.live.offsets()[1] == before


@on_kafka
def test_approvals_sent_while_the_worker_is_away_order_once(site, tabs):
    site.stock("away", 20)
    page = tabs("/?q=away")
    offer, worker = page.locator("[name=offer]").input_value(), site.live.workers[-1].process
    worker.terminate()
    worker.wait()
    for quantity in (50, 60):
        answer = site.client.post("/actions/approve", data={"offer": offer, "quantity": quantity})
        assert "stored" in answer.json()["detail"]
    site.live.worker().ready()
    assert ordered(site, "away") == [50]


@on_kafka
def test_a_suppliers_minimum_is_reached_across_shards_and_approved_together(site, tabs):
    low, other = (next(sku for sku in map("min {}".format, range(9)) if partition_of(sku, 2) == n) for n in (0, 1))
    terms = {"supplier": "Minimum", "unit_cost": 1, "min_order_value": 2000}
    site.stock(low, 20, **terms, max_stock=600)
    site.stock(other, 800, **terms | {"unit_cost": 10})
    page = tabs("/?supplier=Minimum")
    expect(names(page)).to_have_text([low, other])
    page.get_by_role("button", name="Approve these 2").click()
    expect(page.get_by_role("status")).to_have_text("Ordered 2 lines.")
    (first,), (second,) = ordered(site, low), ordered(site, other)
    assert second > 0 and 2000 <= first + 10 * second < 2010


@on_kafka
def test_a_reader_sees_everything_and_is_offered_no_action(site, tabs):
    site.stock("read only", 20)
    with serving(site.live, RESTOCK_READ_TOKEN="r" * 16, RESTOCK_WRITE_TOKEN="w" * 16) as client:
        page = tabs(str(client.base_url))
        page.locator("[name=token]").fill("r" * 16)
        page.keyboard.press("Enter")
        expect(page.locator("h1").filter(has_text="To order")).to_be_visible()
        for path in VIEWS:
            page.goto(f"{client.base_url}{path}")
            expect(page.get_by_role("button")).to_have_text(["Sign out"])
        assert client.post("/actions/count", headers={"Authorization": "Bearer " + "r" * 16}).status_code == 403
        assert [client.get(path).status_code for path in ("/order_now.csv", "/triggers")] == [401, 401]


@on_kafka
def test_feeds_show_each_shard_and_its_rejects(site, tabs):
    site.live.send(b"not an event")
    page = tabs("/feeds")
    expect(page.locator("#rejected")).to_contain_text("not an event")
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
