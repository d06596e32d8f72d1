"""The ledger on disk: lines that only grow, and a seal that shows if any is cut or changed.

A line is written, then the seal, and only then is its message sent. So a crash can tear the last
line or leave the seal one line behind, and any other difference is damage.
"""

import hashlib
import os
from pathlib import Path

from ebbtrace.storage.documents import DamagedError, Document
from ebbtrace.storage.outputs import OWNER_ONLY, naming, write_bytes


class Seal(Document):
    size: int
    sha256: str
    """The checksum of the ledger's first `size` bytes."""
    last_line: str
    """A copy of the ledger's last line, from which a torn one is mended."""

    @classmethod
    def of(cls, content: bytes) -> "Seal":
        digest, last = hashlib.sha256(content).hexdigest(), content.splitlines()[-1]
        return cls(size=len(content), sha256=digest, last_line=last.decode())


class LedgerFile:
    def __init__(self, path: Path) -> None:
        self.path, self._seal_file = path, path.with_suffix(".seal")
        self._content, self._on_disk = b"", b""
        self.is_sealed = False
        """This is False for a ledger of format 1, until a line is added to it."""

    def begin(self, line: bytes) -> None:
        Seal.of(line + b"\n").write(self._seal_file, OWNER_ONLY)
        write_bytes(self.path, line + b"\n", OWNER_ONLY)

    def read(self) -> tuple[list[bytes], bytes]:
        """The lines that are vouched for, and what follows them: a line, a part of one, or none."""
        if not self.path.is_file():
            raise DamagedError("it is missing")
        # A running school may add lines while they are read.
        while True:
            seal, self._on_disk = self._seal(), self.path.read_bytes()
            if seal == self._seal():
                break
        self.is_sealed, content = seal is not None, self._on_disk
        if seal is None:
            size = content.rfind(b"\n") + 1
        else:
            size, last = seal.size, seal.last_line.encode() + b"\n"
            if (torn := content[size - len(last) :]) and last.startswith(torn):
                content = content[: size - len(last)] + last
            if len(content) < size:
                raise DamagedError(f"it has been cut from {size:,} bytes to {len(content):,}")
            if hashlib.sha256(content[:size]).hexdigest() != seal.sha256:
                raise DamagedError("it has been changed")
        self._content, rest = content[:size], content[size:].removesuffix(b"\n")
        if b"\n" in rest:
            raise DamagedError(f"it has lines that {self._seal_file.name} does not know of")
        return self._content.splitlines(), rest

    def accept(self, line: bytes) -> None:
        """Keep the line that `read` could not vouch for. Otherwise the next replaces it."""
        self._content += line + b"\n"

    def append(self, line: bytes) -> None:
        # First make good any earlier crash, so that the seal is never two lines behind.
        if self._content != self._on_disk or self._seal() != Seal.of(self._content):
            self._write(self._content)
        self._write(self._content + line + b"\n")

    def _write(self, content: bytes) -> None:
        kept = len(self._on_disk) if content.startswith(self._on_disk) else len(content) - 1
        with naming(self.path), self.path.open("r+b") as file:
            file.seek(kept)
            file.write(content[kept:])
            file.truncate()
            file.flush()
            os.fsync(file.fileno())
        Seal.of(content).write(self._seal_file, OWNER_ONLY)
        self._content = self._on_disk = content

    def _seal(self) -> Seal | None:
        return Seal.read(self._seal_file) if self._seal_file.exists() else None
