"""The same log gives the same decisions, however it is delivered."""

import os
import random
from functools import cache
from itertools import groupby, pairwise

import numpy as np
import pytest
from numpy.lib.recfunctions import repack_fields

from restock.contract import events as e
from restock.contract.errors import InputError
from restock.contract.settings import Location, Settings
from restock.demand.stored import arrays_of
from restock.engine import snapshot
from restock.engine.shard import Engine
from restock.views.order_list import order_list
from restock.views.points import changed_points, points
from tests.engine.shop import at, instant, on

DAYS = 60
EAST = {"east": Location(timezone="Asia/Tokyo")}
SETTINGS = [Settings(locations=EAST, **each) for each in ({}, {"period": "week"}, {"model": "normal"})]
seeded = pytest.mark.parametrize("seed", range(*map(int, os.environ.get("DETERMINISM_SEEDS", "0:3").split(":"))))


def movements(rng):
    """Timed events of every kind that moves stock, as (day, event)."""
    log = []
    for number in range(900):
        day = rng.uniform(0, DAYS)
        common = {
            "id": str(number),
            "time": at(day),
            "location": rng.choice(["main", "east"]),
            "sku": rng.choice("ABC"),
        }
        units = rng.choice([1, 1, 2, 3, 0.1 if common["sku"] == "C" else 5, 60 if rng.random() < 0.1 else 1])
        order_id = f"po{int(day) // 6}"
        expires = str(on(day + 4)) if common["sku"] == "B" else None
        kinds = [
            (85, e.Sale(quantity=units, price=rng.choice([None, 1.1, 1.3]), **common)),
            (4, e.Return(quantity=units, restocked=rng.random() < 0.7, **common)),
            (3, e.Count(on_hand=rng.choice([0, 3, 40, 90]), **common)),
            (1, e.Count(on_hand=rng.choice([9, 30]), reserved=4, expires=str(on(day + rng.randint(0, 9))), **common)),
            (2, e.Adjustment(quantity=rng.choice([-4, 2]), **common)),
            (
                3,
                e.Order(
                    order_id=order_id, quantity=rng.choice([0, 20, 30]), due=at(day + rng.choice([5, 50])), **common
                ),
            ),
            (3, e.Receipt(quantity=20, order_id=rng.choice([None, order_id]), expires=expires, **common)),
        ]
        log.append((day, rng.choices([event for _, event in kinds], [weight for weight, _ in kinds])[0]))
    return sorted(log, key=lambda pair: pair[0])


def disturbed(log, rng):
    repeats = [(day + rng.uniform(0, 7), event) for day, event in log if rng.random() < 0.2]
    delayed = [(day + rng.uniform(0, 7) * (n > 0 and rng.random() < 0.3), event) for n, (day, event) in enumerate(log)]
    return sorted(delayed + repeats, key=lambda pair: pair[0])


def everything(rng, settings):
    """A disturbed log with settings, plans, voids, a planner's answers and bad events as well."""
    log = disturbed(movements(rng), rng)
    for number in range(40):
        day, sku = rng.uniform(0, DAYS), rng.choice("ABCD")
        span = {"start": str(on(day - 2)), "end": str(on(day + 2))}
        others = [
            e.Item(sku=sku, lead_time_days=rng.randint(1, 12), category=rng.choice("xy"), supplier="Mill"),
            e.Item(location="main", sku=sku, replaces=rng.choice("ABE"), expected_daily_demand=2, pack_size=6),
            e.Item(sku=sku, holding_cost=0.2, stockout_cost=1),
            e.Item(id=str(number), sku=sku, shelf_life_days=rng.choice([2, 30]), unit_cost=1, review_days=1),
            e.Item(id=str(number), sku=sku, backorders=True, max_stock=80, delivery_days="tue, fri"),
            e.Item(sku=sku, fill_rate=0.9, clear=("shelf_life_days", "replaces")),
            e.Item(id=str(number), sku=sku, everywhere=True, pack_size=2, page_action="p"),
            e.Plan(id=str(number), sku=sku, uplift=2, promo=True, **span),
            e.Closure(id=str(number), location="east", **span),
            e.Review(id=str(number), sku=sku, date=at(day - 1), verdict=rng.choice(["one_off", "new_normal"])),
            e.Delivery(id=str(number), sku=sku, ordered=at(day - rng.randint(3, 15)), received=at(day)),
            e.Sale(id=str(number), sku="E", quantity=7, time=rng.choice([at(day + 0.9), at(day + 2), at(day - 20)])),
            e.Sale(id=str(rng.randrange(900)), sku="A", quantity=11),
        ]
        log.append((day, rng.choice(others)))
    for day in range(20, DAYS, 8):  # A catalogue comes, and with it a promotion.
        log += [(day, e.Item(sku=sku, min_stock=rng.choice([0, 200]))) for sku in "ABC"]
        log += [(day, e.Plan(sku=sku, uplift=3, start=str(on(day + 1)), end=str(on(day + 3)))) for sku in "CB"]
    for number in range(30):
        day, answer = rng.uniform(0, DAYS), {"arrived": rng.random() < 0.5, "id": f"confirm {number}"}
        log.append((day, e.Confirm(sku=rng.choice("ABC"), order_id=f"po{int(day) // 6 - 1}", **answer)))
    for number in range(24):
        day, sku, store = rng.uniform(0, DAYS), rng.choice("AAC"), rng.choice(["main", "east"])
        moved = {"id": f"t{number}", "sku": sku, "location": store, "source": "dc", "quantity": rng.choice([5, 20])}
        lots = {str(on(day + 1)): 10, str(on(day + 6)): 15} if number % 3 == 0 else {}
        others = [
            e.Item(id=f"source {number}", sku=sku, location=rng.choice([store, None]), source="dc"),
            e.Item(id=f"source {number}", sku=sku, location="dc", source=store),
            e.Item(sku=sku, location=store, clear=("source",)),
            e.Receipt(id=f"t{number}", order_id=f"t{number - 1}", sku=sku, location=store, quantity=5),
        ]
        counted = e.Count(
            id=f"dc {number}", sku=sku, location="dc", on_hand=rng.choice([25 * bool(lots), 30, 400]), lots=lots
        )
        log += [(day, counted), (day, rng.choices(others, [5, 1, 1, 3])[0]), (day, e.Transfer(shipped=False, **moved))]
        log += [(day + rng.random(), e.Transfer(**moved))] * (number % 2)
    for number in range(6):
        parts = {sku: rng.choice([0.5, 2]) for sku in rng.sample("ACF", rng.randint(0, 2))}
        day, sku = rng.uniform(0, DAYS), rng.choice("BCE")
        planned = e.Plan(id=f"made {number}", sku=sku, daily_demand=9, start=str(on(day + 2)), end=str(on(day + 5)))
        log += [(day, e.Recipe(id=f"recipe {number}", sku=sku, components=parts)), (day, planned)]
    chances = {e.Sale: 0.03}
    log += [
        (day + rng.uniform(0, 3), void(it)) for day, it in log if it.id and rng.random() < chances.get(type(it), 0.2)
    ]
    return answered(sorted(log, key=lambda pair: pair[0]), rng, settings)


def void(event):
    where = {"location": event.location, "sku": getattr(event, "sku", None)}
    return e.Void(of=type(event).__name__.lower(), id=event.id, **where)


def answered(log, rng, settings):
    """Each day a planner approves some triggers, in whole or in part, dismisses some, and regrets some of that."""
    engine, done = Engine(settings), []
    for _, group in groupby(log, key=lambda pair: int(pair[0])):
        events, answers = list(group), []
        for trigger in engine.apply(batch(events).cut(0, len(events))).triggers:
            common = {"id": trigger.id, "location": trigger.location, "sku": trigger.sku}
            approve = e.Approve(quantity=rng.choice([1, trigger.quantity]), trigger_ids=(trigger.id,), **common)
            if rng.random() < 0.5:
                approve = e.Approve(quantity=9, order_id="PO", as_of=rng.randrange(40), page_action="p", **common)
            answer = rng.choice([approve, e.Dismiss(trigger_id=trigger.id, **common)])
            answers += [(events[-1][0], each) for each in rng.choice([[], [answer], [answer], [answer, void(answer)]])]
        engine.apply(batch(answers).cut(0, len(answers)))
        done += events + answers
    return done


def batch(log):
    log = [*log, (DAYS + 15, e.Tick())]
    return e.Batch([event for _, event in log], [instant(day) for day, _ in log], range(len(log)))


def decisions(outcomes):
    return [
        [each for outcome in outcomes for each in getattr(outcome, name)]
        for name in ("raised", "withdrawals", "answers", "orders", "order_lines", "applied", "anomalies", "rejected")
    ]


@cache
def run_whole(seed):
    """A log, the settings to run it under, and the engine and its decisions after taking it as one batch."""
    settings = SETTINGS[seed % len(SETTINGS)]
    log, whole = batch(everything(random.Random(seed), settings)), Engine(settings)
    expected = decisions([whole.apply(log)])
    assert all(expected), "the log has decisions of every kind"
    return log, settings, whole, expected


@seeded
def test_any_cut_into_batches_and_a_restore_at_any_point_give_the_same_decisions(seed):
    (log, settings, whole, expected), rng = run_whole(seed), random.Random(seed)
    engine, outcomes, served = Engine(settings), [], {}
    restores = {rng.randrange(len(log.events)): rng.random() < 0.5 for _ in range(30)}
    for start, stop in pairwise([0, *sorted(restores), len(log.events)]):
        outcomes.append(engine.apply(log.cut(start, stop)))
        served |= {(point.location, point.sku): point for point in changed_points(engine)}
        assert list(served.values()) == points(engine)
        if restores.get(stop):
            engine = snapshot.load(snapshot.dump(engine))
    assert decisions(outcomes) == expected
    assert (points(engine), order_list(engine)) == (points(whole), order_list(whole))


@seeded
def test_events_one_at_a_time_each_with_a_full_look_at_its_series_give_the_same_decisions(seed):
    log, settings, _, expected = run_whole(seed)
    single, outcomes = Engine(settings), []
    for index in range(len(log.events)):
        single.state.ledger.stock["alert"] = np.inf
        outcomes.append(single.apply(log.cut(index, index + 1)))
    assert decisions(outcomes) == expected


@seeded
def test_repeats_and_delays_of_up_to_seven_days_leave_the_same_stock_and_beliefs(seed):
    def end_state(log):
        engine = Engine(SETTINGS[seed % len(SETTINGS)])
        assert not engine.apply(batch(log)).rejected
        demand = engine.forecast(np.arange(len(engine.series)), 14).total(np.full(len(engine.series), 14.0))
        each = zip(engine.series, points(engine), demand.mean, demand.variance, strict=True)
        return {key: (point.on_hand, mean, variance) for key, point, mean, variance in each}

    log = movements(rng := random.Random(seed))
    prompt, late = end_state(log), end_state(disturbed(log, rng))
    assert late.keys() == prompt.keys()
    for key, (on_hand, *belief) in late.items():
        assert on_hand == prompt[key][0]
        assert belief == pytest.approx(prompt[key][1:], rel=1e-6)


@seeded
def test_recovery_from_the_journal_continues_as_if_nothing_had_happened(seed):
    log, settings, _, _ = run_whole(seed)
    saved_at, crashed_at = sorted(random.Random(seed).sample(range(len(log.events)), 2))
    survivor = Engine(settings)
    survivor.apply(log.cut(0, saved_at))
    saved = snapshot.dump(survivor)
    journal = survivor.apply(log.cut(saved_at, crashed_at))

    recovered, middle = snapshot.load(saved), (saved_at + crashed_at) // 2
    recovered.recover(log.cut(saved_at, middle), journal.raised, journal.withdrawn)
    recovered.recover(log.cut(middle, crashed_at), journal.raised, journal.withdrawn)
    rest = log.cut(crashed_at, len(log.events))
    assert recovered.apply(rest) == survivor.apply(rest)
    assert points(recovered) == points(survivor)


@seeded
def test_voided_events_leave_the_stock_lots_and_beliefs_as_if_they_had_never_been(seed):
    def end_state(log):
        engine, items = Engine(Settings()), [(0, e.Item(sku="A", shelf_life_days=5))]
        assert not engine.apply(batch([*items, *log, (DAYS + 2, e.Tick())]).cut(0, len(log) + 2)).rejected
        standings = engine.state.positions.standings(np.arange(len(engine.series)), engine.clock)
        return {each.key: (str(each.shelf), each.daily[:7].tolist()) for each in standings}

    rng = random.Random(seed)
    log = [(day, event) for day, event in movements(rng) if not (isinstance(event, e.Count) and event.expires)]
    slips = {place for place in range(60, len(log)) if rng.random() < (0.05 if type(log[place][1]) is e.Sale else 0.4)}
    voids = [(min(log[place][0] + rng.uniform(0, 6), DAYS), void(log[place][1])) for place in slips]
    clean = [each for place, each in enumerate(log) if place not in slips]
    assert end_state(sorted(log + voids, key=lambda pair: pair[0])) == end_state(clean)


def test_triggers_already_out_survive_a_recovery_under_other_terms():
    log = batch(
        [(day + 0.5, e.Sale(id=str(day), sku="A", quantity=20)) for day in range(50)]
        + [(50, e.Count(sku="A", on_hand=250))]
    ).cut(0, 51)
    (raised,) = Engine(Settings()).apply(log).raised
    engine = Engine(Settings(lead_time_days=1))
    engine.recover(log, [raised])
    assert points(engine)[0].on_order == raised.trigger.quantity


def test_new_terms_apply_to_a_restored_engine_but_a_new_period_is_refused():
    engine = Engine(Settings())
    engine.apply(batch(movements(random.Random(1))).cut(0, 800))
    before = points(engine)[0].reorder_point
    engine.reconfigure(Settings(lead_time_days=30, locations={"far": Location(timezone="America/Lima")}))
    assert points(engine)[0].reorder_point > 1.5 * before
    with pytest.raises(InputError, match="period day, not week"):
        engine.reconfigure(Settings(period="week"))
    with pytest.raises(InputError, match="time zone UTC, not Asia/Tokyo"):
        engine.reconfigure(Settings(timezone="Asia/Tokyo"))


def test_a_damaged_or_newer_snapshot_is_refused():
    data = snapshot.dump(Engine(Settings()))
    with pytest.raises(InputError, match="damaged"):
        snapshot.load(data[:-1])
    with pytest.raises(InputError, match="upgrade restock"):
        snapshot.load(data[:14] + b"\xff\xff" + data[16:])


def test_an_engine_that_takes_over_from_another_orders_nothing_again():
    log = batch(movements(random.Random(2))).cut(0, 850)
    old, new = Engine(Settings()), Engine(Settings(model="normal"))
    assert old.apply(log).triggers
    new.recover(log, [])
    new.carry_over(old, lambda sku: sku != "C")
    for was, now in zip(points(old), points(new), strict=True):
        assert (now.position == was.position) == (now.sku != "C")


@pytest.mark.parametrize("period", ["day", "week"])
def test_sealed_beliefs_that_skipped_ahead_are_those_that_learned_every_period(period):
    """Series and locations keep appearing, and a late sale now and then sends the engine back."""
    rng, eager, lazy = random.Random(0), Engine(Settings(period=period)), Engine(Settings(period=period))
    for day in range(90):
        skus = range(2 + day // 4)
        sales = [e.Sale(id=str(day), location=f"l{n // 5}", sku=str(n), quantity=rng.randint(0, 9)) for n in skus]
        sales += [e.Sale(id="late", sku="0", quantity=30, time=at(day - 6))] * (day in (37, 41, 80))
        log = e.Batch(sales, [instant(day)] * len(sales), range(len(sales)))
        assert lazy.apply(log) == eager.apply(log)
        eager.state.learner.sealed.get()
        if day % 30 == 5:
            eager = snapshot.load(snapshot.dump(eager))
    for name, array in arrays_of(eager.state.learner.sealed.get()).items():
        lazily = arrays_of(lazy.state.learner.sealed.get())[name]
        assert repack_fields(lazily).tobytes() == repack_fields(array).tobytes(), name


def test_a_new_items_point_follows_its_category_whenever_it_was_last_read():
    sales = [(day + 0.5, e.Sale(id=str(day), sku="old", quantity=20)) for day in range(10)]
    log = batch(
        [*sales, (10, e.Item(location="main", sku="new", category="tea")), (10, e.Item(sku="old", category="tea"))]
    )
    read_early, read_late = Engine(Settings()), Engine(Settings())
    read_early.apply(log.cut(0, 11))
    assert read_early.state.targets.one(1)["expected"] == 0
    read_early.apply(log.cut(11, 12))
    read_late.apply(log.cut(0, 12))
    assert points(read_early) == points(read_late)
    assert read_early.state.targets.one(1)["expected"] > 10


def test_a_new_items_first_rate_changes_only_as_its_own_day_begins():
    sales = [(day + 0.5, e.Sale(id=str(day), sku="A", quantity=10)) for day in range(3)]
    late = [(3.2, e.Sale(id=f"late {day}", sku="A", quantity=20, time=at(day))) for day in range(3)]
    log = batch([*sales, *late, (3.3, e.Sale(id="0", location="east", sku="B", quantity=1)), (3.9, e.Tick())])
    engine = Engine(Settings(period="week", locations=EAST))
    for start, stop in ((0, 7), (7, 8)):
        engine.apply(log.cut(start, stop))
        assert points(engine) == points(snapshot.load(snapshot.dump(engine)))


def test_an_item_said_to_replace_itself_no_longer_replaces_another():
    sales = [(day + 0.5, e.Sale(id=str(day), sku="old", quantity=20)) for day in range(10)]
    engine = Engine(Settings())
    engine.apply(batch([*sales, *((10, e.Item(location="main", sku="new", replaces=sku)) for sku in ("old", "new"))]))
    assert points(engine)[1].daily_demand == 0
