"""What each kind of round adds up over the segments, and the parts that it makes of the sums."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import softplus

from ebbtrace.federation.rounds.calibrating import Calibrating
from ebbtrace.federation.rounds.census import COUNTED, PRACTISED
from ebbtrace.federation.rounds.difficulties import INFORMATION_UNIT, SURPRISE_CLIP
from ebbtrace.federation.rounds.mechanism import Part
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.model.model import Model
from ebbtrace.model.step import STUDY
from ebbtrace.training.metrics import SUREST
from ebbtrace_client.device.graphs.rounds.correcting import final_logit
from ebbtrace_client.device.graphs.rounds.inputs import by_concept, model_in, shares_in
from ebbtrace_client.device.graphs.rounds.sweeping import start_gradient
from ebbtrace_client.device.tracing.recording import Named

_SUREST_LOGIT = math.log(1 / SUREST - 1)
_TINY = 1e-30


def of_forecasts(setting: Setting, given: Named) -> Named:
    model = model_in(setting.stepped, given, is_varied=True)
    logit, correct = final_logit(model, given), given["correct"]
    chance = torch.sigmoid(logit.detach())
    surprise, information = (
        torch.where((correct != STUDY) & (chance >= 0), each, 0)
        for each in (correct - chance, chance * (1 - chance))
    )
    sums = {
        "sum_practice": by_concept(model, given, shares_in(given).sum(0)),
        "sum_rests": given["waited"].sum(0, keepdim=True),
        "sum_losses": given["gain_weights"] * _loss(given["logit"], correct),
    }
    if model.architecture.bound:
        sums["sum_gradient"] = torch.autograd.grad(-(logit * surprise).sum(), model.vector)[0]
    by_item = torch.zeros(1 + len(setting.items_apart))
    for name, values in (("sum_surprise", surprise), ("sum_information", information)):
        sums[name] = by_item.index_add(0, given["listed"], values)[1:]
    return sums


def gradient_parts(like: Model, units: Tensor, moved: Sequence[str], given: Named) -> Named:
    gradient = given["sum_gradient"] + start_gradient(like, moved, given)
    practice, has_rested = given["sum_practice"], given["sum_rests"] > 0
    return {
        "gradient": gradient * torch.from_numpy(units.numpy()),
        "learners": COUNTED * torch.cat([has_rested, ~has_rested]).float(),
        "practice": PRACTISED * practice / practice.sum(),
    }


def item_parts(given: Named) -> Named:
    surprise = given["sum_surprise"]
    shrunk = _factor(surprise, SURPRISE_CLIP) * given["sum_information"] * INFORMATION_UNIT
    return {"surprise": surprise, "information": shrunk}


def arrow_parts(kind: Calibrating, given: Named) -> Named:
    return {"arrow": kind.arrows(*given["sum_evidence"][:, None])[0]}


def clipped(parts: Mapping[str, Part], values: Named) -> Tensor:
    """Lay the parts out, each cut to its clip. One that overflowed is all zeros."""
    cut = (values[name] * _factor(values[name], part.clip) for name, part in parts.items())
    return torch.cat([torch.where(each.abs().sum() < math.inf, each, 0) for each in cut])


def _factor(values: Tensor, clip: float) -> Tensor:
    # In single precision, the squares would overflow long before the values do.
    scale = values.abs().amax(0) + _TINY
    return clip / (scale * ((values / scale) ** 2).sum().sqrt()).clamp(min=clip)


def _loss(logit: Tensor, correct: Tensor) -> Tensor:
    """Sum `log_losses`, from the logits, as single precision cannot hold a chance so near 1."""
    logit = logit.clamp(-_SUREST_LOGIT, _SUREST_LOGIT)
    return torch.where(correct != STUDY, softplus(logit) - correct * logit, 0).sum()
