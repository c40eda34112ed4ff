"""Sharing a source's stock among its stores: each pack goes where it saves most. See docs/warehouse.md."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from restock.contract.arrays import Floats
from restock.supply import packs, projection
from restock.supply.advice import walk_of
from restock.supply.sales_saved import Steps, chances_of_selling
from restock.supply.standing import Standing

_HOLD_BACK = 0.5
"""What a pack kept at the source is worth if the network runs short, as a share of a sale.

It can still go to whichever store turns out to need it.
"""
ASSUMED_TRANSFER_SHARE = 0.2
"""Of a unit's cost: what moving it between stores is taken to cost, where `transfer_cost` is not given."""


class StoreNeed(NamedTuple):
    """A store, and what it would be sent if its source had enough."""

    standing: Standing
    quantity: float


class Move(NamedTuple):
    """A transfer from one store to another. `giver` and `taker` are indexes into the stores' needs."""

    giver: int
    taker: int
    quantity: float
    saving: float
    cost: float


def to_ship(source: Standing) -> float:
    """Units that a location can send: on its own shelves, and neither expired nor promised."""
    return 0.0 if math.isnan(source.shelf.on_hand) else structs.replace(source.shelf, downstream=0.0).available(False)


def share_out(source: Standing, claims: Sequence[StoreNeed]) -> list[float]:
    """Divide a source's stock among its stores. Return the units to send to each."""
    stock, wanted = to_ship(source), [claim.quantity for claim in claims]
    if stock <= 0 or not any(wanted):
        return [0.0] * len(claims)
    least = _HOLD_BACK * _chance_of_shortage(source, claims) if len(claims) > 1 else 0.0
    if sum(wanted) <= stock and least < 0.01:
        return wanted
    offers = [chances_of_selling(*claim) for claim in claims]
    return _fill(claims, offers, stock, [least] * len(claims))


def moves(claims: Sequence[StoreNeed], sent: Sequence[float]) -> list[Move]:
    """Transfers from stores with a surplus to those left short by the source, where the sales saved pay for it."""
    costs = [transfer_cost(claim.standing) for claim in claims]
    takers = [at for at, claim in enumerate(claims) if sent[at] < claim.quantity and costs[at] is not None]
    spare = {at: units for at, claim in enumerate(claims) if (units := _spare(claim.standing)) > 0} if takers else {}
    if not spare:
        return []
    rest = [StoreNeed(claims[at].standing, round(claims[at].quantity - sent[at], 6)) for at in takers]
    offers = [chances_of_selling(*claim, beyond=sent[at]) for at, claim in zip(takers, rest, strict=True)]
    least = [(costs[at] or 0.0) / max(_worth(claims[at].standing), 1e-12) for at in takers]
    found = []
    for taker, offer, units in zip(takers, offers, _fill(rest, offers, sum(spare.values()), least), strict=True):
        standing, taken = claims[taker].standing, 0.0
        for giver in sorted(spare, key=lambda at: -spare[at]):
            if not (quantity := _in_packs(standing, min(units - taken, spare[giver]))):
                break
            saving = (offer.sold(taken + quantity) - offer.sold(taken)) * _worth(standing)
            cost = quantity * (costs[taker] or 0.0) + (standing.item.order_cost or 0.0)
            if saving <= cost:
                break
            found.append(Move(giver, taker, quantity, round(saving, 2), round(cost, 2)))
            spare[giver], taken = round(spare[giver] - quantity, 6), taken + quantity
    return found


def transfer_cost(store: Standing) -> float | None:
    """The cost of bringing one unit to this store from another. None if neither it nor the unit cost is given."""
    item = store.item
    if item.transfer_cost is None and item.unit_cost:
        return ASSUMED_TRANSFER_SHARE * item.unit_cost
    return item.transfer_cost


def _spare(store: Standing) -> float:
    """Units that a store can give away: those beyond its order-up-to level and one review period's sales."""
    needs = float(store.target["order_up_to"] + store.target["between"])
    return min(to_ship(store), store.shelf.available(False) - needs)


def _worth(store: Standing) -> float:
    return float(np.nan_to_num(store.terms["unit_worth"], nan=1.0))


def _in_packs(store: Standing, units: float) -> float:
    """Rounded down to what the store can be sent."""
    terms, unit = store.terms, float(store.target["unit"])
    pack = packs.pack_of(terms, unit)
    quantity = round(math.floor(round(units / pack, 6)) * pack, 6)
    return quantity if quantity >= packs.smallest_order(terms, unit) else 0.0


def _fill(claims: Sequence[StoreNeed], offers: Sequence[Steps], stock: float, least: Sequence[float]) -> list[float]:
    """Share out `stock` a few packs at a time, each to the store where it saves most.

    Return the units for each store.

    Packs whose chance of selling is under the store's `least` are not sent. Stores that are equally sure to sell get
    equal shares of their needs.
    """
    places = np.repeat(np.arange(len(claims)), [len(offer.upto) for offer in offers])
    upto, chance = np.concatenate([each.upto for each in offers]), np.concatenate([each.chance for each in offers])
    worth = np.array([_worth(claim.standing) for claim in claims])[places]
    share: Floats = upto / np.array([claim.quantity for claim in claims])[places]
    order = np.lexsort((share, -(chance * worth).round(6)))
    order = order[(chance >= np.array(least)[places])[order]]
    sent = [0.0] * len(claims)
    for at, units in zip(places[order].tolist(), upto[order].tolist(), strict=True):
        if units - sent[at] > stock:
            units = max(_in_packs(claims[at].standing, sent[at] + stock), sent[at])
        stock, sent[at] = round(stock - units + sent[at], 6), units
        if stock <= 0:
            break
    return sent


def _chance_of_shortage(source: Standing, claims: Sequence[StoreNeed]) -> float:
    """The chance that the network runs out before a purchase made now is delivered.

    Zero if that delivery comes before the next shipment, since there is then no reason to keep stock back.
    """
    review = min(float(each.target["horizon"] - each.target["lead"]) for each, _ in claims)
    lead = float(source.target["lead"])
    if lead <= review:
        return 0.0
    lots, owed = source.supply(lead)
    walk = walk_of(source, lots, owed)
    return projection.risk(*walk._replace(marks=np.array([lead, lead + 1.0, lead + 1.0])))[0]
