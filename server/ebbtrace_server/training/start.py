"""Where a run starts: from the last shared model, as far as the curriculum still has its names."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd
import torch

from ebbtrace.federation.accounting import multiplier_spending
from ebbtrace.federation.terms import Terms
from ebbtrace.model.model import Model
from ebbtrace.model.parameters import OFF
from ebbtrace.names import as_listed, item_key, name_key


def may_follow(last: Model, terms: Terms) -> bool:
    """Say whether to start from `last`. A less private model would show through the new one."""
    epsilon = last.privacy.epsilon
    return terms.budget is None or (epsilon is not None and epsilon <= terms.budget.epsilon)


def noise_behind(last: Model) -> float | None:
    """Give the one noise multiplier that stands for all the private runs that made `last`."""
    epsilon, delta = last.privacy.epsilon_all_terms or last.privacy.epsilon, last.privacy.delta
    return multiplier_spending(epsilon, delta) if epsilon and delta else None


def carried_over(last: Model, like: Model) -> Model:
    """Lay the values of `last` out as `like` is, by name. What it lacks is at its centre."""
    model = replace(like, vector=like.centre())
    old, new, known = last.curriculum, like.curriculum, last.parameters
    concepts = _places(new.concepts, old.concepts, name_key)
    items = _places(new.items, old.items, item_key)
    places = {"concept": concepts, "factor": concepts, "item": items}
    for name, values in model.parameters.items():
        if (place := places.get(model.layout.blocks[name].kind)) is not None:
            values[place >= 0] = known[name][place[place >= 0]].to(values)
        elif (known[name] > OFF / 2).all():  # What an older format lacked begins anew.
            values.copy_(known[name])
    return model


def _places(names: Sequence[str], among: Sequence[str], key: Callable[[str], str]) -> torch.Tensor:
    spelling = as_listed(names, among, key)
    return torch.tensor(pd.Index(among).get_indexer(pd.Index([spelling.get(n, n) for n in names])))
