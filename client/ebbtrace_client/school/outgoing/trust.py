"""The roster that a school has pinned. Only the school's own operator can set or change it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ebbtrace.errors import InputError
from ebbtrace.federation.messages import Refusal, RefusedError
from ebbtrace.federation.roster import Roster
from ebbtrace.progress import logger
from ebbtrace.storage.documents import DamagedError, Document


class Pins(Document):
    keys: dict[str, str | None] = {}  # noqa: RUF012 (pydantic copies defaults)
    """Each member's key as it was agreed to. None marks a member who had not been enrolled."""


class Proposal(NamedTuple):
    """A sound roster, with keys that the operator has not agreed to."""

    roster: Roster
    added: list[str]
    """The schools that have no pin: all at first, and later those whom an invitation adds."""
    changed: list[str]

    @property
    def news(self) -> str:
        if self.added == self.roster.names:
            return "is the first that this school has been asked to agree to"
        return f"has a new key for {', '.join(self.changed + self.added)}"


class Trust:
    def __init__(
        self, path: Path, members: Sequence[str], own_key: str, insisted: str | None = None
    ) -> None:
        """Trust the roster pinned at `path`, or only the one whose fingerprint is `insisted`."""
        self._path, self._members, self._own_key = path, members, own_key
        self._insisted = None if insisted is None else _tidy(insisted)
        try:
            self._pins = (Pins.read(path) if path.exists() else Pins()).keys
        except DamagedError as error:
            if not insisted:
                raise InputError(
                    f"{error} Restore it, or run with --roster and the fingerprint that the other "
                    "schools see."
                ) from error
            self._pins = {}
        self.fingerprint: str | None = None
        """That of the roster that was last accepted."""
        self.proposal: Proposal | None = None
        """The last roster, if it was refused only for want of the operator's consent."""

    def seat_in(self, roster: Roster) -> int:
        """Accept `roster` and give this school's seat, or refuse it. A school may be left out."""
        keys, self.proposal = [roster.keys[name] for name in roster.names], None
        if self._own_key not in keys:
            raise _refusal(roster, "lacks this school's key")
        if len(set(keys)) < len(keys) or not set(roster.names) <= set(self._members):
            raise _refusal(roster, "has a school that the invitation does not name")
        if roster.fingerprint == self._insisted:
            self.pin(roster)
        else:
            self._check_pins(roster)
        is_new, self.fingerprint = roster.fingerprint != self.fingerprint, roster.fingerprint
        if is_new and len(keys) > 1:
            logger.info(
                "The roster has %d members, and its fingerprint is %s. Every member must see the "
                "same one.",
                *(len(keys), roster.fingerprint),
            )
        return keys.index(self._own_key)

    def pin(self, roster: Roster) -> None:
        """Trust `roster` from now on. Call this only on the operator's word."""
        pins = {name: roster.keys.get(name) for name in self._members}
        if pins != self._pins:
            Pins(keys=pins).write(self._path)
        self._pins, self.proposal = pins, None

    def _check_pins(self, roster: Roster) -> None:
        pins = self._pins
        added = [name for name in roster.names if name not in pins]
        changed = [name for name, key in roster.keys.items() if pins.get(name, key) != key]
        if self._insisted:
            pinned = Roster(keys={name: key for name, key in pins.items() if key})
            if added or changed or pinned.fingerprint != self._insisted:
                raise _refusal(roster, f"is not {self._insisted}")
        elif added or changed:
            self.proposal = Proposal(roster, added, changed)
            raise _refusal(roster, self.proposal.news, remedy="")


def _refusal(roster: Roster, fault: str, remedy: str = ". Ask its operator why") -> RefusedError:
    detail = f"the coordinator's roster, {roster.fingerprint}, {fault}{remedy}"
    return RefusedError(Refusal.ROSTER, detail)


def _tidy(typed: str) -> str:
    digits = re.sub(r"[\s:-]", "", typed)
    if not re.fullmatch(r"[0-9A-Fa-f]{32}", digits):
        raise InputError(
            f"--roster is {typed!r}. Give a fingerprint, which has eight groups of four digits."
        )
    return bytes.fromhex(digits).hex("-", 2)
