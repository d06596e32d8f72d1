"""The values of a model that a device carries: its graphs' weights, and a row for each item."""

import torch
from torch import Tensor

from ebbtrace.lessons.course import Course, readout_of
from ebbtrace.model import correction
from ebbtrace.model.dynamics import Tables, axes_of, item_tables
from ebbtrace.model.model import Model

ITEM_TABLES = tuple(name for name, axes in axes_of(Tables).items() if "item" in axes)
ITEM_EASE, ITEM_IS_NEW, ITEM_TRAITS = range(len(ITEM_TABLES), len(ITEM_TABLES) + 3)
"""The columns of an item's values that follow its tables."""


def learned_weights(model: Model) -> dict[str, Tensor]:
    """Name the constants that training can change. Any of integers holds places of concepts."""
    readout, model = readout_of(model), with_spare_concept(model)
    is_known = torch.tensor([name in readout.concepts for name in model.curriculum.concepts])
    course, blocks = Course.of(model, readout, is_known), model.layout.blocks
    return {
        f"course_{name}": table.float() if table.is_floating_point() else table
        for name, table in course._asdict().items()
    } | {
        f"model_{name}": (value[:0] if blocks[name].kind == "item" else value).float()
        for name, value in model.parameters.items()
    }


def with_spare_concept(model: Model) -> Model:
    """Add the typical concept that unknown ones copy. It does not count towards the limit."""
    names = model.curriculum.concepts
    spare = max(names, key=len) + "1"
    return model.laid_out_as(model.curriculum.model_copy(update={"concepts": (*names, spare)}))


def item_values(model: Model) -> Tensor:
    """[1 + I, n] The graphs' input `item`, for a typical item and then each of the model's."""
    tables = item_tables(model.parameters)
    eases, names = readout_of(model).items, model.curriculum.items
    known = model.known_items() if model.readout else set(names)
    own = [[0, 1], *([eases.get(name, 0), name not in known] for name in names)]
    columns = [*(tables[name][:, None] for name in ITEM_TABLES), torch.tensor(own).float()]
    if model.architecture.bound:
        columns.append(correction.item_traits(model.parameters))
    return torch.cat(columns, dim=1)
