"""Everything that is claimed of a GPU, checked and timed in one run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import torch

from ebbtrace.analysis.prediction import chances
from ebbtrace.choices import SchemeName
from ebbtrace.engine.choice import engine_name, using_engine
from ebbtrace.errors import InputError, RunError
from ebbtrace.logs.reader import read_log
from ebbtrace.model.architecture import Architecture
from ebbtrace.progress import logger
from ebbtrace.training.fitting import fit
from ebbtrace.training.metrics import score
from ebbtrace.training.objective import loss_gradient
from ebbtrace_simulations.bench.epoch import bench_epoch
from ebbtrace_simulations.bench.rounds import bench_cohort
from ebbtrace_simulations.bench.workload import seconds, workload
from ebbtrace_simulations.cohorts.generator import generate_cohort

_EPOCH_ANSWERS, _EPOCH_CONCEPTS = 104, 39
_CLIENT_ANSWERS, _ROUNDS = 10, 3
_TOLERANCE = 1e-3


def bench_gpu(device: str, clients: int, seed: int) -> dict[str, Any]:
    """The epoch and the fit have a fortieth and a two-hundredth as many learners as `clients`."""
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise InputError("Torch sees no CUDA GPU here. Check the driver, and torch's build.")
    name = torch.cuda.get_device_name(device) if device.startswith("cuda") else device
    facts: dict[str, Any] = {"device": name, "engine": engine_name(device)}
    parts: dict[str, Callable[[], object]] = {
        "gradient_error": partial(_check, device, seed),
        "epoch": partial(_epoch, device, max(clients // 40, 2), seed),
        "fit": partial(_fit, device, max(clients // 200, 10), seed),
        "clients": partial(bench_cohort, clients, _CLIENT_ANSWERS, _ROUNDS, device, seed),
    }
    # Each result is said at once, so that a later failure does not lose it.
    for part, work in parts.items():
        facts[part] = work()
        logger.info("%s: %s", part, facts[part])
    return facts


def _check(device: str, seed: int) -> float:
    """Compare gradients with the definition's in double precision, and see that they repeat."""
    errors = []
    for scheme, concepts in zip(get_args(SchemeName), (_EPOCH_CONCEPTS, 5, 600), strict=True):
        model, histories = workload(200, 100, concepts, seed)
        model = replace(model, architecture=Architecture(scheme=scheme, bound=0))
        with using_engine("reference"):
            wanted = loss_gradient(model, model.vector.double(), histories)
        model = replace(model, vector=model.vector.to(device))
        found, again = (loss_gradient(model, model.vector, histories) for _ in range(2))
        errors.append(float((found.cpu() - wanted).norm() / wanted.norm()))
        if not (errors[-1] < _TOLERANCE and torch.equal(found, again)):
            raise RunError(
                f"Under the {scheme} scheme the gradient is off by {errors[-1]:.1e}, or does not "
                "repeat. Use --engine reference on this device."
            )
    return max(errors)


def _epoch(device: str, learners: int, seed: int) -> dict[str, Any]:
    found = bench_epoch(learners, _EPOCH_ANSWERS, _EPOCH_CONCEPTS, device, seed, pairs=3)
    return {**found["seconds"], "speedup": found["speedup"], "answers": found["answers"]}


def _fit(device: str, learners: int, seed: int) -> dict[str, Any]:
    log, models = read_log(generate_cohort(learners, seed=seed).log), []
    elapsed = seconds(lambda: models.append(fit(log, device=device, seed=seed)))
    models.append(fit(log, seed=seed))
    here, on_cpu = (score(log.correct, chances(model, log))["log_loss"] for model in models)
    return {"seconds": elapsed, "answers": len(log), "log_loss": here, "log_loss_on_cpu": on_cpu}
