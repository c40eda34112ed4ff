"""Stand-ins for Shopify's and Square's APIs on a local port, and webhooks in the shapes that the vendors document."""

import base64
import hashlib
import hmac
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from tests.tills.shopify_stand_in import PRIMARY, ShopifyStandIn
from tests.tills.square_stand_in import MERCHANT, SquareStandIn

SECRET, TOKEN, SHOP = "signing secret", "api-token", "tea.myshopify.com"
SQUARE_URL = "https://restock.example/webhooks/square"
ORDER, LINE, ITEM = 2**60 + 1, 2**60 + 11, 2**60 + 21
"""Past 2^53, where a float would take neighbours for the same."""


class Vendors(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.paths, self.failure = [], None
        self.shopify, self.square = ShopifyStandIn(), SquareStandIn()
        self.shopify.add_variant(ITEM, "A")
        self.square.add_item("Tea", {"VAR-A": {"sku": "A"}, "VAR-B": {"sku": "B"}, "VAR-BLANK": {"name": "Large"}})
        self.orders = self.square.orders

    @property
    def environment(self):
        url = f"http://127.0.0.1:{self.server_port}"
        return {
            **{f"RESTOCK_{vendor}_SECRET": SECRET for vendor in ("SHOPIFY", "SQUARE")},
            **{f"RESTOCK_{vendor}_API_URL": url for vendor in ("SHOPIFY", "SQUARE")},
            "RESTOCK_SHOPIFY_SHOP": SHOP,
            "RESTOCK_SHOPIFY_CLIENT_ID": "app",
            "RESTOCK_SQUARE_TOKEN": TOKEN,
            "RESTOCK_SQUARE_WEBHOOK_URL": SQUARE_URL,
        }

    def shopify_has(self, *lines, added=(), refunds=(), **fields):
        """The order `ORDER`. `refunds` has their times."""
        refunds = [refund(time, line(3), 1) for time in refunds]
        self.shopify.add_order(order_payload("2025-01-06T12:00:00Z", *lines, refunds=refunds, **fields), added)

    def answer(self, target, headers, body):
        path, _, query = target.partition("?")
        self.paths.append(path)
        if self.failure:
            return self.failure
        if path == "/admin/oauth/access_token":
            form = {"grant_type": "client_credentials", "client_id": "app", "client_secret": SECRET}
            return (200, {"access_token": TOKEN, "expires_in": 86399}) if dict(parse_qsl(body)) == form else (400, {})
        if path.endswith("/graphql.json") and headers["X-Shopify-Access-Token"] == TOKEN:
            return 200, self.shopify.answer(**json.loads(body))
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {}
        return self.square.answer(path, json.loads(body) if body else dict(parse_qsl(query)))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        status, answer = self.server.answer(self.path, self.headers, body)
        self.send_response(status)
        self.send_header("Location", "/moved")
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def running_vendors():
    with Vendors() as vendors:
        threading.Thread(target=vendors.serve_forever, args=[0.01], daemon=True).start()
        yield vendors
        vendors.shutdown()


def signature(content, secret=SECRET):
    return base64.b64encode(hmac.new(secret.encode(), content, hashlib.sha256).digest()).decode()


def shopify(topic, payload, **headers):
    """Headers and body."""
    body = json.dumps(payload).encode()
    extra = {f"x-shopify-{name.replace('_', '-')}": value for name, value in headers.items()}
    signed = {"x-shopify-topic": topic, "x-shopify-shop-domain": SHOP, "x-shopify-hmac-sha256": signature(body)}
    return signed | extra, body


def line(quantity, sku="A", id=LINE, **fields):
    return {
        "id": id,
        "name": "Green tea",
        "sku": sku,
        "quantity": quantity,
        "price": "4.50",
        "gift_card": False,
        "requires_shipping": True,
        "product_exists": True,
    } | fields


def order_payload(time, *lines, **fields):
    payload = {"id": ORDER, "created_at": time, "updated_at": time, "cancelled_at": None, "location_id": None}
    payload |= {"test": False, "email": "buyer@example.com", "line_items": lines, "refunds": []}
    return payload | fields


def order(topic, time, *lines, **fields):
    return shopify(f"orders/{topic}", order_payload(time, *lines, **fields))


def refund(time, of, quantity, restock="return", location=PRIMARY, id=31):
    where = None if restock == "no_restock" else location
    refunded = {"id": id + 1, "quantity": quantity, "restock_type": restock, "location_id": where, "line_item": of}
    return {"id": id, "order_id": ORDER, "created_at": time, "refund_line_items": [refunded]}


def edited(time, added=(), removed=()):
    deltas = {"additions": added, "removals": removed}
    lines = {name: [{"id": id, "delta": delta} for id, delta in pairs] for name, pairs in deltas.items()}
    edit = {"id": 41, "order_id": ORDER, "created_at": time, "committed_at": time, "line_items": lines}
    return shopify("orders/edited", {"order_edit": edit})


def level(time, available, location=PRIMARY, item=ITEM, **headers):
    payload = {"inventory_item_id": item, "location_id": location, "available": available, "updated_at": time}
    return shopify("inventory_levels/update", payload, **headers)


def square(type, time, merchant=MERCHANT, **object):
    webhook = {"merchant_id": merchant, "type": type, "event_id": "e", "created_at": time, "data": {"object": object}}
    body = json.dumps(webhook).encode()
    return {"x-square-hmacsha256-signature": signature(SQUARE_URL.encode() + body)}, body


def square_line(quantity, variation="VAR-A", uid="u1", **fields):
    price = {"base_price_money": {"amount": 450, "currency": "USD"}}
    return {"uid": uid, "name": "Tea", "quantity": quantity, "catalog_object_id": variation, **price} | fields


def square_order(id, time, *lines, **fields):
    order = {"id": id, "location_id": "L1", "state": "COMPLETED", "created_at": time, "closed_at": time}
    return order | {"updated_at": time, "line_items": lines, "tenders": [{"created_at": time}]} | fields


def payment(time, order_id="O1", type="payment.updated", **fields):
    return square(type, time, payment={"id": "P", "order_id": order_id, "status": "COMPLETED"} | fields)


def square_count(time, quantity, **fields):
    count = {"catalog_object_id": "VAR-A", "location_id": "L1", "state": "IN_STOCK", "calculated_at": time}
    return square("inventory.count.updated", time, inventory_counts=[count | {"quantity": quantity} | fields])
