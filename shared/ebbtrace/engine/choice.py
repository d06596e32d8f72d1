"""Which engine runs: the one that `--engine` or `engine=` names, or else the fastest that can."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ParamSpec, TypeVar, get_args

import torch
from torch import Tensor

from ebbtrace.choices import EngineName
from ebbtrace.engine.protocol import Engine
from ebbtrace.engine.reference import Reference
from ebbtrace.errors import InputError
from ebbtrace.keywords import checking_keywords
from ebbtrace.progress import logger

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# Kernels are imported on use, since a coordinator runs none and need not load a compiler.
_KERNELS = {"cpu": "ebbtrace.engine.cpu.engine", "cuda": "ebbtrace.engine.cuda.engine"}

named_engine: ContextVar[EngineName | None] = ContextVar("named_engine", default=None)


def engine_for(like: Tensor) -> Engine:
    """Choose the engine for tensors on the device of `like`."""
    named, device = named_engine.get(), like.device.type
    # Torch brings Triton with it on Linux, but not on Windows.
    is_default = device == "cpu" or (device == "cuda" and find_spec("triton") is not None)
    if named == "reference" or not (named or is_default):
        return Reference()
    try:
        fused: Engine = import_module(_KERNELS[device]).Fused()
    except (KeyError, ImportError) as error:
        raise InputError(f"No fused engine runs on {device}. Use --engine reference.") from error
    return fused


def may_run(stage: str, changes: list[str]) -> bool:
    """Say whether a stage's kernel may run, given the `changes` to the model since it was written.

    If not, the stage falls back to the definition with a warning. `--engine fused` is refused.
    """
    if changes:
        reason = f"The kernel for the {stage} was not written for {', '.join(changes)}."
        if named_engine.get() == "fused":
            raise InputError(f"{reason} Leave out --engine, or use --engine reference.")
        warn_once(f"{reason} That stage runs in plain torch, which is slower.")
    return not changes


@cache
def warn_once(message: str) -> None:
    logger.warning(message)


def engine_name(device: str = "cpu") -> EngineName:
    return engine_for(torch.empty(0, device=device)).name


@contextmanager
def using_engine(name: Any) -> Iterator[None]:
    """Name the engine for all that runs inside. None keeps the one that is named already."""
    if name not in (None, *get_args(EngineName)):
        raise InputError(f"--engine is fused or reference, not {name!r}.")
    before = named_engine.set(name or named_engine.get())
    try:
        yield
    finally:
        named_engine.reset(before)


def on_engine(verb: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Run a function of the public API on the engine that its keyword `engine` names."""

    @wraps(verb)
    def run(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        # A caller's no_grad or inference_mode must not reach the gradients that the verb needs.
        with using_engine(keywords.get("engine")), torch.inference_mode(False), torch.enable_grad():
            return verb(*arguments, **keywords)

    return checking_keywords(run)
