"""`restock sync`, against the stand-ins. It has not met a live shop."""

import csv
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from restock.cli.main import app
from restock.contract.decoding import decode
from restock.contract.errors import InputError
from restock.contract.events import Count, Item, Order, Return, Sale, encode
from restock.tills.shopify_sync import ShopifyShop
from restock.tills.sync import Known, fetch
from restock.tills.variables import Variables
from tests.tills.shopify_stand_in import BRANCH, PRIMARY
from tests.tills.vendors import (
    ITEM,
    LINE,
    line,
    order,
    order_payload,
    refund,
    shopify,
    square_line,
    square_order,
)
from tests.web.serving import serving
from tests.web.test_webhooks import deliver

NOW = datetime.now(UTC).replace(microsecond=0)


def ago(days):
    return (NOW - timedelta(days)).isoformat()


@pytest.fixture
def sync(vendors, tmp_path):
    """Sync to a folder, and return the events that were added. `sync.said` is the summary."""
    file = tmp_path / "events.jsonl"

    def sync(vendor, *options):
        before = len(file.read_bytes().splitlines()) if file.exists() else 0
        arguments = ["sync", vendor, "--out", str(tmp_path), *options]
        sync.said = CliRunner().invoke(app, arguments, env=vendors.environment, catch_exceptions=False).output
        return [decode(record) for record in file.read_bytes().splitlines()[before:]]

    sync.file = file
    return sync


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def units(kind, events):
    totals = Counter()
    for event in only(kind, events):
        totals[event.location, event.sku] += event.quantity
    return totals


def sell_daily(vendors, days):
    """Two of A a day online, and on Square."""
    for n in days:
        vendors.shopify.add_order(order_payload(ago(n), line(2, id=n), id=n))
        vendors.orders[f"O{n}"] = square_order(f"O{n}", ago(n), square_line("2"))
    vendors.shopify.levels[PRIMARY][ITEM], vendors.square.counts["VAR-A", "L1"] = (3, 0), "3"


@pytest.mark.parametrize(("vendor", "location"), [("shopify", "main"), ("square", "Market")])
def test_every_page_is_fetched_through_rate_limits_and_a_second_run_adds_only_the_gap(vendors, sync, vendor, location):
    vendors.shopify.page_size = vendors.square.page_size = 4
    vendors.shopify.throttle_every = vendors.square.limit_every = 3
    sell_daily(vendors, range(2, 20))
    first = sync(vendor)
    assert units(Sale, first) == {(location, "A"): 36}
    assert [(count.location, count.sku, count.on_hand) for count in only(Count, first)] == [(location, "A", 3)]
    sell_daily(vendors, [1])
    second = sync(vendor)
    assert (units(Sale, second), only(Item, second)) == ({(location, "A"): 2}, [])
    assert only(Sale, sync(vendor, "--since", "2026-01-01")) == []


def test_what_was_fetched_replays_into_an_order_list(vendors, sync, tmp_path):
    sell_daily(vendors, range(1, 30))
    sync("shopify")
    CliRunner().invoke(app, ["replay", str(sync.file), "--out", str(tmp_path / "out")], catch_exceptions=False)
    (ordered,) = csv.DictReader((tmp_path / "out" / "order_now.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (ordered["sku"], ordered["supplier"], ordered["on_hand"]) == ("A", "Leaf & Co", "3")


async def test_a_fetched_order_gives_the_events_of_its_webhooks(vendors, translate, tmp_path):
    lines = [line(3), *(line(1, "B", LINE + n) for n in range(1, 13)), line(1, "C", LINE + 13)]
    refunded = refund(ago(1), line(3), 2, location=BRANCH)
    payload = order_payload(ago(2), *lines, refunds=[refunded], updated_at=ago(1), location_id=PRIMARY)
    vendors.shopify.add_order(payload, added=[("RETURN", ago(1), LINE + 13, 1)])
    webhooks = order("create", ago(2), *lines[:-1]), shopify("refunds/create", refunded)
    expected = [event for webhook in webhooks for event in (await translate(*webhook)).events]
    shop = ShopifyShop(Variables(vendors.environment, "SHOPIFY"))
    fetched = await fetch(shop, Known("shopify"), None, lambda _: None)
    assert (len(expected), set(fetched.movements)) == (20, set(expected))


def test_an_order_that_came_to_nothing_is_no_demand_but_one_already_sent_is_taken_back(vendors, sync):
    sell_daily(vendors, [2])
    sync("shopify")
    for id in (2, 3):
        vendors.shopify.add_order(order_payload(ago(2), line(2, id=id), id=id, cancelled_at=ago(1), updated_at=ago(1)))
    vendors.shopify.add_order(order_payload(ago(1), line(5), id=4), status="EXPIRED")
    added = sync("shopify")
    assert (units(Sale, added), units(Return, added)) == ({}, {("main", "A"): 2})


def test_an_order_imported_since_the_last_run_is_fetched_with_its_own_date(vendors, sync):
    sell_daily(vendors, [2])
    sync("shopify")
    vendors.shopify.add_order(order_payload(ago(0), line(1), processed_at=ago(300)))
    assert [sale.time for sale in only(Sale, sync("shopify"))] == [ago(300)]


def test_shopifys_catalogue_and_stock(vendors, sync):
    shop = vendors.shopify
    shop.add_variant(1, None, "Sock", "M", status="ARCHIVED")
    shop.add_variant(2, "G", "Gift card", isGiftCard=True)
    shop.add_variant(3, "U", tracked=False)
    shop.levels = {PRIMARY: {ITEM: (3, 24), 3: (0, 0)}, BRANCH: {1: (7, 0)}}
    events = sync("shopify")
    assert {(i.sku, i.supplier, i.unit_cost, i.active) for i in only(Item, events)} == {
        (sku, "Leaf & Co", 2, sku != "Sock - M") for sku in ("A", "Sock - M", "U")
    }
    assert {(c.location, c.sku, c.on_hand) for c in only(Count, events)} == {
        ("main", "A", 3),
        ("High Street", "Sock - M", 7),
    }
    (incoming,) = only(Order, events)
    assert (incoming.quantity, only(Order, sync("shopify"))) == (24, [])
    shop.levels[PRIMARY][ITEM] = (27, 0)
    assert [(each.order_id, each.quantity) for each in only(Order, sync("shopify"))] == [(incoming.order_id, 0)]


def test_what_a_planner_has_set_or_ordered_stands(vendors, sync):
    own = Item(sku="A", supplier="Wholesaler"), Order(sku="A", order_id="PO-1", quantity=24)
    sync.file.write_bytes(b"\n".join(map(encode, own)))
    vendors.shopify.levels[PRIMARY][ITEM] = (3, 24)
    events = sync("shopify")
    assert ([(item.supplier, item.unit_cost) for item in only(Item, events)], only(Order, events)) == ([(None, 2)], [])


def test_squares_catalogue_and_stock_at_many_locations(vendors, sync):
    seller = vendors.square
    seller.locations |= {f"L{n}": f"Stall {n}" for n in range(2, 13)}
    supply = [{"vendor_id": "V1", "unit_cost_money": {"amount": 700, "currency": "USD"}}]
    fifth = {"stockable_item_variation_id": "BOTTLE", "stockable_quantity": "1", "nonstockable_quantity": "5"}
    seller.add_item("Wine", {"BOTTLE": {"vendor_information": supply}, "GLASS": {"stockable_conversion": fifth}})
    seller.add_item("Cork", {"CORK": {"track_inventory": False}}, is_archived=True)
    seller.counts = {("BOTTLE", "L12"): "2.4", ("CORK", "L1"): "9"}
    seller.orders["O1"] = square_order("O1", ago(1), square_line("3", "GLASS"), location_id="L12")
    events = sync("square")
    assert {(i.sku, i.supplier, i.unit_cost, i.active) for i in only(Item, events) if i.name in ("Wine", "Cork")} == {
        ("Wine", "Leaf & Co", 7, True),
        ("Cork", None, None, False),
    }
    assert units(Sale, events) == {("Stall 12", "Wine"): 0.6}
    assert [(count.location, count.sku, count.on_hand) for count in only(Count, events)] == [("Stall 12", "Wine", 2.4)]


def test_the_summary_says_what_a_missing_permission_costs(vendors, sync):
    vendors.shopify.scopes.remove("read_all_orders")
    vendors.square.vendors = None
    for vendor, remark in (("shopify", "only 60 days of orders"), ("square", "VENDOR_READ")):
        sync(vendor)
        assert remark in sync.said


@pytest.mark.parametrize("status", [401, 503])
def test_a_vendor_that_refuses_or_stays_down_changes_nothing(vendors, sync, status):
    vendors.failure = status, {}
    with pytest.raises(InputError, match=f"nothing was changed.*answered {status}"):
        sync("square")
    assert not sync.file.exists()


def test_sync_fills_the_gaps_between_an_export_and_webhooks_in_either_home(home, vendors, tmp_path):
    sell_daily(vendors, range(1, 7))
    (export := tmp_path / "sales.csv").write_text(f"date,sku,quantity\n{ago(6)},A,2\n{ago(5)},A,2\n")
    home.run("publish", export)
    with serving(home, **vendors.environment) as http:
        deliver(http, order("create", ago(1), line(2, id=1), id=1))
    assert "6 sale(s)" in home.run("sync", "shopify", **vendors.environment)
    assert sum(event["quantity"] for event in home.read("events") if event["type"] == "sale") == 12
    home.worker().ready()
    assert home.settle()["main", "A"]["on_hand"] == 3
