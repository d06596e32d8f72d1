"""Feeding `learner_kernel`: the model's tables, and their derivatives, found by autograd."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ebbtrace.arrays import Floats
from ebbtrace.engine.building import build_steadily, pieces
from ebbtrace.engine.chunks import aligned_zeros
from ebbtrace.engine.cpu import correction, solver
from ebbtrace.engine.cpu import learner_kernel as kernel
from ebbtrace.engine.cpu.kernel import Packed
from ebbtrace.engine.cpu.lanes import LANES
from ebbtrace.engine.cpu.learner_kernel import Places, Slopes, Sums
from ebbtrace.engine.histories import Histories
from ebbtrace.model import dynamics
from ebbtrace.model.model import Model
from ebbtrace.model.parameters import RANK, Layout
from ebbtrace.model.schemes import SCHEMES

# The kernel holds one concept's factor in one vector.
assert RANK == LANES

# This many gradient values are handed over at once, so they stay in the processor's cache.
_MOST_CELLS = 1 << 19

# The blocks behind the kernel's rows. Λ is behind two: itself, and the whole step of rest.
_VALUES = (
    *("start", "forgetting", "forgetting", "interference", "transfer_scale", "gain"),
    *("direct_transfer", "direct_evidence", "slope", "difficulty"),
)
_FACTORS = ("transfer_to", "transfer_from", "evidence_to", "evidence_from")
_ABILITY = (*dynamics.ABILITY, "passing_share", "passing_rate", "passing_rate")


BLOCKS = {
    *(f"{name}_by_concept" for name in _VALUES if name != "transfer_scale"),
    *(*_VALUES, *_FACTORS, *_ABILITY, *Places._fields[4:]),
    *("item_difficulty", "item_slope", "item_traits"),
}
"""The parameters that the kernel was written for, which are those of the default architecture."""


def gradients(model: Model, histories: Histories) -> Iterator[Tensor]:
    """Implement `Engine.learner_gradients` for a model whose parameters are BLOCKS."""
    for piece in pieces(model, histories):
        yield from _gradients(model, piece)


def _gradients(model: Model, histories: Histories) -> Iterator[Tensor]:
    tables, network = build_steadily(model, histories)
    assert network is not None
    packed, run = solver.pack(tables), solver.plan(tables, histories, model.architecture)
    scratch, learners = solver.prepare(packed, run, 0, histories.learners, stride=None)
    base = torch.from_numpy(run.logits)
    arrays, answers = correction.prepare(network, histories, base, model.architecture.bound)
    problem = (packed, run, scratch), (arrays, answers, correction.new_block(arrays.hidden))
    layout = Layout(len(model.curriculum.concepts), 0, model.architecture)
    slopes, places = _slopes(model, histories), _places(layout)
    like = packed.models
    sums = Sums(
        Packed(
            aligned_zeros(like, 1, *slopes.concept.shape),
            *(aligned_zeros(table, *table.shape) for table in packed[1:]),
        ),
        correction.Arrays(*(aligned_zeros(table, *table.shape) for table in arrays)),
        row=aligned_zeros(like, 3, like.shape[2]),
        carried=np.full(len(packed.activities), -1),
    )
    at_once = LANES * max(_MOST_CELLS // (LANES * layout.size), 1)
    for first in range(0, len(learners), at_once):
        some = learners[first : first + at_once]
        found = model.vector.new_zeros(len(some), layout.size)
        kernel.gradients(*problem, slopes, places, sums, some, found.numpy())
        yield found


def _places(layout: Layout) -> Places:
    at = layout.starts
    return Places(
        np.array([at.get(f"{name}_by_concept", at[name]) for name in _VALUES]),
        np.array([at[name] if f"{name}_by_concept" in at else -1 for name in _VALUES]),
        np.array([at[name] for name in _FACTORS]),
        np.array([at[name] for name in _ABILITY]),
        *(at[name] for name in Places._fields[4:]),
    )


@torch.enable_grad()
def _slopes(model: Model, histories: Histories) -> Slopes:
    """Find the derivatives. Each map is elementwise, so its sum's gradient holds them all."""
    architecture, concepts = model.architecture, len(model.curriculum.concepts)
    scheme = SCHEMES[architecture.scheme]
    free = {name: block.detach().requires_grad_() for name, block in model.parameters.items()}

    def slope(value: Tensor, name: str) -> Tensor:
        return _derivatives(value, free[f"{name}_by_concept"])[0]

    bias = _spread(free["cross_transfer"], concepts, concepts)
    columns = dynamics.transfer(
        {**free, "cross_transfer": bias}, model.mask, torch.arange(concepts)
    )
    by_bias, by_direct = _derivatives(columns, bias, free["direct_transfer_by_concept"])

    sources = torch.from_numpy(histories.activity_concepts)
    gain = dynamics.positive(free, "gain")
    gain_of_source = gain.detach()[sources].requires_grad_()
    intensity = torch.from_numpy(histories.activity_intensity).to(gain)[:, None]
    practice = (sources >= 0) * dynamics.response(gain_of_source, intensity)
    acquisition = embedding_bag(
        sources.clamp(min=0), columns.detach(), per_sample_weights=practice.detach(), mode="sum"
    ).requires_grad_()
    interference = dynamics.interference(free)
    decay = _spread(interference, *acquisition.shape)
    keep, add = (_derivatives(x, acquisition, decay) for x in scheme.practise(acquisition, decay))

    forgetting = dynamics.positive(free, "forgetting")
    by_concept = (
        slope(dynamics.start(free), "start"),
        slope(forgetting, "forgetting"),
        slope(scheme.log_keep(architecture.rest_step * forgetting), "forgetting"),
        slope(interference, "interference"),
        *_derivatives(dynamics.root_scale(free).log(), free["transfer_scale"]),
        slope(gain, "gain"),
        by_direct,
        *(slope(dynamics.positive(free, name), name) for name in ("direct_evidence", "slope")),
        torch.ones_like(by_direct),
    )
    rates = torch.cat([dynamics.ability(free), dynamics.passing(free, architecture)])
    by_rate = (_derivatives(rate, free[n])[0] for rate, n in zip(rates, _ABILITY, strict=True))
    return Slopes(
        sources=histories.activity_concepts,
        practice=_stacked(practice, *_derivatives(practice, gain_of_source), axis=2),
        affine=solver.padded(keep[0], add[0], keep[1], add[1]),
        transfer=solver.padded(columns, by_bias),
        factors=_stacked(*(free[name] for name in _FACTORS), axis=0),
        concept=solver.padded(*(row[None] for row in by_concept))[0],
        ability=_stacked(*by_rate, axis=0),
        cross_evidence=dynamics.CROSS_EVIDENCE_UNIT,
    )


def _derivatives(value: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
    return torch.autograd.grad(value.sum(), inputs, retain_graph=True)


def _spread(value: Tensor, *shape: int) -> Tensor:
    """Copy `value` to each place where it is used, so that each gets its own derivative."""
    return value.detach().expand(shape).requires_grad_()


def _stacked(*parts: Tensor, axis: int) -> Floats:
    return np.stack([part.detach().numpy() for part in parts], axis)
