"""A school's record of every message that left it, and of the privacy that each one spent.

A line is on disk before its message is sent, so a crash can overcount but never undercount.
"""

import math
import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field, ValidationError

from ebbtrace.federation.accounting import delta_at, epsilon_spent, noise_multiplier
from ebbtrace.federation.messages import Account, Plan, Release
from ebbtrace.federation.rounds.kind import Group
from ebbtrace.storage.documents import DamagedError, Record
from ebbtrace_client.school.outgoing.ledger_file import LedgerFile
from ebbtrace_client.school.policy import Policy

NEW_PERIOD, RECOVERY, SIGN_IN, RECEIPT = "new period", "recovery", "sign-in", "receipt"


class Entry(Record):
    version: Literal[1, 2, 3] = 3
    """From version 2 on, a line promises that the ledger has a seal."""
    time: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    kind: str
    bytes: int = 0
    run: str | None = None
    round: int | None = None
    noise_multiplier: float | None = Field(default=None, ge=0)
    """The noise of an update, or 0 if it had none. Other messages have None."""
    group: Group | None = Field(default=None, exclude_if=lambda group: group is None)
    """The one group of learners that an update was made from. Any other update counts for both."""
    lot: str = Field(default="", exclude_if=lambda lot: not lot)
    """The name of the lot that drew the groups."""
    epsilon: float | None = 0.0
    """The ε spent in the period so far, by the group that has spent more. None is unbounded."""


class Charge(NamedTuple):
    """What one update costs, and whom. The fields are those of its `Entry`."""

    noise_multiplier: float
    group: Group | None = None
    lot: str = ""


class Ledger:
    """A school's ledger. To add to it, hold the folder's lock from before it is read."""

    def __init__(
        self,
        path: Path,
        policy: Policy,
        last_run: str | None = None,
        is_judged: bool = True,
        role: str = "school",
    ) -> None:
        """Read the ledger, which must know of `last_run`, the run whose model the school holds.

        Until that run is judged, a crash may have kept its receipt off a ledger that is whole.
        """
        self._file, self._policy = LedgerFile(path), policy
        try:
            self.entries = self._read()
            is_due = is_judged or not self._file.is_sealed
            if last_run and is_due and last_run not in self._ended_runs():
                raise DamagedError(f"it lacks the end of run {last_run}")
        except DamagedError as error:
            raise DamagedError(
                f"The ledger {path} cannot be trusted: {str(error).removesuffix('.')}. So the "
                "privacy already spent is unknown. Restore a backup of that file alone, never of "
                f"its seal. If none is accepted, run `ebbtrace {role} recover {path.parent}`, "
                "which counts the budget as spent."
            ) from error

    @staticmethod
    def begin(path: Path) -> None:
        LedgerFile(path).begin(Entry(kind=NEW_PERIOD).model_dump_json().encode())

    @staticmethod
    def recover(path: Path, policy: Policy, last_run: str | None) -> Path | None:
        """Begin again with this period's budget spent. Gives a copy of what was there."""
        copy = path.with_stem(f"{path.stem}-damaged-{datetime.now(UTC):%Y%m%d-%H%M%S}")
        kept = Path(shutil.copy(path, copy)) if path.is_file() else None
        entry = Entry(
            kind=RECOVERY,
            run=last_run,
            noise_multiplier=noise_multiplier(policy.budget),
            epsilon=policy.budget.epsilon,
        )
        LedgerFile(path).begin(entry.model_dump_json().encode())
        return kept

    def affords(self, charge: Charge) -> bool:
        if charge.noise_multiplier == 0:
            return self._policy.allow_no_noise
        return self._epsilon(self._this_period(charge)) <= self._policy.budget.epsilon

    def record(
        self, kind: str, size: int = 0, plan: Plan | None = None, charge: Charge | None = None
    ) -> None:
        epsilon = 0.0 if kind == NEW_PERIOD else self.entries[-1].epsilon
        if charge is not None:
            epsilon = _bounded(self._epsilon(self._this_period(charge)))
        entry = Entry(
            kind=kind,
            bytes=size,
            run=plan.run if plan else None,
            round=plan.rounds_done + 1 if plan and RECEIPT not in kind else None,
            epsilon=epsilon,
            **(charge._asdict() if charge else {}),
        )
        self._add(entry)

    def relies_on(self, lot: str) -> bool:
        """Say whether one of that lot's groups alone has been charged for something this period."""
        return any(entry.group and entry.lot == lot for entry in self._periods()[-1])

    def confirm_ending(self, run: str) -> None:
        """Add the receipt that a crash kept off the ledger, just after the model was saved."""
        if run not in self._ended_runs():
            self._add(Entry(kind=RECEIPT, run=run, epsilon=self.entries[-1].epsilon))

    def updates_behind(self, run: str, *planned: Charge) -> list[float]:
        """The noise multiplier of each update that the model of `run` may rest on."""
        return _multipliers([*self._behind(run), *planned])

    def account(self, plan: Plan, lot: str) -> Account:
        """Tell what is behind the plan's run, as it counts for the groups that `lot` draws."""
        whole, behind = plan.terms.noise_multiplier(1), self._behind(plan.run)
        trained, kept_back = (
            [
                Release(round=entry.round or 0, share=(whole / entry.noise_multiplier) ** 2)
                for entry in behind
                if whole and entry.noise_multiplier and _counts_for(entry, group, lot)
            ]
            for group in (Group.TRAINED, Group.KEPT_BACK)
        )
        return Account(
            trained=trained,
            kept_back=kept_back,
            has_model=self.has_model(plan.run),
            has_later_model=self.has_later_model(plan.run),
        )

    def has_model(self, run: str) -> bool:
        return run in self._ended_runs()

    def has_later_model(self, run: str) -> bool:
        """Say whether the school has had a new model since it first took part in `run`."""
        ended: set[str | None] = set()
        has_begun = False
        for entry in self.entries:
            is_ending = entry.kind in (RECEIPT, RECOVERY)
            if entry.run == run:
                has_begun |= is_ending or entry.noise_multiplier is not None
            elif is_ending and has_begun and entry.run not in ended:
                return True
            elif is_ending:
                ended.add(entry.run)
        return False

    def totals(self) -> dict[str, object]:
        period, is_whole = self._periods()[-1], self.entries[0].kind != RECOVERY
        everything = _bounded(
            self._epsilon([m for own in self._periods() for m in _multipliers(own)])
        )
        return {
            "period": len(self._periods()),
            "updates_this_period": sum(entry.noise_multiplier is not None for entry in period[1:]),
            "epsilon_budget": self._policy.budget.epsilon,
            "epsilon_this_period": _bounded(self._epsilon(self._this_period())),
            "epsilon_all_periods": everything if is_whole else None,
            "delta": self._policy.budget.delta,
        }

    def _add(self, entry: Entry) -> None:
        self._file.append(entry.model_dump_json().encode())
        self.entries.append(entry)

    def _read(self) -> list[Entry]:
        lines, rest = self._file.read()
        entries = []
        for number, line in enumerate(lines or [b""], 1):
            if (entry := _parsed(line)) is None:
                raise DamagedError(f"line {number} is damaged, or from a newer ebbtrace")
            entries.append(entry)
        # A crash came between this line and its seal. It may add to what is spent, never renew.
        if (last := _parsed(rest)) and last.kind != NEW_PERIOD:
            self._file.accept(rest)
            entries.append(last)
        if not self._file.is_sealed:
            _check_unsealed(entries)
        return entries

    def _behind(self, run: str) -> list[Entry]:
        """A coordinator could rename a run midway, so this period's runs without a model count."""
        runs = {run} | {entry.run for entry in self._periods()[-1]} - self._ended_runs()
        return [entry for entry in self.entries if entry.run in runs and entry.kind != RECOVERY]

    def _ended_runs(self) -> set[str | None]:
        return {entry.run for entry in self.entries if entry.kind in (RECEIPT, RECOVERY)}

    def _periods(self) -> list[list[Entry]]:
        periods = [self.entries[:1]]
        for entry in self.entries[1:]:
            if entry.kind == NEW_PERIOD:
                periods.append([])
            periods[-1].append(entry)
        return periods

    def _this_period(self, *planned: Charge) -> list[float]:
        return _multipliers([*self._periods()[-1], *planned])

    def _epsilon(self, multipliers: list[float]) -> float:
        return epsilon_spent(multipliers, self._policy.budget.delta)


def _check_unsealed(entries: Sequence[Entry]) -> None:
    """Format 1 has no seal, but each line's ε must follow from the lines before it."""
    spent: list[float] = []
    delta, before = None, 0.0
    for number, entry in enumerate(entries, 1):
        if entry.version > 1:
            raise DamagedError("its seal is missing")
        if entry.kind == NEW_PERIOD:
            spent, before = [], 0.0
        elif entry.kind == SIGN_IN:
            delta = None  # The policy's δ, which is not on record, may change between sign-ins.
        epsilon = math.inf if entry.epsilon is None else entry.epsilon
        follows = epsilon == before and (number > 1 or entry.kind == NEW_PERIOD)
        if entry.noise_multiplier is not None:
            spent.append(entry.noise_multiplier)
            follows = (epsilon == math.inf) == (0 in spent)
            if follows and 0 < epsilon < math.inf:
                delta = delta or delta_at(spent, epsilon)
                follows = math.isclose(delta, delta_at(spent, epsilon), rel_tol=1e-3)
        if not follows:
            raise DamagedError(f"line {number} does not follow from the lines before it")
        before = epsilon


def _parsed(line: bytes) -> Entry | None:
    try:
        return Entry.model_validate_json(line)
    except ValidationError:
        return None


def _multipliers(entries: Sequence[Entry | Charge]) -> list[float]:
    """Give the noise of each update that one learner was in, for the group that has spent more."""
    lot = next((entry.lot for entry in reversed(entries) if entry.lot), "")
    accounts = (
        [
            entry.noise_multiplier
            for entry in entries
            if entry.noise_multiplier is not None and _counts_for(entry, group, lot)
        ]
        for group in Group
    )
    return max(accounts, key=lambda own: sum(noise**-2 if noise else math.inf for noise in own))


def _counts_for(entry: Entry | Charge, group: Group, lot: str) -> bool:
    """A learner is in one group of the latest lot. Under any other they may have been in either."""
    return entry.group in (None, group) or not lot or entry.lot != lot


def _bounded(epsilon: float) -> float | None:
    return epsilon if math.isfinite(epsilon) else None
