"""Fine-tuning a shared model on one school's log. The result stays at the school."""

from dataclasses import replace
from typing import Unpack

import torch

from ebbtrace.logs.encoding import encode
from ebbtrace.logs.log import Log
from ebbtrace.logs.options import Reading
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.model import Model, Privacy
from ebbtrace.model_file import ModelSource, load_model
from ebbtrace.objective import Prior
from ebbtrace.parameters import Kind
from ebbtrace.training import Schedule, train

_SCHEDULE = Schedule(epochs=5, least_steps=30)
_PENALTIES: dict[Kind, float] = {"shared": 30, "concept": 30, "factor": 1000, "item": 10}


def tune(model: ModelSource, log: LogSource, *, seed: int = 0, **reading: Unpack[Reading]) -> Model:
    """Fit `model` to `log` under a prior centred on it, adding any new concepts and items."""
    return tune_log(load_model(model), read_log(log, **reading), seed, "Tuning")


def tune_log(shared: Model, log: Log, seed: int, description: str | None = None) -> Model:
    model = replace(shared.including(log.concepts, log.items), privacy=Privacy())
    # What the shared model never learned is held no tighter than in a fit from nothing.
    tight = model.layout.spread(lambda block: _PENALTIES[block.kind])
    prior = Prior(model.vector, torch.where(model.vector == 0, Prior.default(model).penalty, tight))
    histories = encode(log, model.curriculum, model.architecture.clock)
    return train(model, histories, prior, _SCHEDULE, seed, description)
