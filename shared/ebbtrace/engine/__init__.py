"""Running the model over histories: `reference` defines it, and the kernels make it fast."""

import os

from torch import Tensor

from ebbtrace.architecture import Architecture
from ebbtrace.dynamics import Tables
from ebbtrace.histories import Histories


def logits(tables: Tables, histories: Histories, architecture: Architecture) -> Tensor:
    """Forecast every answer from those before it, with the best engine for the tables' device."""
    # Imported on use: a coordinator, which runs no engine, need not load a compiler.
    device = tables.start.device.type
    if device == "cpu":
        from ebbtrace.engine.cpu import logits as solve
    elif device == "cuda" and os.environ.get("EBBTRACE_TRITON") == "1":
        # Opt-in, as it has been run only under Triton's interpreter.
        from ebbtrace.engine.cuda import logits as solve
    else:
        from ebbtrace.engine import reference

        return reference.logits(tables, histories, architecture)
    return solve(tables, histories, architecture)
