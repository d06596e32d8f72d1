"""The coordinator's side of Prio3: keep a round open to devices, and then verify their reports.

Its shares are only ever in memory. After a restart it verifies the gateways' reports again.
"""

import math
import time
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ebbtrace.arrays import Floats, Integers
from ebbtrace.federation import collecting, masks
from ebbtrace.federation.collecting import Step
from ebbtrace.federation.device_model import device_model
from ebbtrace.federation.devices import Turnout
from ebbtrace.federation.invitation import Invitation
from ebbtrace.federation.messages import DEVICES, Plan, Refusal, write_request
from ebbtrace.federation.roster import Roster
from ebbtrace.federation.rounds.mechanism import gaussian_noise
from ebbtrace.flower import ConfigRecord, Grid, Message
from ebbtrace.model.model import Model
from ebbtrace.progress import logger
from ebbtrace.reports import calls
from ebbtrace.reports.report import VERIFY_KEY_BYTES, CoordinatorShare, ReportError, Total
from ebbtrace.reports.signs import bits_for
from ebbtrace_server.network.closing import Closing, nearly_all_came
from ebbtrace_server.network.device_keys import DeviceSecrets
from ebbtrace_server.training.coordinator import Coordinator
from ebbtrace_server.training.run_record import Opening

_SHORTEST_POLL, _LONGEST_POLL = 0.1, 20
_GARBLED = "sent a bad count of reports"
_Fields = Mapping[str, Any]


class Half(NamedTuple):
    """The coordinator's share of one gateway's sum."""

    words: Integers
    turnout: Turnout


class _OutOfStepError(Exception):
    """A gateway refused or gave a bad answer, and so has no part in this attempt."""


class _LostError(_OutOfStepError):
    """A gateway did not answer, and may come back."""


def _own_noise(bits: int, plan: Plan) -> Integers:
    """Give the coordinator's noise for a lone gateway's sum.

    This goes in before the sum is read. Otherwise the gateway could put the sum just at the end of
    its range, and learn from a failure on which side it fell.
    """
    words = masks.to_words(gaussian_noise(bits, plan.terms.noise_of_each(plan.share)))
    words[0] -= 1
    return words


class Gateways:
    def __init__(
        self, invitation: Invitation, secrets: DeviceSecrets, closing: Closing, timeout: float
    ) -> None:
        self.names, self._federation = frozenset(invitation.gateways), invitation.fingerprint
        self._secrets, self._closing, self._timeout = secrets, closing, timeout
        self._has_schools = len(invitation.members) > len(self.names)
        self._plan: Plan | None = None
        self.opening: Opening | None = None
        """It is checkpointed, so that restarts do not keep putting a deadline back."""
        self.turnouts: dict[str, Turnout] = {}
        """That of each gateway that had the round open at the last poll."""
        self._unsound = Counter[str]()
        """How many of its reports to this round have failed their proof."""
        self._away: set[str] = set()
        self._unopened: dict[str, str] = {}
        """Why each of the others did not open it."""

    def poll(
        self,
        grid: Grid,
        coordinator: Coordinator,
        roster: Roster,
        nodes: Mapping[str, int],
        offline: Collection[str],
    ) -> float | None:
        """Open the round, or keep it open. Gives the seconds to wait, or None if it can close."""
        self._plan, now, seconds = coordinator.plan, time.time(), self._closing.seconds
        attempt = self._plan.rounds_done, self._plan.releases
        if self.opening is None or self.opening.attempt != attempt or self.opening.time > now:
            self.opening = Opening(attempt=attempt, time=now)
            self._unsound.clear()
        age = now - self.opening.time
        # An overdue round is put back again and again, until enough have come.
        deadline = math.ceil(seconds + (now if age >= seconds else self.opening.time))
        self.turnouts, self._unopened = {}, {}
        self._away = set(self.names.intersection(offline))
        for name in sorted(self.names & nodes.keys()):
            call = self._call(name, coordinator)
            fields = {
                "roster": roster.model_dump_json(),
                "deadline": deadline,
                "signature": self._secrets.sign(calls.call_statement(call, deadline)),
                "verify_key": self._secrets.verify_key(call, VERIFY_KEY_BYTES),
                "level": coordinator.level,
            }
            try:
                reply = self._ask(grid, nodes[name], Step.OPEN, fields, coordinator.parameters)
                self.turnouts[name] = Turnout(*(max(int(reply[n]), 0) for n in Turnout._fields))
            except _LostError:
                self._away.add(name)
            except (_OutOfStepError, KeyError, TypeError, ValueError, OverflowError) as error:
                self._unopened[name] = str(error) if type(error) is _OutOfStepError else _GARBLED
        if self._may_close(coordinator, age >= seconds):
            return None
        return min(max(age / 20, _SHORTEST_POLL), _LONGEST_POLL)

    def halves(
        self, grid: Grid, coordinator: Coordinator, nodes: Mapping[str, int]
    ) -> dict[str, Half | None] | None:
        """Close the round and verify its reports. A gateway that did not see that out has None.

        If too few are sound, it gives None, and the round must open again.
        """
        halves: dict[str, Half | None] = dict.fromkeys(self.names)
        for name, why in self._unopened.items():
            logger.warning("%s did not open the round to its devices: it %s.", name, why)
        for name, turnout in self.turnouts.items():
            with suppress(_OutOfStepError, KeyError, IndexError, TypeError, ValueError):
                total, sent = self._verified(grid, coordinator, name, nodes[name])
                self._unsound[name] = sent - total.count
                words = collecting.coordinators_words(total, coordinator.plan)
                if coordinator.terms.coordinator_adds_noise:
                    words += _own_noise(len(words) - 1, coordinator.plan)
                halves[name] = Half(words, turnout._replace(reports=total.count))
                logger.info("Sound reports from %s: %d of %d.", name, total.count, sent)
        return None if self.turnouts and self._are_too_few(coordinator) else halves

    def signed_model(self, model: Model, run: str) -> tuple[bytes, bytes]:
        content = device_model(model, self._federation, run)
        return content, self._secrets.sign(calls.model_statement(content))

    def news(self, coordinator: Coordinator) -> str:
        if self._away:
            return f"Waiting for {', '.join(sorted(self._away))} to come back."
        reports, wanted, tickets, _ = map(sum, zip(*self.turnouts.values(), strict=True))
        news = f"Of the devices whose turn it is, {reports} of {wanted} have reported."
        if unsound := self._unsound.total():
            news += f" {unsound} reports fail their proof: check the app's bundle and libraries."
        if not self._are_too_few(coordinator):
            return news
        least = self._closing.least_devices
        return (
            f"{news} It stays open, as a run needs about {least:,} learners who take part "
            f"(--least-devices), and the count of tickets is {tickets:,}."
        )

    def _may_close(self, coordinator: Coordinator, is_over: bool) -> bool:
        found = self.turnouts.values()
        # Without a gateway that is restarting, schools would be through every round in seconds.
        if self._away and not (is_over and (found or self._has_schools)):
            return False
        if not found:
            return True
        return (is_over or nearly_all_came(found)) and not self._are_too_few(coordinator)

    def _are_too_few(self, coordinator: Coordinator) -> bool:
        sound = [each.less(self._unsound[name]) for name, each in self.turnouts.items()]
        return not self._has_schools and self._closing.are_too_few(sound, coordinator)

    def _call(self, name: str, coordinator: Coordinator) -> bytes:
        asked = coordinator.task, coordinator.update_size, coordinator.parameters
        return collecting.call_for(self._federation, name, coordinator.plan, *asked)

    def _verified(
        self, grid: Grid, coordinator: Coordinator, name: str, node: int
    ) -> tuple[Total, int]:
        call, bits = self._call(name, coordinator), bits_for(coordinator.update_size)
        keys = (
            self._secrets.verify_key(call, VERIFY_KEY_BYTES),
            bytes.fromhex(self._secrets.sealing),
        )
        total, seen, sent = Total(bits), set[bytes](), 0
        # A gateway that goes on and on holds the others up for no more than one more round.
        deadline = time.time() + max(self._closing.seconds, self._timeout)

        def share_of(message: bytes) -> CoordinatorShare | None:
            with suppress(ReportError):
                share = CoordinatorShare(message, calls.id_of(call), bits, *keys)
                if share.report_id not in seen:
                    seen.add(share.report_id)
                    return share
            return None

        while messages := self._ask(grid, node, Step.VERIFY, {})["messages"]:
            if len(messages) > collecting.batch_size(bits) or time.time() > deadline:
                raise _OutOfStepError
            shares, sent = list(map(share_of, messages)), sent + len(messages)
            answers = [share.answer if share else b"" for share in shares]
            for place in set(self._ask(grid, node, Step.ACCEPT, {"answers": answers})["accepted"]):
                if place < 0 or (share := shares[place]) is None:
                    raise _OutOfStepError
                total.add(share.share)
        return total, sent

    def _ask(
        self, grid: Grid, node: int, step: Step, fields: _Fields, parameters: Floats | None = None
    ) -> _Fields:
        assert self._plan
        content = write_request(self._plan, parameters)
        content[collecting.RECORD] = ConfigRecord({**fields, "name": step.value})
        requests = [Message(content, node, DEVICES)]
        for reply in grid.send_and_receive(requests, timeout=self._timeout):
            if reply.has_content():
                return reply.content.config_records[collecting.RECORD]
            if refusal := Refusal.of(reply.error.code):
                raise _OutOfStepError(refusal.describe())
        raise _LostError
