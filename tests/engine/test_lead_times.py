"""Lead times, learned from deliveries."""

from restock.contract.events import Delivery, Item
from tests.engine.shop import Shop, at, order, receipt


def deliveries(days, sku="A"):
    return [Delivery(sku=sku, id=str(n), ordered=at(5 * n), received=at(5 * n + lead)) for n, lead in enumerate(days)]


def test_lead_times_are_learned_from_a_suppliers_other_items():
    shop = Shop()
    shop.send(0, Item(sku="A", supplier="Mill"), Item(sku="B", supplier="Mill"), *deliveries([14] * 18, "B"))
    shop.trade(range(100), skus="AC", steady=True)
    assert shop.point("A").reorder_point > 20 * 20 > 340 > shop.point("C").reorder_point


def test_an_erratic_supplier_needs_more_stock_than_a_punctual_one():
    shop = Shop()
    shop.send(0, *deliveries([7] * 12, "A"), *deliveries([2, 12] * 6, "B"))
    shop.trade(range(100), skus="AB", steady=True)
    assert shop.point("B").reorder_point > shop.point("A").reorder_point + 80


def test_orders_and_receipts_teach_the_lead_time(shop):
    before = shop.point().reorder_point
    for n in range(6):
        shop.send(100 + 3 * n, order(10, str(n)))
        shop.trade([100 + 3 * n, 101 + 3 * n], steady=True)
        shop.send(102 + 3 * n, receipt(10, str(n), order_id=str(n)))
        shop.trade([102 + 3 * n], steady=True)
    assert shop.engine.state.targets.terms(shop.engine.state.all_rows())["lead_time_days"][0] == (6 * 2 + 2 * 7) / 8
    assert shop.point().reorder_point < before


def test_orders_still_open_are_evidence_for_the_suppliers_other_items_only():
    shop = Shop()
    shop.send(0, *(Item(sku=sku, supplier="Mill") for sku in "AB"))
    shop.trade(range(100), skus="ABC", steady=True)
    for day in (100, 101, 102, 103):
        shop.send(day, order(10, str(day)))
        shop.trade([day], skus="ABC", steady=True)
    shop.trade(range(104, 125), skus="ABC", steady=True)
    assert shop.point("A").reorder_point == shop.point("C").reorder_point < shop.point("B").reorder_point - 100
