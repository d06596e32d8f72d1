"""Running the model over histories: the `reference` modules define it, and kernels make it fast.

Engines are imported on use, since a coordinator runs none and need not load a compiler.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor

from ebbtrace.engine import reference, reference_correction
from ebbtrace.engine.histories import Histories
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.correction import Network
from ebbtrace.model.dynamics import Tables

_Parts = TypeVar("_Parts", Tables, Network)


def logits(
    tables: Tables, network: Network | None, histories: Histories, architecture: Architecture
) -> Tensor:
    """Forecast every answer from those before it, with the best engine for the tables' device."""
    if tables.start.is_cpu:
        from ebbtrace.engine.cpu import correction as cpu_correction
        from ebbtrace.engine.cpu import solver as cpu

        base = cpu.logits(tables, histories, architecture)
        correct = cpu_correction.logits
    else:
        base = _solver(tables)(tables, histories, architecture)
        correct = reference_correction.logits
    return base if network is None else correct(network, histories, base, architecture.bound)


def cotangents(
    tables: Tables, network: Network | None, histories: Histories, architecture: Architecture
) -> tuple[Tensor, ...]:
    """The loss's gradient with respect to each part of `tables`, then of `network`.

    Features of time and counts could take over the work of Λ and A. So no gradient passes from
    the correction to the ODE: each answers for a summed log loss of its own.
    """
    bound = architecture.bound
    if tables.start.is_cpu:
        from ebbtrace.engine.cpu import correction as cpu_correction
        from ebbtrace.engine.cpu import solver as cpu

        base, found = cpu.pull_back(tables, histories, architecture)
        if network is None:
            return found
        return *found, *cpu_correction.pull_back(network, histories, base, bound)
    solve = _solver(tables)
    base, found = by_autograd(lambda t, h: solve(t, h, architecture), tables, histories)
    if network is None:
        return found
    correct = partial(reference_correction.logits, base=base, bound=bound)
    return *found, *by_autograd(correct, network, histories)[1]


def by_autograd(
    solve: Callable[[_Parts, Histories], Tensor], parts: _Parts, histories: Histories
) -> tuple[Tensor, _Parts]:
    """The logits that `solve` gives, and the gradient of their loss."""
    leaves = type(parts)(*(part.detach().requires_grad_() for part in parts))
    found = solve(leaves, histories)
    slopes = torch.sigmoid(found.detach()) - histories.column("correct", found)
    gradients = torch.autograd.grad(found, leaves, slopes, materialize_grads=True)
    return found.detach(), type(parts)(*gradients)


def _solver(tables: Tables) -> Callable[[Tables, Histories, Architecture], Tensor]:
    # Opt-in, as it has been run only under Triton's interpreter.
    if tables.start.is_cuda and os.environ.get("EBBTRACE_TRITON") == "1":
        from ebbtrace.engine.cuda import solver as cuda

        return cuda.logits
    return reference.logits
