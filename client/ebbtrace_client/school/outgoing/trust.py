"""The roster that a school has pinned. Only the school's own operator can change it."""

import re
from collections.abc import Sequence
from pathlib import Path

from ebbtrace.errors import InputError
from ebbtrace.federation.messages import Refusal, RefusedError
from ebbtrace.federation.roster import Roster
from ebbtrace.progress import logger
from ebbtrace.storage.documents import DamagedError, Document


class Pins(Document):
    keys: dict[str, str | None] = {}  # noqa: RUF012 (pydantic copies defaults)
    """Each member's key as it was first seen. None marks a member who had not been enrolled."""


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
                raise InputError(f"{error} Run with --roster FINGERPRINT to pin anew.") from error
            self._pins = {}
        self.fingerprint: str | None = None
        """That of the roster that was last accepted."""

    def seat_in(self, roster: Roster) -> int:
        """Accept `roster` and give this school's seat, or refuse it. A school may be left out."""
        keys = [roster.keys[name] for name in roster.names]
        if self._own_key not in keys:
            raise _refusal(roster, "lacks this school's key")
        if len(set(keys)) < len(keys) or not set(roster.names) <= set(self._members):
            raise _refusal(roster, "has a school that the invitation does not name")
        pins = {} if roster.fingerprint == self._insisted else self._checked_pins(roster)
        pins = {name: pins.get(name, roster.keys.get(name)) for name in self._members}
        if pins != self._pins:
            Pins(keys=pins).write(self._path)
            self._pins = pins
        if roster.fingerprint != self.fingerprint:
            self.fingerprint = roster.fingerprint
            logger.info(
                "The roster has %d schools, and its fingerprint is %s. Every school must see the "
                "same one.",
                *(len(keys), roster.fingerprint),
            )
        return keys.index(self._own_key)

    def _checked_pins(self, roster: Roster) -> dict[str, str | None]:
        pins = self._pins
        if self._insisted:
            pinned = Roster(keys={name: key for name, key in pins.items() if key})
            if pinned.fingerprint != self._insisted:
                raise _refusal(roster, f"is not {self._insisted}")
            pins = dict.fromkeys(self._members) | pins
        # A member whom a later invitation added has no pin, and is taken on first sight.
        if changed := [name for name, key in roster.keys.items() if pins.get(name, key) != key]:
            raise _refusal(
                roster,
                f"has a new key for {', '.join(changed)}",
                " If each of the other schools tells you that it sees this fingerprint too, agree "
                f"by running with --roster {roster.fingerprint}",
            )
        return pins


def _refusal(roster: Roster, fault: str, remedy: str = " Ask its operator why") -> RefusedError:
    detail = f"the coordinator's roster, {roster.fingerprint}, {fault}.{remedy}"
    return RefusedError(Refusal.ROSTER, detail)


def _tidy(typed: str) -> str:
    digits = re.sub(r"[\s:-]", "", typed)
    if not re.fullmatch(r"[0-9A-Fa-f]{32}", digits):
        raise InputError(
            f"--roster is {typed!r}. Give a fingerprint, which has eight groups of four digits."
        )
    return bytes.fromhex(digits).hex("-", 2)
