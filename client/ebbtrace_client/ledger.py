"""A school's record of every message that left it, and of the privacy that each one spent.

The file is JSON Lines and only ever grows. A line is on disk before its message is sent, so a
crash can overcount but never undercount.
"""

import math
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ebbtrace.errors import InputError
from ebbtrace.federation.accounting import epsilon_spent
from ebbtrace.federation.messages import Plan
from ebbtrace.outputs import OWNER_ONLY, write_bytes
from ebbtrace_client.policy import Policy

NEW_PERIOD = "new period"


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1] = 1
    time: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    kind: str
    bytes: int = 0
    run: str | None = None
    round: int | None = None
    noise_multiplier: float | None = Field(default=None, ge=0)
    """Only on an update. 0 means that it had no noise."""
    epsilon: float | None = 0.0
    """Spent in the period so far. None means that there is no bound."""


class Ledger:
    """To add to it, hold the folder's lock from before it is read."""

    def __init__(self, path: Path, policy: Policy) -> None:
        self._path, self._policy = path, policy
        advice = "Restore its latest backup: without it the privacy already spent is unknown."
        if not path.is_file():
            raise InputError(f"The ledger {path} is missing. {advice}")
        content = path.read_bytes()
        self.entries: list[Entry] = []
        self._whole = 0
        for number, line in enumerate(content.split(b"\n"), 1):
            try:
                self.entries.append(Entry.model_validate_json(line))
                self._whole += len(line) + 1
            except ValidationError as error:
                # A last line cut short by a crash belongs to a message that was never sent.
                if number == 1 or number <= content.count(b"\n"):
                    raise InputError(
                        f"Line {number} of {path} is damaged, or from a newer ebbtrace. {advice}"
                    ) from error

    @staticmethod
    def begin(path: Path) -> None:
        write_bytes(path, Entry(kind=NEW_PERIOD).model_dump_json().encode() + b"\n", OWNER_ONLY)

    def affords(self, noise_multiplier: float, updates: int = 1) -> bool:
        if noise_multiplier == 0:
            return self._policy.allow_no_noise
        planned = self._periods()[-1] + [noise_multiplier] * updates
        return self._epsilon(planned) <= self._policy.budget.epsilon

    def record(
        self,
        kind: str,
        size: int = 0,
        plan: Plan | None = None,
        noise_multiplier: float | None = None,
    ) -> None:
        epsilon = 0.0 if kind == NEW_PERIOD else self.entries[-1].epsilon
        if noise_multiplier is not None:
            epsilon = _bounded(self._epsilon([*self._periods()[-1], noise_multiplier]))
        entry = Entry(
            kind=kind,
            bytes=size,
            run=plan.run if plan else None,
            round=plan.rounds_done + 1 if plan and kind != "receipt" else None,
            noise_multiplier=noise_multiplier,
            epsilon=epsilon,
        )
        with self._path.open("r+b") as file:
            file.seek(self._whole - 1)
            file.write(b"\n" + entry.model_dump_json().encode() + b"\n")
            file.truncate()
            file.flush()
            os.fsync(file.fileno())
            self._whole = file.tell()
        self.entries.append(entry)

    def totals(self) -> dict[str, object]:
        periods = self._periods()
        return {
            "period": len(periods),
            "updates_this_period": len(periods[-1]),
            "epsilon_budget": self._policy.budget.epsilon,
            "epsilon_this_period": _bounded(self._epsilon(periods[-1])),
            "epsilon_all_periods": _bounded(self._epsilon([m for p in periods for m in p])),
            "delta": self._policy.budget.delta,
        }

    def _periods(self) -> list[list[float]]:
        """The noise multiplier of each update, by period."""
        periods: list[list[float]] = [[]]
        for entry in self.entries[1:]:
            if entry.kind == NEW_PERIOD:
                periods.append([])
            elif entry.noise_multiplier is not None:
                periods[-1].append(entry.noise_multiplier)
        return periods

    def _epsilon(self, multipliers: list[float]) -> float:
        return epsilon_spent(multipliers, self._policy.budget.delta)


def _bounded(epsilon: float) -> float | None:
    return epsilon if math.isfinite(epsilon) else None
