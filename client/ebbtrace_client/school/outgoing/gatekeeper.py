"""Everything that a real school says passes here: checked, masked, and on the ledger first."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey

from ebbtrace import flower
from ebbtrace.federation import stages
from ebbtrace.federation.accounting import epsilon_spent
from ebbtrace.federation.messages import (
    ACCOUNT,
    ENDING,
    LEAST_SHARE,
    ROUND,
    Plan,
    Refusal,
    RefusedError,
    read_ending,
    read_plan,
    read_vector,
    write_account,
)
from ebbtrace.federation.roster import Roster
from ebbtrace.federation.rounds.kind import Group
from ebbtrace.federation.stages import Stage
from ebbtrace.federation.terms import PLANNED
from ebbtrace.flower import ConfigRecord, Error, Message, RecordDict
from ebbtrace.model.model import Model, Privacy
from ebbtrace.progress import logger
from ebbtrace_client.school.outgoing.ledger import RECEIPT, Charge, Ledger
from ebbtrace_client.school.outgoing.masking import Attempt
from ebbtrace_client.school.outgoing.release import Member
from ebbtrace_client.school.outgoing.trust import Trust

_BEFORE_SPENDING = (Stage.KEYS, Stage.UPDATE)
_ACCOUNT_KIND = "account of the budget"
_ROUNDING = 1e-9
_AHEAD = (
    "this school has spent more on the run than the coordinator has counted, as after a change "
    "of lot.json. It sits out until the count is level"
)

OnEnding = Callable[[Plan, Model | None, Model | None], None]


class Gatekeeper:
    def __init__(
        self,
        school: Member,
        key: EllipticCurvePrivateKey,
        trust: Trust,
        ledger: Ledger,
        on_ending: OnEnding,
    ) -> None:
        """Guard `school`. `on_ending` gets the shared model, or None if the run failed.

        Last, it gets any model from before the kept-back learners joined, to score on them.
        """
        self._school, self._key, self._trust = school, key, trust
        self._ledger, self._on_ending = ledger, on_ending
        self._attempt: Attempt | None = None
        self.last_refusal: RefusedError | None = None
        self.lacks_budget = False
        """Whether the ledger could not pay for the last round that was asked for."""

    def __call__(self, request: Message) -> Message:
        plan = None
        try:
            if not request.has_content() or "plan" not in request.content:
                raise RefusedError(Refusal.PROTOCOL)
            plan = read_plan(request.content, self._school.terms)
            kind, content = self._answer(request, plan)
            reply = Message(content, reply_to=request)
            if kind != _ACCOUNT_KIND:
                self.last_refusal = None
        except OSError:
            raise  # This school's own disk. Waiting for the next request would not mend it.
        except Exception as error:
            # The exception's text may quote the log, so only a number is sent.
            refused = error if isinstance(error, RefusedError) else RefusedError(Refusal.FAILED)
            logger.warning("Refused a request: %s.", error, exc_info=refused is not error)
            kind = f"refusal: {refused.refusal.name.lower()}"
            reply = Message(Error(refused.refusal), reply_to=request)
            self._attempt, self.last_refusal = None, refused
        charge = self._charge(plan) if plan and kind == Stage.UPDATE else None
        if self._is_news(kind, plan):
            self._ledger.record(kind, len(flower.serialise(reply, "")), plan, charge)
        return reply

    def _is_news(self, kind: str, plan: Plan | None) -> bool:
        return True

    def _answer(self, request: Message, plan: Plan) -> tuple[str, RecordDict]:
        content, message_type, terms = request.content, request.metadata.message_type, plan.terms
        if message_type == ACCOUNT:
            return _ACCOUNT_KIND, write_account(self._ledger.account(plan, self._school.lot))
        if message_type == ENDING:
            model, judged = read_ending(content), read_ending(content, "judged")
            if model and self._ledger.has_later_model(plan.run):
                raise RefusedError(Refusal.OVERTAKEN)
            label = self._label(plan) if model else Privacy()
            self._on_ending(
                plan, *(each and replace(each, privacy=label) for each in (model, judged))
            )
            return RECEIPT if model else f"{RECEIPT} of failure", RecordDict()
        if message_type != ROUND or stages.RECORD not in content:
            raise RefusedError(Refusal.UNMASKED)

        fields = content.config_records[stages.RECORD]
        stage = Stage(str(fields["name"]))
        if stage is Stage.KEYS:
            self._check_run(plan)
        if stage in _BEFORE_SPENDING:
            self._check_budget(plan)
        if stage is Stage.KEYS:
            self._attempt = self._begin(plan, content)
        if self._attempt is None or self._attempt.plan != plan:
            raise RefusedError(Refusal.UNMASKED)
        answer = self._attempt.answer(stage, fields)
        if stage is Stage.UPDATE:
            self._school.before_release(plan)
            logger.info("Round %d of %d.", plan.rounds_done + 1, terms.all_rounds)
        return stage.value, RecordDict({stages.RECORD: ConfigRecord(dict(answer))})

    def _charge(self, plan: Plan) -> Charge:
        group = self._school.kinds[plan.kind].account(plan.terms)
        return Charge(plan.terms.noise_multiplier(plan.share), group, self._school.lot)

    def _affords(self, plan: Plan) -> bool:
        """Say whether there is budget for this round, and for both groups to finish the run."""
        charge, rest = self._charge(plan), max(PLANNED - plan.spent, LEAST_SHARE)
        whole = Charge(plan.terms.noise_multiplier(rest), None, charge.lot)
        return all(map(self._ledger.affords, (charge, whole)))

    def _keeps_label(self, plan: Plan, charge: Charge) -> bool:
        """Say whether the ledger would stay within the count that labels everyone's copy.

        A school that is ahead of it, as after a change of lot, sits out until the count is level.
        """
        if not plan.terms.budget:
            return True
        counted = plan.spent + plan.share * (charge.group is not Group.KEPT_BACK)
        spent = _share_spent(self._ledger.updates_behind(plan.run, charge), plan)
        return spent <= counted + _ROUNDING

    def _check_run(self, plan: Plan) -> None:
        if self._ledger.has_model(plan.run) or self._ledger.has_later_model(plan.run):
            raise RefusedError(Refusal.OVERTAKEN)

    def _check_budget(self, plan: Plan) -> None:
        # What is spent on a run that cannot be finished is wasted.
        self.lacks_budget = not self._affords(plan)
        if self.lacks_budget:
            raise RefusedError(Refusal.BUDGET)
        if not self._keeps_label(plan, self._charge(plan)):
            raise RefusedError(Refusal.BUDGET, _AHEAD)

    def _begin(self, plan: Plan, content: RecordDict) -> Attempt:
        roster = Roster.model_validate_json(str(content.config_records[stages.RECORD]["roster"]))
        seat, asked = self._trust.seat_in(roster), self._school.sizes(plan.kind)[0]
        parameters = read_vector(content, asked)
        update = partial(self._school.words, plan, parameters)
        return Attempt(plan, parameters, roster, seat, self._key, update)

    def _label(self, plan: Plan) -> Privacy:
        """Label a model by the coordinator's count, unless this school's ledger shows more."""
        claimed = plan.terms.privacy(plan.spent, plan.previous_noise_multiplier)
        if claimed.epsilon is None or claimed.delta is None:
            return claimed
        behind = self._ledger.updates_behind(plan.run)
        spent = epsilon_spent(behind, claimed.delta)
        if spent <= claimed.epsilon or math.isclose(spent, claimed.epsilon):
            return claimed
        logger.warning(
            "The coordinator counts epsilon %.2f for this model, but the ledger shows %.2f. "
            "The model is labelled with the ledger's.",
            *(claimed.epsilon, spent),
        )
        if not math.isfinite(spent):
            return Privacy()
        return plan.terms.privacy(_share_spent(behind, plan), plan.previous_noise_multiplier)


def _share_spent(multipliers: list[float], plan: Plan) -> float:
    whole = plan.terms.noise_multiplier(1)
    return sum((whole / noise) ** 2 if noise else math.inf for noise in multipliers)
