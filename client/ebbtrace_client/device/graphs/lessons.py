"""The function behind the graphs that say how a learner stands on each concept."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ebbtrace.lessons.outlook import Apart, Outlook
from ebbtrace.lessons.shown import MASTERY_DAYS, TAILS, Shown
from ebbtrace.model.counters import Counters
from ebbtrace.model.model import Model
from ebbtrace.model.parameters import OFF
from ebbtrace.model.step import State
from ebbtrace_client.device.graphs.inputs import counters_in, parameters_in, state_in
from ebbtrace_client.device.personal import personal_parameters
from ebbtrace_client.device.tracing.recording import Named

_CELLS = 192


def standing(like: Model, holds: bool, given: Named) -> Named:
    """Read every concept as of `days` after the last answer, as the report does."""
    shown, count = _shown(like, holds, given), len(given["kinds"])
    days, tonight = (given[name].expand(count) for name in ("days", "tonight"))
    chance, size = shown.chance(days), shown.certainty(days)
    low, high = _beta_quantiles(chance * size, (1 - chance) * size)
    return {
        "rested": chance,
        "chance": chance,
        "low": torch.minimum(low, chance),
        "high": torch.maximum(high, chance),
        "lasting": shown.chance(days + MASTERY_DAYS),
        "answered": shown.outlook.counted("answers"),
        **shown.advice(days, tonight, given["target"])._asdict(),
    }


def _shown(like: Model, holds: bool, given: Named) -> Shown:
    """Lay one learner's concepts out as pairs of a learner and a concept."""
    kinds, count = given["kinds"], len(given["kinds"])
    parameters = dict(personal_parameters(given["personal"], parameters_in(given, like.layout)))
    if holds:
        parameters["forgetting"] = parameters["forgetting"] + OFF
    apart = Apart.of(parameters, like.architecture, given["readout_fades"][kinds], holds)
    state = (part.view(-1, 1) if part.ndim > 1 else part.expand(count) for part in state_in(given))
    learner, (concept,), _ = counters_in(given)
    counters = Counters(learner.expand(count, -1), concept[:, None], torch.zeros_like(concept))
    outlook = Outlook(apart, torch.arange(count), State(*state), counters)
    weights, offsets = (given[f"readout_{name}"][kinds][:, None] for name in ("weights", "offsets"))
    return Shown(outlook, weights, offsets)


def _beta_quantiles(a: Tensor, b: Tensor) -> list[Tensor]:
    """Find the TAILS of a beta distribution by adding up its density, as ONNX has no inverse.

    The sum is over the logit, in cells that widen away from the mode, since a small a or b gives
    a sharp shoulder on one side and a very long tail on the other.
    """
    a, b = a.clamp(min=1e-6)[:, None], b.clamp(min=1e-6)[:, None]
    mode, scale = torch.log(a / b), torch.sqrt(1 / a + 1 / b).clamp(max=1)
    reach = torch.log(12 + 24 / (torch.minimum(a, b) * scale))

    def logit(cells: Tensor) -> tuple[Tensor, Tensor]:
        growth = torch.exp(reach * (cells * (2 / _CELLS) - 1))
        return mode + scale * (growth - 1 / growth) / 2, growth + 1 / growth

    middles, widths = logit(torch.arange(_CELLS) + 0.5)
    fall = a * (softplus(-middles) - softplus(-mode)) + b * (softplus(middles) - softplus(mode))
    mass = torch.exp(-fall) * widths + 1e-30
    before, whole = mass.cumsum(1) - mass, mass.sum(1, keepdim=True)
    passed = (((tail * whole - before) / mass).clamp(0, 1).sum(1, keepdim=True) for tail in TAILS)
    return [torch.sigmoid(logit(cells)[0][:, 0]) for cells in passed]
