"""How the CPU kernels are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ebbtrace.progress import stage

_Function = TypeVar("_Function", bound=Callable[..., Any])

# These files hold the kernels, and the model whose constants they take in.
_FILES = [*Path(__file__).parent.glob("*.py"), *Path(__file__).parents[2].glob("model/*.py")]
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_FILES))).hexdigest()[:12]


def _compiler(**options: bool) -> Callable[[_Function], _Function]:
    # Kernels allocate nothing, so reference counting (_nrt) would only slow their loops.
    decorate = njit(nogil=True, error_model="numpy", _nrt=False, fastmath={"contract"}, **options)
    return cast(Callable[[_Function], _Function], decorate)


def compiled(function: _Function) -> _Function:
    """Compile a kernel, and cache it on disk."""
    # Numba renews a kernel only when its own file changes, though it takes in code and constants
    # from others. The name is part of the key, so with this an upgrade never runs a stale one.
    function.__qualname__ += f"_{_SOURCES}"
    kernel: Any = _compiler(cache=True)(function)
    kernel.compile = stage("Preparing the kernels, which is slow only the first time")(
        kernel.compile
    )
    return cast(_Function, kernel)


def called(function: _Function) -> _Function:
    """Compile a part of a kernel, which only compiled code calls."""
    return _compiler(no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


def inlined(function: _Function) -> _Function:
    """Compile a helper that is inlined into each kernel that calls it."""
    return _compiler(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


def plain(array: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """Give a contiguous, writable array of this type, as any other kind would compile anew."""
    return np.require(array, dtype, ["C", "W"])
