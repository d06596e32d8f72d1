"""What people are shown of a learner and a concept, and what they are advised to do.

Every step from the marks to a chance is monotone. So for any weights, no wrong answer raises a
chance, no right one lowers it, and no rest raises it. All of it is plain torch, so that a device's
graphs are traced from the very code of the report.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ebbtrace.choices import Clock
from ebbtrace.lessons.course import Course
from ebbtrace.model.marks import column, evidence, passed_on
from ebbtrace.model.readout import BANDS, Weights

LESSON_BREAK = 0.25
"""A rest of more days than this ends a lesson."""
MASTERY_DAYS = 7
"""Mastery is what is left of the chance after this many more days without practice."""
REVIEW_DAYS = 7
"""A concept is up for review if it falls below the target within this many days."""
STUCK_BELOW = 0.5
_SURELY_BELOW = 0.6
"""A learner is stuck only if their marks' whole interval lies below this."""
_ENOUGH_ANSWERS = 3
_HORIZON = 365
_FOREVER = 1e4
"""The age, in days, of a right answer that was never given."""
_LONGEST_IDLE = 60
_REACH = 1.2816
"""So many standard deviations either way hold the true share four times in five."""
_BENEFIT_OF_DOUBT = 7
"""Whatever else is known, a chance is at most what the marks would be after so many more right."""
_SPACING = 0.5
"""Each further lesson with a right answer slows forgetting by this much of its first pace."""
_SHIFT_DOUBT = 0.6
"""Learners differ from what is added to their marks by about this share of it."""
_DRIFT = 0.1
"""The variance that is added where learners forget, since each does so at a pace of their own."""
_NEW_QUESTION = 1.5
"""A logit is divided by this for a question whose own ease is not known."""


class Outlook(NamedTuple):
    """P pairs of a learner and a concept, as of some answer of that learner's."""

    concept: Tensor
    marks: Tensor
    """[P, MARKS]"""
    pooled: Tensor
    """[P, 2] What all the learner's concepts pass on to their aptitude."""
    teachers: Tensor
    """[P, E, MARKS] The learner's marks on the concepts that teach this one."""

    def counted(self, name: str) -> Tensor:
        return column(self.marks, name)

    def select(self, rows: Tensor) -> "Outlook":
        return Outlook._make(part[rows] for part in self)


class Advice(NamedTuple):
    review_in_days: Tensor
    """The days until a review: 0 if below the target already, and NaN if there is no date."""
    stuck: Tensor
    """Whether the learner has practised the concept, and still gets it wrong."""
    review: Tensor
    """Whether a practised concept is below the target, or will be within a week."""
    need: Tensor
    """Sort by this to put what is stuck first, then what is due, each by its chance.

    It is NaN for a concept that was never practised.
    """


class ReadoutAtPairs:
    """The figures of some pairs. `days` count from each learner's last answer.

    `pace` multiplies the Λ of each pair's own concept, and not that of its teachers.
    """

    def __init__(
        self, course: Course, clock: Clock, outlook: Outlook, pace: Tensor | float = 1
    ) -> None:
        self._course, self._clock, self._outlook, self._pace = course, clock, outlook, pace
        self._weights = dict(zip(Weights.model_fields, course.weights.unbind(), strict=True))
        own, firmness = evidence(outlook.marks), course.firmness[outlook.concept]
        others = self._weights["others"] * (outlook.pooled - passed_on(own, firmness))
        self._prior = passed_on(course.aptitude_firmness + others, firmness)
        self._own = self._weights["own"] * own
        self._good, self._bad = (self._prior + self._own).unbind(1)
        self._typical = torch.sigmoid(course.ease[outlook.concept])
        at_most = own[:, 0] + _BENEFIT_OF_DOUBT * (1 - self._typical)
        self._ceiling = torch.log(at_most / own[:, 1].clamp(min=1e-9))
        self._by_marks = torch.minimum(torch.log(self._good / self._bad), self._ceiling)

    def chance(self, days: Tensor) -> Tensor:
        """Give the share of the concept's questions right, at a lesson `days` on."""
        return self._share_right(self.standing(days))

    def interval(self, days: Tensor) -> tuple[Tensor, Tensor]:
        """Give the ends of an interval that holds the true share four times in five."""
        return self._around(self.standing(days))

    def chance_and_interval(self, days: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        standing = self.standing(days)
        return self._share_right(standing), *self._around(standing)

    def _around(self, standing: Tensor) -> tuple[Tensor, Tensor]:
        shift = _SHIFT_DOUBT * (standing - self._by_marks)
        drift = _DRIFT * self._fades().to(shift)
        reach = _REACH * torch.sqrt(self._variance() + shift * shift + drift)
        return self._share_right(standing - reach), self._share_right(standing + reach)

    def of_new_question(self) -> Tensor:
        """Give the logit, by the marks, of a right answer to a question that is new to all."""
        return (self._by_marks + self._course.new_ease[self._outlook.concept]) / _NEW_QUESTION

    def advice(self, days: Tensor, tonight: Tensor, target: Tensor) -> Advice:
        """Advise as of `days` on. `tonight` is the days to that day's end, or NaN if unknown."""
        answers, chance = self._outlook.counted("answers"), self.chance(days)
        is_practised, is_below = answers > 0, chance < target
        is_dated = is_practised & self._fades() & (tonight >= 0)
        until = self._days_until_below(torch.where(is_dated, tonight, 0), target)
        until = torch.where(is_dated, torch.where(is_below, 0, until), torch.nan)
        # By the marks alone, so that one who got it right and has since forgotten is not stuck.
        at_best = self._share_right(self._by_marks + _REACH * torch.sqrt(self._variance()))
        is_low = is_below & (chance < STUCK_BELOW) & (at_best < _SURELY_BELOW)
        stuck = (answers >= _ENOUGH_ANSWERS) & is_low
        review = is_practised & (is_below | (until <= REVIEW_DAYS))
        need = torch.where(stuck, chance, torch.where(review, chance + 1, chance + 2))
        return Advice(until, stuck, review, torch.where(is_practised, need, torch.nan))

    def standing(self, days: Tensor) -> Tensor:
        """Give the logits by which each learner is above a typical one."""
        course, weights, (concept, marks, _, teachers) = self._course, self._weights, self._outlook
        log_retained = self._log_retained(marks, concept, days, self._pace)
        good = self._prior[:, 0] + self._own[:, 0] * torch.exp(weights["lapse"] * log_retained)
        of_teachers = self._log_retained(teachers, course.teachers[concept], days[:, None])
        taught = course.teaching[concept] * column(teachers, "right") * torch.exp(of_teachers)
        idle = _age(marks, "lasting_age", days).clamp(max=_LONGEST_IDLE)
        standing = (
            torch.log(good / self._bad)
            + course.offset[concept]
            + weights["forgotten"] * (torch.exp(log_retained) - 1)
            - weights["idle"] * torch.log1p(idle) * self._fades().to(idle)
            + weights["recalls"] * torch.log(column(marks, "recalls").clamp(min=1))
            + weights["transfer"] * (1 - torch.exp(-taught.sum(1)))
            + weights["study"] * torch.log1p(column(marks, "studied"))
        )
        return torch.minimum(standing, self._ceiling)

    def _log_retained(
        self, marks: Tensor, concept: Tensor, days: Tensor, pace: Tensor | float = 1
    ) -> Tensor:
        """Give the log of the share that the ODE leaves of a gain made at the last right answer."""
        course, recalls = self._course, column(marks, "recalls")

        def rest(name: str) -> Tensor:
            age = _age(marks, name, days)
            return torch.log1p(24 * age) if self._clock == "log-hours" else age

        passed = course.passing_share[concept] * (1 - torch.exp(-course.passing_rate * rest("age")))
        lost = pace * course.forgetting[concept] * rest("lasting_age")
        lost = lost - torch.log((1 - passed).clamp(min=1e-6))
        return -lost / (1 + _SPACING * (recalls.clamp(min=1) - 1))

    def _fades(self) -> Tensor:
        return self._course.forgetting[self._outlook.concept] > 0

    def _variance(self) -> Tensor:
        """Give the variance of the standing. On one question, it is that of a beta posterior."""
        return (1 - self._typical) / self._good + self._typical / self._bad

    def _share_right(self, standing: Tensor) -> Tensor:
        bands = self._course.bands[self._outlook.concept]
        return torch.sigmoid(standing[:, None] + bands).sum(1) / BANDS

    def _days_until_below(self, tonight: Tensor, target: Tensor) -> Tensor:
        """Count the days until each pair first ends a day below `target`; NaN if not in a year.

        No rest raises a chance, so bisection finds the day.
        """
        safe = torch.full_like(tonight, -1)
        for power in reversed(range((_HORIZON + 1).bit_length())):
            day = safe + 2**power
            safe = torch.where(self.chance(tonight + day) < target, safe, day)
        return torch.where(safe < _HORIZON, safe + 1, torch.nan)


def _age(marks: Tensor, name: str, days: Tensor) -> Tensor:
    """Give the days from the last right answer to a lesson `days` on."""
    age = torch.where(column(marks, "recalls") > 0, column(marks, name) + days, _FOREVER)
    return age.clamp(LESSON_BREAK, _FOREVER)


def tempered(forecast: Tensor, by_marks: Tensor, trust: Tensor) -> Tensor:
    """Mix the ODE's `forecast` of a new question with the marks' logit, by the `trust` in it."""
    return trust * forecast + (1 - trust) * torch.sigmoid(by_marks)
