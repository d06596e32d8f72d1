"""Help to train the shared model, while the learner's answers stay on the device.

    learner = Learner(newest(Bundle("bundle"), "ada"))
    helper = contribute(learner, ticket, "ada")  # Ask the learner first.
    helper.status
    helper.stop()

It needs ebbtrace_device.py beside it, and cryptography and pycryptodome.
ebbtrace_contribute.mjs mirrors this file.
"""

import atexit
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from .ebbtrace_device import Learner
from .kept import Kept, keep_model, kept_model, newest
from .link import Link, Setback, State, fields_of
from .making import Dither, Maker, secure_dither
from .pace import AT_ONCE, Pace, Times, drawn_times
from .reporting import NO_ROUND, Outcome, Reporter
from .sealing import InputError, PathLike
from .switch import Stopped, Switch

__all__ = ["Helper", "Status", "contribute", "newest"]


class Status(TypedDict):
    state: State
    detail: str
    reports: int
    spent: float
    has_new_model: bool


def contribute(
    learner: Learner | Callable[[], Learner],
    ticket: str,
    store: PathLike,
    *,
    background: bool = True,
    dither: Dither = secure_dither,
) -> "Helper":
    """Begin to send reports for `learner`, or for whichever learner that function gives.

    `store` is a folder for this learner alone, which holds the count of their budget.
    Without `background`, nothing runs until `step`. `dither` is for tests.
    """
    current = learner if callable(learner) else lambda: learner
    if not isinstance(first := current(), Learner):
        raise InputError(
            "The first argument of contribute is not a Learner, or a function that gives one. "
            "Take Learner from the ebbtrace_device.py beside this file."
        )
    if "gateway" not in first.bundle.manifest:
        raise InputError(
            "This bundle names no gateway, so it cannot contribute. Export it again with "
            "--gateway and --invitation."
        )
    if not (isinstance(ticket, str) and re.fullmatch(r"[!-~]{1,200}", ticket.strip())):
        raise InputError("The ticket is not one. Give the text that the gateway issued.")
    try:
        (folder := Path(store).resolve()).mkdir(0o700, parents=True, exist_ok=True)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"The store cannot be made ({error}). Name a folder.") from error
    helper = Helper(first, current, ticket.strip(), folder, dither)
    if background:
        atexit.register(helper.stop)
        threading.Thread(target=helper._run, name="ebbtrace-contribute", daemon=True).start()
    return helper


class Helper:
    """What `contribute` gives. Nothing here raises, and any thread may call it."""

    def __init__(
        self,
        first: Learner,
        current: Callable[[], Learner],
        ticket: str,
        store: Path,
        dither: Dither,
    ) -> None:
        self._bundle, self._current, self._store = first.bundle, current, store
        self._switch, self._turn = Switch(), threading.Lock()
        gateway = self._bundle.manifest["gateway"]
        self._link = Link(gateway, ticket, self._switch)
        maker = Maker(self._bundle, current, dither, self._switch)
        self._reporter = Reporter(gateway, store, self._link, maker, self._switch)
        self._kept, self._in_use = kept_model(self._bundle, store), self._bundle.id
        self._show("waiting", "This device has not asked the gateway yet.")

    @property
    def status(self) -> Status:
        """Say what it is doing, and what the period's reports have cost of a budget of 1."""
        if self._in_use != self._kept.bundle.id:
            with suppress(Exception):
                self._in_use = self._current().bundle.id
        is_new = self._kept.bundle is not self._bundle and self._in_use != self._kept.bundle.id
        state, detail, reports, spent = self._shown
        if self._switch.is_off:
            state, detail = "stopped", "This device sends nothing."
        return Status(
            state=state, detail=detail, reports=reports, spent=spent, has_new_model=is_new
        )

    def step(self) -> Status:
        """Make one whole attempt now, with no wait before sending."""
        with self._turn, suppress(Stopped):
            self._attempt(lambda: AT_ONCE, lambda: True)
        return self.status

    def stop(self) -> None:
        """Nothing is sent after this returns. Call `contribute` to begin again."""
        self._switch.turn_off()
        atexit.unregister(self.stop)

    def _run(self) -> None:
        pace = Pace()
        with suppress(Stopped):
            while True:
                with self._turn:
                    outcome = self._attempt(drawn_times, pace.is_model_due)
                    went_well, rest = outcome[0] in ("waiting", "sent"), self._link.rest
                self._switch.rest_until(pace.next_attempt(rest, went_well, outcome != NO_ROUND))

    def _attempt(self, times: Callable[[], Times], is_model_due: Callable[[], bool]) -> Outcome:
        self._link.rest = None
        outcome = _outcome_of(lambda: self._reporter.attempt(times, self._show))
        if outcome[0] not in ("offline", "ticket") and is_model_due():
            fault = _outcome_of(self._fetch_model)
            outcome = fault if outcome == NO_ROUND else outcome
        self._show(*outcome)
        return outcome

    def _fetch_model(self) -> Outcome:
        reply = self._link.ask("model", tag=self._kept.tag)
        if (fields := fields_of(reply)) is not None:
            try:
                with self._switch.while_on():
                    self._kept = keep_model(self._bundle, self._store, fields, reply.tag)
            except Setback:
                # The same model would only be fetched and refused again.
                self._kept = Kept(self._kept.bundle, reply.tag)
                raise
        return NO_ROUND

    def _show(self, state: State, detail: str) -> None:
        reports, spent = 0, 1.0
        with suppress(Exception):
            account = self._reporter.account()
            reports, spent = len(account.counted()), min(float(account.spent()), 1.0)
        self._shown = state, detail, reports, spent


def _outcome_of(work: Callable[[], Outcome]) -> Outcome:
    try:
        return work()
    except Setback as setback:
        return setback.state, str(setback)
    except Exception as error:
        return "failed", f"This device could not take part ({error})."
