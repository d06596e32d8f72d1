"""A tuned model's verdict, from the shared model's evidence and from the school's own.

Noise can hide from a federation what one school's log shows plainly. So a part that the shared
model does not support is judged on the log, just as `fit` would judge it.
"""

from typing import Literal, NamedTuple

from ebbtrace.engine.encoding import encode
from ebbtrace.logs.log import Log
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.model import Model
from ebbtrace.model.verdict import Support, Verdict
from ebbtrace.training.controls import judge
from ebbtrace.training.fitting import curriculum_for
from ebbtrace_client.school.outgoing.release import within

Part = Literal["forgetting", "transfer"]
BLOCKS: dict[Part, tuple[str, ...]] = {
    "forgetting": ("forgetting", "forgetting_by_concept", "passing_share", "passing_rate"),
    "transfer": ("cross_transfer", "transfer_to", "transfer_from"),
}
"""The parameters that each part of a verdict is about."""

_SHARED = "The evidence is the shared model's."
_OWN = "The evidence is this log's own."
_NEITHER = "The shared model's evidence is not enough, so this log's own was tried."


class Evidence(NamedTuple):
    verdict: Verdict
    own_parts: tuple[Part, ...]
    """The parts that the log supports and the shared model does not."""


def weigh(shared: Model, log: Log, architecture: Architecture, seed: int) -> Evidence:
    # A verdict on another course says nothing of this one.
    is_relevant = within(log, shared.curriculum).mean() >= 0.5
    kept = [part for part in BLOCKS if is_relevant and shared.support(part).supported]
    found = {part: _credited(shared.support(part), _SHARED) for part in kept}
    if in_doubt := [part for part in BLOCKS if part not in kept]:
        own = _judged(shared, log, architecture, seed)
        for part in in_doubt:
            support: Support = getattr(own, part)
            is_own = support.supported or not is_relevant
            found[part] = _credited(support, _OWN if is_own else _NEITHER)
    return Evidence(Verdict(**found), tuple(part for part in in_doubt if found[part].supported))


def _judged(shared: Model, log: Log, architecture: Architecture, seed: int) -> Verdict:
    """Judge a model that knows nothing yet: the shared one may have met the held-out learners."""
    allowed = shared.curriculum.with_concepts(log.concepts).prerequisites
    curriculum = curriculum_for(log).model_copy(update={"prerequisites": allowed})
    untrained = Model.untrained(curriculum, architecture, seed)
    return judge(untrained, encode(log, curriculum, architecture.clock), seed)


def _credited(support: Support, source: str) -> Support:
    # A model that is tuned a second time has a source already.
    reasons = [reason for reason in support.reasons if reason not in (_SHARED, _OWN)]
    return Support(supported=support.supported, reasons=[source, *reasons])
