"""What to ship now: from each source to its stores, and from one store to another."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from restock.contract.arrays import Ints
from restock.engine.shard import Engine
from restock.supply import reasons, sharing
from restock.supply.reasons import number
from restock.views.prospects import Prospect, prospects_of


class TransferLine(Struct, frozen=True):
    source: str
    location: str
    sku: str
    name: str | None
    quantity: float
    needed: float
    """What the store would be sent if its source had enough."""
    on_hand: float
    due: date
    reason: str


def share(counted: Sequence[Prospect]) -> tuple[list[Prospect], list[TransferLine]]:
    """Divide each source's stock among its stores.

    Return the prospects with `allowed` set, and the transfers to make.

    With each store, `counted` must have its source, unless that has not been counted, and the source's other stores.
    """
    networks: dict[tuple[str, str], list[int]] = defaultdict(list)
    for at, each in enumerate(counted):
        if source := each.standing.item.source:
            networks[source, each.standing.item.sku].append(at)
    shared, lines = list(counted), []
    sources = {each.standing.key: each.standing for each in counted} if networks else {}
    for key, places in networks.items():
        places.sort(key=lambda at: counted[at].standing.key)
        stores = [counted[at] for at in places]
        claims = [sharing.StoreNeed(each.standing, each.quantity) for each in stores]
        sent = sharing.share_out(sources[key], claims) if key in sources else [0.0] * len(claims)
        holds = sharing.to_ship(sources[key]) if key in sources else 0.0
        why_less = _why_less(key[0], holds, sum(claim.quantity for claim in claims), sum(sent))
        for store, units in zip(stores, sent, strict=True):
            if units:
                why = reasons.why_this_order(store.standing, store.advice)
                lines.append(_line(key[0], store, units, f"{why} {why_less}" if units < store.quantity else why))
        for move in sharing.moves(claims, sent):
            lines.append(_move(stores[move.giver], stores[move.taker], move))
            sent[move.taker] = round(sent[move.taker] + move.quantity, 6)
        for at, store, units in zip(places, stores, sent, strict=True):
            if units < store.quantity:
                shared[at] = replace(store, allowed=units)
    return shared, sorted(lines, key=lambda line: (line.source, line.location, line.sku))


class Sent(NamedTuple):
    """What one source's stores are sent now."""

    lines: list[TransferLine]
    allowed: dict[int, float]
    """By the row of each store: infinite unless it gets less than it needs."""


def sent_from(engine: Engine, sources: Ints) -> dict[int, Sent]:
    """What each of these sources should send now, by its row."""
    state = engine.state
    if not len(sources) or state.clock is None:
        return {}
    stores, _ = state.network.stores_of(sources)
    shared, lines = share(
        prospects_of(state.positions.standings(np.union1d(stores, sources), state.clock), state.clock)
    )
    allowed = {each.standing.key: each.allowed for each in shared}
    found = {
        source: Sent([], {row: allowed.get(state.series.keys[row], math.inf) for row in state.network.stores[source]})
        for source in sources.tolist()
    }
    for line in lines:
        if sent := found.get(state.network.source[state.series.rows[line.location, line.sku]]):
            sent.lines.append(line)
    return found


def shipped(engine: Engine, stores: Ints) -> dict[tuple[str, str], float]:
    """The units that each of these stores gets from its own source, if no other store asks today."""
    state, clock = engine.state, engine.state.clock or 0
    ahead = prospects_of(state.positions.standings(np.union1d(stores, state.network.source[stores]), clock), clock)
    asking = {state.series.keys[row]: state.series.sources[row] for row in stores.tolist()}
    _, lines = share([each if each.standing.key in asking else replace(each, dismissed=True) for each in ahead])
    return {key: line.quantity for line in lines if asking.get(key := (line.location, line.sku)) == line.source}


def _why_less(source: str, holds: float, needed: float, sent: float) -> str:
    text = f"{source} has {number(holds)} and its stores need {number(needed)}: each pack goes where it saves most."
    kept = round(holds - sent, 6)
    return f"{text} {number(kept)} stay there, for the stores that run low before its next delivery." if kept else text


def _move(giver: Prospect, taker: Prospect, move: sharing.Move) -> TransferLine:
    item, place = taker.standing.item, giver.standing.key[0]
    why = (
        f"{item.source} cannot send enough, and {place} has {number(giver.standing.shelf.on_hand)}, more than it "
        f"needs. Moving {number(move.quantity)} saves sales of about {move.saving:,.2f}, and costs {move.cost:,.2f}"
    )
    assumed = f" at {sharing.ASSUMED_TRANSFER_SHARE:.0%} of the unit cost, as no transfer_cost is given"
    return _line(place, taker, move.quantity, f"{why}{assumed * (item.transfer_cost is None)}.")


def _line(source: str, store: Prospect, quantity: float, reason: str) -> TransferLine:
    standing = store.standing
    on_hand = max(standing.shelf.on_hand, -math.inf if standing.item.backorders else 0.0)
    due = standing.date_in(standing.target["lead"])
    return TransferLine(source, *standing.key, standing.item.name, quantity, store.quantity, on_hand, due, reason)
