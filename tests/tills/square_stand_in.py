"""Square's API over a seller in memory, with the paging and the limits of its reference."""

from datetime import datetime

MERCHANT = "M"
_NOT_FOUND = 404, {"errors": [{"category": "INVALID_REQUEST_ERROR", "code": "NOT_FOUND"}]}


class SquareStandIn:
    def __init__(self):
        self.page_size, self.limit_every, self.requests = 500, None, 0
        self.locations = {"L1": "Market"}
        self.orders, self.items, self.counts, self.vendors = {}, {}, {}, {"V1": "Leaf & Co"}

    def add_item(self, name, variations, **fields):
        """`variations` gives the fields of each, by its id."""
        price = {"amount": 450, "currency": "USD"}
        usual = {"item_id": name, "name": "Regular", "price_money": price, "track_inventory": True}
        own = [{"type": "ITEM_VARIATION", "id": id, "item_variation_data": usual | v} for id, v in variations.items()]
        self.items[name] = {"type": "ITEM", "id": name, "item_data": {"name": name, "variations": own} | fields}

    def answer(self, path, request):
        self.requests += 1
        if self.limit_every and self.requests % self.limit_every == 0:
            return 429, {"errors": [{"category": "RATE_LIMIT_ERROR", "code": "RATE_LIMITED"}]}
        places = [{"id": id, "name": name, "timezone": "America/Chicago"} for id, name in self.locations.items()]
        match path.split("/")[2:]:
            case ["merchants", "me"]:
                return 200, {"merchant": {"id": MERCHANT, "country": "US"}}
            case ["locations"]:
                return 200, {"locations": places}
            case ["locations", id] if id in self.locations:
                return 200, {"location": next(place for place in places if place["id"] == id)}
            case ["orders", "search"]:
                return self._page("orders", self._search(**request), request)
            case ["orders", id] if id in self.orders:
                return 200, {"order": self.orders[id]}
            case ["catalog", "list"]:
                return self._page("objects", list(self.items.values()), request)
            case ["catalog", "batch-retrieve"]:
                return 200, self._retrieve(**request)
            case ["vendors", "search"] if self.vendors is None:
                return 403, {"errors": [{"category": "AUTHENTICATION_ERROR", "code": "INSUFFICIENT_SCOPES"}]}
            case ["vendors", "search"]:
                return self._page("vendors", [{"id": id, "name": name} for id, name in self.vendors.items()], request)
            case ["inventory", "counts", "batch-retrieve"]:
                about = {"state": "IN_STOCK", "calculated_at": "2020-01-01T00:00:00Z"}
                counts = [
                    {"catalog_object_id": id, "location_id": place, "quantity": units} | about
                    for (id, place), units in self.counts.items()
                ]
                return self._page("counts", counts, request)
        return _NOT_FOUND

    def _page(self, name, found, request):
        start = int(request.get("cursor", 0))
        stop = start + self.page_size
        return 200, ({name: found[start:stop]} if found else {}) | ({"cursor": str(stop)} if stop < len(found) else {})

    def _search(self, location_ids, query, cursor=None):
        ((field, span),) = query["filter"]["date_time_filter"].items()
        assert 1 <= len(location_ids) <= 10 and query["sort"]["sort_field"] == field.upper()
        return [
            order
            for order in sorted(self.orders.values(), key=lambda order: order[field])
            if order["location_id"] in location_ids and order["state"] in query["filter"]["state_filter"]["states"]
            if datetime.fromisoformat(order[field]) >= datetime.fromisoformat(span["start_at"])
        ]

    def _retrieve(self, object_ids, include_deleted_objects, include_related_objects):
        found = [
            (item, each) for item in self.items.values() for each in item["item_data"]["variations"]
            if each["id"] in object_ids
        ]  # fmt: skip
        related = [item for item, _ in found if include_related_objects]
        return {"objects": [each for _, each in found], "related_objects": related}
