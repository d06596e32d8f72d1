"""Everything that a real school says passes here: checked, masked, and on the ledger first."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ebbtrace import flower
from ebbtrace.arrays import Floats
from ebbtrace.federation.accounting import epsilon_spent
from ebbtrace.federation.messages import (
    ENDING,
    ROUND,
    Plan,
    Refusal,
    RefusedError,
    read_ending,
    read_plan,
    read_vector,
)
from ebbtrace.federation.terms import Terms
from ebbtrace.flower import Context, Error, Message, RecordDict, secagg
from ebbtrace.flower.secagg import Key, Stage
from ebbtrace.model.model import Model, Privacy
from ebbtrace.progress import logger
from ebbtrace_client.school.outgoing.app import client_app
from ebbtrace_client.school.outgoing.ledger import RECEIPT, Ledger
from ebbtrace_client.school.outgoing.release import School

_KINDS = {
    Stage.SETUP: "public keys",
    Stage.SHARE_KEYS: "encrypted key shares",
    Stage.COLLECT_MASKED_VECTORS: "masked update",
    Stage.UNMASK: "unmasking shares",
}


class Gatekeeper:
    def __init__(
        self, school: School, ledger: Ledger, on_ending: Callable[[Plan, Model | None], None]
    ) -> None:
        """Guard `school`. `on_ending` gets the shared model, or None if the run failed."""
        self._school, self._ledger, self._on_ending = school, ledger, on_ending
        self._app = client_app(lambda _: school, self._mask)
        self.last_refusal: Refusal | None = None

    def __call__(self, request: Message, context: Context) -> Message:
        plan = None
        try:
            if "plan" not in request.content:
                raise RefusedError(Refusal.PROTOCOL)
            plan = read_plan(request.content, self._school.terms)
            kind, reply = self._answer(request, context, plan)
            self.last_refusal = None
        except OSError:
            raise  # This school's own disk. Waiting for the next request would not mend it.
        except Exception as error:
            # The exception's text may quote the log, so only a number is sent.
            known = isinstance(error, RefusedError)
            refusal = error.refusal if isinstance(error, RefusedError) else Refusal.FAILED
            logger.warning("Refused a request: %s.", error, exc_info=not known)
            kind = f"refusal: {refusal.name.lower()}"
            reply = Message(Error(refusal), reply_to=request)
            self.last_refusal = refusal
        spends = kind == _KINDS[Stage.COLLECT_MASKED_VECTORS]
        noise = self._school.terms.noise_multiplier if spends else None
        self._ledger.record(kind, len(flower.serialise(reply, "")), plan, noise)
        return reply

    def _answer(self, request: Message, context: Context, plan: Plan) -> tuple[str, Message]:
        content, message_type, terms = request.content, request.metadata.message_type, plan.terms
        if message_type == ENDING:
            model = read_ending(content)
            self._on_ending(plan, model and replace(model, privacy=self._label(plan)))
            kind = RECEIPT if model else f"{RECEIPT} of failure"
            return kind, Message(RecordDict(), reply_to=request)
        if message_type != ROUND or secagg.RECORD not in content:
            raise RefusedError(Refusal.UNMASKED)

        fields = content.config_records[secagg.RECORD]
        stage = str(fields[Key.STAGE])
        _check_stage(stage, fields, terms, request.metadata.dst_node_id)
        # Refuse a run that cannot be finished: half a run would replace a whole one's model.
        to_come = max(min(len(terms.tasks) - plan.rounds_done, terms.releases - plan.releases), 1)
        if stage != Stage.UNMASK and not self._ledger.affords(terms.noise_multiplier, to_come):
            raise RefusedError(Refusal.BUDGET)
        return _KINDS[stage], self._app(request, context)

    def _label(self, plan: Plan) -> Privacy:
        """Label a model by the coordinator's count, unless this school's ledger shows more."""
        claimed = plan.terms.privacy(plan.releases)
        if claimed.epsilon is None or claimed.delta is None:
            return claimed
        spent = epsilon_spent(self._ledger.updates_behind(plan.run), claimed.delta)
        if spent <= claimed.epsilon:
            return claimed
        logger.warning(
            "The coordinator counts epsilon %.2f for this model, but the ledger shows %.2f. "
            "The model is labelled with the ledger's.",
            *(claimed.epsilon, spent),
        )
        return claimed.model_copy(update={"epsilon": spent}) if math.isfinite(spent) else Privacy()

    def _mask(
        self, request: Message, context: Context, train: Callable[[Message, Context], Message]
    ) -> Message:
        def update() -> Floats:
            size = self._school.sizes(read_plan(request.content, self._school.terms).task)[1]
            return read_vector(train(request, context).content, size)

        return secagg.answer_stage(request, context, update)


def _check_stage(stage: str, fields: Mapping[str, Any], terms: Terms, own_node: int) -> None:
    """Refuse a cohort or threshold outside the invitation, as Flower lets the server pick them."""
    if stage == Stage.SETUP:
        if any(fields[key] != value for key, value in secagg.SETTINGS.items()):
            raise RefusedError(Refusal.UNMASKED)
        cohort, sound = fields[Key.SHARE_NUMBER], fields[Key.THRESHOLD] == terms.quorum
    elif stage == Stage.SHARE_KEYS:
        cohort, sound = len(fields) - 1, True
    elif stage == Stage.COLLECT_MASKED_VECTORS:
        nodes = [own_node, *fields[Key.SOURCE_LIST]]
        cohort, sound = len(nodes), len(set(nodes)) == len(nodes)
    else:
        # Shares of both of a school's secrets would lay its update bare.
        live = fields[Key.ACTIVE_NODE_ID_LIST]
        nodes = [*live, *fields[Key.DEAD_NODE_ID_LIST]]
        cohort, sound = len(live), own_node in live and len(set(nodes)) == len(nodes)
    if not (sound and terms.quorum <= cohort <= terms.schools):
        raise RefusedError(Refusal.QUORUM)
