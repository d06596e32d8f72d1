"""The member's side of the gateway's store: it opens a round, reads its reports and erases them."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ebbtrace.arrays import Flags
from ebbtrace.errors import RunError
from ebbtrace.federation.devices import Turnout, is_wanted
from ebbtrace.reports.calls import Call, id_of
from ebbtrace_client.gateway.accounts import Account
from ebbtrace_client.gateway.database import Database
from ebbtrace_client.gateway.shares import Shares


class CallError(RunError):
    """The store will not open this call."""


class Round(NamedTuple):
    """The one round whose reports the store holds."""

    id: bytes
    call: Call
    deadline: int
    is_open: bool
    """It is not closed, and its deadline has not passed."""
    groups: list[str]
    level: float
    shares: str

    @classmethod
    def held(cls, connection: sqlite3.Connection) -> Self | None:
        query = "SELECT call, deadline, is_open, groups, level, shares FROM round"
        for call, deadline, is_open, groups, level, shares in connection.execute(query).fetchall():
            is_open = is_open and time.time() <= deadline
            parsed = Call.from_bytes(call)
            return cls(id_of(call), parsed, deadline, is_open, json.loads(groups), level, shares)
        return None

    def wants(self, accounts: Sequence[Account]) -> Flags:
        """Mark those from whom it would take a report."""
        may = [a.has_ticket and a.group in self.groups and a.last_call != self.id for a in accounts]
        spent, phase = np.array([(a.spent, a.phase) for a in accounts]).reshape(-1, 2).T
        return np.asarray(is_wanted(spent, phase, self.call.cost, self.level) & np.array(may, bool))

    def turnout(self, connection: sqlite3.Connection) -> Turnout:
        accounts = Account.all_in(connection)
        (reports,) = connection.execute("SELECT count(*) FROM reports").fetchone()
        awaited = self.wants(accounts)
        have_paid = np.array([a.spent > 0 and a.group in self.groups for a in accounts], bool)
        # A ticket that was revoked after its report still counts, so that no share passes 1.
        tickets = sum((a.has_ticket and a.spent < 1) or a.last_call == self.id for a in accounts)
        return Turnout(
            reports, reports + int(awaited.sum()), tickets, int((have_paid & ~awaited).sum())
        )

    def summary(self, connection: sqlite3.Connection) -> dict[str, object]:
        reports, wanted, *_ = self.turnout(connection)
        return {
            "run": self.call.run,
            "number": self.call.round,
            "open": bool(self.is_open),
            "deadline": datetime.fromtimestamp(self.deadline, UTC).isoformat(),
            "reports": reports,
            "wanted": wanted,
        }


def end_of_reports(connection: sqlite3.Connection) -> int:
    last = connection.execute("SELECT start + size FROM reports ORDER BY start DESC").fetchone()
    return int(last[0]) if last else 0


class Store:
    """Only the process that runs the gateway, or holds its lock, may open or end a round."""

    def __init__(self, folder: Path) -> None:
        self._database = Database(folder)
        self._shares = Shares(self._database.home)

    def open(
        self,
        call: bytes,
        deadline: int,
        signature: bytes,
        parameters: bytes,
        verify_key: bytes,
        groups: Iterable[str],
        level: float,
    ) -> Turnout:
        """Open a call, or keep it open until a later deadline. Other calls' reports are erased."""
        parsed = Call.from_bytes(call)
        if not 0 < parsed.cost <= 1:
            raise CallError(f"A report cannot cost {parsed.cost} of a budget.")
        with self._database.reading() as connection:
            _admit(connection, id_of(call), parsed.run, verify_key)
            held, end = Round.held(connection), end_of_reports(connection)
        # A round whose file of shares is lost begins again. Those who reported stay charged.
        if not (held and held.id == id_of(call) and self._shares.reaches(held.shares, end)):
            with self._database.sealing() as connection:
                _forget_round(connection)
                connection.execute(
                    "INSERT OR IGNORE INTO calls SELECT ?, ?, period, ?, FALSE FROM state",
                    (id_of(call), parsed.run, hashlib.sha256(verify_key).digest()),
                )
                connection.execute("DELETE FROM running")
                connection.execute("INSERT INTO running VALUES (?)", (parsed.run,))
                terms = json.dumps(list(groups)), level, self._shares.begin()
                connection.execute(
                    "INSERT INTO round VALUES (?, ?, TRUE, ?, ?, ?, ?, ?)",
                    (call, deadline, *terms, signature, parameters),
                )
        elif deadline > held.deadline or not held.is_open:
            with self._database.writing() as connection:
                connection.execute("UPDATE round SET is_open = TRUE")
                connection.execute(
                    "UPDATE round SET deadline = :deadline, signature = :signature "
                    "WHERE deadline < :deadline",
                    {"deadline": deadline, "signature": signature},
                )
        self.sweep()
        with self._database.reading() as connection:
            opened = Round.held(connection)
            return opened.turnout(connection) if opened else Turnout(0, 0, 0)

    def close(self) -> None:
        """Take no more reports, unless the call is opened again."""
        with self._database.sealing() as connection:
            connection.execute("UPDATE round SET is_open = FALSE")

    def reports(self, call_id: bytes, start: int, count: int) -> list[bytes]:
        """Give some of a closed call's reports, in the order of their ids."""
        with self._database.reading() as connection:
            held = Round.held(connection)
            places = connection.execute(
                "SELECT start, size FROM reports ORDER BY id LIMIT ? OFFSET ?", (count, start)
            ).fetchall()
        return self._shares.read(held.shares, places) if held and held.id == call_id else []

    def release(self, call_id: bytes) -> None:
        """Erase a call's reports, and never open it again."""
        with self._database.sealing() as connection:
            connection.execute("UPDATE calls SET is_released = TRUE WHERE id = ?", (call_id,))
            if (held := Round.held(connection)) and held.id == call_id:
                _forget_round(connection)
        self.sweep()

    def discard(self) -> None:
        """Erase all reports, as the run has ended. Their learners stay charged."""
        with self._database.sealing() as connection:
            _forget_round(connection)
            connection.execute("DELETE FROM running")
        self.sweep()

    def publish(self, model: bytes, signature: bytes) -> None:
        with self._database.sealing() as connection:
            connection.execute("DELETE FROM model")
            tag = hashlib.sha256(model).hexdigest()[:32]
            connection.execute("INSERT INTO model VALUES (?, ?, ?)", (tag, signature, model))

    def largest_total(self) -> float:
        """Give the largest share of this period's budget that any learner has spent."""
        with self._database.reading() as connection:
            (floor,) = connection.execute("SELECT floor FROM state").fetchone()
            return float(max([floor, *(account.spent for account in Account.all_in(connection))]))

    def summary(self) -> dict[str, object]:
        with self._database.reading() as connection:
            tickets, held = Account.count_tickets(connection), Round.held(connection)
            return {"tickets": tickets, "round": held.summary(connection) if held else None}

    def sweep(self) -> None:
        """Erase the shares that belong to no round, including any that a crash left behind."""
        with self._database.reading() as connection:
            held = Round.held(connection)
        self._shares.erase(but=held.shares if held else None)


def _admit(connection: sqlite3.Connection, call_id: bytes, run: str, verify_key: bytes) -> None:
    # Nobody could report, so a lone gateway's run would train on noise alone.
    if connection.execute("SELECT 1 FROM state WHERE floor >= 1").fetchone():
        raise CallError(
            "This gateway's store was recovered, so every learner's budget counts as spent. "
            "In a new term, run `ebbtrace gateway renew`."
        )
    query = "SELECT key_check, is_released FROM calls WHERE id = ?"
    for key_check, is_released in connection.execute(query, (call_id,)).fetchall():
        if is_released:
            raise CallError("This round's sum has been released, so it cannot be opened again.")
        if key_check != hashlib.sha256(verify_key).digest():
            raise CallError("This round was opened with another verification key.")
    query = "SELECT 1 FROM calls, state WHERE run = ? AND calls.period < state.period"
    if connection.execute(query, (run,)).fetchone():
        raise CallError(
            f"Run {run} began in an earlier period, so a learner could spend two budgets on its "
            "model. Ask the coordinator to start with --new."
        )


def _forget_round(connection: sqlite3.Connection) -> None:
    connection.execute("DELETE FROM round")
    connection.execute("DELETE FROM reports")
