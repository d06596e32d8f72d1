"""Compile the CPU's kernels, or load them from the cache, by trying each in both precisions."""

import torch

from ebbtrace.engine.cpu import guards
from ebbtrace.engine.trial import invented
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.model import Model


def prepare(*precisions):
    built = Architecture()
    curriculum = invented(2, built, (1,))[0].curriculum
    guards.counters_fit()
    guards.marks_fit()
    for precision in precisions:
        vector = Model.untrained(curriculum, built, seed=0).vector.to(precision)
        guards.tables_fit(Model(curriculum, built, vector))
        guards.step_fits(built, vector)
        guards.correction_fits(built, vector)


if __name__ == "__main__":
    prepare(torch.float32, torch.float64)
