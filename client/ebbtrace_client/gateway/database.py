"""The store's SQLite file, and a seal outside it that shows if it is lost or is an older copy.

Every change but a report's arrival raises a serial number, first in the store and then in the
seal. A round is closed, and so sealed, before its reports are summed. So a copy that passes for
the newest lacks only charges for reports that it lacks too, and that were never released.
"""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ebbtrace.errors import InputError, RunError, command_line
from ebbtrace.storage.documents import DamagedError, Document
from ebbtrace.storage.outputs import OWNER_ONLY, replacing

VERSION = 1
_WAIT_SECONDS = 30
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
# A report changes its learner's row without changing its length, so SQLite overwrites it in place.
# No table links a report to a learner. So not even the file's layout shows who came before whom.
_SCHEMA = f"""
PRAGMA user_version = {VERSION};
CREATE TABLE state (name TEXT, serial INTEGER, period INTEGER, floor REAL, key_check BLOB);
CREATE TABLE learners (id BLOB PRIMARY KEY, ticket BLOB UNIQUE, spent BLOB, last_call BLOB)
    WITHOUT ROWID;
CREATE TABLE calls (
    id BLOB PRIMARY KEY, run TEXT, period INTEGER, key_check BLOB, is_released INTEGER
) WITHOUT ROWID;
CREATE TABLE round (
    call BLOB, deadline INTEGER, is_open INTEGER, groups TEXT, level REAL, shares TEXT,
    signature BLOB, parameters BLOB
);
CREATE TABLE reports (id BLOB PRIMARY KEY, start INTEGER UNIQUE, size INTEGER) WITHOUT ROWID;
CREATE TABLE seen (id BLOB PRIMARY KEY, digest BLOB) WITHOUT ROWID;
CREATE TABLE running (run TEXT);
CREATE TABLE model (tag TEXT, signature BLOB, content BLOB);
"""


class Seal(Document):
    store: str
    serial: int


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder, self.home = folder, folder / "store"
        self.path, self._seal_file = self.home / "store.sqlite", folder / "store.seal"

    def begin(self, floor: float = 0) -> None:
        """Put an empty store in place of what is there. Learners start with `floor` spent."""
        self.home.mkdir(0o700, exist_ok=True)
        seal = Seal(store=secrets.token_hex(8), serial=0)
        seal.write(self._seal_file, OWNER_ONLY)
        self.path.with_name(f"{self.path.name}-journal").unlink(missing_ok=True)
        with replacing(self.path, OWNER_ONLY) as draft, closing(sqlite3.connect(draft)) as new:
            new.executescript(_SCHEMA)
            new.execute("INSERT INTO state VALUES (?, 0, 1, ?, NULL)", (seal.store, floor))
            new.commit()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self.unchecked("DEFERRED") as connection:
            self._check(connection)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Make a change that is on disk when this returns, or else is not made at all."""
        with self.unchecked() as connection:
            self._check(connection)
            yield connection

    @contextmanager
    def sealing(self, is_recovery: bool = False) -> Iterator[sqlite3.Connection]:
        """Make a change that no older copy of the store can undo unnoticed."""
        with self.unchecked() if is_recovery else self.writing() as connection:
            yield connection
            connection.execute("UPDATE state SET serial = serial + 1")
        # Under the lock, a slower process cannot write an older seal over this one.
        with self.unchecked("EXCLUSIVE") as connection:
            name, serial = connection.execute("SELECT name, serial FROM state").fetchone()
            Seal(store=name, serial=serial).write(self._seal_file, OWNER_ONLY)

    def damaged(self, fault: str) -> DamagedError:
        return DamagedError(
            f"The gateway's store cannot be trusted: {fault}. So what its learners have spent is "
            f"unknown. Put back the newest copy, or run "
            f"`{command_line('gateway', 'recover', self.folder)}`, which counts every learner's "
            "budget for this period as spent."
        )

    def _check(self, connection: sqlite3.Connection) -> None:
        name, serial = connection.execute("SELECT name, serial FROM state").fetchone()
        try:
            seal = Seal.read_kept(self._seal_file, str)
        except DamagedError as error:
            raise self.damaged(f"{self._seal_file} is missing or damaged") from error
        if name != seal.store or serial < seal.serial:
            raise self.damaged(f"{self.path} is an older copy, or another gateway's")

    @contextmanager
    def unchecked(self, kind: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        """Each transaction has its own connection, so any thread or process may use the store."""
        if not self.path.exists():
            if self._seal_file.exists() or (self.folder / "gateway.json").exists():
                raise self.damaged(f"{self.path} is missing")
            raise InputError(
                f"{self.folder} is not a gateway's folder. `ebbtrace gateway join` makes one."
            )
        try:
            with closing(sqlite3.connect(self.path, _WAIT_SECONDS, isolation_level=None)) as opened:
                # A write-ahead log would keep the latest changes in the order of their arrival.
                opened.executescript(
                    "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL;"
                    f"PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; BEGIN {kind}"
                )
                if opened.execute("PRAGMA user_version").fetchone()[0] > VERSION:
                    raise InputError(
                        f"{self.path} was written by a newer ebbtrace. Upgrade this one."
                    )
                yield opened
                opened.commit()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF in _DAMAGE:
                raise self.damaged(f"{self.path} is damaged ({error})") from error
            raise RunError(f"{self.path} cannot be used: {error}.") from error
