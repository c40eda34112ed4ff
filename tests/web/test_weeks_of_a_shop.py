"""Three weeks of a shop, run from a phone's browser against a server whose clock is moved on. Slips included."""

import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from playwright.sync_api import expect

from scripts.servers import HOST
from tests.live.embedded import Embedded
from tests.live.rig import arriving, count, eventually, sale
from tests.web.steps import click, go_ahead, go_back, idle, said, save, undo

FLOUR_MILL = {"supplier": "Moulin Lefèvre", "lead_time_days": 3, "review_days": 3, "cover_days": 4}
DAIRY = {"supplier": "Hill Dairy", "lead_time_days": 2, "review_days": 2, "cover_days": 2, "shelf_life_days": 21}
ITEMS = {
    "flour": (
        20,
        FLOUR_MILL | {"name": "Farine T65", "pack_size": 10, "unit_cost": 0.9, "price": 2, "supplier_sku": "F-065"},
    ),
    "oats": (
        8,
        FLOUR_MILL | {"name": "Oats 1 kg", "pack_size": 6, "unit_cost": 1.2, "price": 3, "supplier_sku": "A-12"},
    ),
    "cream": (12, DAIRY | {"name": "Crème fraîche", "unit_cost": 1.5, "price": 3.5}),
}
DAYS, HISTORY_DAYS = 21, 42


class Shop:
    """Keeps its own account of what is really on the shelf and on its way."""

    def __init__(self, live, http, page, start):
        self.live, self.http, self.page, self.start = live, http, page, start
        self.random, self.shelf = random.Random(1), {sku: 7 * rate for sku, (rate, _) in ITEMS.items()}
        self.coming, self.sold, self.lost = {}, 0, 0

    def demand(self, sku):
        return sum(self.random.random() < 0.5 for _ in range(2 * ITEMS[sku][0]))

    def move_to(self, day, hour):
        self.now = self.start + timedelta(day, hours=hour)
        (self.live.folder / "next").write_text(str(self.now.timestamp()))
        (clock := self.live.folder / "clock").hardlink_to(self.live.folder / "next")
        eventually(lambda: not clock.exists(), "the clock to move")

    def report(self, *events):
        """And wait until the page shows them."""
        self.http.post("/events", json=[*events, {"type": "tick"}]).raise_for_status()

        def is_shown():
            fresh = self.http.get("/triggers?limit=1").json().get("freshness")
            return (
                fresh
                and fresh["clock"]
                and datetime.fromisoformat(fresh["clock"]) >= self.now
                and not fresh["updating"]
            )

        eventually(is_shown, "the lists to catch up")

    def trade(self, day):
        sales = []
        for sku, held in self.shelf.items():
            units = min(wanted := self.demand(sku), held)
            self.shelf[sku], self.sold, self.lost = held - units, self.sold + units, self.lost + wanted - units
            sales.append(sale(sku, f"day {day}", units))
        self.report(*sales)

    def order(self, slip=False):
        page = self.page
        page.goto("/")
        for need in [line.get_attribute("id") for line in page.locator("form.offer").all()]:
            line = page.locator(f"#{need}")
            quantity, advised = line.locator(".amount"), line.locator(".amount").input_value()
            if slip:
                quantity.fill(f"{advised}0")
                quantity.press("Enter")
                go_ahead(page, "10 times")
                expect(line).to_have_count(0)
                undo(page)
                slip = False
            quantity.press("Enter")
            expect(line).to_have_count(0)
            idle(page)
        for order in self.http.get("/purchase-orders?status=open").json()["items"]:
            self.coming.setdefault(order["number"], order)

    def receive(self, short=False):
        """Return whether anything was due."""
        page, due = self.page, [each for each in self.coming.values() if each["due"] <= str(self.now.date())]
        for order in due:
            page.goto(f"/order?number={order['number']}&to=receive")
            for line in order["lines"]:
                self.shelf[line["sku"]] += (came := int(line["quantity"]) // (1 + short))
                if short:
                    page.get_by_label(f"Received of {line['name']}").fill(f"{came}0")
                    click(page, "Book the delivery")
                    go_back(page, "were still to come")
                    page.get_by_label(f"Received of {line['name']}").fill(str(came))
            page.get_by_label("The rest will never come").set_checked(short)
            page.get_by_role("button", name="Book the delivery").dblclick()
            expect(said(page)).to_contain_text("Received")
            del self.coming[order["number"]]
        return bool(due)

    def count(self, sku, spoiled):
        self.shelf[sku] -= spoiled
        self.page.goto(f"/item?location=main&sku={sku}")
        save(self.page, "count", {"On the shelf": 1})
        expect(said(self.page)).to_contain_text("Counted 1 ")
        undo(self.page)
        save(self.page, "count", {"On the shelf": self.shelf[sku]})
        expect(said(self.page)).to_contain_text(f"Counted {self.shelf[sku]} ")


def run_for_weeks(shop):
    items = [{"type": "item", "sku": sku, **terms} for sku, (_, terms) in ITEMS.items()]
    for day in range(-HISTORY_DAYS, 0):
        sales = [sale(sku, f"day {day}", shop.demand(sku)) for sku in ITEMS]
        shop.live.send(*items * (day == -HISTORY_DAYS), *sales, headers=arriving(shop.start + timedelta(day, hours=1)))
    to_be_short = True
    for day in range(DAYS):
        shop.move_to(day, hour=8)
        shop.report(*(count(sku, units) for sku, units in shop.shelf.items() if day == 0))
        to_be_short &= not (shop.receive(short=to_be_short and day > 7) and day > 7)
        if day == 12:
            shop.count("cream", spoiled=4)
        shop.order(slip=day % 5 == 1)
        shop.move_to(day, hour=18)
        shop.trade(day)


def test_after_weeks_of_orders_deliveries_and_slips_the_books_agree_with_the_shelves(tmp_path, browser):
    command = (sys.executable, str(Path(__file__).with_name("moved_clock.py")))
    start = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(1)
    with Embedded(tmp_path) as live:
        server = live.worker(command=command, MOVED_CLOCK=str(tmp_path / "clock")).ready()
        origin, phone = f"http://{HOST}:{server.port}", {"width": 390, "height": 800}
        with (
            httpx.Client(base_url=origin, trust_env=False) as http,
            browser.new_page(base_url=origin, viewport=phone) as page,
        ):
            run_for_weeks(shop := Shop(live, http, page, start))
            points = http.get("/reorder-points").json()["items"]
            assert {point["sku"]: point["on_hand"] for point in points} == shop.shelf
            assert shop.lost < 0.03 * shop.sold

            orders = http.get("/purchase-orders").json()["items"]
            assert {each["number"] for each in orders if each["status"] == "open"} == shop.coming.keys()
            assert {each["status"] for each in orders} - {"open"} == {"received", "closed"}
            assert sorted(each["number"] for each in orders) == [f"PO-{n + 1:05d}" for n in range(len(orders))]

            page.goto("/overview")
            value = sum(units * ITEMS[sku][1]["unit_cost"] for sku, units in shop.shelf.items())
            expect(page.locator("[id='Stock value'] header b")).to_have_text(f"{value:.2f}")
            expect(page.locator("#Waste header b")).to_have_text("6.00")
            expect(page.locator(".measures figure")).to_have_count(6)
            assert 85 < float(page.locator("[id='Forecast accuracy'] header b").inner_text().strip("%")) < 100
        assert "Traceback" not in server.log.read_text(), server.log.read_text()
