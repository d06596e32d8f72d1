"""The lot that keeps a fifth of a school's learners back.

Each group has a whole budget only while no learner changes group. So a lot has a name, which the
ledger records, and it remembers the ids that it has been drawn for.
"""

import hashlib
import hmac
import secrets
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from ebbtrace.arrays import Flags
from ebbtrace.errors import InputError
from ebbtrace.federation.rounds.kind import KEPT_BACK_SHARE
from ebbtrace.logs.log import Log
from ebbtrace.storage.documents import DamagedError, Document
from ebbtrace.storage.outputs import OWNER_ONLY


class Draw(NamedTuple):
    kept_back: Flags
    """Marks the answers of those who are kept back."""
    ids: set[str]
    """A digest of each learner's id."""


class Lot(Document):
    secret: str = Field(pattern="^[0-9a-f]{64}$")
    name: str = Field(default_factory=lambda: secrets.token_hex(8), min_length=1)
    seen: list[str] = Field(default=[])
    """A digest of each id that it has been drawn for."""

    @classmethod
    def at(cls, path: Path, key: bytes) -> Self:
        """Read the lot. If it is lost, begin one under a new name, so that both groups pay."""
        with suppress(DamagedError):
            if path.exists():
                return cls.read(path)
        # As HMAC hashes a long key, this keeps back those whom the key itself once did.
        return cls(secret=hashlib.sha256(key).hexdigest())

    def draw(self, log: Log) -> Draw:
        """Choose who is kept back.

        Each learner's lot depends on their id alone. If one learner's presence could move another
        into the rounds, the clip would no longer bound what one learner changes.
        """
        secret = bytes.fromhex(self.secret)
        digests = [hmac.digest(secret, learner.encode(), "sha256") for learner in log.learners]
        is_kept = np.array([digest[0] for digest in digests]) < int(256 * KEPT_BACK_SHARE)
        return Draw(is_kept[log.learner], {digest[:8].hex() for digest in digests})

    def hold(self, draw: Draw, path: Path, is_in_use: bool) -> None:
        """Record the drawn ids. While the ledger relies on the lot, none may replace another."""
        now, seen = draw.ids, set(self.seen if is_in_use else ())
        if (gone := len(seen - now)) and (new := len(now - seen)):
            raise InputError(
                f"Since this period's last run, {gone} of the learners' ids have gone and {new} "
                "are new. If someone has a new id, they could spend two budgets. Read the log by "
                "the same ids as before, and keep in it those who have left. Or delete "
                f"{path}, which counts all that was spent against every learner."
            )
        self.model_copy(update={"seen": sorted(seen | now)}).write(path, OWNER_ONLY)
