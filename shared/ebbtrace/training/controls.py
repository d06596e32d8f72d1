"""The controls behind a verdict: the model with a part taken out, and the log with its order lost.

Only the ODE's own forecasts are compared. The correction could make up for a missing part.
"""

from dataclasses import replace

import numpy as np

from ebbtrace.arrays import Floats, Integers
from ebbtrace.engine.histories import Histories
from ebbtrace.model.model import Model
from ebbtrace.model.verdict import CONTROLS, Margins, Verdict
from ebbtrace.progress import stage
from ebbtrace.training.loop import Schedule, train
from ebbtrace.training.metrics import is_scored, log_losses
from ebbtrace.training.objective import Prior, forecast

_FIT = Schedule(epochs=2, least_steps=60, rate=0.05, batch_answers=8000)
_REFIT = replace(_FIT, epochs=1, least_steps=30, rate=0.03)
_MOST_ANSWERS = 1_000_000


def without_gaps(histories: Histories) -> Histories:
    return replace(histories, gap=np.zeros_like(histories.gap))


def without_transfer(model: Model) -> Model:
    return replace(model, curriculum=model.curriculum.model_copy(update={"prerequisites": ()}))


def shuffle_within_learners(learner: Integers, rng: np.random.Generator) -> Integers:
    return np.argsort(learner + rng.random(len(learner)) / 2)


def gains(
    model: Model, no_gaps: Model, no_transfer: Model, histories: Histories, rng: np.random.Generator
) -> Floats:
    """[learners, CONTROLS] By how much `model` beats each control in each learner's log loss."""
    learner = histories.learner

    def loss(of: Model, on: Histories) -> Floats:
        chance = forecast(of.uncorrected(), on).numpy()
        return np.bincount(learner, log_losses(on.correct, chance)).astype(np.float64)

    order = shuffle_within_learners(learner, rng)
    # The gap before a learner's first answer is no rest, so it stays where it is.
    later = np.flatnonzero(np.diff(learner, prepend=-1) == 0)
    gap = histories.gap.copy()
    gap[later] = gap[later[shuffle_within_learners(learner[later], rng)]]
    shuffled = {name: getattr(histories, name)[order] for name in ("activity", "item", "correct")}
    own, is_timed = loss(model, histories), histories.gap.any()
    untimed = without_gaps(histories) if is_timed else histories
    controls = (
        loss(model, untimed) if is_timed else own,
        loss(no_gaps, untimed),
        loss(model, replace(histories, gap=gap)) if is_timed else own,
        loss(without_transfer(model), histories),
        loss(without_transfer(no_transfer), histories),
        loss(model, replace(histories, **shuffled)),
    )
    return np.stack(controls, axis=1) - own[:, None]


@stage("Testing whether the log supports forgetting and transfer")
def judge(untrained: Model, histories: Histories, seed: int) -> Verdict:
    """Fit the ODE and its controls to two thirds of the learners, and compare them on the rest."""
    rng, start = np.random.default_rng(seed), untrained.uncorrected()
    timed, concepts = bool(histories.gap.any()), len(start.curriculum.concepts)
    histories = replace(histories, features=histories.features[:, :0])
    order = rng.permutation(histories.learners)
    # A learner who only studied is no evidence for either side.
    order = order[np.isin(order, histories.learner[is_scored(histories.correct)])]
    order = order[: max(np.searchsorted(histories.lengths[order].cumsum(), _MOST_ANSWERS), 30)]
    if len(order) < 3:
        return Margins.of(np.zeros((0, CONTROLS))).verdict(timed, concepts)
    held_out, rest = map(histories.take, np.split(order, [len(order) // 3]))

    prior = Prior.default(start, rest.learners_by_item(len(start.curriculum.items)))
    model = train(start, rest, prior, _FIT, seed)
    no_gaps = train(model, without_gaps(rest), prior, _REFIT, seed) if timed else model
    no_transfer = train(without_transfer(model), rest, prior, _REFIT, seed)
    # The same further training, or the refits would win on that alone.
    model = train(model, rest, prior, _REFIT, seed)
    return Margins.of(gains(model, no_gaps, no_transfer, held_out, rng)).verdict(timed, concepts)
