"""Where a run starts: from the last shared model, as far as the curriculum still has its names."""

from dataclasses import replace

import pandas as pd
import torch

from ebbtrace.federation.terms import Terms
from ebbtrace.model.model import Model
from ebbtrace.model.parameters import OFF


def may_follow(last: Model, terms: Terms) -> bool:
    """Say whether to start from `last`. Un-noised values would show through a private run."""
    return terms.budget is None or last.privacy.kind == "private"


def carried_over(last: Model, untrained: Model) -> Model:
    """Give `untrained` the values that `last` has, matching concepts and items by name."""
    model, old, new = (
        replace(untrained, vector=untrained.vector.clone()),
        last.curriculum,
        untrained.curriculum,
    )
    concepts = torch.tensor(pd.Index(old.concepts).get_indexer(pd.Index(new.concepts)))
    items = torch.tensor(pd.Index(old.items).get_indexer(pd.Index(new.items)))
    places = {"concept": concepts, "factor": concepts, "item": items}
    known = last.parameters
    for name, values in model.parameters.items():
        block = model.layout.blocks[name]
        if (place := places.get(block.kind)) is not None:
            # A factor keeps its random start too: at 0, it would have no gradient.
            values[place >= 0] += known[name][place[place >= 0]]
        elif (known[name] > OFF).all():  # What an older format lacked begins anew.
            values.copy_(known[name])
    return model
