"""A shared model as a gateway passes it on. It holds values alone, since graphs are code."""

import base64
import hashlib
import json
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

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
        **labels_of(model),
        "run": run,
        "has_readout": model.readout is not None,
        "arrays": {name: _packed(value) for name, value in arrays_of(model).items()},
    }
    return json.dumps(document, separators=(",", ":")).encode()


def arrays_of(model: Model) -> dict[str, Tensor]:
    """Give a bundle's weights and items, and what a bundle of another edition needs beside them."""
    ease, offset = model.calibration.ease, model.calibration.offset
    fades = model.architecture.clock != "answers" and model.support("forgetting").supported
    findings = fades, model.support("transfer").supported, ease is not None, ease or 0, offset
    return learned_weights(model) | {
        "items": item_values(model),
        "moved": pad(model.moved_items().float(), (1, 0)),
        "findings": torch.tensor(findings, dtype=torch.float32),
    }


def labels_of(model: Model) -> dict[str, Any]:
    """Give what a bundle's manifest and a passed-on model both say of `model`."""
    return {
        **model.architecture.model_dump(),
        "curriculum": model.curriculum.fingerprint(),
        "edition": hashlib.sha256(model.curriculum.model_dump_json().encode()).hexdigest(),
        **({"run": model.run} if model.run else {}),
        "privacy": model.privacy.model_dump(),
        "verdict": {part: model.support(part).model_dump() for part in ("forgetting", "transfer")},
    }


def _packed(values: Tensor) -> dict[str, object]:
    content = values.numpy(force=True).astype("<f4").tobytes()
    return {"shape": list(values.shape), "float32": base64.b64encode(content).decode()}
