"""What the store knows of each learner."""

import hashlib
import sqlite3
import struct
from typing import NamedTuple, Self

from ebbtrace.federation.groups import KEPT_BACK_SHARE, Group

NO_CALL = bytes(32)
_TOTAL = struct.Struct("<d")


class Account(NamedTuple):
    id: bytes
    """A keyed hash of the learner's name. It also draws their lot and their phase."""
    has_ticket: bool
    spent: float
    """The share of this period's budget."""
    last_call: bytes

    @classmethod
    def all_in(cls, connection: sqlite3.Connection) -> list[Self]:
        return cls._select(connection, "TRUE")

    @staticmethod
    def count_tickets(connection: sqlite3.Connection) -> int:
        return int(connection.execute("SELECT count(ticket) FROM learners").fetchone()[0])

    @classmethod
    def holding(cls, connection: sqlite3.Connection, ticket: str) -> Self | None:
        return next(iter(cls._select(connection, "ticket = ?", hash_of(ticket))), None)

    @classmethod
    def _select(cls, connection: sqlite3.Connection, where: str, *values: bytes) -> list[Self]:
        rows = connection.execute(
            f"SELECT id, ticket NOT NULL, spent, last_call FROM learners WHERE {where}", values
        )
        return [cls(id, bool(has), _unpacked(spent), last) for id, has, spent, last in rows]

    @property
    def group(self) -> Group:
        is_kept_back = int.from_bytes(self.id[:4]) < KEPT_BACK_SHARE * 2**32
        return Group.KEPT_BACK if is_kept_back else Group.TRAINED

    @property
    def phase(self) -> float:
        return int.from_bytes(self.id[4:8]) / 2**32

    def charge(self, connection: sqlite3.Connection, cost: float, call_id: bytes) -> None:
        connection.execute(
            "UPDATE learners SET spent = ?, last_call = ? WHERE id = ?",
            (packed(self.spent + cost), call_id, self.id),
        )


def packed(total: float) -> bytes:
    """SQLite would store a whole number in fewer bytes, and move the row when it next grew."""
    return _TOTAL.pack(total)


def _unpacked(total: bytes) -> float:
    return float(_TOTAL.unpack(total)[0])


def hash_of(ticket: str) -> bytes:
    """A ticket is 256 random bits, so it needs no salt and no slow hash."""
    return hashlib.sha256(ticket.encode()).digest()
