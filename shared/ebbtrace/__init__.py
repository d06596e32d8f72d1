"""Federated, on-device knowledge tracing with a small ODE whose parameters mean something.

Names are imported on first use, so that `import ebbtrace` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ebbtrace.errors import InputError as InputError

if TYPE_CHECKING:
    from ebbtrace.auditing import audit as audit
    from ebbtrace.fitting import fit as fit
    from ebbtrace.inspection import inspect as inspect
    from ebbtrace.logs.reader import read_log as read_log
    from ebbtrace.logs.summary import check as check
    from ebbtrace.model import Model as Model
    from ebbtrace.model_file import load_model as load_model
    from ebbtrace.model_file import save_model as save_model
    from ebbtrace.prediction import evaluate as evaluate
    from ebbtrace.prediction import predict as predict

_MODULES = {
    "Model": "model",
    "audit": "auditing",
    "check": "logs.summary",
    "evaluate": "prediction",
    "fit": "fitting",
    "inspect": "inspection",
    "load_model": "model_file",
    "predict": "prediction",
    "read_log": "logs.reader",
    "save_model": "model_file",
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
