"""Federated, on-device knowledge tracing with a small ODE whose parameters mean something.

Names are imported on first use, so that `import ebbtrace` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ebbtrace.errors import InputError as InputError

if TYPE_CHECKING:
    from ebbtrace.analysis.auditing import audit as audit
    from ebbtrace.analysis.inspection import inspect as inspect
    from ebbtrace.analysis.prediction import evaluate as evaluate
    from ebbtrace.analysis.prediction import predict as predict
    from ebbtrace.logs.reader import read_log as read_log
    from ebbtrace.logs.summary import check as check
    from ebbtrace.model.file import load_model as load_model
    from ebbtrace.model.file import save_model as save_model
    from ebbtrace.model.model import Model as Model
    from ebbtrace.training.fitting import fit as fit

_MODULES = {
    "Model": "model.model",
    "audit": "analysis.auditing",
    "check": "logs.summary",
    "evaluate": "analysis.prediction",
    "fit": "training.fitting",
    "inspect": "analysis.inspection",
    "load_model": "model.file",
    "predict": "analysis.prediction",
    "read_log": "logs.reader",
    "save_model": "model.file",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"ebbtrace.{_MODULES[name]}"), name)
    if name in (elsewhere := _from_other_packages()).names:
        return elsewhere[name].load()
    raise AttributeError(f"module 'ebbtrace' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({"InputError", *_MODULES, *_from_other_packages().names})


def _from_other_packages() -> Any:
    return import_module("importlib.metadata").entry_points(group="ebbtrace.api")
