"""The listener's side of the gateway's store: what a ticket is offered, and what it hands in."""

import hashlib
import sqlite3
from pathlib import Path
from typing import NamedTuple

from ebbtrace.reports.report import ids_in, report_size
from ebbtrace.reports.signs import bits_for
from ebbtrace_client.gateway.accounts import Account
from ebbtrace_client.gateway.database import Database
from ebbtrace_client.gateway.refusals import Reason, RefusedError
from ebbtrace_client.gateway.shares import Shares
from ebbtrace_client.gateway.store import Round, end_of_reports


class Offer(NamedTuple):
    call: bytes
    deadline: int
    signature: bytes
    parameters: bytes


class Published(NamedTuple):
    tag: str
    signature: bytes
    model: bytes | None
    """It is left out for a device that has it already."""


class Intake:
    def __init__(self, folder: Path) -> None:
        self._database = Database(folder)
        self._shares = Shares(self._database.home)

    def admit(self, ticket: str) -> tuple[Account, Round | None]:
        """Give a good ticket's account, and the round as it stands."""
        with self._database.reading() as connection:
            return _account(connection, ticket), Round.held(connection)

    def count_tickets(self) -> int:
        with self._database.reading() as connection:
            return Account.count_tickets(connection)

    def offer(self, ticket: str) -> Offer | None:
        with self._database.reading() as connection:
            account, held = _account(connection, ticket), Round.held(connection)
            if not (held and held.is_open and held.wants([account])[0]):
                return None
            query = "SELECT call, deadline, signature, parameters FROM round"
            return Offer(*connection.execute(query).fetchone())

    def model(self, known: str) -> Published | None:
        """Give the newest model. `known` is text that holds the tag of any that the device has."""
        query = "SELECT tag, signature, iif(instr(?, tag), NULL, content) FROM model"
        with self._database.reading() as connection:
            found = connection.execute(query, (known,)).fetchone()
        return Published(*found) if found else None

    def accept(self, ticket: str, report: bytes) -> bool:
        """Store a report and charge its learner, both or neither. False means that it was here."""
        (call_id, report_id), digest = ids_in(report), hashlib.sha256(report).digest()[:16]
        with self._database.writing() as connection:
            account, held = _account(connection, ticket), Round.held(connection)
            query = "SELECT digest FROM seen WHERE id = ?"
            seen = connection.execute(query, (report_id,)).fetchone()
            if account.last_call == call_id and seen == (digest,):
                return False
            if not (held and held.is_open and held.id == call_id):
                detail = "This report is for a round that has closed, or for another model."
                raise RefusedError(Reason.LATE, detail)
            if len(report) != (size := report_size(bits_for(held.call.size))):
                reason = Reason.TOO_LARGE if len(report) > size else Reason.MALFORMED
                raise RefusedError(reason, f"A report to this round has {size:,} bytes.")
            if account.last_call == call_id:
                raise RefusedError(Reason.REPLAYED, "This learner has reported to this round.")
            if seen:
                raise RefusedError(Reason.REPLAYED, "A report with this id has been seen before.")
            if not held.wants([account])[0]:
                raise RefusedError(Reason.BUDGET, "This learner has no budget for this round.")
            start = end_of_reports(connection)
            self._shares.write(held.shares, start, report)
            connection.execute("INSERT INTO seen VALUES (?, ?)", (report_id, digest))
            place = report_id, start, len(report)
            connection.execute("INSERT INTO reports VALUES (?, ?, ?)", place)
            account.charge(connection, held.call.cost, call_id)
        return True


def _account(connection: sqlite3.Connection, ticket: str) -> Account:
    if (account := Account.holding(connection, ticket)) is None:
        raise RefusedError(Reason.TICKET, "This ticket is missing, unknown or revoked.")
    return account
