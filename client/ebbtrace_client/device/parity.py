"""Comparing a bundle with the package, on an invented learner who meets every special case."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from ebbtrace import limits
from ebbtrace.analysis.prediction import chances
from ebbtrace.arrays import Floats
from ebbtrace.engine import reference
from ebbtrace.engine.encoding import encode
from ebbtrace.lessons.chances import Chances
from ebbtrace.lessons.shown import MASTERY_DAYS
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace.model.model import Model
from ebbtrace_client.device.personal import PRIOR_WIDTHS, personal_tables
from ebbtrace_client.device.runtime.ebbtrace_device import STUDY, Answer, Bundle, Learner

PERSONAL = np.linspace(0.3, -0.2, len(PRIOR_WIDTHS))
"""Gradients are compared at these values. They are away from 0, so that the multipliers count."""


class Parity(NamedTuple):
    forecast: float
    """The largest difference between two forecasts of an answer, or two masteries."""
    gradient: float
    """The largest difference in the gradient, over its largest component or 1 if that is more."""


def measure_parity(model: Model, bundle: Bundle, answers: list[Answer]) -> Parity:
    learner, found = Learner(bundle), []
    for item, concepts, correct, time, intensity in answers:
        found.append(learner.predict(item, concepts, time, intensity))
        learner.record(item, concepts, correct, time, intensity)
    forecast = np.abs(chances(model, as_log(answers)) - found).max()
    shown, expected = learner.mastery(), _mastery(model, as_log(answers))
    forecast = max(forecast, *(abs(shown[name] - expected[name]) for name in expected))
    wanted = autograd_gradient(model, answers)
    error = np.abs(learner.loss_and_gradient(PERSONAL)[1] - wanted).max()
    return Parity(
        forecast=float(forecast),
        gradient=float(error / max(np.abs(wanted).max(), 1)),
    )


def _mastery(model: Model, log: Log) -> dict[str, float]:
    """Give the package's mastery of every concept, just after the last answer of one learner."""
    shown = Chances.of(model, log.concepts)
    names = shown.model.curriculum.concepts
    each = np.arange(len(names))
    outlook = shown.outlook(shown.encode(log), 0 * each, np.full(len(names), len(log)), each)
    return dict(zip(names, shown.chance(outlook, np.full(len(names), MASTERY_DAYS)), strict=True))


def autograd_gradient(model: Model, answers: list[Answer]) -> Floats:
    """Compute the gradient of the ODE's loss at PERSONAL, in float64."""
    log, architecture = as_log(answers), model.architecture
    model = replace(model, vector=model.vector.double()).including(log.concepts)
    histories = encode(log, model.curriculum, architecture.clock)
    personal = torch.tensor(PERSONAL, requires_grad=True)
    activities = histories.activities(personal)
    tables = personal_tables(personal, model.parameters, architecture, model.mask, activities)
    logits = reference.logits(tables, histories, architecture)[torch.tensor(log.is_answer)]
    correct = torch.tensor(log.correct[log.is_answer])
    loss = binary_cross_entropy_with_logits(logits, correct, reduction="sum")
    return np.asarray(torch.autograd.grad(loss, personal)[0].numpy())


def varied_answers(model: Model, count: int, seed: int = 0) -> list[Answer]:
    """Invent answers that meet every special case.

    They have unknown names, combinations, retries, partial credit, study, tests, tied times
    and rests.
    """
    rng = np.random.default_rng(seed)
    concepts = [*model.curriculum.concepts, "unknown concept", "another unknown concept"]
    del concepts[limits.CONCEPTS :]  # The package takes no more, though a device does.
    known = rng.permutation(model.curriculum.items)[:20].tolist()
    items = [*known, "unknown item", "another unknown item", None]
    rests = rng.choice([0, 100, 1e4, 1e6], count, p=[0.1, 0.7, 0.15, 0.05]) * rng.random(count)
    answers: list[Answer] = []
    for time in (1.8e9 + rests.cumsum().round()).tolist():
        if not answers or rng.random() < 0.7:
            item = items[rng.integers(len(items))]
            chosen = rng.choice(len(concepts), rng.choice([1, 1, 2, 3]), replace=False)
        names = tuple(sorted({concepts[index] for index in chosen}))
        correct, intensity = rng.choice([0, 0.6, 1, 1]), rng.choice([0, 0.5, 1, 1, 3])
        outcome = STUDY if rng.random() < 0.1 else float(correct)
        answers.append(Answer(item, names, outcome, time, float(intensity)))
    return answers


def as_log(answers: list[Answer]) -> Log:
    concepts = sorted({name for answer in answers for name in answer.concepts})
    items = sorted({answer.item for answer in answers if answer.item is not None})
    return Log(
        learners=("invented",),
        concepts=tuple(concepts),
        concept_sets=tuple(tuple(map(concepts.index, answer.concepts)) for answer in answers),
        items=tuple(items),
        schools=(),
        learner=np.zeros(len(answers), np.int64),
        concept_set=np.arange(len(answers)),
        item=np.array([NO_ITEM if a.item is None else items.index(a.item) for a in answers]),
        correct=np.array([np.nan if a.correct == STUDY else a.correct for a in answers]),
        row=np.arange(len(answers)),
        time=np.array([answer.time for answer in answers]),
        intensity=np.array([answer.intensity for answer in answers]),
    )
