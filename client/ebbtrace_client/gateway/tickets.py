"""Tickets: a secret for each learner, which admits one report a round."""

import hashlib
import hmac
import re
import secrets
import sqlite3
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from ebbtrace.errors import InputError
from ebbtrace.keywords import checking_keywords
from ebbtrace.storage.outputs import OWNER_ONLY, PathLike, write_bytes
from ebbtrace_client.gateway.accounts import NO_CALL, hash_of, packed
from ebbtrace_client.gateway.database import Database

MOST_AT_ONCE = 100_000
LONGEST_NAME = 200
_NAME = re.compile(rf"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{{1,{LONGEST_NAME}}}")
_KEY_FILE = "learners.key"


@checking_keywords
def issue_tickets(
    folder: PathLike, learners: str | Iterable[str], *, replace: bool = True
) -> dict[str, str]:
    """Give the `learners` new tickets, by their names. A ticket is shown only this once.

    `folder` is the gateway's, which may be running. `learners` is one name or several, such as an
    app's user ids. A learner must always go by the same name, since it is the name that has a
    budget. A new ticket revokes the old one. Without `replace`, those who have one are left out.
    """
    database, names = Database(Path(folder)), _checked(learners)
    with database.sealing() as connection:
        ids = _ids(database, connection, names)
        if len(set(ids.values())) < len(ids):
            raise InputError("Two names differ only in spaces around them, or in their encoding.")
        if not replace:
            query = "SELECT 1 FROM learners WHERE id = ? AND ticket NOT NULL"
            ids = {
                n: id for n, id in ids.items() if not connection.execute(query, (id,)).fetchone()
            }
        # A ticket that began with a hyphen would be a formula to a spreadsheet.
        tickets = {name: f"ebb_{secrets.token_urlsafe(32)}" for name in ids}
        (floor,) = connection.execute("SELECT floor FROM state").fetchone()
        connection.executemany(
            "INSERT INTO learners VALUES (?, ?, ?, ?) "
            "ON CONFLICT (id) DO UPDATE SET ticket = excluded.ticket",
            sorted((ids[name], hash_of(tickets[name]), packed(floor), NO_CALL) for name in ids),
        )
    return tickets


@checking_keywords
def revoke_tickets(folder: PathLike, learners: str | Iterable[str]) -> list[str]:
    """Revoke the tickets of these `learners`, and give the names of those who had one.

    `folder` is the gateway's, which may be running. The names are as `issue_tickets` was given
    them. What a learner has spent still counts under a later ticket.
    """
    database, names = Database(Path(folder)), _checked(learners)
    change = "UPDATE learners SET ticket = NULL WHERE id = ? AND ticket NOT NULL"
    with database.sealing() as connection:
        ids = _ids(database, connection, names)
        return [name for name in ids if connection.execute(change, (ids[name],)).rowcount]


def ensure_key(database: Database, connection: sqlite3.Connection) -> None:
    """Make the key for learners' names if it is lost. Nobody could then find their old rows."""
    if _key(database, connection) is None:
        key = secrets.token_bytes(32)
        write_bytes(database.folder / _KEY_FILE, key, OWNER_ONLY)
        connection.execute("UPDATE state SET key_check = ?", (hashlib.sha256(key).digest(),))
        connection.execute("DELETE FROM learners")


def _key(database: Database, connection: sqlite3.Connection) -> bytes | None:
    """It lies outside the store, so that a copy of the store cannot be searched for a name."""
    path = database.folder / _KEY_FILE
    key = path.read_bytes() if path.exists() else b""
    (check,) = connection.execute("SELECT key_check FROM state").fetchone()
    return key if hashlib.sha256(key).digest() == check else None


def key_for_names(database: Database, connection: sqlite3.Connection) -> bytes:
    if (key := _key(database, connection)) is None:
        raise database.damaged(f"{database.folder / _KEY_FILE} is missing or damaged")
    return key


def _ids(
    database: Database, connection: sqlite3.Connection, names: Iterable[str]
) -> dict[str, bytes]:
    key = key_for_names(database, connection)
    plain = {name: unicodedata.normalize("NFC", name.strip()).encode() for name in names}
    return {name: hmac.digest(key, plain[name], "sha256")[:16] for name in plain}


def _checked(learners: str | Iterable[str]) -> list[str]:
    names: list[str] = []
    for name in [learners] if isinstance(learners, str) else learners:
        if not (isinstance(name, str) and name.strip() and _NAME.fullmatch(name)):
            raise InputError(
                f"A learner's name must be one line of 1 to {LONGEST_NAME} characters, "
                f"not {name!r:.40}."
            )
        if len(names) == MOST_AT_ONCE:
            raise InputError(f"Give at most {MOST_AT_ONCE:,} learners at a time.")
        names.append(name)
    return names
