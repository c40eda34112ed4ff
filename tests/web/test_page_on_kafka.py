"""The page on Kafka and Redis, with two shards, where that could differ from SQLite."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from restock.runtime.records import partition_of
from scripts.servers import HOST, Redis, free_port
from tests.live.rig import RESTOCK, eventually
from tests.web.planner import VIEWS
from tests.web.serving import serving
from tests.web.steps import click, go_ahead, names, said, undo

on_kafka = pytest.mark.parametrize("site", ["kafka"], indirect=True, scope="module")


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
