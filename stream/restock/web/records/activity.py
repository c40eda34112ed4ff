"""What people have done on the page, and what became of it.

A server writes an `Action` before it sends the action's events, and the engine answers each event with an `Applied`.
All servers' actions go to one partition, so they agree on which came first.
"""

import sqlite3
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Literal

from msgspec import Raw, Struct, json

from restock.contract.decisions import Applied
from restock.contract.decoding import decode
from restock.contract.events import Event
from restock.runtime.lists import searchable
from restock.runtime.streams import Restored

_TABLES = """
CREATE TABLE actions (
    place INTEGER PRIMARY KEY, id TEXT UNIQUE, time REAL, undoes TEXT, events INTEGER, words TEXT, link TEXT,
    record BLOB
);
CREATE INDEX actions_by_time ON actions (time);
CREATE INDEX actions_by_undoes ON actions (undoes);
CREATE INDEX actions_by_link ON actions (link);
CREATE TABLE answers (action TEXT, event INTEGER, time REAL, cause TEXT, PRIMARY KEY (action, event)) WITHOUT ROWID;
CREATE TABLE numbers (number TEXT PRIMARY KEY, supplier TEXT, location TEXT, day TEXT);
CREATE INDEX numbers_by_day ON numbers (day);
CREATE TABLE details (kind TEXT, name TEXT, action TEXT, fields BLOB);
CREATE INDEX details_by_name ON details (kind, name);
"""
_NOT_UNDONE = """NOT EXISTS (
    SELECT 1 FROM actions undo WHERE undo.undoes = {}
    AND max(undo.events, 1) > (SELECT count(cause) FROM answers WHERE answers.action = undo.id)
)"""
"""An undo counts unless the engine has rejected all of it."""
DetailKind = Literal["business", "supplier", "location", "note", "sent"]


class Details(Struct, frozen=True):
    """Facts that only the page needs: an address, an order's note, that an order was sent. The latest stand."""

    kind: DetailKind
    name: str
    fields: dict[str, str]


class NewOrder(Struct, frozen=True):
    """A claim to a purchase order's number."""

    number: str
    supplier: str | None
    location: str
    day: date


class Action(Struct, frozen=True, tag="action", omit_defaults=True):
    """One thing done on the page.

    Its event N has the `page_action` "ID/N". It is ignored if its id or an order number is taken.
    """

    id: str
    time: datetime
    what: str
    link: str = ""
    events: list[Raw] = []
    inverse: list[Raw] = []
    """What undoes it, where voiding its events would not."""
    undoes: str | None = None
    new_orders: list[NewOrder] = []
    details: list[Details] = []


class SignedOut(Struct, frozen=True, tag="signed out"):
    session: str
    """A hash of the cookie."""


Record = Action | Applied | SignedOut | Restored


@dataclass(frozen=True)
class Done:
    """An action, with the engine's answers so far."""

    action: Action
    answers: dict[int, str | None]
    """By event: why it was rejected, or None if it took effect."""
    applied_at: float
    undone: bool

    @cached_property
    def events(self) -> list[Event]:
        return [decode(bytes(each), check_names=False) for each in self.action.events]

    @property
    def is_pending(self) -> bool:
        return len(self.answers) < len(self.action.events)

    @property
    def is_refused(self) -> bool:
        return bool(self.answers) and not self.is_pending and all(self.answers.values())

    @property
    def can_be_undone(self) -> bool:
        return not (self.undone or self.is_refused or self.action.undoes)

    @property
    def standing_events(self) -> list[Event]:
        """Those that have taken effect, or still may."""
        return [event for place, event in enumerate(self.events) if not (self.undone or self.answers.get(place))]


class Activity:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.executescript(_TABLES)
        self._unanswered: set[str] = set()
        self.signed_out: set[str] = set()
        self.ignored: set[tuple[str, datetime]] = set()
        self.suffix = ""
        """Ends the numbers of the orders begun since the last restore of a backup, if there has been one."""

    def take(self, records: list[Record]) -> None:
        with self._db as db:
            for record in records:
                if isinstance(record, SignedOut):
                    self.signed_out.add(record.session)
                elif isinstance(record, Restored):
                    self.suffix = f"-{record.suffix}"
                elif isinstance(record, Action):
                    self._add(record)
                elif (parts := record.page_action.rpartition("/"))[2].isdecimal():
                    answer = parts[0], parts[2], record.time.timestamp(), record.cause
                    db.execute("INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?)", answer)

    def _add(self, action: Action) -> None:
        db = self._db
        if self._has("actions WHERE id", action.id) or any(self.is_claimed(each.number) for each in action.new_orders):
            self.ignored.add((action.id, action.time))
            return
        words = " ".join(searchable(action.what))
        row = action.id, action.time.timestamp(), action.undoes, len(action.events), words, action.link
        db.execute("INSERT INTO actions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (*row, json.encode(action)))
        for order in action.new_orders:
            claim = order.number, order.supplier, order.location, str(order.day)
            db.execute("INSERT OR IGNORE INTO numbers VALUES (?, ?, ?, ?)", claim)
        for each in action.details:
            db.execute(
                "INSERT INTO details VALUES (?, ?, ?, ?)", (each.kind, each.name, action.id, json.encode(each.fields))
            )
        self._unanswered.add(action.id)

    def one(self, id: str) -> Done | None:
        return next(iter(self._actions("id = ?", id)), None)

    def latest(self, search: str, skipped: int, limit: int) -> list[Done]:
        words = searchable(search)
        test = " AND ".join(["instr(words, ?)"] * len(words)) or "1"
        return self._actions(f"{test} ORDER BY place DESC LIMIT ? OFFSET ?", *words, limit, skipped)

    def since(self, time: datetime) -> list[Done]:
        return self._actions("time >= ? ORDER BY time", time.timestamp())

    def linking_to(self, link: str) -> list[Done]:
        """Newest first."""
        return self._actions("link = ? ORDER BY place DESC LIMIT 50", link)

    def is_answered(self, id: str) -> bool:
        return self._has("actions WHERE events <= (SELECT count(*) FROM answers WHERE action = id) AND id", id)

    def unanswered(self) -> list[Done]:
        """Oldest first."""
        self._unanswered = {id for id in self._unanswered if not self.is_answered(id)}
        return sorted(filter(None, map(self.one, self._unanswered)), key=lambda done: done.action.time)

    def details(self, kind: DetailKind, name: str | None) -> dict[str, str]:
        query = f"SELECT fields FROM details WHERE kind = ? AND name = ? AND {_NOT_UNDONE.format('details.action')}"
        row = self._db.execute(f"{query} ORDER BY rowid DESC LIMIT 1", (kind, name)).fetchone()
        return json.decode(row[0], type=dict[str, str]) if row else {}

    def is_claimed(self, number: str) -> bool:
        return self._has("numbers WHERE number", number)

    def last_number(self) -> str | None:
        row = self._db.execute("SELECT number FROM numbers ORDER BY rowid DESC LIMIT 1").fetchone()
        return row[0] if row else None

    def new_orders(self, since: date) -> list[NewOrder]:
        """Oldest first."""
        rows = self._db.execute("SELECT * FROM numbers WHERE day >= ? ORDER BY rowid", [str(since)])
        return [NewOrder(number, supplier, place, date.fromisoformat(day)) for number, supplier, place, day in rows]

    def _has(self, column: str, value: str) -> bool:
        return self._db.execute(f"SELECT 1 FROM {column} = ?", [value]).fetchone() is not None

    def _actions(self, test: str, *values: object) -> list[Done]:
        found = []
        query = f"SELECT record, {_NOT_UNDONE.format('actions.id')} FROM actions WHERE {test}"
        for record, stands in self._db.execute(query, values).fetchall():
            action = json.decode(record, type=Action)
            rows = self._db.execute("SELECT event, time, cause FROM answers WHERE action = ?", [action.id]).fetchall()
            applied_at = max((time for _, time, _ in rows), default=0.0)
            found.append(Done(action, {event: cause for event, _, cause in rows}, applied_at, not stands))
        return found
