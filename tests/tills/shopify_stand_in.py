"""Shopify's Admin API over a shop in memory. Queries are checked against its schema, paged, priced and throttled."""

import re
from pathlib import Path

from graphql import FieldNode, GraphQLError, build_schema, graphql_sync, parse

SCHEMA = build_schema(Path(__file__).with_name("shopify.graphql").read_text())
PRIMARY, BRANCH = 71, 72
_MAX_COST, _MAX_PAGE = 1000, 250


def gid(kind, id):
    return id and f"gid://shopify/{kind}/{id}"


def reference(kind, id):
    return id and {"id": gid(kind, id)}


def cost(selection):
    """An object costs 1, and a list 2 and its nodes' cost for each that was asked for."""
    total = 0
    for field in selection.selections:
        if field.selection_set:
            arguments = field.arguments or () if isinstance(field, FieldNode) else ()
            first = next((int(each.value.value) for each in arguments if each.name.value == "first"), None)
            if first:
                assert first <= _MAX_PAGE
                nodes = next(each for each in field.selection_set.selections if each.name.value == "nodes")
                total += 2 + first * (1 + cost(nodes.selection_set))
            else:
                total += isinstance(field, FieldNode) + cost(field.selection_set)
    return total


class ShopifyStandIn:
    def __init__(self):
        self.scopes = {"read_orders", "read_all_orders", "read_products", "read_inventory", "read_locations"}
        self.page_size, self.throttle_every, self.queries = _MAX_PAGE, None, 0
        self.orders, self.variants, self.levels, self._nodes = {}, {}, {PRIMARY: {}, BRANCH: {}}, {}

    def answer(self, query, variables):
        self.queries += 1
        points = cost(parse(query).definitions[0].selection_set)
        assert points <= _MAX_COST
        if self.throttle_every and self.queries % self.throttle_every == 0:
            bucket = {"maximumAvailable": 2000, "currentlyAvailable": points - 1, "restoreRate": 100}
            return {
                "errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}],
                "extensions": {"cost": {"requestedQueryCost": points, "throttleStatus": bucket}},
            }
        return graphql_sync(SCHEMA, query, self._root(), variable_values=variables).formatted

    def _paged(self, nodes):
        def page(_, first, after=None, **__):
            start = int(after or 0)
            stop = start + min(first, self.page_size)
            return {"nodes": nodes[start:stop], "pageInfo": {"hasNextPage": stop < len(nodes), "endCursor": str(stop)}}

        return page

    def _root(self):
        places = [self._location(PRIMARY, "Warehouse"), self._location(BRANCH, "High Street")]

        def orders(info, query, sortKey, **paging):
            (since,) = re.fullmatch(r"updated_at:>='(.{19})Z'", query).groups()
            found = [order for order in self.orders.values() if order["updatedAt"] >= since]
            return self._paged(sorted(found, key=lambda order: order["updatedAt"]))(info, **paging)

        def node(_, id):
            return self._nodes.get(id)

        return {
            **dict.fromkeys(("order", "refund", "inventoryItem"), node),
            "nodes": lambda _, ids: [self._nodes.get(id) for id in ids],
            "location": lambda _, id=places[0]["id"]: next((place for place in places if place["id"] == id), None),
            "locations": self._paged(places),
            "orders": orders,
            "productVariants": self._needing("read_products", list(self.variants.values())),
            "shop": {"ianaTimezone": "Europe/London"},
            "currentAppInstallation": {"accessScopes": [{"handle": scope} for scope in self.scopes]},
        }

    def _needing(self, scope, nodes):
        def page(info, **paging):
            if scope not in self.scopes:
                raise GraphQLError(f"Access denied. Required access: `{scope}`", extensions={"code": "ACCESS_DENIED"})
            return self._paged(nodes)(info, **paging)

        return page

    def _location(self, id, name):
        levels = [
            {
                "item": reference("InventoryItem", item),
                "quantities": [{"name": "available", "quantity": units[0]}, {"name": "incoming", "quantity": units[1]}],
            }
            for item, units in self.levels[id].items()
        ]
        return {"id": gid("Location", id), "name": name, "inventoryLevels": self._paged(levels)}

    def add_variant(self, item, sku, product="Green tea", title="Default Title", tracked=True, **fields):
        about = {"title": product, "vendor": "Leaf & Co", "productType": "", "status": "ACTIVE", "isGiftCard": False}
        stocked = {"id": gid("InventoryItem", item), "sku": sku, "tracked": tracked, "unitCost": {"amount": "2.0"}}
        variant = {"sku": sku, "title": title, "price": "4.50", "product": about | fields, "inventoryItem": stocked}
        self.variants[item] = variant
        self._nodes[stocked["id"]] = stocked | {"variants": self._needing("read_products", [variant])}

    def add_order(self, order, added=(), status="PAID"):
        """`order` is as a webhook has it. `added` has (reason, time, line id, units) for what joined it later."""
        agreements = [
            ("ORDER", order["created_at"], [(line["id"], line["quantity"]) for line in order["line_items"]]),
            *((reason, time, [(line, units)]) for reason, time, line, units in added),
        ]
        id = gid("Order", order["id"])
        self.orders[id] = self._nodes[id] = {
            "id": id,
            "createdAt": order["created_at"],
            "processedAt": order.get("processed_at", order["created_at"]),
            "updatedAt": order["updated_at"],
            "cancelledAt": order["cancelled_at"],
            "test": order["test"],
            "edited": any(reason == "ORDER_EDIT" for reason, *_ in added),
            "returnStatus": "RETURNED" if any(reason == "RETURN" for reason, *_ in added) else "NO_RETURN",
            "displayFinancialStatus": status,
            "retailLocation": reference("Location", order["location_id"]),
            "lineItems": self._paged([self._line(line) for line in order["line_items"]]),
            "refunds": [self._refund(refund) for refund in order["refunds"]],
            "agreements": self._paged([self._agreement(*agreement) for agreement in agreements]),
        }

    def _line(self, line):
        id = gid("LineItem", line["id"])
        self._nodes[id] = {
            "__typename": "LineItem",
            "id": id,
            **{field: line[field] for field in ("name", "sku", "quantity")},
            "isGiftCard": line["gift_card"],
            "requiresShipping": line["requires_shipping"],
            "product": reference("Product", 1) if line["product_exists"] else None,
            "originalUnitPriceSet": {"shopMoney": {"amount": line["price"]}},
        }
        return self._nodes[id]

    def _refund(self, refund):
        lines = [
            {
                "id": gid("RefundLineItem", line["id"]),
                "quantity": line["quantity"],
                "restockType": line["restock_type"].upper(),
                "location": reference("Location", line["location_id"]),
                "lineItem": self._line(line["line_item"]),
            }
            for line in refund["refund_line_items"]
        ]
        id, time = gid("Refund", refund["id"]), refund["created_at"]
        self._nodes[id] = {"id": id, "createdAt": time, "processedAt": time, "refundLineItems": self._paged(lines)}
        return self._nodes[id]

    def _agreement(self, reason, time, lines):
        tip = {"__typename": "TipSale", "actionType": "ORDER", "quantity": None}
        sales = [
            tip | {"__typename": "ProductSale", "quantity": units, "lineItem": reference("LineItem", line)}
            for line, units in lines
        ]
        page = {"nodes": [*sales, tip]}
        return {"__typename": "OrderAgreement", "reason": reason, "happenedAt": time, "sales": page}
