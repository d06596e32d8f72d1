"""The functions behind the graphs that keep a learner's marks, and read chances from them."""

from typing import NamedTuple

import torch
from torch import Tensor

from ebbtrace.choices import Clock
from ebbtrace.lessons.carried import ITEM_EASE, ITEM_IS_NEW
from ebbtrace.lessons.course import Course
from ebbtrace.lessons.shown import MASTERY_DAYS, Outlook, ReadoutAtPairs, tempered
from ebbtrace.model import marks
from ebbtrace_client.device.graphs import reviews
from ebbtrace_client.device.graphs.inputs import course_in
from ebbtrace_client.device.tracing.recording import Named


class Assumed(NamedTuple):
    """The assumed forgetting of some concepts. It applies to those that do not fade."""

    applies: Tensor
    practice: reviews.Practice
    half_life: Tensor

    @classmethod
    def at(cls, given: Named, places: Tensor) -> "Assumed":
        kinds = given["kinds"][places]
        practice = reviews.Practice(*given["practice"][0][places].unbind(1))
        return cls(course_in(given).forgetting[kinds] == 0, practice, given["half_lives"][kinds])

    def days_left(self, days: Tensor, target: Tensor) -> Tensor:
        return self.practice.days_left(self.half_life, days, target)

    def is_due(self, days: Tensor, target: Tensor) -> Tensor:
        return self.applies & (self.days_left(days, target) <= 0)

    def retained(self, days: Tensor) -> Tensor:
        return torch.where(self.applies, self.practice.retained(self.half_life, days), 1)


def shown_at(clock: Clock, given: Named, places: Tensor) -> ReadoutAtPairs:
    course = course_in(given)
    return ReadoutAtPairs(course, clock, _outlook(course, given, places), given["pace"][places])


def standing(clock: Clock, given: Named) -> Named:
    """Read every concept as of `days` after the last answer, as the report does.

    Where the report has no review date because nothing fades, the assumed one stands in.
    """
    every, target = torch.arange(len(given["kinds"])), given["target"]
    shown, assumed = shown_at(clock, given, every), Assumed.at(given, every)
    days, tonight = (given[name].expand(len(every)) for name in ("days", "tonight"))
    chance, (low, high) = shown.chance(days), shown.interval(days)
    advice, answered = (
        shown.advice(days, tonight, target),
        marks.column(given["marks"], "answers")[0],
    )
    due = (answered > 0) & ((chance < target) | assumed.is_due(days, target))
    is_assumed = assumed.applies & (answered > 0) & (tonight >= 0)
    until = torch.floor(assumed.days_left(tonight, target) + 1).clamp(min=0) * ~due
    return {
        "rested": chance,
        "chance": chance,
        "low": low,
        "high": high,
        "lasting": shown.chance(days + MASTERY_DAYS),
        "answered": answered,
        "stuck": advice.stuck,
        "due": due,
        "review": advice.review | due,
        "review_in_days": torch.where(is_assumed, until, advice.review_in_days),
        "assumed": is_assumed,
        # What is due now goes before what is due within a week.
        "need": advice.need - (due & ~advice.review).float() - due.float(),
    }


def next_practice(given: Named) -> Tensor:
    own, (rows,) = given["concepts"], given["practice"]
    half_life = given["half_lives"][given["kinds"][own]]
    return reviews.advanced(rows, own, half_life, given["pause"], given["correct"])[None]


def next_marks(given: Named) -> Tensor:
    own, ease = given["concepts"], given["usual_ease"] + given["item"][:, ITEM_EASE]
    (every,), (weights,) = marks.waited(given["marks"], given["pause"]), given["table_weights"]
    lifetime = course_in(given).lifetime[given["kinds"][own]]
    after = marks.answered(every[own], lifetime, weights[own], ease, given["correct"])
    return torch.index_copy(every, 0, own, after)[None]


def usual_ease(weights: Tensor, given: Named) -> Tensor:
    """Give the ease of each activity's concepts. `weights` is q / |q|."""
    return weights @ course_in(given).ease[given["kinds"]]


def if_new(
    forecast: Tensor, weights: Tensor, activity: Tensor, clock: Clock, given: Named
) -> Tensor:
    """Temper the forecasts of the questions that the model does not know."""
    course, own = course_in(given), given["concepts"]
    outlook, weights = _outlook(course, given, own), weights.index_select(1, own)
    by_marks = weights @ ReadoutAtPairs(course, clock, outlook).of_new_question()
    doubt = (weights @ (1 - course.trust[outlook.concept]))[activity]
    return tempered(forecast, by_marks[activity], 1 - doubt * given["item"][:, ITEM_IS_NEW])


def _outlook(course: Course, given: Named, places: Tensor) -> Outlook:
    """Lay some of one learner's concepts out as pairs of a learner and a concept."""
    kinds, (every,) = given["kinds"], given["marks"]
    pooled = marks.passed_on(marks.evidence(every), course.firmness[kinds]).sum(0, keepdim=True)
    # A teacher is always one of the model's own concepts, whose place is its kind.
    return Outlook(kinds[places], every[places], pooled, every[course.teachers[kinds[places]]])
