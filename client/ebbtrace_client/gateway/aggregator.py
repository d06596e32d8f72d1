"""A gateway's side of Prio3: open a round to devices, check their reports, and sum its shares."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ebbtrace.arrays import Floats, Integers
from ebbtrace.federation import collecting, masks
from ebbtrace.federation.collecting import Step
from ebbtrace.federation.invitation import Invitation
from ebbtrace.federation.messages import Plan, Refusal, RefusedError, read_vector
from ebbtrace.federation.rounds.mechanism import Entropy, gaussian_noise
from ebbtrace.flower import RecordDict
from ebbtrace.reports import calls
from ebbtrace.reports.report import GatewayShare, ReportError, Total
from ebbtrace.reports.signs import bits_for
from ebbtrace_client.gateway.store import CallError, Store
from ebbtrace_client.school.outgoing.release import Member, check_range

Fields = Mapping[str, Any]


class Aggregator(Member):
    """It answers the steps in their order. No report is summed twice, and no sum leaves twice."""

    def __init__(
        self, invitation: Invitation, name: str, store: Store, entropy: Entropy = os.urandom
    ) -> None:
        super().__init__(invitation.curriculum, invitation.terms, entropy, lot="tickets")
        assert invitation.device_keys
        self.name, self._store, self._federation = name, store, invitation.fingerprint
        self._signing_key = bytes.fromhex(invitation.device_keys.signing)
        self._plan: Plan | None = None
        self._total: Total | None = None
        self._unanswered: list[GatewayShare | None] | None = None
        self._position, self._is_whole = 0, False

    def answer(self, step: Step, plan: Plan, content: RecordDict) -> Fields:
        fields = content.config_records[collecting.RECORD]
        if step is Step.OPEN:
            return self._open(plan, read_vector(content, self.sizes(plan.kind)[0]), fields)
        if plan != self._plan or (step is Step.VERIFY) != (self._unanswered is None):
            raise RefusedError(Refusal.FAILED, "this gateway has restarted since the round opened")
        return self._verify() if step is Step.VERIFY else self._accept(fields)

    def words(self, plan: Plan, parameters: Floats) -> Integers:
        is_verified = self._is_whole and plan == self._plan
        if not (is_verified and self._total and self._call_for(plan, parameters) == self._call):
            raise RefusedError(Refusal.FAILED, "this round's reports have not been verified")
        noise = gaussian_noise(self._bits, self.terms.noise_of_each(plan.share), self._entropy)
        return masks.to_words(noise) + collecting.gateways_words(self._total, plan)

    def before_release(self, plan: Plan) -> None:
        if plan != self._plan:
            raise RefusedError(Refusal.FAILED, "another round has opened meanwhile")
        self._store.release(calls.id_of(self._call))
        self._plan = self._total = None

    def publish(self, model: bytes, signature: bytes) -> None:
        calls.verify(self._signing_key, calls.model_statement(model), signature)
        self._store.publish(model, signature)
        self._store.discard()

    def stop(self, is_final: bool) -> None:
        """Let no more devices pay, as the run has failed. Unless that is final, it may resume."""
        self._store.discard() if is_final else self._store.close()

    def _call_for(self, plan: Plan, parameters: Floats) -> bytes:
        task, size = self.kinds[plan.kind].task, self.sizes(plan.kind)[1]
        return collecting.call_for(self._federation, self.name, plan, task, size, parameters)

    def _open(self, plan: Plan, parameters: Floats, fields: Fields) -> Fields:
        check_range(parameters)
        self._plan, call = None, self._call_for(plan, parameters)
        deadline, signature, key = fields["deadline"], fields["signature"], fields["verify_key"]
        calls.verify(self._signing_key, calls.call_statement(call, deadline), signature)
        given, groups = collecting.as_bytes(parameters), self.kinds[plan.kind].groups
        # The store holds the call to one key. Queries of a proof under two would give it away.
        try:
            turnout = self._store.open(
                call, deadline, signature, given, key, groups, fields["level"]
            )
        except CallError as error:
            raise RefusedError(Refusal.FAILED, str(error).removesuffix(".")) from error
        self._plan, self._call, self._verify_key = plan, call, key
        self._bits = bits_for(self.sizes(plan.kind)[1])
        self._total, self._unanswered = Total(self._bits), None
        self._position, self._is_whole = 0, False
        return turnout._asdict()

    def _verify(self) -> Fields:
        """Give what the coordinator needs of the next reports. An empty batch is the last."""
        call_id = calls.id_of(self._call)
        self._store.close()
        reports = self._store.reports(call_id, self._position, collecting.batch_size(self._bits))
        self._position += len(reports)
        self._is_whole = not reports
        self._unanswered = list(map(self._share_of, reports)) or None
        return {"messages": [share.message if share else b"" for share in self._unanswered or ()]}

    def _share_of(self, report: bytes) -> GatewayShare | None:
        with suppress(ReportError):
            return GatewayShare(report, self._bits, self._verify_key)
        return None

    def _accept(self, fields: Fields) -> Fields:
        shares, self._unanswered, accepted = self._unanswered or [], None, []
        assert self._total
        for place, (share, answer) in enumerate(zip(shares, fields["answers"], strict=True)):
            if share and answer:
                with suppress(ReportError):
                    self._total.add(share.finish(answer))
                    accepted.append(place)
        return {"accepted": accepted}
