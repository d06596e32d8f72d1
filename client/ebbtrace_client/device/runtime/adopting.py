"""Putting the values of a federation's model in the place of a bundle's own."""

import base64
import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .sealing import VERSIONS, InputError, checksum

Manifest = dict[str, Any]
GraphFiles = dict[str, bytes]
_Arrays = dict[str, NDArray[Any]]
_EXPORT_AGAIN = (
    "The app needs an update: export it again, from `ebbtrace new --from` the latest shared model."
)


def adopted(
    manifest: Manifest, graphs: GraphFiles, data: bytes, run: Callable[[str, _Arrays], _Arrays]
) -> tuple[Manifest, GraphFiles] | None:
    """Give what an export of this course with the model in `data` would have, if that is new."""
    try:
        model = json.loads(data)
        if model["format"] != "ebbtrace-device-model":
            raise ValueError
        labels = _labels(model)
        if model["run"] == manifest.get("run"):
            return None
        _check_origin(manifest, model)
        if model["edition"] == manifest["edition"]:
            arrays = _arrays_in(model, _own_shapes(manifest))
        else:
            arrays = _revised(manifest, model, run)
            if labels["verdict"]["transfer"]["supported"] and not arrays["course_teaching"].any():
                labels["verdict"]["transfer"] = manifest["revision"]["no_edge"]
        graphs = _patched(manifest, graphs, arrays)
        if not model["has_readout"]:
            graphs.pop("forecast_new", None)
        typical, *known = arrays["items"].tolist()
        return manifest | labels | {
            "items": dict(zip(manifest["slots"]["items"], known, strict=True)),
            "typical_item": typical,
            "graphs": {name: checksum(graph) for name, graph in graphs.items()},
        }, graphs
    except InputError:
        raise
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError("This is not a model from a gateway, or it is damaged.") from error


def _check_origin(manifest: Manifest, model: dict[str, Any]) -> None:
    if model["run"] < manifest.get("run", ""):
        raise InputError(f"The model is older than the one in use, of run {manifest['run']}.")
    slots = manifest["slots"]
    if model["version"] != VERSIONS["model"] or slots["weights"].keys() - model["arrays"].keys():
        raise InputError(f"The model is from another version of ebbtrace. {_EXPORT_AGAIN}")
    if model["federation"] != manifest.get("federation", model["federation"]):
        raise InputError(f"The model is from another federation than the bundle's. {_EXPORT_AGAIN}")
    is_alike = all(model[name] == manifest[name] for name in ("preset", "scheme", "bound"))
    has_graphs = "forecast_new" in manifest["graphs"] or not model["has_readout"]
    if not (is_alike and has_graphs and model["clock"] in slots["clocks"]):
        raise InputError(f"The model needs other graphs than the bundle's. {_EXPORT_AGAIN}")


def _own_shapes(manifest: Manifest) -> dict[str, list[int]]:
    shapes = {name: slot["shape"] for name, slot in manifest["slots"]["weights"].items()}
    return shapes | {"items": [1 + len(manifest["items"]), len(manifest["typical_item"])]}


def _revised(
    manifest: Manifest, model: dict[str, Any], run: Callable[[str, _Arrays], _Arrays]
) -> _Arrays:
    """Take the values by name. The graph knows their places in one curriculum, and in no other."""
    revision = manifest.get("revision", {})
    if model["curriculum"] != revision.get("curriculum") or model["has_readout"]:
        raise InputError(f"The model is of another curriculum than the bundle's. {_EXPORT_AGAIN}")
    arrays = _arrays_in(model, revision["shapes"])
    return arrays | {
        name.removeprefix("own_"): own for name, own in run("revision", arrays).items()
    }


def _patched(manifest: Manifest, graphs: GraphFiles, arrays: _Arrays) -> GraphFiles:
    copies = {name: bytearray(graph) for name, graph in graphs.items()}
    for name, slot in manifest["slots"]["weights"].items():
        values = arrays[name]
        if slot["is_index"]:
            if not np.isin(values, np.arange(len(manifest["concepts"]))).all():
                raise InputError(f"The model's {name} name a concept that is not there.")
            values = values.astype("<i8")
        for graph in copies.keys() & slot["at"].keys():
            start = slot["at"][graph]
            copies[graph][start : start + values.nbytes] = values.tobytes()
    return {name: bytes(graph) for name, graph in copies.items()}


def _arrays_in(model: dict[str, Any], shapes: dict[str, list[int]]) -> _Arrays:
    return {name: _values_in(name, model["arrays"][name], shape) for name, shape in shapes.items()}


def _values_in(name: str, packed: dict[str, Any], shape: list[int]) -> NDArray[Any]:
    content = base64.b64decode(packed["float32"], validate=True)
    if packed["shape"] != shape or len(content) != 4 * math.prod(shape):
        raise InputError(f"The model's {name} have another shape than the bundle's.")
    values = np.frombuffer(content, "<f4").reshape(shape)
    if not np.isfinite(values).all():
        raise InputError(f"The model's {name} are not all finite.")
    return values


def _labels(model: dict[str, Any]) -> Manifest:
    texts = [model["federation"], model["run"], model["privacy"]["kind"]]
    flags = [model["verdict"][part]["supported"] for part in ("forgetting", "transfer")]
    if {*map(type, texts)} != {str} or {*map(type, flags)} != {bool}:
        raise TypeError
    return {name: model[name] for name in ("federation", "run", "clock", "privacy", "verdict")}
