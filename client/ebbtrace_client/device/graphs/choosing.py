"""The function behind the graph that chooses a learner's next question.

Q questions fall into R groups by their concepts, of which there are C. Beside the state it takes:

    concepts        [C]     each concept's place in the state
    supply          [C]     how many different questions it has
    members         [R, n]  each group's concepts, with the first repeated to fill the row
    group           [Q]     each question's group. They are numbered in the order of the course
    later, earlier  [E]     each concept that has a prerequisite, and that prerequisite
    ago             [Q]     1 for the last question asked, 2 for the one before, and so on
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ebbtrace.choices import Clock
from ebbtrace.lessons.carried import ITEM_EASE
from ebbtrace.model.counters import TALLY
from ebbtrace_client.device.graphs import lessons
from ebbtrace_client.device.graphs.inputs import course_in
from ebbtrace_client.device.tracing.recording import Named

WAIT_IF_RIGHT, _WAIT_IF_WRONG = 8, 2
"""So many other questions come before one is asked again in a lesson, where there are enough."""
_ENOUGH_RIGHT, _FAIR_SHARE = 3, 0.4
"""A concept is learnt after so many right answers, if they are such a share of all, or a run.
One with fewer questions needs only as many."""
_ENOUGH_TRIES = 8
"""A lesson stays on a concept for so many answers at most. After so many, the next lesson goes
one step on, since more of the same seldom helps."""
_STUCK, _ON_A_RUN = -0.6, 0.3
"""The moving average of 2y − 1 passes the first with three wrong answers on a new concept, and the
second with three right ones on any."""
_REVIEWS_FIRST = 5
"""A lesson opens with so many reviews. The others take turns with the course, so that a backlog
cannot stop it."""
_STRETCH = 1.1
"""The logit of the chance at which a question is neither dull nor hopeless: three in four."""
_REVISE, _BEGIN, _LEARN, _REVIEW, _STEP_BACK = range(5)
_STEPS = 100
"""Figures are compared in steps of one over this, so that rounding does not decide a tie."""
_RANK = 100 * _STEPS
_SOON = 0.5
"""A review is given so many days early, for a learner who comes on its day but before its hour."""


class _Concepts(NamedTuple):
    openness: Tensor
    """2 if the concept may be asked, 1 if its prerequisites are at least begun, and else 0."""
    urgency: Tensor
    logit: Tensor
    """That of a right answer to a typical question."""
    trouble: Tensor
    """From 0, if the latest answers were right more often than not, to 1 if all were wrong."""
    effort: Tensor


def next_question(clock: Clock, given: Named) -> Named:
    """Narrow the questions down by one preference after another, and give the first one left."""
    concepts, members, group = _read(clock, given), given["members"], given["group"]
    trouble, effort = (x[members].amax(1)[group] for x in (concepts.trouble, concepts.effort))
    asked, ago = dict(zip(TALLY, given["item_counters"].unbind(1), strict=True)), given["ago"]
    wait = _WAIT_IF_WRONG + (WAIT_IF_RIGHT - _WAIT_IF_WRONG) * (asked["last"] >= 0).float()

    logit = concepts.logit[members].amin(1)[group] + given["item"][:, ITEM_EASE]
    misfit = (logit - _STRETCH - 4 * trouble).abs() * (1 + 8 * trouble)
    since = given["learner_counters"][:, TALLY.index("answers")] - asked["turn"]
    fit = 0.2 * torch.log1p(since) - 2 * torch.log1p(asked["answers"]) - misfit

    left, urgency = torch.ones_like(ago), concepts.urgency[members].amax(1)[group]
    for preference in (
        (ago > 1).float(),
        concepts.openness[members].amin(1)[group],
        torch.where(effort == 0, 1, (ago - wait).clamp(max=1)),
        urgency,
        -group.float() * (urgency == _RANK * _BEGIN),
        torch.floor(_STEPS * fit),
    ):
        among = torch.where(left > 0, preference, -torch.inf)
        left = (among == among.amax(0, keepdim=True)).float()
    return {"question": left.argmax(0, keepdim=True)}


def _read(clock: Clock, given: Named) -> _Concepts:
    own, later, earlier, days = (given[name] for name in ("concepts", "later", "earlier", "days"))
    counted = dict(zip(TALLY, given["concept_counters"][0][own].unbind(1), strict=True))
    answers, right = counted["answers"], (counted["answers"] + counted["balance"]) / 2
    shown, assumed = lessons.shown_at(clock, given, own), lessons.Assumed.at(given, own)
    chance, effort = shown.chance(days.expand(len(own))), assumed.practice.this_lesson(days)

    def of_prerequisites(values: Tensor) -> Tensor:
        return torch.zeros_like(answers).index_add(0, later, values.float()[earlier])

    def of_followers(values: Tensor) -> Tensor:
        return torch.zeros_like(answers).index_add(0, earlier, values.float()[later])

    is_begun = answers > 0
    is_going_well = (right >= _FAIR_SHARE * answers) | (counted["recent"] > _ON_A_RUN)
    is_learnt = (right > given["supply"].clamp(max=_ENOUGH_RIGHT) - 0.5) & is_going_well
    can_learn = (right >= 1) | (is_learnt.float().sum() > 0)
    has_persisted = (answers >= _ENOUGH_TRIES) & (answers > effort) & can_learn
    is_passed = is_learnt | (has_persisted & (of_prerequisites(~is_learnt) == 0))
    is_open = is_begun | (of_prerequisites(~is_passed) == 0)

    is_wanted = (answers < _ENOUGH_RIGHT) | (of_followers(~is_begun) > 0)
    turn = given["learner_counters"][:, TALLY.index("answers")]
    is_missed = (counted["turn"] == turn) & (counted["last"] < 0) & (effort > 0)
    is_reviews_turn = (effort.sum() < _REVIEWS_FIRST) | (turn == 2 * torch.floor(turn / 2))
    soon, target = (days + _SOON).expand(len(own)), given["target"]
    is_due = (shown.chance(soon) < target) | assumed.is_due(soon, target)
    rank = torch.full_like(answers, _REVISE)
    for reason, applies in (
        (_BEGIN, ~is_begun),
        (_LEARN, is_begun & ~is_passed & is_wanted & (effort < _ENOUGH_TRIES)),
        (_REVIEW, is_begun & is_due & (effort == 0) & is_reviews_turn),
        (_STEP_BACK, of_followers(is_missed & (counted["recent"] < _STUCK)) > 0),
    ):
        rank = torch.where(applies, reason, rank)

    # An answer teaches most where there is something to learn, and a footing to learn it from.
    # It also helps what builds on it. It teaches less after many others, above all today's.
    room = (1.05 - chance * assumed.retained(days)) * (0.1 + chance)
    worth = (room + 0.4 * of_followers(room * is_begun)) / (1 + effort / 3) / (1 + answers / 12)
    worth = torch.floor(_STEPS * torch.log(worth)) * is_begun
    typical = course_in(given).ease[given["kinds"][own]]
    return _Concepts(
        openness=torch.where(is_open, 2, (of_prerequisites(~is_begun) == 0).float()),
        urgency=_RANK * rank + worth,
        logit=shown.standing(days.expand(len(own))) + typical,
        trouble=(-counted["recent"]).clamp(min=0),
        effort=effort,
    )
