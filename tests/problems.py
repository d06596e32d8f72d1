"""Small random problems that reach every branch of the step."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from ebbtrace.arrays import offsets_of
from ebbtrace.engine.cpu import solver as cpu
from ebbtrace.engine.histories import NO_CONCEPT, Histories
from ebbtrace.lessons.course import readout_of
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.counters import FEATURES
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.dynamics import build_tables
from ebbtrace.model.model import Model
from ebbtrace.model.step import STUDY
from ebbtrace_client.school.outgoing.release import School

ARCHITECTURES = {
    "semi-implicit": Architecture(bound=0),
    "exact": Architecture(bound=0, scheme="exact"),
    "rk4": Architecture(bound=0, scheme="rk4"),
    "paper": Architecture(bound=0, preset="paper", scheme="rk4", clock="log-hours"),
}
ITEMS = 4


def random_model(architecture, concepts=11, seed=0, dtype=torch.float64, spread=0.5):
    names = tuple(f"c{index}" for index in range(concepts))
    curriculum = Curriculum(concepts=names, items=tuple(f"q{index}" for index in range(ITEMS)))
    vector = Model.untrained(curriculum, architecture, seed).vector.double()
    vector += spread * torch.from_numpy(np.random.default_rng(seed).normal(size=len(vector)))
    model = Model(curriculum, architecture, vector.to(dtype))
    model.parameters["forgetting"].add_(2)
    return model


def random_histories(lengths=(1, 2, 33, 70, 5), concepts=11, seed=0, activities=9):
    """Several concepts an answer, partial credit, varied intensity, and gaps from 0 to weeks."""
    rng = np.random.default_rng(seed)
    answers = sum(lengths)
    sets = np.stack([rng.permutation(concepts)[:3] for _ in range(activities)])
    sets[:, 1:][rng.random(sets[:, 1:].shape) < 0.6] = NO_CONCEPT
    return Histories(
        offsets=offsets_of(np.array(lengths)),
        model=np.zeros(len(lengths), dtype=np.int32),
        activity=rng.integers(activities, size=answers, dtype=np.int32),
        item=rng.integers(ITEMS + 1, size=answers, dtype=np.int32),
        gap=rng.choice([0, 0.01, 0.5, 20], size=answers) * rng.random(answers),
        correct=rng.choice([0, 1, 0.6, STUDY], size=answers, p=[0.3, 0.3, 0.3, 0.1]),
        activity_concepts=sets,
        activity_intensity=rng.choice([0, 0.5, 1, 3], size=activities),
        features=rng.normal(size=(answers, FEATURES)),
    )


def tables_of(model, histories, vector=None):
    vector = model.vector if vector is None else vector
    parameters, activities = model.layout.unpack(vector), histories.activities(vector)
    return build_tables(parameters, model.architecture, model.mask, activities)


def summed_loss(logits, histories):
    correct = histories.column("correct", logits)
    return binary_cross_entropy_with_logits(logits, correct, correct != STUDY, reduction="sum")


def differentiate(engine, tables, histories, architecture, **options):
    """An engine's logits. Their loss's gradient is left in what the tables were built of."""
    if engine is cpu.logits:
        logits, cotangents = cpu.pull_back(tables, histories, architecture, **options)
        sum((table * d).sum() for table, d in zip(tables, cotangents, strict=True)).backward()
    else:
        logits = engine(tables, histories, architecture, **options)
        summed_loss(logits, histories).backward()
    return logits.detach()


def solve(engine, model, histories, **options):
    """An engine's logits, and the gradient of their loss."""
    vector = model.vector.clone().requires_grad_()
    tables = tables_of(model, histories, vector)
    return differentiate(engine, tables, histories, model.architecture, **options), vector.grad


def school_of(log, curriculum, terms, *entropy):
    """With nothing kept back."""
    return School(log, log.select(log.learner < 0), curriculum, terms, *entropy, lot="a lot")


def renamed(model, *first):
    """Give a model's first concepts other names."""
    old, readout = model.curriculum.concepts, readout_of(model)
    concepts = (*first, *old[len(first) :])
    topics = {new: readout.concepts[name] for name, new in zip(old, concepts, strict=True)}
    return replace(
        model,
        curriculum=model.curriculum.model_copy(update={"concepts": concepts, "links": {}}),
        readout=readout.model_copy(update={"concepts": topics}),
    )
