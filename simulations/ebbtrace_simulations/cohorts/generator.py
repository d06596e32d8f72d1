"""Generated learners whose true parameters are known.

The generator solves the ODE in numpy and shares no code with the model, so that recovering its
parameters is a real test.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Unpack

import numpy as np
import pandas as pd
from scipy.special import expit

from ebbtrace.arrays import Floats, Integers
from ebbtrace.choices import CLASS_SIZE, CohortKind, ScheduleName, check_choice
from ebbtrace.errors import InputError
from ebbtrace.keywords import checking_keywords
from ebbtrace_simulations.cohorts import schedules
from ebbtrace_simulations.cohorts.nature import BY_SCHEDULE, NATURES, Nature
from ebbtrace_simulations.cohorts.schedules import Schedule

if TYPE_CHECKING:
    from ebbtrace.analysis.inspection import Inspection

_TERM_START = pd.Timestamp("2026-01-12 09:00")
_SLOPE = 5.0
_SCHEDULES = {
    "designed": schedules.designed,
    "observational": schedules.observational,
    "year": schedules.year,
}
_LESSON_BREAK = np.timedelta64(6, "h")
_WEEK = 7
_STUCK_GAIN = 0.02
"""A learner who is stuck on a concept gains this share of what they otherwise would."""
_BANDS = 8
"""This many bands of difficulty stand for a concept's items, however many it has."""


class Recovery(NamedTuple):
    f1: float
    """The F1 score of the edges that were found, against the true ones."""
    rate_error: float
    """The median relative error of the forgetting rates."""


@dataclass(frozen=True, eq=False)
class Cohort:
    log: pd.DataFrame
    concepts: list[str]
    transfer: Floats
    """The true transfer A φ(1). The row's concept gains from practice on the column's."""
    forgetting: Floats
    """The one daily rate that would leave as much of a fresh gain after seven days.

    It is that of a learner of median pace. With one store it is the true Λ.
    """
    chance: Floats
    """The true probability of each row's answer."""
    lesson_chance: Floats
    """The true share of each row's concept's items that its learner would get right.

    It is taken as the row's lesson starts, after the rest and before any answer. A lesson starts
    at a learner's first answer, and after each rest of over six hours.
    """

    def recovery(self, found: "Inspection") -> Recovery:
        """Measure how near the findings of `inspect` came to this cohort's true parameters."""
        names, edges = self.concepts, found["edges"]
        true = {(names[j], names[i]) for i, j in np.argwhere(self.transfer) if i != j}
        errors = np.abs(np.array(found["forgetting"]) / self.forgetting - 1)
        f1 = 2 * len(true.intersection(edges)) / (len(true) + len(edges))
        return Recovery(f1, float(np.median(errors)))


@checking_keywords
def generate_cohort(
    learners: int | None = None,
    concepts: int = 8,
    answers: int | None = None,
    schools: int | None = None,
    seed: int = 0,
    *,
    kind: CohortKind = "realistic",
    schedule: ScheduleName = "designed",
    rests: bool = True,
    **nature: Unpack[Nature],
) -> Cohort:
    """Generate learners who differ, at schools that differ in ability and in what they stress.

    There are `learners` in all, divided evenly among `schools`, and they study `concepts` concepts.
    `schedule` says when each is practised, and with `rests` False no days pass between lessons.
    The other keywords, such as `forgetting`, are the fields of `Nature`: how the learners learn.

    The realistic `kind` is like a real class. The plain kind follows the papers' ODE, with one
    store of memory and nearly one pace, and so suits the recovery of parameters.

    By default 400 learners in ten schools give 80 answers each. The weekly schedule gives one
    class of 28 instead, with one quiz of `items` questions on each concept. There, `answers` is
    rounded up to whole quizzes, and the concepts return if there are more quizzes than concepts.
    """
    if kind not in NATURES:
        raise InputError(f"A cohort's kind is {' or '.join(NATURES)}, not {kind!r}.")
    check_choice("The schedule", schedule, ScheduleName)
    nature = BY_SCHEDULE.get(schedule, Nature()) | nature
    is_weekly, items = schedule == "weekly", (NATURES[kind] | nature)["items"]
    usual = (CLASS_SIZE, concepts * items, 1) if is_weekly else (400, 80, 10)
    learners, answers, schools = (
        default if size is None else size
        for size, default in zip((learners, answers, schools), usual, strict=True)
    )
    if min(learners, concepts, answers, schools, items) < 1:
        raise InputError("A cohort needs at least one learner, concept, item, answer and school.")
    if is_weekly and not rests:
        raise InputError("Weekly quizzes have rests between them. Choose another schedule.")
    rng = np.random.default_rng(seed)
    school = np.arange(learners) % schools
    if is_weekly:
        planned = schedules.weekly(learners, concepts, -(-answers // items), items, rng)
    else:
        planned = _SCHEDULES[schedule](school, concepts, answers, rng)
    if not rests:
        planned = planned._replace(gap=schedules.pace(learners, answers, rng))
    return follow(planned, school, concepts, rng, kind, **nature)


def follow(
    schedule: Schedule,
    school: Integers,
    concepts: int,
    rng: np.random.Generator,
    kind: CohortKind,
    difficulties: Floats | None = None,
    **chosen: Unpack[Nature],
) -> Cohort:
    """Draw a curriculum and its learners, and take them through `schedule`.

    `difficulties` are the items' logits from the typical one, as [concepts, items].
    """
    nature = NATURES[kind] | chosen
    transfer = _prerequisite_tree(concepts, nature["transfer"], rng)
    slow = nature["forgetting"] * rng.permutation(np.geomspace(*nature["lasting_rates"], concepts))
    fast, share = nature["forgetting"] * nature["passing_rate"], nature["lasting_share"]
    concept, gap, intensity, quizzes, asks, tutor = schedule
    (learners, answers), each = concept.shape, np.arange(len(concept))
    item = concept * nature["items"] + rng.integers(nature["items"], size=concept.shape)
    hardness = rng.normal(0, 0.6, concepts)
    if nature["outlier"]:
        hardness[rng.integers(concepts)] = nature["outlier"]
    transfer *= np.exp(-nature["slow_when_hard"] * hardness)[:, None]
    difficulty = (hardness - nature["ease"]).repeat(nature["items"])
    difficulty += rng.normal(0, 0.5, len(difficulty))
    if difficulties is not None:
        difficulty[:] = difficulties.ravel() - nature["ease"]
    # Practice at intensity u counts for φ(u) / φ(1) of an ordinary answer, with α = 1.
    practice = np.ones_like(gap) if intensity is None else np.expm1(-intensity) / np.expm1(-1)
    if quizzes is not None:
        item = np.where(quizzes.is_question, concept * nature["items"] + quizzes.item, item)
    if asks is not None:
        item = concept * nature["items"] + asks

    seconds = np.round(gap.cumsum(1) * 86400).astype("timedelta64[s]")
    by_concept = difficulty.reshape(concepts, -1)
    bands, weights = _bands(by_concept)

    mastery = rng.beta(4, 12, (learners, concepts))
    ability = rng.normal(0, nature["ability_spread"], learners)
    ability += rng.normal(0, 0.2, school.max() + 1)[school]
    forgets, learns = rng.lognormal(0, nature["pace_spread"], (2, learners, 1))
    # A trait that is switched off draws nothing, which keeps the plain kind's random numbers fixed.
    aptitude = np.broadcast_to(ability[:, None], mastery.shape)
    if nature["concept_spread"]:
        aptitude = aptitude + rng.normal(0, nature["concept_spread"], mastery.shape)
    if nature["stuck"]:
        learns = learns * np.where(rng.random(mastery.shape) < nature["stuck"], _STUCK_GAIN, 1)
    lasting = mastery.copy() if share < 1 else None
    memory = np.zeros((learners, len(difficulty) if nature["item_memory"] else 0))
    opening_mastery, opening_memory = np.empty_like(mastery), np.empty_like(memory)
    chance, lesson_chance = np.empty_like(gap), np.empty_like(gap)
    correct = np.empty(gap.shape, dtype=np.int8)
    for turn in range(answers):
        if tutor:
            item[:, turn] = tutor.ask(item[:, turn], seconds[:, turn].astype(float))
            concept[:, turn] = item[:, turn] // nature["items"]
        asked, met = concept[:, turn].copy(), item[:, turn]
        decay = -gap[:, turn, None] * forgets
        if lasting is None:
            mastery *= np.exp(decay * slow)
        else:
            mastery -= lasting
            mastery *= np.exp(decay * fast)
            lasting *= np.exp(decay * slow)
            mastery += lasting
        memory *= np.exp(decay * slow.mean())

        opens = seconds[:, turn] - seconds[:, turn - 1] > _LESSON_BREAK if turn else each
        opening_mastery[opens], opening_memory[opens] = mastery[opens], memory[opens]
        own = aptitude[each, asked]
        opening = _SLOPE * (opening_mastery[each, asked] - 0.5) + own
        logit = _SLOPE * (mastery[each, asked] - 0.5) - difficulty[met] + own
        if memory.size:
            recalled = opening_memory.reshape(learners, concepts, -1)[each, asked]
            by_item = opening[:, None] - by_concept[asked] + nature["item_memory"] * recalled
            lesson_chance[:, turn] = expit(by_item).mean(1)
            logit += nature["item_memory"] * memory[each, met]
            memory[each, met] += 0.4 * (1 - memory[each, met])
        else:
            odds = np.exp(opening)
            lesson_chance[:, turn] = sum(
                weight * odds / (odds + band[asked])
                for band, weight in zip(bands, weights, strict=True)
            )
        chance[:, turn] = expit(logit)
        correct[:, turn] = rng.random(learners) < chance[:, turn]
        if tutor:
            tutor.hear(correct[:, turn] == 1)
        if quizzes is not None and quizzes.is_question[turn]:
            continue

        gain = learns * practice[:, turn, None] * transfer.T[asked]
        if nature["dependence"]:
            gain[:, 1:] *= mastery[:, np.tril(transfer, -1)[1:].argmax(1)] ** nature["dependence"]
        practised = 1 - (1 - mastery) * np.exp(-gain)
        if lasting is not None:
            lasting += share * (practised - mastery)
            np.minimum(lasting, 1, out=lasting)
        # With two stores the fluctuation belongs to the passing one, so a rest clears it.
        mastery = np.clip(practised + rng.normal(0, nature["noise"], mastery.shape), 0, 1)

    names = _names("concept", concepts)
    log = pd.DataFrame(
        {
            "learner": _column(each.repeat(answers), _names("learner", learners)),
            "school": _column(school.repeat(answers), _names("school", school.max() + 1)),
            "concept": _column(concept, names),
            "item": _column(item, _names("item", len(difficulty))),
            "time": _TERM_START.to_datetime64() + seconds.ravel(),
            "correct": correct.ravel(),
        }
    )
    if intensity is not None:
        log["intensity"] = intensity.ravel()
    if quizzes is not None:
        log = log[quizzes.is_logged.ravel()].reset_index(drop=True)
        chance, lesson_chance = chance[quizzes.is_logged], lesson_chance[quizzes.is_logged]
    forgetting = _one_rate(slow, fast, share)
    return Cohort(log, names, transfer, forgetting, chance.ravel(), lesson_chance.ravel())


def _one_rate(slow: Floats, fast: float, share: float) -> Floats:
    """Find the rate at which one store would keep as much of a gain for a week as the two do."""
    if share == 1 or not (fast or slow.any()):
        return slow
    kept = share * np.exp(-_WEEK * slow) + (1 - share) * np.exp(-_WEEK * fast)
    return np.asarray(-np.log(kept) / _WEEK)


def _bands(difficulty: Floats) -> tuple[Floats, Floats]:
    """Group each concept's items by difficulty, into bands of nearly equal size.

    Return the odds against each band's mean item, as [bands, concepts], and each band's share of
    the items. A concept with few items has a band for each.
    """
    items = difficulty.shape[1]
    groups = np.array_split(np.sort(difficulty), min(_BANDS, items), axis=1)
    odds = np.exp([group.mean(1) for group in groups])
    return odds, np.array([group.shape[1] / items for group in groups])


def _prerequisite_tree(concepts: int, strength: float, rng: np.random.Generator) -> Floats:
    """Practice teaches its own concept, and less so those that build on it."""
    transfer = np.diag(rng.uniform(0.12, 0.24, concepts))
    for concept in range(1, concepts):
        prerequisite = rng.integers(max(concept - 3, 0), concept)
        transfer[concept, prerequisite] = strength * rng.uniform(0.05, 0.09)
    return transfer


def _names(kind: str, count: int) -> list[str]:
    return [f"{kind} {number:0{len(str(count))}}" for number in range(1, count + 1)]


def _column(codes: Integers, names: list[str]) -> "pd.Categorical[str]":
    return pd.Categorical.from_codes(codes.ravel(), pd.Index(names))
