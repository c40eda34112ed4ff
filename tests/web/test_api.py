"""The read API, in both homes."""

import time
from datetime import UTC, datetime

import pytest

from restock.bus import cache, views
from restock.runtime.lists import SeriesEntry
from restock.runtime.read_model import Query
from tests.live.fixtures import HOMES, installation_in
from tests.live.rig import count, days_ago, eventually, sale
from tests.web.planner import ODD_NAMES, history, running

SKUS = [f"S{number:02}" for number in range(12)]
SERIES = [(location, sku) for location in ("north", "north east") for sku in SKUS]
SERIES += [(name, name) for name in ODD_NAMES] + [("a", "b/c"), ("a/b", "c")]
on_kafka = pytest.mark.parametrize("site", ["kafka"], indirect=True, scope="module")
SPIKES = {("north", "S01", 20): 90, ("north", "S02", 3): 80}


@pytest.fixture(scope="module", params=HOMES[::-1])
def site(request, tmp_path_factory):
    days = history(SERIES, lambda *when: SPIKES.get(when, 10))
    with running(installation_in(request, tmp_path_factory.mktemp("api")), days) as site:
        site.live.send(
            {"type": "item", "sku": "S03", "name": "Green Tea", "supplier": "Leaf", "category": "Drinks"},
            {"type": "item", "sku": "S04", "name": 'Tea "supplier":"Leaf"', "supplier": "Leaf & Co"},
            *(count(sku, 5, location="north") for sku in SKUS[:6]),
        )
        site.settle()
        yield site


def keys(items):
    return [(item["location"], item["sku"]) for item in items]


def test_a_point_is_the_stored_one_and_says_how_fresh_it_is(site):
    point = site.point("S03", "north").json()
    freshness = point.pop("freshness")
    assert point == site.live.cached_points()[f"{site.live.prefix}:point:north:S03"]
    assert freshness["complete"] and freshness["lag"] == 0 and freshness["clock"] >= point["as_of"]
    assert site.point("S03", "south").status_code == 404


@pytest.mark.parametrize("key", SERIES[-len(ODD_NAMES) - 2 :])
def test_any_name_stays_text_in_urls_and_filters(site, key):
    assert keys([site.point(key[1], key[0]).raise_for_status().json()]) == [key]
    assert keys(site.listed("/reorder-points", location=key[0], sku=key[1])) == [key]


@pytest.mark.parametrize("limit", [1, 7, len(SERIES), 1000])
def test_pages_hold_every_series_once(site, limit):
    assert sorted(keys(site.listed("/reorder-points", limit=limit))) == sorted(SERIES)
    assert len(site.client.get("/reorder-points", params={"limit": limit}).json()["items"]) == min(limit, len(SERIES))


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        ({"location": "north"}, SERIES[:12]),
        ({"supplier": "Leaf"}, [("north", "S03"), ("north east", "S03")]),
        ({"category": "Drinks", "location": "north"}, [("north", "S03")]),
        ({"status": "ok"}, SERIES[:6]),
        ({"q": "TEA  east"}, [("north east", "S03"), ("north east", "S04")]),
        ({"q": "ünï"}, [("Ünï 茶", "Ünï 茶")]),
        ({"q": "status"}, []),
    ],
)
def test_filters_match_whole_values_and_a_search_any_words(site, filters, wanted):
    assert sorted(keys(site.listed("/reorder-points", limit=2, **filters))) == sorted(wanted)


@pytest.mark.parametrize("query", ["limit=0", "limit=1001", "after=nonsense", "after=%C3%A9", "status=fine"])
def test_a_bad_parameter_is_named(site, query):
    answer = site.client.get(f"/reorder-points?{query}")
    assert answer.status_code == 422 and query.partition("=")[0] in answer.text


def test_a_trigger_is_listed_until_orders_have_used_it_up(site):
    (raised,) = (each for each in site.live.read("reorders") if each["sku"] == "S05")
    (listed,) = site.listed("/triggers", sku="S05")
    shared = ("id", "time", "location", "sku", "quantity", "supplier", "needed_by")
    assert [listed[field] for field in shared] == [raised[field] for field in shared]
    assert listed["open"] == raised["quantity"] and "reorder point" in listed["reason"]

    order = {"type": "order", "location": "north", "sku": "S05", "trigger_id": raised["id"]}
    site.live.send(order | {"order_id": "1", "quantity": raised["quantity"] - 7})
    site.settle()
    assert [each["open"] for each in site.listed("/triggers", sku="S05")] == [7]
    site.live.send(order | {"order_id": "2", "quantity": 7})
    site.settle()
    assert keys(site.listed("/triggers")) == SERIES[:5]


def test_anomalies_are_those_in_the_log_newest_first(site):
    listed, emitted = site.listed("/anomalies", limit=1), site.live.read("anomalies")
    assert keys(listed) == [("north", "S02"), ("north", "S01")]
    newest_first = sorted(emitted, key=lambda each: each["date"], reverse=True)
    assert [{field: each[field] for field in emitted[0]} for each in listed] == newest_first
    assert keys(site.listed("/anomalies", since=days_ago(3).date().isoformat())) == [("north", "S02")]
    assert site.listed("/anomalies", kind="drop") == []


def test_selling_more_than_the_books_hold_moves_a_series_to_recount(site):
    site.live.send(sale("S00", "too many", 6, location="north"))
    eventually(lambda: keys(site.listed("/reorder-points", status="recount")) == [("north", "S00")], "the status", 30)


@on_kafka
async def test_a_long_list_is_read_in_pieces_without_loss(site, monkeypatch):
    monkeypatch.setattr(views, "_AT_ONCE", 4)
    async with cache.connect(site.live.environment["RESTOCK_REDIS"]) as redis:
        reader = views.RedisViews(redis, site.live.prefix)
        found = await reader.find(SeriesEntry, Query(search="north"))
        assert len(await reader.cards([entry.key for entry in found.entries])) == len(found.entries) == 24


@on_kafka
def test_without_a_worker_answers_age_and_after_a_flush_all_comes_back_from_kafka(site):
    def everything():
        charts = site.client.get("/item", params={"location": "north", "sku": "S02"}).text.partition('id="charts"')[2]
        return [site.listed(path) for path in ("/reorder-points", "/triggers", "/anomalies")], charts.split("<form")[0]

    def flush():
        site.live.redis.delete(*site.live.redis.scan_iter(f"{site.live.prefix}:*"))

    site.settle()
    before = everything()
    assert all(before[0]) and "anomaly" in before[1]
    flush()
    eventually(lambda: everything() == before, "the running worker to fill Redis", 60)

    site.live.workers[-1].kill()
    killed_at = datetime.now(UTC)
    time.sleep(1)
    freshness = site.point("S03", "north").json()["freshness"]
    assert freshness["age_seconds"] >= 1 and datetime.fromisoformat(freshness["checked_at"]) <= killed_at

    flush()
    for path in ("/reorder-points/north/S03", "/reorder-points", "/triggers", "/anomalies", "/order_now.csv"):
        assert site.client.get(path).status_code == 503
    assert "Waiting for the worker" in (page := site.client.get("/").text) and "Nothing to order" not in page
    site.live.worker().ready()
    eventually(lambda: everything() == before, "a new worker to fill Redis", 60)
