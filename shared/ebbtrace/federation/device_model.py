"""A shared model as a gateway passes it on. It holds values alone, since graphs are code."""

import base64
import json
from typing import Any

from torch import Tensor

from ebbtrace.lessons.carried import item_values, learned_weights
from ebbtrace.model.model import Model

VERSION = 1
_FORMAT = "ebbtrace-device-model"


def device_model(model: Model, federation: str, run: str) -> bytes:
    """Give what a bundle's `with_model` takes, to behave as an export of `model` would.

    `federation` is the invitation's fingerprint. A device takes no `run` that sorts before its own.
    """
    model = model.redacted()
    document = {
        "format": _FORMAT,
        "version": VERSION,
        "federation": federation,
        "run": run,
        **labels_of(model),
        "has_readout": model.readout is not None,
        "weights": {name: _packed(value) for name, value in learned_weights(model).items()},
        "items": _packed(item_values(model)),
    }
    return json.dumps(document, separators=(",", ":")).encode()


def labels_of(model: Model) -> dict[str, Any]:
    """Give what a bundle's manifest and a passed-on model both say of `model`."""
    return {
        **model.architecture.model_dump(),
        "curriculum": model.curriculum.fingerprint(),
        "privacy": model.privacy.model_dump(),
        "verdict": {part: model.support(part).model_dump() for part in ("forgetting", "transfer")},
    }


def _packed(values: Tensor) -> dict[str, object]:
    content = values.numpy(force=True).astype("<f4").tobytes()
    return {"shape": list(values.shape), "float32": base64.b64encode(content).decode()}
