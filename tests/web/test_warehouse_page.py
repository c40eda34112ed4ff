"""Transfers and the budget, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.live.fixtures import HOMES, installation_in
from tests.live.rig import count, sale
from tests.web.planner import history, running
from tests.web.steps import click, freeze, idle, said, undo

ODD = "<b>=1+1 & 茶"


@pytest.fixture(scope="module", params=HOMES)
def site(request, tmp_path_factory):
    series = [(store, ODD) for store in ("North", "South")]
    with running(installation_in(request, tmp_path_factory.mktemp("page")), history(series)) as site:
        yield site


def on_hand(site, *locations):
    site.settle()
    return [site.point(ODD, location).json()["on_hand"] for location in locations]


def test_a_transfer_is_approved_once_then_picked_shipped_and_received(site, tabs):
    site.live.send({"type": "item", "sku": ODD, "source": "Depot", "lead_time_days": 2, "pack_size": 10})
    site.live.send(*(count(ODD, units, location=at) for at, units in (("Depot", 60), ("North", 0), ("South", 80))))
    page, stale = tabs("/"), tabs("/transfers")
    freeze(stale)
    expect(page.locator("form.offer")).to_have_count(1)
    expect(page.locator("form.offer")).to_contain_text("at Depot")
    page.get_by_role("link", name="Transfers").click()
    expect(page.get_by_label(f"Quantity of {ODD} for North")).to_have_value("60")
    assert [each["location"] for each in site.listed("/triggers")] in ([], ["Depot"])
    expect(tabs("/attention?list=held-back").locator("#view")).to_contain_text("Depot has none to spare")

    click(page, "Approve: Depot to North")
    expect(said(page)).to_have_text("Approved 1 line from Depot to North.")
    click(stale, "Approve: Depot to North")
    expect(said(stale)).to_contain_text("Not saved. Something has been ordered or sent for it since.")

    page = tabs("/transfers?step=picking")
    click(page, "Cancel: Depot to North")
    expect(said(page)).to_contain_text("Cancelled 1 line")
    undo(page)
    page.get_by_label(f"Quantity of {ODD} for North").fill("50")
    click(page, "Mark shipped: Depot to North")
    expect(said(page)).to_contain_text("Shipped 1 line")
    assert on_hand(site, "Depot", "North") == [10, 0]

    page = tabs("/transfers?step=transit")
    page.get_by_label(f"Quantity of {ODD} for North").fill("30")
    click(page, "Receive: Depot to North")
    expect(page.get_by_label(f"Quantity of {ODD} for North")).to_have_value("20")
    idle(page)
    click(page, "Receive: Depot to North")
    expect(page.locator(".empty")).to_have_text("Nothing here.")
    assert on_hand(site, "Depot", "North") == [10, 50]
    assert site.listed("/purchase-orders") == site.live.read("orders") == []


def test_a_budget_is_spent_on_the_best_margin_and_only_once(site, tabs):
    for sku, price in (("rich", 9), ("thin", 2.1)):
        site.stock(sku, 70, supplier="Mill", unit_cost=2, price=price, pack_size=10)
    page = tabs("/")
    page.get_by_role("link", name="Fit to a budget").click()
    page.get_by_label("Budget for today").fill("105")
    expect(page.locator("#kept")).to_have_text("100.00")
    expect(page.locator("#left-out")).to_contain_text("thin")
    click(page, "Approve: Mill")
    expect(page.locator("#kept")).to_have_text("0.00")
    assert (site.ordered("rich"), site.ordered("thin")) == ([50], [])
    site.stock("loose", 900, unit_cost=3)
    site.live.send(
        {"type": "receipt", "id": "same day", "sku": "rich", "quantity": 50},
        {"type": "order", "order_id": "no supplier", "sku": "loose", "quantity": 10},
    )
    expect(page.locator("#filters")).to_contain_text("130.00 has been ordered today")


def test_a_bundles_sale_takes_its_components_on_any_shard(site, tabs):
    parts = [f"part {number}" for number in range(4)]
    site.live.send(
        {"type": "recipe", "sku": "box", "components": dict.fromkeys(parts, 2)}, *(count(sku, 9) for sku in parts)
    )
    site.settle()
    site.live.send(sale("box", "1"), sale("box", "1"))
    site.live.settle()
    expect(tabs("/item?location=main&sku=box").locator("#status")).to_contain_text("recipe")
    assert [site.point(sku).json()["on_hand"] for sku in parts] == [7] * 4
