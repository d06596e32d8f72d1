"""Real rounds: waiting for a quorum, retrying, and writing everything down before it counts."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from ebbtrace.errors import RunError
from ebbtrace.federation.messages import (
    ACCOUNT,
    ENDING,
    Account,
    Refusal,
    read_account,
    write_device_model,
    write_ending,
    write_request,
)
from ebbtrace.federation.roster import Roster
from ebbtrace.federation.terms import Terms
from ebbtrace.flower import Grid, Message
from ebbtrace.progress import logger
from ebbtrace_server.network.faults import Faults, listed
from ebbtrace_server.network.gateways import Gateways, Half
from ebbtrace_server.network.secure_sum import RoundError, SecureSum
from ebbtrace_server.network.undecided import Undecided
from ebbtrace_server.training import ledgers
from ebbtrace_server.training.coordinator import Coordinator, Sum
from ebbtrace_server.training.run_record import State

_MOST_ATTEMPTS = 5
_POLL_SECONDS = 0.2
_NEWS_SECONDS = 5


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
        gateways: Gateways | None = None,
    ) -> None:
        """`enrolment` gives the schools that are let in now. `record` saves the run as it is."""
        self._enrolment, self._record, self._patience = enrolment, record, patience
        self._gateways = gateways
        self._roster: Roster | None = None
        """The roster of the first round. A later change would stop every school, for consent."""
        self._sitting_out: set[str] = set()
        self._accounted: set[int] = set()
        """The nodes that have been asked what their ledgers show."""
        self.faults = Faults()
        self.seconds = 0.0
        """The seconds that the last successful attempt took, with its wait for devices."""

    def collect(self, grid: Grid, coordinator: Coordinator) -> Sum | None:
        """Get a round's sum, or None if the budget allows no more.

        A failed attempt that shows whom to leave out does not count towards the limit.
        """
        terms, faults, attempts = coordinator.terms, self.faults, 0
        undecided = Undecided(self._patience.quorum)
        while coordinator.has_budget:
            nodes, known = self._ready(grid, coordinator, bool(undecided.names)), faults.knowledge
            nodes, halves = self._from_devices(grid, coordinator, nodes)
            assert self._roster
            attempt = SecureSum(
                grid, coordinator, self._roster, nodes, self._patience.reply, faults, halves
            )
            try:
                return self._sum(attempt, coordinator)
            except RoundError as error:
                problem = str(error)
                logger.warning("Round %d failed: %s.", coordinator.plan.rounds_done + 1, problem)
            finally:
                reasons = [f"{name} {why.describe()}" for name, why in attempt.refusals.items()]
                for reason in reasons:
                    logger.warning("%s.", reason)
            short = list(attempt.refusals.values()).count(Refusal.BUDGET)
            # A school that restarts with another lot has spent more than it last told.
            has_caught_up = short and self._catch_up(grid, coordinator, nodes.values())
            if not has_caught_up and terms.schools - short < terms.quorum:
                return None
            is_excused = not attempt.may_have_released and undecided.excuse(nodes, attempt.refusals)
            attempts += faults.knowledge == known and not is_excused
            able = self._roster.keys.keys() - faults.excluded
            if attempts == _MOST_ATTEMPTS or faults.is_baffled or len(able) < terms.quorum:
                found = [f"{name} {note}" for name, note in faults.notes.items()]
                raise RunError(f"A round keeps failing: {'; '.join([problem, *found, *reasons])}.")
            time.sleep(1)
        return None

    def _from_devices(
        self, grid: Grid, coordinator: Coordinator, nodes: dict[str, int]
    ) -> tuple[dict[str, int], dict[str, Half | None]]:
        """Keep the round open until it can close, which may take days. Gives who is online then."""
        if (gateways := self._gateways) is None:
            return nodes, {}
        assert self._roster
        told, told_at = "", time.monotonic()
        while True:
            seconds = gateways.poll(grid, coordinator, self._roster, nodes, self._offline(grid))
            if seconds is None and (halves := gateways.halves(grid, coordinator, nodes)):
                return nodes, halves
            news = f"Round {coordinator.plan.rounds_done + 1}: {gateways.news(coordinator)}"
            if news != told and time.monotonic() - told_at > _NEWS_SECONDS:
                told, told_at = news, time.monotonic()
                logger.info("%s", told)
                self._record("waiting", told)
            time.sleep(seconds or _POLL_SECONDS)
            nodes = self._ready(grid, coordinator, False)

    def _sum(self, attempt: SecureSum, coordinator: Coordinator) -> Sum:
        """Count the release before it is asked for, and take that back if no update left."""
        before, began = coordinator.progress, time.monotonic()

        def on_release() -> None:
            coordinator.count_release()
            self._record("training", "")

        try:
            total = attempt.run(on_release)
        except RoundError:
            if not attempt.may_have_released:
                coordinator.progress = before
            self._record("training", "")
            raise
        self.seconds = time.monotonic() - began
        if self._gateways and self._gateways.opening:
            self.seconds = max(time.time() - self._gateways.opening.time, self.seconds)
        return total

    def deliver(
        self, grid: Grid, coordinator: Coordinator, delivered: Collection[str]
    ) -> Iterator[str]:
        """Send the model to each school that comes, and yield the name of each that confirms it.

        Only those not in `delivered` are waited for. If that is nobody, a school may have lost its
        copy, so all are.
        """
        content = write_ending(coordinator.plan, coordinator.shared_model, coordinator.judged_model)
        if self._gateways:
            signed = self._gateways.signed_model(coordinator.model, coordinator.plan.run)
            content.update(write_device_model(*signed))
        began = time.monotonic()
        answered: set[int] = set()
        accounts: dict[int, Account] = {}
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
            if online.keys() - answered:
                # A school that never saw this run cannot tell that it is older than its own model.
                accounts |= self._accounts(grid, coordinator, online.keys() - answered)
                ledgers.check_not_replaced(accounts.values(), self._witnesses(coordinator))
            requests = [Message(content, node, ENDING) for node in online.keys() - answered]
            for reply in grid.send_and_receive(requests, timeout=self._patience.reply):
                answered.add(reply.metadata.src_node_id)
                if reply.has_content():
                    yield online[reply.metadata.src_node_id]
            if awaited().keys() <= answered or time.monotonic() - began > self._patience.latecomers:
                return
            time.sleep(_POLL_SECONDS)

    def announce_failure(self, grid: Grid, coordinator: Coordinator, is_spent: bool) -> None:
        """If the run `is_spent`, the plan says so, and the schools know that they must renew."""
        plan = coordinator.plan.model_copy(update={"spent": 1.0} if is_spent else {})
        content = write_ending(plan, None)
        requests = [Message(content, node, ENDING) for node in self._online(grid)]
        grid.send_and_receive(requests, timeout=self._patience.reply)

    def _ready(self, grid: Grid, coordinator: Coordinator, awaits_all: bool) -> dict[str, int]:
        """Wait for a quorum, hold the count to its ledgers, and give the nodes to ask by name."""
        quorum = coordinator.terms.quorum
        online = self._gather(grid, coordinator.terms, awaits_all or not self._roster)
        self._roster = self._roster or self._enrolment().roster
        while not online.keys() <= self._accounted:
            self._catch_up(grid, coordinator, online)
            online = self._gather(grid, coordinator.terms, False)
        asked = self.faults.to_ask(online.values(), quorum)
        return {name: node for node, name in online.items() if name in asked}

    def _catch_up(self, grid: Grid, coordinator: Coordinator, nodes: Collection[int]) -> bool:
        """Count what the ledgers show and the checkpoint lacks. Says whether there was any."""
        accounts, before = self._accounts(grid, coordinator, nodes).values(), coordinator.progress
        self._accounted.update(nodes)
        now = ledgers.caught_up(before, coordinator.terms, accounts, self._witnesses(coordinator))
        if now is not before:
            logger.warning(
                "The schools' ledgers show more spent than run.json does. The run goes on with "
                "%.0f%% of the budget in place of %.0f%%, and so with more noise.",
                *(100 * (1 - now.spent), 100 * (1 - before.spent)),
            )
            coordinator.progress = now
            self._record("training", "")
        return now is not before

    def _accounts(
        self, grid: Grid, coordinator: Coordinator, nodes: Collection[int]
    ) -> dict[int, Account]:
        content, names, accounts = write_request(coordinator.plan), self._enrolled(), {}
        requests = [Message(content, node, ACCOUNT) for node in nodes if node in names]
        for reply in grid.send_and_receive(requests, timeout=self._patience.reply):
            node = reply.metadata.src_node_id
            if reply.has_error():
                why = Refusal.of(reply.error.code) or Refusal.FAILED
                logger.warning("%s %s.", names[node], why.describe())
                continue
            try:
                accounts[node] = read_account(reply.content)
            except (KeyError, ValueError):
                self.faults.blame(names[node], "sent a bad account of its budget")
        return accounts

    def _witnesses(self, coordinator: Coordinator) -> int:
        return ledgers.witnesses_needed(coordinator.terms, len(self._enrolled()))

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

    def _offline(self, grid: Grid) -> set[str]:
        """Give the members who could be in the run, and are not connected."""
        seated = self._seated(self._enrolled()).values()
        return set(seated) - set(self._online(grid).values()) - self.faults.excluded

    def _gather(self, grid: Grid, terms: Terms, awaits_all: bool) -> dict[int, str]:
        quorum, who = terms.quorum, terms.members_word
        began, reached, reported = time.monotonic(), None, None
        while True:
            online, now = self._seated(self._online(grid)), time.monotonic()
            if (usable := len(set(online.values()) - self.faults.excluded)) < quorum:
                reached = None
                if now - began > self._patience.quorum:
                    raise RunError(
                        f"Only {usable} {who} are online and able, and the quorum is {quorum}. "
                        "Start the others, then run again to resume."
                    )
            else:
                reached = reached or now
                everyone = len(online) == len(self._enrolled())
                if not awaits_all or everyone or now - reached > self._patience.latecomers:
                    return online
            if online != reported:
                reported = online
                # Before the log says it, so that `server status` never lags behind the log.
                self._record("waiting", "")
                enrolled = self._enrolled()
                logger.info(
                    "Waiting for %s: %d online, %d enrolled, quorum %d. Not online: %s.",
                    *(who, len(online), len(enrolled), quorum, _names(enrolled, without=online)),
                )
                if len(enrolled) < quorum:
                    logger.warning("Too few are enrolled. Give `server enrol` their requests.")
            time.sleep(_POLL_SECONDS)


def _names(enrolled: dict[int, str], without: dict[int, str]) -> str:
    return listed(name for node, name in enrolled.items() if node not in without)
