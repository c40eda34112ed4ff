"""Stand-ins for Shopify's and Square's APIs on a local port, and webhooks in the shapes that the vendors document."""

import base64
import hashlib
import hmac
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

SECRET, TOKEN, SHOP = "signing secret", "api-token", "tea.myshopify.com"
SQUARE_URL = "https://restock.example/webhooks/square"
ORDER, LINE, ITEM = 2**60 + 1, 2**60 + 11, 2**60 + 21
"""Past 2^53, where a float would take neighbours for the same."""
PRIMARY, BRANCH = 71, 72


class Vendors(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.paths, self.failure = [], None
        self.nodes = {
            f"gid://shopify/InventoryItem/{ITEM}": {"sku": "A"},
            f"gid://shopify/Location/{PRIMARY}": {"name": "Warehouse"},
            f"gid://shopify/Location/{BRANCH}": {"name": "High Street"},
        }
        self.shopify_has()
        self.orders, self.catalog = {}, {"VAR-A": "A", "VAR-B": "B", "VAR-BLANK": None}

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

    def shopify_has(self, *lines, refunds=(), cancelled=None, location=None, test=False):
        self.nodes[f"gid://shopify/Order/{ORDER}"] = {
            "test": test,
            "cancelledAt": cancelled,
            "retailLocation": location and {"id": f"gid://shopify/Location/{location}"},
            "refunds": [{"createdAt": time} for time in refunds],
        }
        for each in lines:
            id, price = f"gid://shopify/LineItem/{each['id']}", {"shopMoney": {"amount": each["price"]}}
            same = {field: each[field] for field in ("name", "sku", "quantity")}
            self.nodes[id] = {"id": id, **same, "isGiftCard": False, "originalUnitPriceSet": price}

    def answer(self, path, headers, body):
        self.paths.append(path)
        if self.failure:
            return self.failure
        if path == "/admin/oauth/access_token":
            form = {"grant_type": ["client_credentials"], "client_id": ["app"], "client_secret": [SECRET]}
            return (200, {"access_token": TOKEN, "expires_in": 86399}) if parse_qs(body) == form else (400, {})
        if path.endswith("/graphql.json") and headers["X-Shopify-Access-Token"] == TOKEN:
            return 200, {"data": self._graphql(**json.loads(body))}
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {}
        if path == "/v2/catalog/batch-retrieve":
            ids = [id for id in json.loads(body)["object_ids"] if id in self.catalog]
            return 200, {"objects": [{"id": id, "item_variation_data": {"sku": self.catalog[id]}} for id in ids]}
        if path == "/v2/locations/L1":
            return 200, {"location": {"id": "L1", "name": "Market"}}
        order = self.orders.get(path.removeprefix("/v2/orders/"))
        return (200, {"order": order}) if order else (404, {"errors": [{"code": "NOT_FOUND"}]})

    def _graphql(self, query, variables):
        if "ids" in variables:
            return {"nodes": [self.nodes.get(id) for id in variables["ids"]]}
        field = query.partition("{")[2].partition("(")[0].strip()
        primary = {"primary": {"id": f"gid://shopify/Location/{PRIMARY}"}} if "primary" in query else {}
        return {field: self.nodes.get(variables["id"]), **primary}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        status, answer = self.server.answer(self.path, self.headers, body)
        self.send_response(status)
        self.send_header("Location", "/moved")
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
    } | fields


def order(topic, time, *lines, **fields):
    payload = {"id": ORDER, "created_at": time, "updated_at": time, "cancelled_at": None, "location_id": None}
    payload |= {"test": False, "email": "buyer@example.com", "line_items": lines, "refunds": []}
    return shopify(f"orders/{topic}", payload | fields)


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


def square(type, time, **object):
    webhook = {"merchant_id": "M", "type": type, "event_id": "e", "created_at": time, "data": {"object": object}}
    body = json.dumps(webhook).encode()
    return {"x-square-hmacsha256-signature": signature(SQUARE_URL.encode() + body)}, body


def square_line(quantity, variation="VAR-A", uid="u1", **fields):
    price = {"base_price_money": {"amount": 450, "currency": "USD"}}
    return {"uid": uid, "name": "Tea", "quantity": quantity, "catalog_object_id": variation, **price} | fields


def square_order(id, time, *lines, **fields):
    order = {"id": id, "location_id": "L1", "state": "COMPLETED", "created_at": time, "closed_at": time}
    return order | {"line_items": lines, "tenders": [{"created_at": time}]} | fields


def payment(time, order_id="O1", type="payment.updated", **fields):
    return square(type, time, payment={"id": "P", "order_id": order_id, "status": "COMPLETED"} | fields)


def square_count(time, quantity, **fields):
    count = {"catalog_object_id": "VAR-A", "location_id": "L1", "state": "IN_STOCK", "calculated_at": time}
    return square("inventory.count.updated", time, inventory_counts=[count | {"quantity": quantity} | fields])
