import pytest

from restock.tills.lookups import LookupFailed
from tests.engine.shop import at
from tests.tills.vendors import payment, square, square_count, square_line, square_order

NOON, LATER = at(0.5), at(0.625)


def return_order(id, *lines, **fields):
    return square_order(id, LATER, returns=[{"source_order_id": "O1", "return_line_items": lines}], tenders=[]) | fields


def refunded(status, type="refund.created"):
    return square(type, LATER, refund={"id": "R", "order_id": "O2", "payment_id": "P", "status": status})


def updated(order_id):
    return square("order.updated", LATER, order_updated={"order_id": order_id, "state": "COMPLETED"})


@pytest.fixture(autouse=True)
def sold(vendors):
    vendors.orders["O1"] = square_order("O1", NOON, square_line("2.5"))


async def test_an_order_counts_once_however_many_payments_announce_it(in_any_order):
    webhooks = payment(NOON, type="payment.created"), payment(NOON), payment(LATER, id="second card"), updated("O1")
    assert await in_any_order(*webhooks, location="Market") == (2.5, 47.5, 30)


@pytest.mark.parametrize("skew", [-2, 0, 3])
async def test_a_count_and_the_sale_that_caused_it_are_not_both_subtracted(in_any_order, skew):
    count = square_count(at(0.5 + skew / 86400), "47.5")
    assert await in_any_order(payment(NOON), count, location="Market") == (2.5, 47.5, 30)


async def test_a_refund_brings_its_goods_back_once_and_is_no_delivery(in_any_order, vendors):
    vendors.orders["O2"] = return_order("O2", square_line("2.5"))
    refunds = refunded("PENDING"), refunded("COMPLETED", "refund.updated")
    assert await in_any_order(payment(NOON), *refunds, square_count(LATER, "50"), location="Market") == (0, 50, 30)


async def test_an_exchange_in_which_no_money_moves_is_a_return_and_a_sale(translate, vendors):
    vendors.orders["O2"] = return_order("O2", square_line("1"), line_items=[square_line("1", "VAR-B", "u2")])
    events = (await translate(*updated("O2"))).events
    assert [(type(event).__name__, event.sku) for event in events] == [("Sale", "B"), ("Return", "A")]


async def test_a_sale_made_offline_is_dated_when_it_was_made(translate):
    offline = {"is_offline_payment": True, "offline_payment_details": {"client_created_at": at(-2)}}
    assert (await translate(*updated("O1"))).events == []
    assert [sale.time for sale in (await translate(*payment(NOON, **offline))).events] == [at(-2)]


@pytest.mark.parametrize(("due", "sales"), [(300, 0), (0, 1)])
async def test_an_open_ticket_counts_once_it_is_paid_in_full(translate, vendors, due, sales):
    vendors.orders["O1"] |= {"state": "OPEN", "closed_at": None, "net_amount_due_money": {"amount": due}}
    assert len((await translate(*payment(NOON))).events) == sales


@pytest.mark.parametrize(("currency", "price"), [("USD", 4.5), ("JPY", 450)])
async def test_prices_are_in_the_currency_s_main_unit(translate, vendors, currency, price):
    vendors.orders["O1"]["line_items"][0]["base_price_money"]["currency"] = currency
    assert [sale.price for sale in (await translate(*payment(NOON))).events] == [price]


async def test_an_item_with_no_sku_goes_by_its_name_in_sales_and_counts(translate, vendors):
    vendors.orders["O1"]["line_items"] = [square_line("1", "VAR-BLANK")]
    outs = await translate(*payment(NOON)), await translate(*square_count(NOON, "3", catalog_object_id="VAR-BLANK"))
    assert [event.sku for out in outs for event in out.events] == ["Tea - Large"] * 2


async def test_services_gift_cards_and_custom_amounts_are_not_goods(translate, vendors):
    vendors.square.add_item("Haircut", {"CUT": {}}, product_type="APPOINTMENTS_SERVICE")
    others = [square_line("1", None, kind, item_type=kind) for kind in ("GIFT_CARD", "CUSTOM_AMOUNT")]
    vendors.orders["O1"]["line_items"] = [square_line("1", "CUT"), *others]
    out = await translate(*payment(NOON))
    assert (out.events, out.rejections) == ([], [])


async def test_a_sell_by_unit_is_demand_for_its_share_of_the_stocked_item(translate, vendors):
    fifth = {"stockable_item_variation_id": "BOTTLE", "stockable_quantity": "1", "nonstockable_quantity": "5"}
    vendors.square.add_item("Wine", {"BOTTLE": {"sku": "W"}, "GLASS": {"sku": "WG", "stockable_conversion": fifth}})
    vendors.orders["O1"]["line_items"] = [square_line("2", "GLASS")]
    assert [(e.sku, e.quantity, e.price) for e in (await translate(*payment(NOON))).events] == [("W", 0.4, None)]
    assert (await translate(*square_count(NOON, "40", catalog_object_id="GLASS"))).events == []


async def test_an_even_exchange_at_the_till_is_found_from_the_count_that_it_changes(translate, vendors):
    vendors.orders["O2"] = return_order("O2", square_line("1"), line_items=[square_line("1", "VAR-B", "u2")])
    events = (await translate(*square_count(LATER, "9"))).events
    assert [(type(event).__name__, event.sku) for event in events] == [("Count", "A"), ("Sale", "B"), ("Return", "A")]


async def test_an_order_that_square_does_not_have_is_reported_and_not_retried(translate):
    out = await translate(*payment(NOON, "gone"))
    assert [rejection.cause for rejection in out.rejections] == ["Square has no such order"]


@pytest.mark.parametrize("status", [401, 429, 500])
async def test_any_other_failure_has_square_deliver_again(translate, vendors, status):
    vendors.failure = status, {}
    with pytest.raises(LookupFailed):
        await translate(*payment(NOON))


async def test_another_merchants_webhook_changes_nothing(translate):
    out = await translate(*square("payment.updated", NOON, "other", payment={"order_id": "O1", "status": "COMPLETED"}))
    assert (out.events, len(out.rejections)) == ([], 1)


@pytest.mark.parametrize(
    "webhook",
    [
        payment(NOON, status="APPROVED"),
        payment(NOON, status="FAILED"),
        payment(at(12)),
        refunded("REJECTED"),
        refunded("COMPLETED"),
        square_count(NOON, "3", state="WASTE"),
        square("customer.created", NOON, customer={"id": "C"}),
    ],
    ids=["approved", "failed", "long counted", "rejected refund", "money only", "waste", "other type"],
)
async def test_what_moves_no_stock_is_passed_over(translate, vendors, webhook):
    vendors.orders["O2"] = return_order("O2", square_line("1", None, item_type="CUSTOM_AMOUNT"))
    out = await translate(*webhook)
    assert (out.events, out.rejections) == ([], [])


@pytest.mark.parametrize(("id", "path"), [("../locations/L1?x", "%2E%2E%2Flocations%2FL1%3Fx"), ("..", "%2E%2E")])
async def test_an_id_in_a_payload_cannot_steer_a_look_up(translate, vendors, id, path):
    await translate(*payment(NOON, id))
    assert vendors.paths == ["/v2/merchants/me", f"/v2/orders/{path}"]
