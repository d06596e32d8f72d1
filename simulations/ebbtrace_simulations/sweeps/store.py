"""A sweep's folder. Each finished training is filed under a digest of all that went into it."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import fields
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np

from ebbtrace.errors import InputError
from ebbtrace.storage.documents import Document
from ebbtrace.storage.outputs import check_target
from ebbtrace_simulations.federation.experiment import Rows
from ebbtrace_simulations.federation.settings import Material

TABLE, PLOT = "results.csv", "sweep.png"
_PACKAGES = "ebbtrace", "ebbtrace_client", "ebbtrace_server", "ebbtrace_simulations"
_LIBRARIES = "dp-accounting", "flwr", "numba", "numpy", "scikit-learn", "scipy", "torch"
_PROVENANCE = "row", "file", "files", "notes"
"""These fields of a log say only where it was read from."""


class Training(Document):
    key: str
    scores: dict[str, dict[str, Any]]


class Sweep(Document):
    key: str
    """The sweep that the folder's table and plot belong to."""


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=repr).encode()).hexdigest()


def material_digest(material: Material) -> str:
    def parts() -> Iterator[object]:
        for field in fields(material.answers):
            value = getattr(material.answers, field.name)
            if field.name not in _PROVENANCE:
                is_array = isinstance(value, np.ndarray)
                yield hashlib.sha256(value.tobytes()).hexdigest() if is_array else value

    return digest(*parts(), material.names.model_dump_json(), material.is_generated)


@cache
def code_digest() -> str:
    """Digest the source itself, since a version number stays the same while someone edits it."""
    folders = (Path(import_module(name).__path__[0]) for name in _PACKAGES)
    files = (path for folder in folders for path in sorted(folder.rglob("*.py")))
    source = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    return digest(source, *map(metadata.version, _LIBRARIES))


class Store:
    def __init__(self, folder: Path, key: str, force: bool) -> None:
        """Open the folder, unless that would replace the results of a sweep with another `key`."""
        self.folder, self._key = folder, key
        self._label = folder / "trainings" / "sweep.json"
        check_target(folder, force=True, folder=True)
        is_own = self._label.exists() and not force and Sweep.read(self._label).key == key
        for name in TABLE, PLOT:
            check_target(folder / name, force or is_own)

    def find(self, key: str) -> Rows | None:
        """Give a finished training's scores. One that cannot be read is simply trained again."""
        try:
            found = Training.read(self._path(key))
        except InputError:
            return None
        return found.scores if found.key == key else None

    def keep(self, key: str, scores: Rows) -> None:
        Training(key=key, scores=scores).write(self._path(key))

    def claim(self) -> None:
        """Mark the table and the plot as this sweep's, just before they are written."""
        for name in TABLE, PLOT:
            (self.folder / name).unlink(missing_ok=True)
        Sweep(key=self._key).write(self._label)

    def _path(self, key: str) -> Path:
        return self._label.with_name(f"{key[:32]}.json")
