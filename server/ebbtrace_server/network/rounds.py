"""Real rounds: waiting for a quorum, retrying, and writing everything down before it counts."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from ebbtrace.errors import RunError
from ebbtrace.federation.messages import ENDING, Refusal, write_ending
from ebbtrace.federation.roster import Roster
from ebbtrace.flower import Grid, Message
from ebbtrace.progress import logger
from ebbtrace_server.network.secure_sum import RoundError, SecureSum
from ebbtrace_server.network.undecided import Undecided
from ebbtrace_server.training.coordinator import Coordinator, Sum
from ebbtrace_server.training.run_record import State

_MOST_ATTEMPTS = 5
_MOST_NAMED = 12
_POLL_SECONDS = 0.2


class Patience(NamedTuple):
    """How long the coordinator waits for each thing, in seconds."""

    quorum: float
    """The wait for a quorum to be online, after which the run fails."""
    latecomers: float
    """The wait for the other enrolled schools, at the start and at the end."""
    reply: float
    """The wait for a school to answer one stage."""


class Enrolment(NamedTuple):
    roster: Roster
    names: dict[int, str]
    """The roster's schools by node id."""


class Rounds:
    def __init__(
        self,
        enrolment: Callable[[], Enrolment],
        record: Callable[[State, str], None],
        patience: Patience,
    ) -> None:
        """`enrolment` gives the schools that are let in now. `record` saves the run as it is."""
        self._enrolment, self._record, self._patience = enrolment, record, patience
        self._roster: Roster | None = None
        """The roster of the first round. A later change would stop every school, for consent."""
        self._sitting_out: set[str] = set()
        self.seconds = 0.0
        """How many seconds the last successful attempt at a round took."""

    def collect(self, grid: Grid, coordinator: Coordinator) -> Sum | None:
        terms = coordinator.terms

        def on_release() -> None:
            coordinator.count_release()
            self._record("training", "")

        failures, undecided = 0, Undecided(self._patience.quorum)
        while failures < _MOST_ATTEMPTS:
            if not coordinator.has_budget:
                return None
            online = self._gather(grid, terms.quorum, not self._roster or bool(undecided.names))
            nodes, spent = {name: node for node, name in online.items()}, coordinator.plan.releases
            self._roster, began = self._roster or self._enrolment().roster, time.monotonic()
            attempt = SecureSum(grid, coordinator, self._roster, nodes, self._patience.reply)
            try:
                total = attempt.run(on_release)
                self.seconds = time.monotonic() - began
                return total
            except RoundError as error:
                problem = str(error)
                logger.warning("Round %d failed: %s.", coordinator.plan.rounds_done + 1, problem)
            finally:
                reasons = [f"{name} {why.describe()}" for name, why in attempt.refusals.items()]
                for reason in reasons:
                    logger.warning("%s.", reason)
            if terms.schools - list(attempt.refusals.values()).count(Refusal.BUDGET) < terms.quorum:
                return None
            is_free = coordinator.plan.releases == spent
            failures += not (is_free and undecided.excuse(nodes, attempt.refusals))
            time.sleep(1)
        raise RunError(
            f"{_MOST_ATTEMPTS} attempts at a round failed: {'; '.join([problem, *reasons])}."
        )

    def deliver(
        self, grid: Grid, coordinator: Coordinator, delivered: Collection[str]
    ) -> Iterator[str]:
        """Send the model to each school that comes, and yield the name of each that confirms it.

        Only those not in `delivered` are waited for. If that is nobody, a school may have lost its
        copy, so all are.
        """
        content = write_ending(coordinator.plan, coordinator.model, coordinator.judged_model)
        began = time.monotonic()
        answered: set[int] = set()
        if set(self._enrolled().values()) <= set(delivered):
            delivered = ()

        def awaited() -> dict[int, str]:
            return {node: name for node, name in self._enrolled().items() if name not in delivered}

        if not awaited().keys() <= (online := self._online(grid)).keys():
            absent = _names(awaited(), without=online)
            logger.info(
                "Waiting up to %.0f s to send the model to %s.", self._patience.latecomers, absent
            )
        while True:
            online = self._online(grid)
            requests = [Message(content, node, ENDING) for node in online.keys() - answered]
            for reply in grid.send_and_receive(requests, timeout=self._patience.reply):
                answered.add(reply.metadata.src_node_id)
                if reply.has_content():
                    yield online[reply.metadata.src_node_id]
            if awaited().keys() <= answered or time.monotonic() - began > self._patience.latecomers:
                return
            time.sleep(_POLL_SECONDS)

    def announce_failure(self, grid: Grid, coordinator: Coordinator) -> None:
        content = write_ending(coordinator.plan, None)
        requests = [Message(content, node, ENDING) for node in self._online(grid)]
        grid.send_and_receive(requests, timeout=self._patience.reply)

    def _enrolled(self) -> dict[int, str]:
        return self._enrolment().names

    def _seated(self, online: dict[int, str]) -> dict[int, str]:
        """Keep the schools whose keys are on the run's roster."""
        now = self._enrolment().roster
        fixed = (self._roster or now).keys
        late = {name for name in online.values() if fixed.get(name) != now.keys.get(name)}
        for name in sorted(late - self._sitting_out):
            logger.warning(
                "%s is not on this run's roster, and sits it out. To let it in, stop and run "
                "again: each of the other schools must then agree to the new roster.",
                name,
            )
        self._sitting_out |= late
        return {node: name for node, name in online.items() if name not in late}

    def _online(self, grid: Grid) -> dict[int, str]:
        enrolled = self._enrolled()
        return {node: enrolled[node] for node in grid.get_node_ids() if node in enrolled}

    def _gather(self, grid: Grid, quorum: int, awaits_all: bool) -> dict[int, str]:
        began, reached, reported = time.monotonic(), None, None
        while True:
            online, now = self._seated(self._online(grid)), time.monotonic()
            if len(online) < quorum:
                reached = None
                if now - began > self._patience.quorum:
                    raise RunError(
                        f"Only {len(online)} schools are online, and the quorum is {quorum}. "
                        "Start the others, then run again to resume."
                    )
            else:
                reached = reached or now
                everyone = len(online) == len(self._enrolled())
                if not awaits_all or everyone or now - reached > self._patience.latecomers:
                    return online
            if online != reported:
                reported = online
                enrolled = self._enrolled()
                logger.info(
                    "Waiting for schools: %d online, %d enrolled, quorum %d. Not online: %s.",
                    *(len(online), len(enrolled), quorum, _names(enrolled, without=online)),
                )
                self._record("waiting", "")
            time.sleep(_POLL_SECONDS)


def _names(enrolled: dict[int, str], without: dict[int, str]) -> str:
    names = [name for node, name in enrolled.items() if node not in without]
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more or "none"
