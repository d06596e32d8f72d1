"""How far a school trusts a shared model, as its own held-out learners decide.

At the least trust, tuning is nearly a fit from nothing. So a school with data enough of its own
loses nothing to the noise in a private model, and a small one keeps all that the model knows.
"""

import itertools
import math
from collections.abc import Collection

import numpy as np
import torch

from ebbtrace.arrays import Floats
from ebbtrace.engine.histories import Histories
from ebbtrace.model.model import Model
from ebbtrace.progress import stage
from ebbtrace.training.loop import Schedule
from ebbtrace.training.metrics import is_scored
from ebbtrace.training.objective import Prior, forecast
from ebbtrace.training.prior_search import trial_of

_TRUST = (8.0, 0.7)
_FULL_TRUST = 256.0
"""This is tried too where the shared model has no noise."""
_FEDERATION_TRUST = 4096.0
"""And this where it has, but the school has few learners."""
_ITEM_VARIANCES = np.geomspace(0.02, 2, 41)[:, None]
"""How far items' difficulties may lie from the shared model's, in squared logits."""
_BY_KIND = {"shared": 1.0, "concept": 1.0, "factor": 1.0, "item": 1.0, "network": 0.4}
_EASILY_OVERFITTED = dict.fromkeys(_BY_KIND, 0.0) | dict.fromkeys(
    ("concept_traits", "item_traits", "item_slope"), 1.0
)
_SILENCED = 16.0
_TRIAL = Schedule(epochs=3, least_steps=70)
"""A shorter trial would end before the correction began to overfit."""
_FEW_LEARNERS = 40
"""With fewer, a weaker pull that wins its trial has mostly been lucky."""
_HEAD_START = 1.0
"""A trial is short and has fewer learners, which flatters each rise in trust by about this loss."""
_WORTH_SILENCING = 1.0


@stage("Choosing how far to trust the shared model")
def choose_prior(
    shared: Model, histories: Histories, default: Prior, seed: int, free: Collection[str] = ()
) -> Prior:
    """Choose a pull towards `shared`. The blocks that are `free` have none."""
    is_small, is_private = histories.learners < _FEW_LEARNERS, shared.privacy.kind == "private"
    priors = [_trusting(shared, default, trust) for trust in _TRUST]
    if has_full := is_small or not is_private:
        full = (
            _for_items_alone(shared, histories, default)
            if is_private
            else _trusting(shared, default, _FULL_TRUST)
        )
        priors.insert(0, full)
    for prior, name in itertools.product(priors, free):
        for own, usual in ((prior.centre, default.centre), (prior.penalty, default.penalty)):
            shared.layout.unpack(own)[name].copy_(shared.layout.unpack(usual)[name])
    if not (loss_under := trial_of(shared, histories, seed, _TRIAL)):
        return priors[0]
    by_learner = [loss_under(prior) for prior in priors]
    handicap = max(2 * math.log(_FEW_LEARNERS / histories.learners), -_HEAD_START)
    losses = [own.sum() for own in by_learner]
    # A few held-out learners often favour a weaker pull by luck, so it must win by more than that.
    doubts = [is_small * (own - by_learner[0]).std(ddof=1) * len(own) ** 0.5 for own in by_learner]
    best = min(range(len(priors)), key=lambda at: losses[at] + handicap * at + doubts[at])
    if (has_full and best == 0) or not shared.architecture.bound:
        return priors[best]
    # Where the ODE says it all, the correction can only learn noise.
    is_network = shared.layout.spread(lambda block: block.kind == "network") > 0
    silenced = Prior(
        torch.where(is_network, default.centre, priors[best].centre),
        torch.where(is_network, _SILENCED * default.penalty, priors[best].penalty),
    )
    return (
        silenced if loss_under(silenced).sum() + _WORTH_SILENCING < losses[best] else priors[best]
    )


def _for_items_alone(shared: Model, histories: Histories, default: Prior) -> Prior:
    """Hold what a whole federation has learned, but let the school's own answers move the items.

    Noise hides a part of each item's difficulty, and the school's surprises show how large a part.
    """
    prior, layout = _trusting(shared, default, _FEDERATION_TRUST), shared.layout
    difficulties = shared.parameters["item_difficulty"]
    layout.unpack(prior.centre)["item_difficulty"].copy_(difficulties)
    is_answer = is_scored(histories.correct)
    chance, item = forecast(shared, histories).numpy()[is_answer], histories.item[is_answer]
    surprise, information = (
        np.bincount(item, weights, len(difficulties) + 1)[1:]
        for weights in (histories.correct[is_answer] - chance, chance * (1 - chance))
    )
    is_new = (difficulties == layout.unpack(default.centre)["item_difficulty"]).numpy()
    for group in (is_new, ~is_new):
        seen = group & (information > 0)
        variance = _variance_left(surprise[seen], information[seen])
        layout.unpack(prior.penalty)["item_difficulty"][torch.from_numpy(group)] = 0.5 / variance
    return prior


def _variance_left(surprise: Floats, information: Floats) -> float:
    """Estimate, by empirical Bayes, the variance of the errors in some items' difficulties."""
    scatter = information + _ITEM_VARIANCES * information**2
    fit = -(surprise**2 / scatter + np.log(scatter)).sum(1) / 2
    return float(np.average(_ITEM_VARIANCES[:, 0], weights=np.exp(fit - fit.max())))


def _trusting(shared: Model, default: Prior, trust: float) -> Prior:
    """Add to the `default` prior a pull towards `shared` that is `trust` times as strong."""
    # What the shared model never learned is left free, unless few data would only overfit it.
    layout, learned = shared.layout, shared.vector != default.centre
    held = max(math.sqrt(trust) - 1, 0) * layout.look_up(_EASILY_OVERFITTED)
    pull = torch.where(learned, trust * layout.look_up(_BY_KIND), held)
    centre = default.centre.lerp(shared.vector, pull / (1 + pull))
    return Prior(centre, default.penalty * (1 + pull))
