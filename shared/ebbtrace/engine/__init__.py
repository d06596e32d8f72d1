"""Running the model over histories: `reference` defines it, and the kernels make it fast."""

from torch import Tensor

from ebbtrace.architecture import Architecture
from ebbtrace.dynamics import Tables
from ebbtrace.histories import Histories


def logits(tables: Tables, histories: Histories, architecture: Architecture) -> Tensor:
    """Forecast every answer from those before it, with the best engine for the tables' device."""
    # Imported on use: a coordinator, which runs no engine, need not load a compiler.
    from ebbtrace.engine import cpu, reference

    engine = cpu.logits if tables.start.device.type == "cpu" else reference.logits
    return engine(tables, histories, architecture)
