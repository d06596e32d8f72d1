"""A store's first period, its next one, and what is left of one after the store is lost."""

import secrets
from contextlib import suppress
from pathlib import Path

from ebbtrace.errors import InputError
from ebbtrace.storage.documents import DamagedError
from ebbtrace_client.gateway.accounts import packed
from ebbtrace_client.gateway.database import Database
from ebbtrace_client.gateway.store import Store
from ebbtrace_client.gateway.tickets import ensure_key, key_for_names


def begin(folder: Path) -> None:
    database = Database(folder)
    database.begin()
    with database.sealing() as connection:
        ensure_key(database, connection)


def check(folder: Path) -> None:
    """Raise DamagedError unless the store and its key can be trusted."""
    database = Database(folder)
    with database.reading() as connection:
        key_for_names(database, connection)
        (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise database.damaged(f"{database.path} is damaged")


def current(folder: Path) -> int:
    with Database(folder).reading() as connection:
        return int(connection.execute("SELECT period FROM state").fetchone()[0])


def renew(folder: Path, force: bool) -> None:
    """Give every learner a whole budget. A run that has begun cannot go on in the new period."""
    database = Database(folder)
    with database.reading() as connection:
        running = connection.execute("SELECT run FROM running").fetchone()
    if running and not force:
        raise InputError(
            f"Run {running[0]} has not ended, and could not go on in a new period. Let it end, or "
            "add --force and ask the coordinator to start with --new."
        )
    Store(folder).discard()
    with database.sealing() as connection:
        connection.execute("UPDATE state SET period = period + 1, floor = 0")
        connection.execute("UPDATE learners SET spent = ?", (packed(0),))
        connection.execute("DELETE FROM seen")


def recover(folder: Path, period: int) -> None:
    """Keep whatever can be read, and count every learner's budget as spent, known or not.

    `period` is the latest that the folder's other files know of.
    """
    database = Database(folder)
    if not _is_readable(database):
        database.begin(floor=1)
    with database.sealing(is_recovery=True) as connection:
        ensure_key(database, connection)
        # Under a new name, no copy from before can pass for a later one.
        change = "UPDATE state SET name = ?, period = max(period, ?), floor = 1"
        connection.execute(change, (secrets.token_hex(8), period))
        connection.execute("UPDATE learners SET spent = ?", (packed(1),))
    Store(folder).discard()


def _is_readable(database: Database) -> bool:
    with suppress(DamagedError), database.unchecked() as connection:
        connection.execute("SELECT serial FROM state")
        return bool(connection.execute("PRAGMA integrity_check").fetchone() == ("ok",))
    return False
