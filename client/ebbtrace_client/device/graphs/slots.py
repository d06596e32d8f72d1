"""Where a bundle's graphs keep the learned weights, so that a runtime can put others there."""

from collections.abc import Mapping
from typing import Any

import onnx

from ebbtrace.lessons.carried import learned_weights
from ebbtrace.model.model import Model


def slots_of(model: Model, graphs: Mapping[str, bytes]) -> dict[str, Any]:
    """Give the manifest's `slots`. Each weight is `at` an offset in every graph that uses it."""
    weights: dict[str, dict[str, Any]] = {
        name: {"shape": list(value.shape), "is_index": not value.is_floating_point(), "at": {}}
        for name, value in learned_weights(model).items()
    }
    for graph, content in graphs.items():
        for constant in onnx.load_model_from_string(content).graph.initializer:
            if constant.name in weights:
                # The record has the weight's name, so it is unique. Its values come last.
                record = constant.SerializeToString()
                end = content.index(record) + len(record)
                weights[constant.name]["at"][graph] = end - len(constant.raw_data)
    # On the clock of answers no time passes, so any graphs follow it, and its own follow days.
    timed = "log-hours" if model.architecture.clock == "log-hours" else "days"
    return {"weights": weights, "items": model.curriculum.items, "clocks": [timed, "answers"]}
