import pytest

from restock.contract.errors import InputError
from restock.tills.lookups import LookupFailed
from restock.web.webhooks import configured_tills
from tests.engine.shop import at
from tests.tills.shopify_stand_in import BRANCH, PRIMARY
from tests.tills.vendors import LINE, ORDER, edited, level, line, order, refund, shopify

NOON, LATER, EVENING = at(0.5), at(0.625), at(0.75)


def seconds(offset, after=0.5):
    return at(after + offset / 86400)


async def test_a_sale_delivered_under_several_topics_counts_once(in_any_order):
    topics = [order(topic, NOON, line(3)) for topic in ("create", "paid", "updated")]
    assert await in_any_order(*topics, order("fulfilled", NOON, line(3), updated_at=LATER)) == (3, 47, 30)


async def test_orders_and_lines_whose_ids_differ_past_float_precision_are_kept_apart(in_any_order):
    one, other = order("create", NOON, line(1), line(1, id=LINE + 1)), order("create", NOON, line(1), id=ORDER + 1)
    assert await in_any_order(one, other) == (3, 47, 30)


@pytest.mark.parametrize("skew", [-2, 0, 3])
async def test_a_level_and_the_sale_that_caused_it_are_not_both_subtracted(in_any_order, skew):
    assert await in_any_order(order("create", NOON, line(3)), level(seconds(skew), 47)) == (3, 47, 30)


async def test_sales_in_quick_succession_are_not_taken_for_a_delivery(in_any_order):
    first, second = order("create", NOON, line(3)), order("create", seconds(2), line(4), id=ORDER + 1)
    assert await in_any_order(first, level(NOON, 47), second, level(seconds(2), 43)) == (7, 43, 30)


async def test_of_two_levels_in_one_second_the_later_wins(in_any_order):
    earlier = level(NOON, 49, triggered_at="2025-01-06T12:00:00.100000001Z")
    later = level(NOON, 48, triggered_at="2025-01-06T12:00:00.700000001Z")
    assert await in_any_order(earlier, later) == (0, 48, 30)


@pytest.mark.parametrize("skew", [-2, 0, 3])
async def test_a_level_that_rises_through_a_refund_is_no_delivery(in_any_order, skew):
    refunded = shopify("refunds/create", refund(LATER, line(3), 2))
    webhooks = order("create", NOON, line(3)), refunded, level(seconds(skew, 0.625), 49)
    assert await in_any_order(*webhooks) == (1, 49, 30)


async def test_a_level_that_rises_with_no_refund_is_a_delivery(in_any_order):
    assert await in_any_order(level(NOON, 80)) == (0, 80, 0)


async def test_a_refund_that_is_not_restocked_leaves_the_stock_alone(in_any_order):
    refunded = refund(LATER, line(3), 1, "no_restock")
    paid = order("paid", NOON, line(3), refunds=[refunded], updated_at=LATER)
    assert await in_any_order(paid, shopify("refunds/create", refunded)) == (2, 47, 30)


async def test_goods_returned_elsewhere_cancel_demand_where_they_were_sold(in_any_order):
    webhooks = order("create", NOON, line(3)), shopify("refunds/create", refund(LATER, line(3), 2, location=BRANCH))
    assert await in_any_order(*webhooks) == (1, 47, 30)
    assert await in_any_order(*webhooks, location="High Street") == (0, 52, 30)


@pytest.mark.parametrize(("restock", "stock"), [("cancel", 50), ("no_restock", 48)])
@pytest.mark.parametrize("skew", [-1, 0, 1])
async def test_a_cancellation_and_its_refund_take_the_sale_back_once(in_any_order, vendors, restock, stock, skew):
    vendors.shopify_has(cancelled_at=EVENING)
    early, last = refund(LATER, line(3), 1), refund(seconds(skew, 0.75), line(3), 2, restock, id=35)
    cancelled = order("cancelled", NOON, line(3), cancelled_at=EVENING, updated_at=EVENING, refunds=[early, last])
    refunds = [shopify("refunds/create", each) for each in (early, last)]
    another = order("create", NOON, line(5), id=ORDER + 1)
    assert await in_any_order(cancelled, *refunds, another) == (5, stock - 5, 30)


async def test_an_unpaid_order_is_cancelled_with_no_refund(in_any_order):
    cancelled = order("cancelled", NOON, line(3), cancelled_at=LATER, updated_at=LATER)
    assert await in_any_order(order("create", NOON, line(3)), cancelled) == (0, 50, 30)


async def test_units_added_by_an_edit_count_once_whichever_topic_brings_them(in_any_order, vendors):
    lines = line(3), line(2, id=LINE + 1)
    vendors.shopify_has(*lines)
    later = [order(topic, NOON, *lines, updated_at=LATER) for topic in ("updated", "fulfilled")]
    edit = edited(LATER, added=[(LINE, 1), (LINE + 1, 2)])
    assert await in_any_order(order("create", NOON, line(2)), edit, *later) == (5, 45, 30)


async def test_an_edit_is_dated_when_it_was_made_so_earlier_levels_show_no_delivery(in_any_order, vendors):
    vendors.shopify_has(line(3))
    edit, updated = edited(LATER, added=[(LINE, 1)]), order("updated", NOON, line(3), updated_at=LATER)
    assert await in_any_order(order("create", NOON, line(2)), level(NOON, 48), updated, edit) == (3, 47, 30)


@pytest.mark.parametrize("as_refund", [True, False])
async def test_units_removed_by_an_edit_come_back_once(in_any_order, vendors, as_refund):
    vendors.shopify_has(line(3), refunds=[LATER] * as_refund)
    refunds = [shopify("refunds/create", refund(LATER, line(3), 1, "cancel"))] * as_refund
    assert await in_any_order(order("create", NOON, line(3)), edited(LATER, removed=[(LINE, 1)]), *refunds) == (
        2,
        48,
        30,
    )


async def test_a_huge_line_is_counted_in_full_in_few_events(translate):
    events = (await translate(*order("create", NOON, line(1_000_000)))).events
    assert (sum(event.quantity for event in events), len(events)) == (1_000_000, 101)


async def test_an_imported_order_is_dated_when_it_was_processed(translate):
    (sale,) = (await translate(*order("create", NOON, line(1), processed_at=at(-400)))).events
    assert sale.time == at(-400)


@pytest.mark.parametrize("day", [0.625, 30])
@pytest.mark.parametrize("topic", ["refunds/create", "orders/updated", "returns/process"])
async def test_an_exchange_is_a_sale_too_dated_when_it_was_made(translate, vendors, topic, day):
    lines, refunded = (line(1), line(2, "B", LINE + 1)), refund(at(day), line(1), 1)
    vendors.shopify_has(*lines, added=[("RETURN", at(day), LINE + 1, 2)])
    webhook = {
        "refunds/create": shopify(topic, refunded),
        "orders/updated": order("updated", NOON, *lines, refunds=[refunded], updated_at=at(day)),
        "returns/process": shopify(topic, {"id": 5, "order": {"id": ORDER}}),
    }[topic]
    sales = [(event.id, event.time) for event in (await translate(*webhook)).events if event.sku == "B"]
    assert sales == [(f"shopify:{ORDER}:{LINE + 1}:{unit}", at(day)) for unit in (1, 2)]


@pytest.mark.parametrize("sku", [None, "", "  "])
async def test_an_item_with_no_sku_goes_by_its_name_in_sales_and_levels(translate, vendors, sku):
    vendors.shopify.add_variant(99, sku, "Sock", "Red / M")
    sold = await translate(*order("create", NOON, line(1, sku, name="Sock - Red / M", requires_shipping=False)))
    assert [event.sku for event in sold.events + (await translate(*level(NOON, 5, item=99))).events] == [
        "Sock - Red / M"
    ] * 2


async def test_tips_and_custom_services_are_not_goods(translate):
    custom = {"sku": None, "requires_shipping": False, "product_exists": False}
    out = await translate(*order("create", NOON, line(1, name="Tip", **custom), line(1, name="Engraving", **custom)))
    assert (out.events, out.rejections) == ([], [])


async def test_a_line_that_cannot_be_used_is_reported_once_without_the_customer(translate):
    out = await translate(*order("create", NOON, line(1), line(4, "x" * 300, LINE + 1), line(1, None, gift_card=True)))
    (rejection,) = out.rejections
    assert [(event.sku, event.price) for event in out.events] == [("A", 4.5)]
    assert (rejection.source, rejection.line) == ("shopify orders/create", 2)
    assert "sku" in rejection.cause.lower()
    assert "Green tea" in rejection.record and str(ORDER) in rejection.record and "buyer@" not in rejection.record


async def test_a_level_with_no_sku_is_reported_if_the_app_may_not_read_its_name(translate, vendors):
    vendors.shopify.add_variant(99, None)
    vendors.shopify.scopes.remove("read_products")
    out = await translate(*level(NOON, 5, item=99))
    assert (out.events, [rejection.cause for rejection in out.rejections]) == ([], ["the line has no SKU"])


@pytest.mark.parametrize(
    "webhook",
    [
        order("create", NOON, line(1), test=True),
        shopify("refunds/create", refund(LATER, line(1), 1)),
        edited(LATER, added=[(LINE, 1)]),
        level(NOON, 5, test="true"),
        level(NOON, None),
        order("fulfilled", NOON, line(1), updated_at=at(12)),
        shopify("customers/create", {"id": 1}),
    ],
    ids=["test order", "its refund", "its edit", "test delivery", "untracked", "long counted", "other topic"],
)
async def test_what_moves_no_stock_is_passed_over(translate, vendors, webhook):
    vendors.shopify_has(line(1), test=True)
    out = await translate(*webhook)
    assert (out.events, out.rejections) == ([], [])


@pytest.mark.parametrize(
    ("id", "settings", "name"),
    [
        (None, {}, "main"),
        (PRIMARY, {}, "main"),
        (BRANCH, {}, "High Street"),
        (PRIMARY, {"RESTOCK_SHOPIFY_ONLINE_LOCATION": "Warehouse"}, "Warehouse"),
        (BRANCH, {"RESTOCK_SHOPIFY_LOCATIONS": f"1=a; {BRANCH} = Leeds, UK;"}, "Leeds, UK"),
    ],
)
async def test_locations_have_the_names_that_exports_give_them(translate, id, settings, name):
    (sale,) = (await translate(*order("create", NOON, line(1), location_id=id), **settings)).events
    assert sale.location == name


@pytest.mark.parametrize("failure", [(500, {}), (302, {}), (200, {"errors": [{"message": "Throttled"}]}), (200, [])])
async def test_a_failed_look_up_is_not_taken_for_a_missing_sku(translate, vendors, failure):
    vendors.failure = failure
    with pytest.raises(LookupFailed):
        await translate(*level(NOON, 5), RESTOCK_SHOPIFY_TOKEN="old-style")
    assert vendors.paths == ["/admin/api/2026-10/graphql.json"]


async def test_the_token_and_the_look_ups_are_reused(vendors):
    till = configured_tills(vendors.environment)["shopify"]
    for available in range(5):
        await till.translate(*level(NOON, available))
    await till.api.close()
    assert len(vendors.paths) == 3


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SHOPIFY_SHOP", ""),
        ("SHOPIFY_SHOP", "tea.example"),
        ("SHOPIFY_CLIENT_ID", ""),
        ("SHOPIFY_LOCATIONS", "71"),
        ("SHOPIFY_API_URL", "http://shop.example"),
        ("SQUARE_TOKEN", ""),
        ("SQUARE_WEBHOOK_URL", ""),
    ],
)
def test_a_setting_that_is_missing_or_unsafe_is_named(vendors, name, value):
    with pytest.raises(InputError, match=f"RESTOCK_{name}"):
        configured_tills(vendors.environment | {f"RESTOCK_{name}": value})
