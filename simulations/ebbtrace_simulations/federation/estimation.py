"""What a district can expect from joining, from its sizes and its curriculum alone."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from ebbtrace.arrays import Floats
from ebbtrace.choices import CLASS_SIZE, DEFAULT_DISTRICTS, DEFAULT_EPSILON, EngineName
from ebbtrace.curricula.file import CurriculumTable
from ebbtrace.engine.choice import on_engine
from ebbtrace.engine.encoding import has_rests
from ebbtrace.engine.threads import keeping_cores
from ebbtrace.errors import InputError
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.terms import LEAST_SCHOOLS, PLANNED, Terms
from ebbtrace.logs.formats.table import TableSource
from ebbtrace.logs.log import Log
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.model import Model
from ebbtrace.progress import track, untracked
from ebbtrace.storage.documents import explaining
from ebbtrace.training.fitting import fit
from ebbtrace_client.school.tuning import tune
from ebbtrace_simulations.cohorts.course import Course
from ebbtrace_simulations.cohorts.district import District, Spread, generate_district
from ebbtrace_simulations.cohorts.partitions import kept_back
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.in_process import federate
from ebbtrace_simulations.federation.next_weeks import NextWeeks, next_weeks, ways_of_a_class

_CLASSES = 2
_FLATTEST, _MOST_VARIED = Spread(0, 0.5, 0.5), Spread(0.6, 0.5, 1.5)
"""The more questions differ, the more there is to learn from others. Districts span these two."""
_MOST_ANSWERS = 2_000_000
"""A larger district is simulated with fewer learners, to bound the time and the memory."""
_LEAST_ANSWERS = 5
_NOTICEABLE, _CLEAR = 0.01, 0.03

Expectation = Literal["nothing", "a little", "a clear gain"]


class Range(NamedTuple):
    """A mean over the generated districts, and the lowest and highest of them."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, gains: Floats) -> Self:
        return cls(float(gains.mean()), float(gains.min()), float(gains.max()))


@dataclass(frozen=True)
class Benefit:
    expect: Expectation
    auc_alone: float
    auc_gain: Range
    log_loss_gain: Range


@dataclass(frozen=True)
class Estimate:
    for_a_class: Benefit
    """The tuned shared model, against a class that has only its own first fifth of the course."""
    for_a_school: Benefit
    """The same, against a school that has its own log of the whole course from last year."""
    setting: dict[str, Any]
    districts: list[NextWeeks]

    def summary(self) -> dict[str, Any]:
        def plain(benefit: Benefit) -> dict[str, Any]:
            ranges = {n: getattr(benefit, n)._asdict() for n in ("auc_gain", "log_loss_gain")}
            return asdict(benefit) | ranges

        return {
            "for_a_class": plain(self.for_a_class),
            "for_a_school": plain(self.for_a_school),
            **self.setting,
            "districts": self.districts,
        }


@on_engine
@keeping_cores()
def estimate(
    curriculum: TableSource,
    *,
    learners: int,
    schools: int | None = None,
    answers: int | None = None,
    own_order: bool = False,
    epsilon: float = DEFAULT_EPSILON,
    districts: int = DEFAULT_DISTRICTS,
    seed: int = 0,
    engine: EngineName | None = None,
) -> Estimate:
    """Run the private rounds on generated `districts` that take `curriculum`, and find the gain.

    `learners` take the course at all `schools` together, which default to those of the table.
    Each gives `answers`, or else one to each of their school's questions. With `own_order`, each
    takes the topics in an order of their own, and not with their class. `epsilon` is the budget.
    """
    table = CurriculumTable.read(curriculum)
    course, schools = Course.of(table), len(table.schools) if schools is None else schools
    _check_sizes(course, schools, learners, districts)
    with explaining("This budget does not work"):
        budget = Budget(epsilon=epsilon)
    units = [unit for school in range(schools) for unit in course.at(school)]
    questions = sum(unit.questions for unit in units)
    each = round(questions / schools) if answers is None else answers
    if each < _LEAST_ANSWERS:
        raise InputError(f"A learner needs {_LEAST_ANSWERS} answers or more. Raise --answers.")
    simulated = min(learners, max(_MOST_ANSWERS // each, schools))

    def try_one(number: int) -> NextWeeks:
        rng = np.random.default_rng([seed, number])
        level = number / (districts - 1) if districts > 1 else 0.5
        spread = Spread(
            *(a + level * (b - a) for a, b in zip(_FLATTEST, _MOST_VARIED, strict=True))
        )
        # The classes are next year's, at one school that moves on with each district.
        newcomers = np.full(_CLASSES * CLASS_SIZE, number % schools)
        school = np.append(np.arange(simulated) % schools, newcomers)
        district = generate_district(course, school, answers, spread, rng, own_order=own_order)
        return _measure(district, simulated, budget, int(rng.integers(2**31)))

    numbers = track(range(districts), "Simulating districts", districts)
    found = [untracked().run(try_one, number) for number in numbers]
    return Estimate(
        for_a_class=_benefit(found, "alone", "private_tuned"),
        for_a_school=_benefit(found, "school_alone", "school_tuned"),
        setting={
            "schools": schools,
            "learners": learners,
            "learners_simulated": simulated,
            "answers_a_learner": each,
            "concepts": course.concepts,
            "shared_questions": sum(u.questions for u in units if u.is_shared) / questions,
            "epsilon": epsilon,
            "seed": seed,
        },
        districts=found,
    )


def _check_sizes(course: Course, schools: int, learners: int, districts: int) -> None:
    if schools < max(LEAST_SCHOOLS, len(course.by_school)):
        raise InputError(
            f"A private federation needs {LEAST_SCHOOLS} schools or more, and the curriculum names "
            f"{len(course.by_school)}. Give the number of all who would join with --schools."
        )
    if learners < schools:
        raise InputError(
            f"--learners counts all {schools} schools' learners, so it cannot be less."
        )
    if districts < 1:
        raise InputError(f"--districts must be at least 1, not {districts}.")


def _measure(district: District, last_year: int, budget: Budget, seed: int) -> NextWeeks:
    """Train on the first `last_year` learners, and let the others forecast as classes."""
    log = district.log
    assert log.school is not None
    is_old, class_ = log.learner < last_year, (log.learner - last_year) // CLASS_SIZE
    shared = _train_privately(log.select(is_old), district.curriculum, budget, seed)
    own = log.select(is_old & (log.school == log.school[-1]))
    school_alone, school_tuned = fit(own, seed=seed), tune(shared, own, seed=seed)
    ways = ways_of_a_class(shared, seed)
    ways |= {"school_alone": lambda _: school_alone, "school_tuned": lambda _: school_tuned}
    found = next_weeks((log.select(class_ == number) for number in range(_CLASSES)), ways, 1)
    if found is None or found["scores"]["alone"]["auc"] is None:
        raise InputError("This course is too short to forecast a part of it. Raise --answers.")
    return found


def _train_privately(log: Log, curriculum: Curriculum, budget: Budget, seed: int) -> Model:
    assert log.school is not None
    clients = Clients(log, log.school, held_out=kept_back(log, seed))
    terms = Terms.of(curriculum, choose_architecture(has_rests(log)), clients.count, budget)
    shared = federate(clients, curriculum, terms, seed, batched=True)[-1]
    # Seeded noise earns no label, but a school tunes by the label that it would be sent.
    return replace(shared, privacy=terms.privacy(PLANNED))


def _benefit(districts: list[NextWeeks], alone: str, joined: str) -> Benefit:
    before, after = (
        np.array([[d["scores"][way]["auc"], d["scores"][way]["log_loss"]] for d in districts])
        for way in (alone, joined)
    )
    auc, log_loss = (after - before)[:, 0], (before - after)[:, 1]
    return Benefit(in_words(auc), float(before[:, 0].mean()), Range.of(auc), Range.of(log_loss))


def in_words(auc_gains: Floats) -> Expectation:
    """Name the districts' mean gain. A small one that may be their luck counts as nothing."""
    count, mean = len(auc_gains), auc_gains.mean()
    if mean >= _CLEAR:
        return "a clear gain"
    luck = 2 * auc_gains.std(ddof=1) / np.sqrt(count) if count > 1 else 0
    return "a little" if mean >= max(_NOTICEABLE, luck) else "nothing"
