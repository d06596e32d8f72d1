"""The functions behind the graphs that keep a learner's marks, and read chances from them."""

import torch
from torch import Tensor

from ebbtrace.choices import Clock
from ebbtrace.lessons.course import Course
from ebbtrace.lessons.shown import MASTERY_DAYS, Outlook, ReadoutAtPairs, tempered
from ebbtrace.model import marks
from ebbtrace_client.device.graphs.inputs import ITEM_EASE, ITEM_IS_NEW, course_in
from ebbtrace_client.device.tracing.recording import Named


def standing(clock: Clock, given: Named) -> Named:
    """Read every concept as of `days` after the last answer, as the report does."""
    course, count = course_in(given), len(given["kinds"])
    outlook = _outlook(course, given, torch.arange(count))
    shown = ReadoutAtPairs(course, clock, outlook, given["pace"])
    days, tonight = (given[name].expand(count) for name in ("days", "tonight"))
    chance, (low, high) = shown.chance(days), shown.interval(days)
    return {
        "rested": chance,
        "chance": chance,
        "low": low,
        "high": high,
        "lasting": shown.chance(days + MASTERY_DAYS),
        "answered": outlook.counted("answers"),
        **shown.advice(days, tonight, given["target"])._asdict(),
    }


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
