"""One seeded story of a shop whose tills, network and runners all misbehave, checked against books of its own."""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass

from restock.engine.calendar import DAY, to_datetime
from tests.live.simulation.memory import World

HOUR = DAY // 24
SKUS = ("tea", "rice", "salt")
OPENING = 60
STEPS = {
    "sell": 10, "sell_on_a_fast_clock": 2, "sell_on_a_reset_clock": 0.3, "count": 2, "void": 2, "repeat": 3,
    "approve": 3, "receive": 2, "till_goes_offline": 1.5, "till_comes_back": 1, "crash": 1.5, "second_runners": 0.5,
    "runners_go_down": 0.7, "a_day_passes": 1, "weeks_pass": 0.6,
}  # fmt: skip
LENGTH = 30


@dataclass
class Movement:
    event: dict
    time: int
    change: float
    is_void: bool = False


class Schedule:
    """A method for each step."""

    def __init__(self, seed):
        self._rng = rng = random.Random(seed)
        self.world = World(
            rng.choice((1, 1, 2, 3)), rng.choice((20, 10**6)), period=rng.choice(("day", "week", "week"))
        )
        self._movements, self._counts = {sku: [] for sku in SKUS}, {}
        self._sent, self._held, self._asked, self._received = [], None, set(), {}
        self._ids = map(str, range(10**6))
        self.seen = Counter()

    def run(self):
        """Return what went wrong."""
        return self.world.run(self._story)

    async def _story(self, world):
        rng, world.log.fault = self._rng, self._fault
        for sku in SKUS:
            world.send({"type": "item", "sku": sku, "expected_daily_demand": 4})
            self._count(sku)
        await world.start()
        for step in rng.choices(list(STEPS), list(STEPS.values()), k=LENGTH):
            world.log.now += rng.randint(60_000_000, HOUR)
            await getattr(self, step)()
            await asyncio.sleep(rng.choice((0, 0.001, 0.01, 0.25, 0.25)))
        await self.till_comes_back()
        world.log.fault = lambda step: None
        points = await world.settle()
        self.seen["relearn"] = sum("before" in event for event in world.read("events"))
        return list(self._check(points))

    def _fault(self, step):
        """Fail now and then, and cut what is fetched at random."""
        if self._rng.random() < (0.002 if step == "fetch" else 0.02):
            self.seen[f"failure {step}"] += 1
            raise OSError(step)
        return self._rng.choice((1, 3, None, None))

    def _post(self, event, at_once=False):
        """To any partition, one time in four. While the till is offline it waits."""
        if self._held is not None and not at_once:
            return self._held.append(event)
        partition = self._rng.randrange(self.world.log.count) if self._rng.random() < 0.25 else None
        self.world.send(event, partition=partition)
        self._sent.append(event)

    def _move(self, kind, sku, change, ahead=0, **fields):
        now = self.world.log.now
        event = {"type": kind, "id": next(self._ids), "sku": sku, "quantity": abs(change), **fields}
        self._movements[sku].append(Movement(event | {"time": to_datetime(now + ahead).isoformat()}, now, change))
        self._post(self._movements[sku][-1].event, at_once=bool(ahead))

    def _on_hand(self, sku):
        """Each count is what was really there, so only the first matters."""
        return OPENING + sum(each.change for each in self._movements[sku] if not each.is_void)

    def _count(self, sku):
        self._counts[sku] = self.world.log.now
        self._post({"type": "count", "sku": sku, "on_hand": self._on_hand(sku), "time": self.world.time()})

    async def sell(self):
        self._move("sale", self._rng.choice(SKUS), -self._rng.randint(1, 3))

    async def sell_on_a_fast_clock(self):
        self._move("sale", self._rng.choice(SKUS), -1, ahead=self._rng.randint(1, 23) * HOUR)

    async def sell_on_a_reset_clock(self):
        self._post({"type": "sale", "id": "1970", "sku": "tea", "quantity": 7, "time": "1970-01-01T00:05"})

    async def count(self):
        self._count(self._rng.choice(SKUS))

    async def void(self):
        """Of a sale that was rung up by mistake. One that a count has seen stands."""
        sku = self._rng.choice(SKUS)
        sales = [each for each in self._movements[sku] if each.change < 0 and each.time > self._counts[sku]]
        if sales := [each for each in sales if each.event in self._sent]:
            (sale := self._rng.choice(sales)).is_void = True
            self._post({"type": "void", "of": "sale", "id": sale.event["id"], "sku": sku})
            self.seen["void"] += 1

    async def repeat(self):
        self._post(self._rng.choice(self._sent))

    async def approve(self):
        """Sometimes two planners do so at once."""
        for trigger in [each for each in self.world.read("reorders") if each["id"] not in self._asked][:1]:
            self._asked.add(trigger["id"])
            for _ in range(self._rng.choice((1, 2))):
                fields = {"sku": trigger["sku"], "quantity": trigger["quantity"], "trigger_ids": [trigger["id"]]}
                self._post({"type": "approve", "id": next(self._ids), **fields}, at_once=True)

    async def receive(self):
        for order in [each for each in self.world.read("orders") if each["order_id"] not in self._received][:1]:
            self._received[order["order_id"]] = order["quantity"]
            self._move("receipt", order["sku"], order["quantity"], order_id=order["order_id"])

    async def till_goes_offline(self):
        self._held = self._held or []

    async def till_comes_back(self):
        held, self._held = self._held or [], None
        for event in held:
            self._post(event)

    async def crash(self):
        await self.world.kill()
        await self.world.start()

    async def second_runners(self):
        """The first ones wake from a freeze, and do not know that they have been replaced."""
        first = len(self.world.tasks)
        await self.world.start()
        await self.sell()
        await asyncio.sleep(0.5)
        await self.world.kill(first)

    async def runners_go_down(self):
        await self.world.kill()

    async def a_day_passes(self):
        self.world.wait(1)

    async def weeks_pass(self):
        self.world.wait(self._rng.uniform(7, 16))

    def _check(self, points):
        triggers, orders = self.world.read("reorders"), self.world.read("orders")
        rejected = self.world.read("rejected")
        self.seen.update(trigger=len(triggers), order=len(orders))
        answered = [id for order in orders for id in order["trigger_ids"]]
        if len({each["id"] for each in triggers}) < len(triggers) or len(set(answered)) < len(answered):
            yield "a trigger was raised or bought twice"
        if set(answered) != self._asked:
            yield "an approval was lost"
        for sku in SKUS:
            point = points["main", sku]
            if point["on_hand"] != self._on_hand(sku):
                yield f"{sku}: {point['on_hand']} on hand, not {self._on_hand(sku)}"
            asked = sum(each["quantity"] for each in triggers if each["sku"] == sku)
            came = sum(self._received.get(each["order_id"], 0) for each in orders if each["sku"] == sku)
            if point["on_order"] != asked - came:
                yield f"{sku}: {point['on_order']} on order, not {asked - came}"
        if sum("till's clock" in each["cause"] for each in rejected) != sum(
            each.get("id") == "1970" for each in self._sent
        ):
            yield "a sale from a reset clock was not rejected just once"
        if lost := [each for each in rejected if "1970" not in each["record"] and '"approve"' not in each["record"]]:
            yield f"rejected: {lost[0]}"
