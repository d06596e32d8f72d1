"""Compile the Triton kernels to machine code, with no GPU. The interpreter is far more lenient."""

from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from ebbtrace.engine.cuda import solver
from ebbtrace.model.architecture import Architecture
from problems import random_histories, random_model, solve

triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
    )
)
run = triton.JITFunction.run
triton.JITFunction.run = lambda *given, **options: run(*given, **options | {"warmup": True})

for scheme, concepts in ("semi-implicit", 39), ("exact", 1), ("rk4", 600):
    model = random_model(Architecture(scheme=scheme), concepts, dtype=torch.float32)
    solve(solver.logits, model, random_histories(concepts=concepts))
