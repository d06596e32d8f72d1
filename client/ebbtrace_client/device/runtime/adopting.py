"""Putting the values of a federation's model in the place of a bundle's own."""

import base64
import json
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .sealing import VERSIONS, InputError, checksum

Manifest = dict[str, Any]
GraphFiles = dict[str, bytes]
_EXPORT_AGAIN = "Export the federation's latest model, and ship that bundle."


def adopted(manifest: Manifest, graphs: GraphFiles, data: bytes) -> tuple[Manifest, GraphFiles]:
    """Give the manifest and the graphs that an export of the model in `data` would have."""
    try:
        model = json.loads(data)
        _check_origin(manifest, model)
        graphs = _patched(manifest, graphs, model)
        shape = [1 + len(manifest["items"]), len(manifest["typical_item"])]
        typical, *known = _values_in("items", model["items"], shape).reshape(shape).tolist()
        return manifest | _labels(model) | {
            "items": dict(zip(manifest["slots"]["items"], known, strict=True)),
            "typical_item": typical,
            "graphs": {name: checksum(graph) for name, graph in graphs.items()},
        }, graphs
    except InputError:
        raise
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError("This is not a model from a gateway, or it is damaged.") from error


def _check_origin(manifest: Manifest, model: dict[str, Any]) -> None:
    if model["format"] != "ebbtrace-device-model":
        raise ValueError
    slots = manifest["slots"]
    if model["version"] != VERSIONS["model"] or model["weights"].keys() != slots["weights"].keys():
        raise InputError(f"The model is from another version of ebbtrace. {_EXPORT_AGAIN}")
    if model["federation"] != manifest.get("federation", model["federation"]):
        raise InputError("The model is from another federation than the bundle's.")
    if model["curriculum"] != manifest["curriculum"]:
        raise InputError(f"The model is of another curriculum than the bundle's. {_EXPORT_AGAIN}")
    is_alike = all(model[name] == manifest[name] for name in ("preset", "scheme", "bound"))
    has_graphs = "forecast_new" in manifest["graphs"] or not model["has_readout"]
    if not (is_alike and has_graphs and model["clock"] in slots["clocks"]):
        raise InputError(f"The model needs other graphs than the bundle's. {_EXPORT_AGAIN}")
    if model["run"] < manifest.get("run", ""):
        raise InputError(f"The model is older than the one in use, of run {manifest['run']}.")


def _patched(manifest: Manifest, graphs: GraphFiles, model: dict[str, Any]) -> GraphFiles:
    copies = {name: bytearray(graph) for name, graph in graphs.items()}
    for name, slot in manifest["slots"]["weights"].items():
        values = _values_in(name, model["weights"][name], slot["shape"])
        if slot["is_index"]:
            if not np.isin(values, np.arange(len(manifest["concepts"]))).all():
                raise InputError(f"The model's {name} name a concept that is not there.")
            values = values.astype("<i8")
        for graph in copies.keys() & slot["at"].keys():
            start = slot["at"][graph]
            copies[graph][start : start + values.nbytes] = values.tobytes()
    if not model["has_readout"]:
        copies.pop("forecast_new", None)
    return {name: bytes(graph) for name, graph in copies.items()}


def _values_in(name: str, packed: dict[str, Any], shape: list[int]) -> NDArray[Any]:
    content = base64.b64decode(packed["float32"], validate=True)
    if packed["shape"] != shape or len(content) != 4 * math.prod(shape):
        raise InputError(f"The model's {name} have another shape than the bundle's.")
    values = np.frombuffer(content, "<f4")
    if not np.isfinite(values).all():
        raise InputError(f"The model's {name} are not all finite.")
    return values


def _labels(model: dict[str, Any]) -> Manifest:
    texts = [model["federation"], model["run"], model["privacy"]["kind"]]
    flags = [model["verdict"][part]["supported"] for part in ("forgetting", "transfer")]
    if {*map(type, texts)} != {str} or {*map(type, flags)} != {bool}:
        raise TypeError
    return {name: model[name] for name in ("federation", "run", "clock", "privacy", "verdict")}
