"""What models say of transfer and forgetting, side by side and beside a cohort's truth."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ebbtrace.analysis.inspection import inspect
from ebbtrace.model.model import Model
from ebbtrace_simulations.cohorts.generator import Cohort


def findings(models: Mapping[str, Model], cohort: Cohort | None) -> dict[str, dict[str, Any]]:
    """Give each model's verdict, and the edges and rates that it supports. `true` is the truth."""
    found: dict[str, dict[str, Any]] = {}
    if cohort:
        names = cohort.concepts
        found["true"] = {
            "edges": [[names[j], names[i]] for i, j in np.argwhere(cohort.transfer) if i != j],
            "forgetting": dict(zip(names, cohort.forgetting.tolist(), strict=True)),
        }
    for name, model in models.items():
        seen = inspect(model)
        rates = seen["forgetting"] if model.support("forgetting").supported else None
        found[name] = {
            "edges": [list(edge) for edge in seen["edges"]],
            "forgetting": rates and dict(zip(seen["concepts"], rates, strict=True)),
            "verdict": seen["verdict"],
        }
        if cohort and seen["forgetting"] and seen["concepts"] == cohort.concepts:
            f1, rate_error = cohort.recovery(seen)
            found[name] |= {"f1": f1, "rate_error": rate_error if rates else None}
    return found
