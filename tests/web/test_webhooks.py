"""Webhooks through a real server, log and runner. What each one means is tested in tests/tills."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from restock.runtime.handover import Claim, Sold, open_handover
from tests.live.rig import count, days_ago, eventually
from tests.tills.vendors import (
    LINE,
    ORDER,
    level,
    line,
    order,
    payment,
    running_vendors,
    shopify,
    signature,
    square_count,
    square_line,
    square_order,
)
from tests.web.serving import serving

NOW = datetime.now(UTC).replace(microsecond=0)


def ago(**span):
    return (NOW - timedelta(**span)).isoformat()


@pytest.fixture
def vendors():
    with running_vendors() as vendors:
        yield vendors


def post(http, headers, body):
    vendor = "square" if "x-square-hmacsha256-signature" in headers else "shopify"
    return http.post(f"/webhooks/{vendor}", headers=headers, content=body)


def deliver(http, *webhooks):
    """Again and again until it succeeds, as a vendor does."""
    for webhook in webhooks:
        eventually(lambda: post(http, *webhook).status_code == 200, "a delivery", 30)  # noqa: B023


def test_a_sale_counts_once_across_topics_retries_and_a_restart(home, vendors):
    home.worker()
    vendors.orders["O1"] = square_order("O1", ago(minutes=2), square_line("1.5"))
    lines = line(3), line(1, None, LINE + 1, name=None)
    levels = level(ago(hours=1), 50), square_count(ago(hours=1), "20")
    with serving(home, **vendors.environment, RESTOCK_WRITE_TOKEN="w" * 16) as http:
        deliver(http, order("create", ago(minutes=2), *lines), payment(ago(minutes=2)), *levels)
    with serving(home, **vendors.environment) as http:
        deliver(http, *(order(topic, ago(minutes=2), *lines) for topic in ("create", "paid")), *levels)
        deliver(http, payment(ago(minutes=1)), shopify("orders/create", {"email": "buyer@example.com"}))
    assert {key: point["on_hand"] for key, point in home.settle().items()} == {("main", "A"): 47, ("Market", "A"): 18.5}
    rejected = home.read("rejected")
    assert {rejection["cause"] for rejection in rejected} == {
        "the line has no SKU",
        "the webhook cannot be read: Object missing required field `id`",
    }
    assert "buyer@" not in str(rejected)


def test_only_a_webhook_that_the_vendor_signed_and_that_could_be_looked_up_is_acknowledged(embedded, vendors):
    (headers, body), (square_headers, square_body) = order("create", ago(minutes=1), line(1)), payment(ago(minutes=1))
    forged = [
        (headers, body + b" "),
        (headers | {"x-shopify-hmac-sha256": signature(body, "another secret")}, body),
        (headers | {"x-shopify-hmac-sha256": "é".encode()}, body),
        ({"x-shopify-topic": "orders/create"}, body),
        (headers | {"x-shopify-shop-domain": "other.myshopify.com"}, body),
        (square_headers, square_body + b" "),
        ({"x-square-hmacsha256-signature": signature(square_body)}, square_body),
    ]
    with serving(embedded, **vendors.environment) as http:
        assert [post(http, *webhook).status_code for webhook in forged] == [401] * len(forged)
        assert vendors.paths == []
        vendors.failure = (429, {})
        assert post(http, square_headers, square_body).status_code == 503
        assert post(http, *level(ago(minutes=1), 5)).status_code == 503
    assert embedded.read("events") == []


@pytest.mark.parametrize("export_first", [True, False])
def test_an_export_and_webhooks_for_the_same_hours_are_not_both_counted(embedded, vendors, tmp_path, export_first):
    """Five orders, of 1, 2, 4, 8 and 16 units. The export has all but the last, and webhooks began with the fourth.

    The second, from before then, also came by webhook when it was fulfilled.
    """
    times = [ago(days=3), ago(days=2), ago(days=1), ago(minutes=5), ago(minutes=1)]
    rows = [f"#{n},{time},{2**n},Tea,A,4.50," for n, time in enumerate(times[:4])]
    header = "Name,Created at,Lineitem quantity,Lineitem name,Lineitem sku,Lineitem price,Location"
    (export := tmp_path / "orders.csv").write_text("\n".join([header, *rows]))
    webhooks = [order("fulfilled", times[n], line(2**n), id=ORDER + n, updated_at=ago()) for n in (3, 1, 4)]
    embedded.worker()
    with serving(embedded, **vendors.environment) as http:
        if export_first:
            assert "left out" not in embedded.run("publish", export)
        deliver(http, *webhooks)
        assert export_first or "2 row(s) were left out" in embedded.run("publish", export)
        deliver(http, *webhooks)
    embedded.send(count("A", 100, time=days_ago(4).isoformat()))
    assert embedded.settle()["main", "A"]["on_hand"] == 100 - 31


def test_a_day_s_total_is_left_out_if_webhooks_have_part_of_that_day(home, vendors, tmp_path):
    days = [days_ago(n).date().isoformat() for n in (4, 3, 2)]
    (export := tmp_path / "totals.csv").write_text("date,sku,quantity\n" + "".join(f"{day},A,10\n" for day in days))
    with serving(home, **vendors.environment) as http:
        deliver(http, order("create", f"{days[1]}T15:00:00Z", line(1)))
        home.run("publish", export)
        deliver(http, order("create", f"{days[2]}T23:00:00Z", line(1), id=ORDER + 1))
    sales = [(event["time"][:10], event["quantity"]) for event in home.read("events") if event["type"] == "sale"]
    assert sorted(sales) == [(days[0], 10), (days[1], 1), (days[2], 10)]


async def test_an_export_and_a_webhook_that_claim_at_the_same_moment_agree_on_the_winner(home):
    async with open_handover(home.log) as export, open_handover(home.log) as server:
        for n in range(20):
            sold = Sold(str(n), "A", 1000)
            claims = export.claim([Claim("export", sold.location, 0, 2000)]), server.exported([sold], now=1000)
            await asyncio.gather(*claims[:: 1 if n % 2 else -1])
            export_sends = not any(export.claims.by_webhooks(*sold, sold.time))
            assert export_sends == bool(await server.exported([sold], now=1000))
