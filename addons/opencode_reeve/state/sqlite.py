"""Shared state in SQLite. `Backend` says what each method does."""

import sqlite3
from collections import Counter
from typing import Any

import msgspec
from msgspec.structs import replace

from ..jsonio import Json, dumps, loads
from .backend import (
    DAY_SECONDS,
    KEEP_DAYS,
    Balance,
    Changes,
    Cooldown,
    GateInfo,
    OpenRequest,
    Owner,
    SlotClaim,
    StoredSubagent,
)
from .presence import Presence
from .schema import transaction
from .subagents import SubagentRecord, Task, Work


class SqliteBackend:
    def __init__(self, db: sqlite3.Connection, gate: GateInfo, presence: Presence) -> None:
        self.db = db
        self._gate = gate
        self._presence = presence
        self._data_version: int | None = None  # None makes the next `changes` look
        self._notes_seen = self._revision("notes")
        self._subagents_seen: int | None = None

    def join(self) -> None:
        """List this gate, with no claims yet."""
        with transaction(self.db):
            self.db.execute("DELETE FROM slots WHERE gate = ?", (self._gate.id,))
            self.db.execute("REPLACE INTO gates VALUES (?, ?)", (self._gate.id, _json(self._gate)))
        self.remove_dead_gates()
        self._data_version = None

    def leave(self) -> None:
        self._remove_gate(self._gate.id)

    def drop_claims_of_others(self) -> None:
        """For a private copy, in which nobody would release them."""
        for table in ("slots", "reservations"):
            self.db.execute(f"DELETE FROM {table} WHERE gate != ?", (self._gate.id,))

    def changes(self) -> Changes | None:
        if (version := self._value("PRAGMA data_version")) == self._data_version:
            return None
        self.db.execute("BEGIN")
        with self.db:
            query = "SELECT session, key, value FROM notes WHERE revision > ? AND gate IS NOT ?"
            notes = self._rows(query, self._notes_seen, self._gate.id)
            if (seen := self._subagents_seen) is None:
                subagents = self._subagents("state = 'running' AND gate IS NULL")
            else:
                subagents = self._subagents("revision > ? AND gate IS NOT ?", seen, self._gate.id)
            cooldowns = self._rows("SELECT scope, until, words FROM cooldowns")
            changes = Changes(
                [(session, key, loads(value)) for session, key, value in notes],
                subagents,
                {scope: Cooldown(until, *loads(words)) for scope, until, words in cooldowns},
                bool(self._other_gates()),
                self._value("SELECT created FROM times"),
            )
            self._notes_seen, self._subagents_seen = self._revision("notes"), self.tasks_revision()
        self._data_version = version
        return changes

    def publish(self, requests: list[OpenRequest]) -> None:
        if requests != self._gate.requests:
            gate = replace(self._gate, requests=requests)
            self.db.execute("UPDATE gates SET info = ? WHERE id = ?", (_json(gate), gate.id))
            self._gate = gate

    def gates(self) -> list[GateInfo]:
        rows = self._rows("SELECT info FROM gates WHERE info IS NOT NULL")
        gates = (msgspec.convert(loads(info), GateInfo) for (info,) in rows)
        return sorted(gates, key=lambda gate: gate.started)

    def remove_dead_gates(self) -> bool:
        dead = [gate for gate in self._other_gates() if not self._presence.is_alive(gate)]
        for gate in dead:
            self._remove_gate(gate)
            self._presence.remove(gate)
        return bool(dead)

    def notes(self, session: str) -> Json:
        rows = self._rows("SELECT key, value FROM notes WHERE session = ?", session)
        return {key: loads(value) for key, value in rows}

    def put_note(self, session: str, key: str, value: bytes, days: float, now: float) -> None:
        with transaction(self.db):
            note = (self._gate.id, session, key, days, value)
            self.db.execute("REPLACE INTO notes VALUES (NULL, ?, ?, ?, ?, ?)", note)
            self.mark_used(session, now)

    def mark_used(self, session: str, now: float) -> None:
        self.db.execute("REPLACE INTO sessions VALUES (?, ?)", (session, now))

    def expire(self, now: float) -> None:
        if abs(now - self._value("SELECT expired FROM times")) < DAY_SECONDS:
            return
        # A day's grace, since a session in use is marked only once a day.
        values = {"now": now, "due": now - DAY_SECONDS, "day": DAY_SECONDS, "keep": KEEP_DAYS}
        with transaction(self.db):
            for statement in (
                "DELETE FROM notes"
                " WHERE (SELECT used FROM sessions WHERE name = session) + days * :day < :due",
                "DELETE FROM sessions WHERE name NOT IN (SELECT session FROM notes)",
                "DELETE FROM accounts WHERE used + :keep * :day < :due",
                "DELETE FROM cooldowns WHERE until < :due",
                "UPDATE times SET expired = :now",
            ):
                self.db.execute(statement, values)

    def put_cooldown(self, scope: str, cooldown: Cooldown | None) -> None:
        if cooldown is None:
            self.db.execute("DELETE FROM cooldowns WHERE scope = ?", (scope,))
            return
        self.db.execute(
            "INSERT INTO cooldowns VALUES (?, ?, ?)"
            " ON CONFLICT (scope) DO UPDATE SET until = excluded.until, words = excluded.words"
            " WHERE excluded.until >= until",
            (scope, cooldown.until, dumps(cooldown[1:])),
        )

    def balances(self, accounts: list[str]) -> dict[str, Balance]:
        query = (
            "SELECT (SELECT total(spent) FROM accounts WHERE name = ?),"
            " (SELECT total(usd) FROM reservations WHERE account = ?)"
        )
        return {name: Balance(*self._rows(query, name, name)[0]) for name in accounts}

    def reserve(self, name: str, usd: float, limits: dict[str, float]) -> bool:
        with transaction(self.db):
            balances = self.balances(list(limits))
            if any(sum(balances[account]) >= limit for account, limit in limits.items()):
                return False
            rows = [(name, self._gate.id, account, usd) for account in limits]
            self.db.executemany("INSERT INTO reservations VALUES (?, ?, ?, ?)", rows)
        return True

    def release(self, name: str) -> None:
        self.db.execute("DELETE FROM reservations WHERE name = ?", (name,))

    def spend(self, accounts: list[str], usd: float, now: float) -> None:
        with transaction(self.db):
            self.db.executemany(
                "INSERT INTO accounts VALUES (?, ?, ?) ON CONFLICT (name)"
                " DO UPDATE SET spent = round(spent + excluded.spent, 10), used = excluded.used",
                [(account, usd, now) for account in accounts],
            )

    def claim_slots(self, claims: list[SlotClaim]) -> list[str]:
        gate, wanted = self._gate.id, {claim.subagent: claim for claim in claims}
        with transaction(self.db):
            self._replace_claims(wanted)
            taken = Counter[str]()
            query = "SELECT place, gate, subagent, pool, is_held FROM slots ORDER BY 5 DESC, 1"
            for place, owner, subagent, pool, is_held in self._rows(query):
                if owner == gate and not is_held and taken[pool] < wanted[subagent].size:
                    self.db.execute("UPDATE slots SET is_held = 1 WHERE place = ?", (place,))
                taken[pool] += 1
            held = self._rows("SELECT subagent FROM slots WHERE gate = ? AND is_held", gate)
        return [subagent for (subagent,) in held if not wanted[subagent].is_held]

    def save_subagent(self, record: SubagentRecord) -> None:
        self._write_subagent(record, self._gate.id)

    def import_tasks(self, tasks: list[Task]) -> bool:
        with transaction(self.db):
            query = "SELECT 1 FROM subagents WHERE id = ?"
            unknown = [task for task in reversed(tasks) if not self._rows(query, task.id)]
            for task in unknown:
                self._orphan(SubagentRecord(task, Work(), task.started_at / 1000))
        return bool(unknown)

    def subagent(self, session: str) -> StoredSubagent | None:
        return next(iter(self._subagents("id = ?", session)), None)

    def tasks_of(self, parent: str, most: int, *, only_running: bool) -> list[Task]:
        state = "AND state = 'running'" if only_running else ""
        query = f"SELECT task FROM subagents WHERE parent = ? {state} ORDER BY started DESC LIMIT ?"
        return [msgspec.convert(loads(task), Task) for (task,) in self._rows(query, parent, most)]

    def newest_tasks(self, most: int) -> list[tuple[str, bytes]]:
        query = "SELECT state, task FROM subagents ORDER BY started DESC, revision DESC LIMIT ?"
        return self._rows(query, most)

    def tasks_revision(self) -> int:
        return self._revision("subagents")

    def _other_gates(self) -> list[str]:
        return [gate for (gate,) in self._rows("SELECT id FROM gates WHERE id != ?", self._gate.id)]

    def _remove_gate(self, gate: str) -> None:
        with transaction(self.db):
            for subagent in self._subagents("state = 'running' AND gate = ?", gate):
                self._orphan(subagent.record)
            self.db.execute("DELETE FROM slots WHERE gate = ?", (gate,))
            self.db.execute("DELETE FROM reservations WHERE gate = ?", (gate,))
            self.db.execute("DELETE FROM gates WHERE id = ?", (gate,))
        self._data_version = None

    def _replace_claims(self, wanted: dict[str, SlotClaim]) -> None:
        gate = self._gate.id
        for place, subagent in self._rows("SELECT place, subagent FROM slots WHERE gate = ?", gate):
            if subagent not in wanted:
                self.db.execute("DELETE FROM slots WHERE place = ?", (place,))
        self.db.executemany(
            "INSERT INTO slots VALUES (NULL, ?, ?, ?, ?) ON CONFLICT (gate, subagent)"
            " DO UPDATE SET pool = excluded.pool, is_held = excluded.is_held"
            " WHERE pool != excluded.pool OR is_held < excluded.is_held",
            [(gate, claim.subagent, claim.pool, claim.is_held) for claim in wanted.values()],
        )

    def _orphan(self, record: SubagentRecord) -> None:
        record.task.status_uncertain, record.task.queued = record.task.state == "running", False
        self._write_subagent(record, None)
        self._data_version = None

    def _write_subagent(self, record: SubagentRecord, gate: str | None) -> None:
        task, origin = record.task, [record.run, record.database, record.fallback]
        columns = (gate, task.id, task.parent, task.started_at, task.state, record.last_seen)
        self.db.execute(
            "REPLACE INTO subagents VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*columns, *map(_json, (task, record.work, origin))),
        )

    def _subagents(self, condition: str, *values: object) -> list[StoredSubagent]:
        query = f"SELECT gate, task, work, last_seen, origin FROM subagents WHERE {condition}"
        found, own = [], self._gate.id
        for gate, task, work, last_seen, origin in self._rows(query, *values):
            fields = msgspec.convert((loads(task), loads(work)), tuple[Task, Work])
            owner: Owner = "this gate" if gate == own else "another gate" if gate else "nobody"
            found.append(StoredSubagent(SubagentRecord(*fields, last_seen, *loads(origin)), owner))
        return found

    def _revision(self, table: str) -> int:
        return self._value(f"SELECT max(revision) FROM {table}") or 0

    def _rows(self, query: str, *values: object) -> list[Any]:
        return self.db.execute(query, values).fetchall()

    def _value(self, query: str) -> Any:
        return self._rows(query)[0][0]


def _json(value: object) -> bytes:
    return dumps(msgspec.to_builtins(value))
