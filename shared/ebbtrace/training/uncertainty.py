"""80% intervals for a fitted model's rates, from a Laplace approximation and the delta method.

The curvature is the outer product of the learners' own gradients, plus the prior's. The prior also
biases each rate, most of all by shrinking transfer, whose work forgetting then takes over. So an
interval is centred on the rate without that pull, and is widened by as much as it was moved.
"""

from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, softplus

from ebbtrace.engine.choice import engine_for
from ebbtrace.engine.histories import Histories
from ebbtrace.model import dynamics
from ebbtrace.model.intervals import LEAST_LEARNERS, MOST_CONCEPTS, Interval, Intervals
from ebbtrace.model.model import Model
from ebbtrace.model.parameters import Parameters
from ebbtrace.model.transfer import edges, transfer_between, unit_transfer
from ebbtrace.training.metrics import is_scored
from ebbtrace.training.objective import Prior

_REACH = NormalDist().inv_cdf(0.9)
_MOST_LEARNERS = 5000
"""A sample of this many gives the curvature of any more."""
_FACTORS = "transfer_to", "transfer_from"
_EDGE_MISFIT, _EDGE_MISFIT_BY_KNACK = 0.04, 0.2
"""The relative error that edges of generated cohorts have beyond what the curvature says. It grows
with κ, which is larger the more a learner's concepts differ."""
_MISSED_TRANSFER = 0.12
"""The same for forgetting, in a fit that finds no transfer. Its factors then have no gradient, so
the curvature cannot show what transfer may have been missed."""
_LEAST_ERROR = 0.04
"""More learners take the curvature's error towards 0, but not that of the model's form."""


def intervals_of(model: Model, histories: Histories, prior: Prior, seed: int) -> Intervals | None:
    """Find the intervals of a model that was fitted to `histories` under `prior`, if it has any."""
    concepts = len(model.curriculum.concepts)
    answering = np.unique(histories.learner[is_scored(histories.correct)])
    is_regular = model.architecture.preset == "default"
    has_rates = model.architecture.clock == "days" or model.support("transfer").supported
    if (
        not (is_regular and has_rates)
        or concepts > MOST_CONCEPTS
        or len(answering) < LEAST_LEARNERS
    ):
        return None
    sample = np.random.default_rng(seed).permutation(answering)[:_MOST_LEARNERS]
    if len(sample) < len(answering):
        histories = histories.take(sample)
    posterior = _Posterior(model, histories, prior, len(answering) / len(sample))
    return Intervals(
        forgetting=_forgetting(posterior, model),
        edges=_edges(posterior, model),
        rates_differ=model.support("forgetting").supported and _rates_differ(posterior),
    )


class _Posterior:
    """A Gaussian over the ODE's shared values and each concept's own.

    A concept's row of a transfer factor counts by its length alone, and the items and the factors
    of evidence are held still. That leaves a quarter of the values, and nearly the same intervals.
    """

    def __init__(self, model: Model, histories: Histories, prior: Prior, scale: float) -> None:
        ode, layout = model.uncorrected(), _bare(model).layout
        self._starts = layout.starts
        self.values = {
            name: ode.parameters[name].double()
            for name, block in layout.blocks.items()
            if block.kind in ("shared", "concept") or name in _FACTORS
        }
        # Each block is [coordinates, the values that one coordinate moves].
        self._axes = {
            name: normalize(value) if name in _FACTORS else torch.ones_like(value).reshape(-1, 1)
            for name, value in self.values.items()
        }
        sizes = [len(axes) for axes in self._axes.values()]
        self.coordinates = dict(zip(self._axes, torch.arange(sum(sizes)).split(sizes), strict=True))

        lots = engine_for(ode.vector).learner_gradients(ode, histories)
        own = torch.cat([self._project(lot) for _, lot in lots]).numpy()
        # A small log's prior is tightened to forecast better, which is no sign that it is surer.
        penalty = model.layout.unpack(model.layout.spread(lambda block: block.penalty))
        pull = replace(model, vector=prior.gradient(model.vector.to(prior.centre)).cpu())
        held = torch.cat([2 * penalty[n].reshape(len(a), -1)[:, 0] for n, a in self._axes.items()])
        curvature = scale * torch.from_numpy(own.T @ own).double() + held.diag()
        self.covariance = torch.cholesky_inverse(torch.linalg.cholesky(curvature))
        self._release = self.covariance @ self._project(_bare(pull).vector[None].double())[0]

    def _project(self, gradients: Tensor) -> Tensor:
        """Turn rows of gradients in a `_bare` model's values into rows in the coordinates."""
        parts = []
        for name, axes in self._axes.items():
            own = gradients.narrow(1, self._starts[name], axes.numel()).unflatten(1, axes.shape)
            parts.append((own * axes.to(own)).sum(2))
        return torch.cat(parts, dim=1)

    def of_logarithm(
        self, rate: Callable[..., Tensor], *concepts: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Give log `rate`, its standard error, and how far it would move without the prior's pull.

        `rate` takes the parameters of each list of `concepts`, and works row by row.
        """
        steps, places, arguments = [], [], []
        for rows in concepts:
            moved: dict[str, Tensor] = {}
            for name, value in self.values.items():
                own = rows if value.ndim else torch.zeros_like(rows)
                steps.append(value.new_zeros(len(rows), 1).requires_grad_())
                places.append(self.coordinates[name][own])
                axes = self._axes[name]
                moved[name] = (value.reshape(axes.shape)[own] + steps[-1] * axes[own]).squeeze(1)
            arguments.append(moved)
        logarithm = rate(*arguments).log()
        found = torch.autograd.grad(logarithm.sum(), steps, allow_unused=True)
        used = [number for number, slope in enumerate(found) if slope is not None]
        slopes = torch.cat([found[number] for number in used], dim=1)
        at = torch.stack([places[number] for number in used], dim=1)
        covariance = self.covariance[at[:, :, None], at[:, None, :]]
        variance = (slopes[:, :, None] * covariance * slopes[:, None, :]).sum((1, 2))
        return logarithm.detach(), variance.sqrt(), (slopes * self._release[at]).sum(1)


def _bare(model: Model) -> Model:
    return model.uncorrected().with_only(())


def _forgetting(posterior: _Posterior, model: Model) -> list[Interval]:
    def rate(parameters: Parameters) -> Tensor:
        return dynamics.weekly_forgetting(parameters, model.architecture)

    every_concept = torch.arange(len(model.curriculum.concepts))
    misfit = 0 if model.support("transfer").supported else _MISSED_TRANSFER
    may_be_nothing = torch.tensor(not model.support("forgetting").supported)
    return _bounds(*posterior.of_logarithm(rate, every_concept), misfit, may_be_nothing)


def _edges(posterior: _Posterior, model: Model) -> list[tuple[int, int, Interval]]:
    if not model.support("transfer").supported:
        return []
    pairs, concepts = edges(unit_transfer(model)), len(model.curriculum.concepts)
    logarithm, error, shift = posterior.of_logarithm(transfer_between, *torch.tensor(pairs).T)
    # An edge was picked from all pairs for being large, which luck alone makes some of them.
    may_be_nothing = error * _beyond_luck(concepts * (concepts - 1)) > 1
    misfit = _EDGE_MISFIT + _EDGE_MISFIT_BY_KNACK * float(softplus(model.parameters["knack_gain"]))
    bounds = _bounds(logarithm, error, shift, misfit, may_be_nothing)
    return [(target, source, ends) for (target, source), ends in zip(pairs, bounds, strict=True)]


def _bounds(
    logarithm: Tensor, error: Tensor, shift: Tensor, misfit: float, may_be_nothing: Tensor
) -> list[Interval]:
    reach = _REACH * (error**2 + shift**2 + misfit**2).sqrt().clamp(min=_LEAST_ERROR)
    low, high = ((logarithm + shift + side * reach).exp() for side in (-1, 1))
    return list(zip(low.masked_fill(may_be_nothing, 0).tolist(), high.tolist(), strict=True))


def _rates_differ(posterior: _Posterior) -> bool:
    """Test each concept against the mean of all. What they share, such as passing, cancels."""
    own, at = (
        posterior.values["forgetting_by_concept"],
        posterior.coordinates["forgetting_by_concept"],
    )
    covariance = posterior.covariance[at][:, at]
    variance = covariance.diag() - 2 * covariance.mean(1) + covariance.mean()
    return bool(((own - own.mean()) ** 2 > _beyond_luck(len(own)) ** 2 * variance).any())


def _beyond_luck(tries: int) -> float:
    """The standard errors that any of so many `tries` passes one time in twenty (Bonferroni)."""
    return NormalDist().inv_cdf(1 - 0.025 / tries)
