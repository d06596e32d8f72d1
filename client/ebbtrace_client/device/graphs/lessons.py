"""The functions behind the graphs that keep a learner's marks, and read chances from them."""

from torch import Tensor

from ebbtrace.choices import Clock
from ebbtrace.lessons.course import Course
from ebbtrace.lessons.shown import MASTERY_DAYS, Outlook, Shown, tempered
from ebbtrace.model import marks
from ebbtrace_client.device.graphs.inputs import ITEM_EASE, ITEM_IS_NEW, course_in
from ebbtrace_client.device.personal import forgetting_pace
from ebbtrace_client.device.tracing.recording import Named


def standing(clock: Clock, given: Named) -> Named:
    """Read every concept as of `days` after the last answer, as the report does."""
    course, count = course_in(given), len(given["kinds"])
    course = course._replace(forgetting=forgetting_pace(given["personal"]) * course.forgetting)
    outlook = _outlook(course, given)
    shown = Shown(course, clock, outlook)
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
    ease = given["usual_ease"] + given["item"][:, ITEM_EASE]
    weights, lifetime = given["table_weights"], course_in(given).lifetime[given["kinds"]]
    return marks.advance(given["marks"], lifetime, weights, ease, given["pause"], given["correct"])


def usual_ease(weights: Tensor, given: Named) -> Tensor:
    """Give the ease of each activity's concepts. `weights` is q / |q|."""
    return weights @ course_in(given).ease[given["kinds"]]


def if_new(
    forecast: Tensor, weights: Tensor, activity: Tensor, clock: Clock, given: Named
) -> Tensor:
    """Temper the forecasts of the questions that the model does not know."""
    course = course_in(given)
    by_marks = weights @ Shown(course, clock, _outlook(course, given)).of_new_question()
    doubt = (weights @ (1 - course.trust[given["kinds"]]))[activity] * given["item"][:, ITEM_IS_NEW]
    return tempered(forecast, by_marks[activity], 1 - doubt)


def _outlook(course: Course, given: Named) -> Outlook:
    """Lay one learner's concepts out as pairs of a learner and a concept."""
    kinds, (own,) = given["kinds"], given["marks"]
    pooled = marks.passed_on(marks.evidence(own), course.firmness[kinds]).sum(0, keepdim=True)
    # A teacher is always one of the model's own concepts, whose place is its kind.
    return Outlook(kinds, own, pooled, own[course.teachers[kinds]])
