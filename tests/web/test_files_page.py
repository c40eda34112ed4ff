"""A planner who has only the page, and the live demo with no servers."""

import json
import signal
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from scripts.servers import HOST, free_port
from tests.live.rig import RESTOCK, clean_environment, eventually
from tests.web.serving import serving

expect.set_options(timeout=120_000)


def day(ago):
    return datetime.now(UTC).date() - timedelta(ago)


def file(name, *lines):
    return {"name": name, "mimeType": "text/csv", "buffer": "\n".join(lines).encode()}


def sales(first, last):
    """Neither of its columns of numbers has a name that says what it is."""
    rows = (f"{day(ago)},{sku},77,10" for ago in range(first, last - 1, -1) for sku in ("tea", "rice"))
    return file("<b>sales.csv", "date,sku,Fach,Abgang", *rows)


def test_a_planner_loads_her_files_corrects_a_column_orders_and_comes_back_next_week(embedded, browser):
    with serving(embedded) as http, browser.new_page(base_url=str(http.base_url), timezone_id="Etc/GMT") as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto("/")
        expect(page.get_by_role("heading", level=1)).to_have_text("Start with your files")
        page.get_by_label("Sales", exact=True).set_input_files(sales(60, 10))
        page.get_by_label("Stock", exact=True).set_input_files(file("stock.csv", "sku,on hand", "tea,20", "rice,900"))
        page.get_by_label("Items", exact=True).set_input_files(file("items.csv", "sku,vendor", "tea,Leaf & Co"))
        expect(page.locator("#items-supplier")).to_have_value("vendor")
        page.get_by_role("button", name="Load").click()
        expect(page.locator("#outcome")).to_contain_text("quantity")
        assert "--column" not in (said := page.locator("#outcome").inner_text()) and "restock-" not in said

        page.locator("#sales-quantity").select_option("Abgang")
        expect(page.locator("[data-kind=sales] tr", has_text="Quantity")).to_contain_text("10")
        page.get_by_role("button", name="Load").click()
        expect(page.get_by_role("heading", name="Leaf & Co")).to_be_visible()
        expect(page.locator("#notices")).to_contain_text("10 days ago")
        http.post("/events", json={"type": "order", "sku": "tea", "order_id": "PO-1", "quantity": 500})
        assert embedded.settle()["main", "tea"]["daily_demand"] == pytest.approx(10, rel=0.1)

        page.get_by_role("link", name="Add newer files").click()
        page.get_by_label("Sales", exact=True).set_input_files(sales(20, 1))
        expect(page.locator("#sales-quantity")).to_have_value("Abgang")
        page.get_by_role("button", name="Load").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("To order")
        expect(page.locator("#notices")).not_to_contain_text("days ago")
        points = embedded.settle()
        assert (points["main", "rice"]["on_hand"], points["main", "tea"]["on_order"]) == (900 - 9 * 10, 500)
        assert faults == [] and embedded.log.settings().timezone in ("Etc/GMT", "UTC")


def test_the_first_files_settle_the_period_and_the_time_zone_and_a_broken_upload_changes_nothing(embedded):
    weeks = "date,sku,quantity\n" + "".join(f"{day(day(0).weekday() + 7 * ago)},tea,70\n" for ago in range(1, 9))

    def load(name="../../weeks.csv", size=None, **choices):
        manifest = {"files": [{"kind": "sales", "name": name, "size": size or len(weeks)}], **choices}
        return http.post("/files/load", content=f"{json.dumps(manifest)}\n{weeks}")

    with serving(embedded) as http:
        assert http.post("/files/load", content="no manifest").status_code == load(size=10**6).status_code == 400
        assert "unknown time zone" in load(timezone="Mars/Olympus").json()["detail"]
        assert embedded.read("events") == []
        assert load(timezone="America/Chicago").status_code == 200
        assert "8 repeated" in load(timezone="Asia/Tokyo").json()["summary"][-1]
    settings = embedded.log.settings()
    assert (settings.period, settings.timezone) == ("week", "America/Chicago")


def test_the_live_demo_needs_no_servers_and_leaves_nothing_behind(browser, tmp_path):
    port, log, scratch = free_port(), tmp_path / "demo.log", tmp_path / "scratch"
    scratch.mkdir()
    with log.open("w") as opened:
        environment = clean_environment() | {"TMPDIR": str(scratch)}
        demo = subprocess.Popen(
            [*RESTOCK, "demo", "--live", f"--port={port}"], env=environment, stdout=opened, stderr=opened
        )
    try:
        eventually(lambda: "Open http" in log.read_text() or demo.poll() is not None, "the demo to start")
        with browser.new_page() as page:
            page.goto(f"http://{HOST}:{port}/on-order")
            expect(page.locator("main")).to_contain_text("Drinks wholesaler")
    finally:
        demo.send_signal(signal.SIGINT)
        status = demo.wait(60)
    assert status == 0 and "Traceback" not in log.read_text(), log.read_text()
    assert list(scratch.iterdir()) == []


def test_incoming_units_are_not_added_to_the_orders_that_were_placed_here(embedded, tmp_path):
    texts = {"sales": "date,sku,quantity\n" + "".join(f"{day(ago)},tea,1\n" for ago in range(30, 0, -1))}

    def load(incoming):
        texts["stock"] = f"sku,on hand,incoming\ntea,500,{incoming}\n"
        files = [{"kind": kind, "name": f"{kind}.csv", "size": len(text)} for kind, text in texts.items()]
        http.post(
            "/files/load", content=f"{json.dumps({'files': files})}\n{''.join(texts.values())}"
        ).raise_for_status()
        return on_order()

    def on_order(*events):
        for event in events:
            http.post("/events", json={"sku": "tea", **event}).raise_for_status()
        return embedded.settle()["main", "tea"]["on_order"]

    with serving(embedded) as http:
        assert load(30) == 30
        assert on_order({"type": "approve", "id": "today", "quantity": 100}) == 130
        assert [load(30), load(130), load(130), load(150)] == [130, 130, 130, 150]
        assert on_order({"type": "order", "order_id": "PO-1", "quantity": 50, "time": str(day(3))}) == 200
        assert [load(200), load(50)] == [200, 150]
        for kind, text in texts.items():
            (tmp_path / f"{kind}.csv").write_text(text)
        embedded.run("publish", tmp_path / "sales.csv", "--stock", tmp_path / "stock.csv")
        assert on_order() == 150
