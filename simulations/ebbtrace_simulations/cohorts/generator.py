"""Generated learners whose true parameters are known.

The generator solves the ODE in numpy and shares no code with the model, so that recovering its
parameters is a real test.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypedDict, Unpack

import numpy as np
import pandas as pd
from scipy.special import expit

from ebbtrace.arrays import Floats, Integers
from ebbtrace.choices import ScheduleName
from ebbtrace.errors import InputError
from ebbtrace_simulations.cohorts import schedules
from ebbtrace_simulations.cohorts.schedules import Schedule

if TYPE_CHECKING:
    from ebbtrace.analysis.inspection import Inspection

_TERM_START = pd.Timestamp("2026-01-12 09:00")
_SLOPE = 5.0
_SCHEDULES = {"designed": schedules.designed, "observational": schedules.observational}


class Nature(TypedDict, total=False):
    """How the learners learn."""

    forgetting: float
    """This factor multiplies the forgetting rates, which span 0.01 to 0.12 a day."""
    transfer: float
    """A factor on transfer between concepts."""
    noise: float
    """σ of the paper's fluctuation term, over one answer."""
    pace_spread: float
    """The standard deviation of the logarithms of each learner's learning and forgetting speeds."""
    slow_when_hard: float
    """How strongly a hard concept is also slow to learn. Forgetting never depends on either."""
    items: int
    """The number of items that each concept has."""
    item_memory: float
    """Logits gained on an item by having just met it, as in a drill."""


_USUAL = Nature(
    forgetting=1, transfer=1, noise=0.01, pace_spread=0.1, slow_when_hard=0, items=8, item_memory=0
)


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
    """The true forgetting rates Λ, per day."""
    chance: Floats
    """The true probability of each row's answer."""

    def recovery(self, found: "Inspection") -> Recovery:
        """Measure how near the findings of `inspect` came to this cohort's true parameters."""
        names, edges = self.concepts, found["edges"]
        true = {(names[j], names[i]) for i, j in np.argwhere(self.transfer) if i != j}
        errors = np.abs(np.array(found["forgetting"]) / self.forgetting - 1)
        f1 = 2 * len(true.intersection(edges)) / (len(true) + len(edges))
        return Recovery(f1, float(np.median(errors)))


def generate_cohort(
    learners: int = 400,
    concepts: int = 8,
    answers: int = 80,
    schools: int = 10,
    seed: int = 0,
    *,
    schedule: ScheduleName = "designed",
    rests: bool = True,
    **nature: Unpack[Nature],
) -> Cohort:
    """Generate learners who differ, at schools that differ in ability and in what they stress."""
    if min(learners, concepts, answers, schools) < 1:
        raise InputError("A cohort needs at least one learner, concept, answer and school.")
    rng = np.random.default_rng(seed)
    school = np.arange(learners) % schools
    planned = _SCHEDULES[schedule](school, concepts, answers, rng)
    if schedule == "observational":
        nature = Nature(transfer=0.2, slow_when_hard=1, items=20) | nature
    if not rests:
        planned = planned._replace(gap=schedules.pace(learners, answers, rng))
    return follow(planned, school, concepts, rng, **nature)


def follow(
    schedule: Schedule,
    school: Integers,
    concepts: int,
    rng: np.random.Generator,
    **chosen: Unpack[Nature],
) -> Cohort:
    """Draw a curriculum and its learners, and take them through `schedule`."""
    nature = _USUAL | chosen
    transfer = _prerequisite_tree(concepts, nature["transfer"], rng)
    forgetting = nature["forgetting"] * rng.permutation(np.geomspace(0.01, 0.12, concepts))
    concept, gap, intensity = schedule
    (learners, answers), each = concept.shape, np.arange(len(concept))
    item = concept * nature["items"] + rng.integers(nature["items"], size=concept.shape)
    hardness = rng.normal(0, 0.6, concepts)
    transfer *= np.exp(-nature["slow_when_hard"] * hardness)[:, None]
    difficulty = (hardness - 0.5).repeat(nature["items"])
    difficulty += rng.normal(0, 0.5, len(difficulty))
    # Practice at intensity u counts for φ(u) / φ(1) of an ordinary answer, with α = 1.
    practice = np.ones_like(gap) if intensity is None else np.expm1(-intensity) / np.expm1(-1)

    mastery = rng.beta(4, 12, (learners, concepts))
    ability = rng.normal(0, 0.5, learners) + rng.normal(0, 0.2, school.max() + 1)[school]
    forgets, learns = rng.lognormal(0, nature["pace_spread"], (2, learners, 1))
    memory = np.zeros((learners, len(difficulty) if nature["item_memory"] else 0))
    chance, correct = np.empty_like(gap), np.empty(gap.shape, dtype=np.int8)
    for turn in range(answers):
        mastery *= np.exp(-gap[:, turn, None] * forgets * forgetting)
        logit = (
            _SLOPE * (mastery[each, concept[:, turn]] - 0.5) - difficulty[item[:, turn]] + ability
        )
        if memory.size:
            memory *= np.exp(-gap[:, turn, None] * forgets * forgetting.mean())
            logit += nature["item_memory"] * memory[each, item[:, turn]]
            memory[each, item[:, turn]] += 0.4 * (1 - memory[each, item[:, turn]])
        chance[:, turn] = expit(logit)
        correct[:, turn] = rng.random(learners) < chance[:, turn]
        gain = learns * practice[:, turn, None] * transfer.T[concept[:, turn]]
        mastery = 1 - (1 - mastery) * np.exp(-gain)
        mastery = np.clip(mastery + rng.normal(0, nature["noise"], mastery.shape), 0, 1)

    names = _names("concept", concepts)
    seconds = np.round(gap.cumsum(1) * 86400).astype("timedelta64[s]")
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
    return Cohort(log, names, transfer, forgetting, chance.ravel())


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
