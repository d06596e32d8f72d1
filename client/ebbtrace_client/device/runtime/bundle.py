"""An exported model: its manifest and its graphs."""

import os
from collections.abc import Iterable
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .adopting import GraphFiles, Manifest, adopted
from .naming import item_key, matcher, name_key
from .sealing import VERSIONS, InputError, PathLike, checksum, read_file, unseal

# onnxruntime reads this when it is imported, and would otherwise report its use.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

Values = dict[str, NDArray[Any]]
_CACHED_NAMES = 2**15


class Bundle:
    """An exported model, checked and loaded. Learners and threads can share one."""

    def __init__(self, folder: PathLike) -> None:
        remedy = "Copy the whole folder that `ebbtrace export` wrote."
        sealed = read_file(path := Path(folder, "manifest.json"), remedy)
        manifest = unseal("bundle", sealed, path, remedy)
        if manifest["version"] < VERSIONS["bundle"]:
            raise InputError(
                f"{path} is from an earlier ebbtrace. Use the runtime that came in that bundle, or "
                "export the model again. Learners' states carry over."
            )
        self.id = self.exported_id = checksum(sealed.strip())
        self.places = {name: place for place, name in enumerate(manifest["concepts"])}
        self.concept_named = matcher(manifest["concepts"], name_key)
        self.item_named = lru_cache(_CACHED_NAMES)(matcher(manifest["items"], item_key))
        self.questions: dict[str, list[str]] = dict(manifest["course"]["questions"])
        """The concepts of each question, in the order of the course."""
        self.prerequisites: dict[str, list[str]] = dict(manifest["course"]["concepts"])
        """What comes before each concept, in the order of the course."""
        self._wording = dict(manifest["course"]["wording"])
        self._item_rows: dict[Any, int] = {n: row for row, n in enumerate(manifest["items"], 1)}
        graphs = {}
        for name, expected in manifest["graphs"].items():
            graphs[name] = read_file(path := Path(folder, f"{name}.onnx"), remedy)
            if checksum(graphs[name]) != expected:
                raise InputError(f"{path} is damaged, or is from another bundle. {remedy}")
        self._take_values(manifest, graphs)

    def with_model(self, data: bytes) -> "Bundle":
        """Give a bundle of this course with a gateway's model. This checks no signature."""
        if not (changed := adopted(self.manifest, self._graphs, data, self.run)):
            return self
        bundle = copy(self)
        bundle._take_values(*changed)
        bundle.id = checksum((self.exported_id + checksum(data)).encode())
        return bundle

    def _take_values(self, manifest: Manifest, graphs: GraphFiles) -> None:
        self.manifest, self._graphs = manifest, graphs
        self._items = np.array([manifest["typical_item"], *manifest["items"].values()], np.float32)
        self._sessions: dict[str, tuple[Any, list[str], list[str]]] = {}

    @property
    def verdict(self) -> dict[str, Any]:
        """Whether the model's data support `forgetting` and `transfer`, with the reasons."""
        return dict(self.manifest["verdict"])

    def wording(self, item: str | None) -> dict[str, Any] | None:
        """Give a question's `text` and its right `answers`, if the curriculum has them."""
        return self._wording.get(item and self.item_named(item))

    def is_new(self, item: str | None) -> bool:
        """Say whether nobody has answered `item`, in a bundle with a graph for such questions."""
        is_new = self._items[self._item_rows.get(item, 0), self.manifest["is_new_at"]]
        return bool(is_new) and "forecast_new" in self._graphs

    def item_values(self, items: Iterable[Any]) -> NDArray[np.float32]:
        rows = self._item_rows
        return self._items.take([rows.get(item, 0) for item in items], 0)

    def run(self, graph: str, values: Values) -> Values:
        session, inputs, outputs = self._sessions.get(graph) or self._start(graph)
        results = session.run(outputs, {name: values[name] for name in inputs})
        return dict(zip(outputs, results, strict=True))

    def _start(self, graph: str) -> tuple[Any, list[str], list[str]]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(
            self._graphs[graph], options, ["CPUExecutionProvider"]
        )
        inputs = [value.name for value in session.get_inputs()]
        self._sessions[graph] = session, inputs, [value.name for value in session.get_outputs()]
        return self._sessions[graph]


def floats(*values: float) -> NDArray[np.float32]:
    return np.array(values, np.float32)
