"""A gateway's part in a run. It joins the rounds as a school does, with reports for a log."""

from collections.abc import Callable
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey

from ebbtrace.federation import collecting
from ebbtrace.federation.collecting import Step
from ebbtrace.federation.invitation import public_pem
from ebbtrace.federation.messages import DEVICES, ENDING, Plan, read_device_model
from ebbtrace.federation.roster import Roster
from ebbtrace.flower import ConfigRecord, Message, RecordDict
from ebbtrace.model.file import load_model
from ebbtrace_client.gateway.aggregator import Aggregator
from ebbtrace_client.gateway.store import Store
from ebbtrace_client.school.folder import Outcome, SchoolFolder
from ebbtrace_client.school.outgoing.gatekeeper import Gatekeeper, OnEnding
from ebbtrace_client.school.outgoing.ledger import Ledger
from ebbtrace_client.school.outgoing.trust import Proposal, Trust
from ebbtrace_client.school.rounds import join_rounds


class GatewayKeeper(Gatekeeper):
    def __init__(
        self,
        aggregator: Aggregator,
        key: EllipticCurvePrivateKey,
        trust: Trust,
        ledger: Ledger,
        on_ending: OnEnding,
    ) -> None:
        super().__init__(aggregator, key, trust, ledger, on_ending)
        self._aggregator = aggregator

    def _answer(self, request: Message, plan: Plan) -> tuple[str, RecordDict]:
        content, message_type = request.content, request.metadata.message_type
        signed = read_device_model(content) if message_type == ENDING else None
        if signed and not self._ledger.has_later_model(plan.run):
            self._aggregator.publish(*signed)
        elif message_type == ENDING and not signed:
            self._aggregator.stop(is_final=plan.spent == 1)
        if message_type != DEVICES:
            return super()._answer(request, plan)
        fields = content.config_records[collecting.RECORD]
        step = Step(str(fields["name"]))
        if step is Step.OPEN:
            # Devices pay as they report, so nothing is opened that could not be released.
            self._check_run(plan)
            self._check_budget(plan)
            self._trust.seat_in(Roster.model_validate_json(str(fields["roster"])))
        answer = self._aggregator.answer(step, plan, content)
        return step.value, RecordDict({collecting.RECORD: ConfigRecord(dict(answer))})

    def _is_news(self, kind: str, plan: Plan | None) -> bool:
        """The count of an open round is asked for again and again, and is listed once."""
        last, number = self._ledger.entries[-1], plan and plan.rounds_done + 1
        return not (kind == last.kind == Step.OPEN and last.round == number)


def take_part(
    folder: SchoolFolder,
    store: Store,
    patience: float,
    roster: str | None,
    consent: Callable[[Proposal], None],
) -> dict[str, Any]:
    """Join rounds until a run ends, and pass its model on to devices. Hold the folder's lock."""
    invitation, name, own_key = folder.invitation(), folder.name(), folder.key().public_key()
    trust = Trust(folder.roster_file, invitation.members, public_pem(own_key), roster)
    if invitation.members == (name,):
        # There is no other key to doubt.
        trust.pin(Roster(keys={name: public_pem(own_key)}))
    ledger, aggregator = folder.ledger(), Aggregator(invitation, name, store)

    def keeper(on_ending: OnEnding) -> Gatekeeper:
        return GatewayKeeper(aggregator, folder.key(), trust, ledger, on_ending)

    join_rounds(folder, invitation, trust, ledger, keeper, patience, consent)
    return {
        "run": Outcome.read(folder.outcome_file).run,
        "shared_model": str(folder.shared_file),
        "privacy": load_model(folder.shared_file).privacy.model_dump(),
    }
