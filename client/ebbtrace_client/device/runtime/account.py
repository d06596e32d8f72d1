"""A device's own count of its budget. It is one file for each report, which holds what that cost.

An account is a store and a period, and nothing else: a ticket, an address, a key and even the
invitation can all change while the learner's answers stay the same.

No lock is needed. A call's file can be made only once, and a report is given out only while all
the files add up to 1 or less. Of two processes that each add one, the later reader sees both.
"""

import base64
import math
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .sealing import InputError, read_file, seal, unseal, write_file

# The period is in the name, so that a new one ends the harm of a damaged file.
_CHARGE_NAME = re.compile(r"charge-([0-9]+)-([0-9a-f]{64})")


class Charge(NamedTuple):
    call_id: str
    period: int
    run: str | None
    cost: float
    report: bytes | None
    """It is kept until the gateway has taken it, or has gone on to another round."""


class Account:
    """The store's charges, as they stood when this was made."""

    def __init__(self, store: Path, shipped_period: int) -> None:
        self._store = store
        names = filter(None, (_CHARGE_NAME.fullmatch(path.name) for path in store.iterdir()))
        self.charges = [_charge_in(store / name[0], name[2], int(name[1])) for name in names]
        # A bundle that was rolled back does not bring an earlier period's budget back.
        self.period = max([shipped_period, *(charge.period for charge in self.charges)])

    def counted(self, run: str | None = None) -> list[Charge]:
        """Give the period's charges, with those that an app not yet updated made in its runs."""
        runs = {run, *(c.run for c in self.charges if c.period == self.period)} - {None}
        return [c for c in self.charges if c.period == self.period or c.run in runs]

    def spent(self, run: str | None = None) -> float:
        return sum(charge.cost for charge in self.counted(run))

    def charge_for(self, call_id: str) -> Charge | None:
        return next((charge for charge in self.charges if charge.call_id == call_id), None)

    def add(self, charge: Charge) -> None:
        """Store a charge durably, unless its call has one already."""
        with suppress(FileExistsError):
            self._write(charge, replace=False)

    def settle(self, charge: Charge) -> None:
        """Forget a report, and keep its cost."""
        self._write(charge._replace(report=None), replace=True)

    def _write(self, charge: Charge, replace: bool) -> None:
        report = charge.report and base64.b64encode(charge.report).decode()
        sealed = seal("charge", {"run": charge.run, "cost": charge.cost, "report": report})
        write_file(self._store / f"charge-{charge.period}-{charge.call_id}", sealed, replace)


def _charge_in(path: Path, call_id: str, period: int) -> Charge:
    """A damaged charge costs more than any budget."""
    with suppress(InputError):
        stored = unseal("charge", read_file(path, ""), path, "")
        report = stored["report"] and base64.b64decode(stored["report"])
        return Charge(call_id, period, stored["run"], stored["cost"], report)
    return Charge(call_id, period, None, math.inf, None)
