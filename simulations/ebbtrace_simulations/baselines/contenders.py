"""The models that `compare` knows, each trained and timed in the same way."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

from ebbtrace.analysis.bkt import fit_bkt
from ebbtrace.analysis.prediction import chances
from ebbtrace.arrays import Floats
from ebbtrace.engine.encoding import has_rests
from ebbtrace.logs.log import Log
from ebbtrace.model.architecture import choose_architecture
from ebbtrace.model.model import Model
from ebbtrace.training.fitting import curriculum_for, fit, fit_log
from ebbtrace_simulations.baselines.attention import fit_attention
from ebbtrace_simulations.baselines.best_lr import fit_best_lr
from ebbtrace_simulations.baselines.deep import Fitted
from ebbtrace_simulations.baselines.dkt import fit_dkt

_Fitted = TypeVar("_Fitted")


class Trained(NamedTuple):
    chances: Callable[[Log], Floats]
    cpu_seconds: float
    """The CPU time of training includes choosing settings, but not compiling kernels."""
    chosen: dict[str, object]
    """The settings that were chosen on validation learners."""
    model: Model | None = None
    """Our own model, whose chance for the next lesson is scored too."""


Contender = Callable[[Log, int, str], Trained]
"""A contender trains on a log, given a seed and a device."""


def _ode(log: Log, seed: int, device: str) -> Trained:
    """Train by `fit` itself: its verdict and readout shape the forecasts for new questions."""
    fit(_warm_up(log), epochs=1, device=device)
    model, seconds = timed(lambda: fit(log, seed=seed, device=device))
    return Trained(partial(chances, model), seconds, {}, model)


def _paper(log: Log, seed: int, device: str) -> Trained:
    architecture = choose_architecture(has_rests(log), "paper")
    train = partial(
        fit_log, curriculum=curriculum_for(log), architecture=architecture, seed=seed, device=device
    )
    train(_warm_up(log), epochs=1)
    model, seconds = timed(lambda: train(log))
    return Trained(partial(chances, model), seconds, {})


def _bkt(forgetting: bool, log: Log, seed: int, device: str) -> Trained:
    fit_bkt(_warm_up(log))
    bkt, seconds = timed(lambda: fit_bkt(log, forgetting=forgetting))
    return Trained(bkt.chances, seconds, {})


def _best_lr(log: Log, seed: int, device: str) -> Trained:
    regression, seconds = timed(lambda: fit_best_lr(log, seed))
    return Trained(regression.chances, seconds, {"penalty": regression.penalty})


def _deep(train: Callable[[Log, int, str], Fitted], log: Log, seed: int, device: str) -> Trained:
    fitted, seconds = timed(lambda: train(log, seed, device))
    chosen: dict[str, object] = {
        "items": bool(fitted.network.vocabulary.items),
        "rate": fitted.settings.rate,
        "epoch": fitted.epoch,
        "cpu_seconds_to_epoch": fitted.cpu_seconds,
    }
    return Trained(fitted.chances, seconds, chosen)


CONTENDERS: dict[str, Contender] = {
    "ode": _ode,
    "ode-paper": _paper,
    "bkt": partial(_bkt, False),
    "bkt-forgetting": partial(_bkt, True),
    "best-lr": _best_lr,
    "dkt": partial(_deep, fit_dkt),
    "attention": partial(_deep, fit_attention),
}
BY_DEFAULT = tuple(name for name in CONTENDERS if name != "attention")
"""Attention alone takes longer than all of these together, so it must be asked for."""
READ_STUDY = frozenset({"ode", "ode-paper", "attention"})
"""These models learn from study rows. The others are given only the answers."""


def _warm_up(log: Log) -> Log:
    """Select a few answers, whose fit compiles the kernels before the clock starts."""
    return log.select(log.is_answer & (log.is_answer.cumsum() <= 20))


def timed(fit: Callable[[], _Fitted]) -> tuple[_Fitted, float]:
    started = time.process_time()
    return fit(), time.process_time() - started
