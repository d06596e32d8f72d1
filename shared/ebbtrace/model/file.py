"""The `.ebb` file: safetensors, one tensor for each block of parameters, and a JSON header."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch
from pydantic import Field
from safetensors import SafetensorError

from ebbtrace import limits
from ebbtrace.errors import InputError
from ebbtrace.keywords import checking_keywords
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.curriculum import Curriculum
from ebbtrace.model.intervals import Intervals
from ebbtrace.model.model import Model, Privacy
from ebbtrace.model.parameters import Layout, format_version
from ebbtrace.model.publicity import Publicity
from ebbtrace.model.readout import Calibration, Readout
from ebbtrace.model.verdict import Verdict
from ebbtrace.storage.documents import DamagedError, Record
from ebbtrace.storage.outputs import OWNER_ONLY, PathLike, write_bytes

_HEADER_KEY = "ebbtrace"
_SHARED = "shared.ebb"
_COPY = re.compile(r"[0-9a-f-]+(-shared)?")
"""A copy is named after its run, and so its time. A school keeps other models beside them."""
_REMEDY = "Give the .ebb file that `ebbtrace fit`, `new` or a federation wrote."

ModelSource = Model | PathLike


class _Header(Record):
    version: int
    curriculum: Curriculum
    architecture: Architecture
    privacy: Privacy
    common_items: list[str]
    verdict: Verdict | None
    readout: Readout | None = None
    publicity: Publicity | None = None
    calibration: Calibration = Calibration()
    run: str | None = Field(default=None, exclude_if=lambda run: run is None)
    intervals: Intervals | None = Field(default=None, exclude_if=lambda found: found is None)
    sha256: str
    """The checksum of the tensors, taken in the order of their names."""


@checking_keywords
def save_model(model: Model, path: PathLike, mode: int | None = None) -> None:
    """Write `model` atomically over `path`. Only its owner may read one that is un-noised.

    `mode` gives the file other permissions, such as 0o640.
    """
    if mode is None:
        mode = OWNER_ONLY if model.privacy.kind == "un-noised" else 0o666
    write_bytes(path, to_bytes(model), mode)


@checking_keywords
def load_model(source: ModelSource) -> Model:
    """Read the `.ebb` file at `source`. A `Model` is returned as it is."""
    if isinstance(source, Model):
        # What was made under inference_mode can take part in no gradient, but a copy can.
        if source.vector.is_inference():
            return replace(source, vector=source.vector.clone()).with_intervals(source.intervals)
        return source
    path = Path(source)
    if path.name == _SHARED:
        return _shared_model(path)
    if not path.is_file():
        raise InputError(f"There is no model file at {path}. `ebbtrace fit` or `new` makes one.")
    return _read(path)


def _read(path: Path, remedy: str = _REMEDY) -> Model:
    _check_size(path.stat().st_size, str(path))
    return from_bytes(path.read_bytes(), str(path), remedy)


def _shared_model(path: Path) -> Model:
    """Read a federation's model, which no command can make again."""
    try:
        if not path.is_file():
            raise DamagedError(f"There is no model file at {path}.")
        return _read(path, remedy="")
    except DamagedError as error:
        if copy := last_copy(path):
            raise DamagedError(f"{error} Copy {copy} to {path}.") from error
        raise DamagedError(
            f"{error} A run gives this file to the coordinator and to each school: ask one of "
            f"them for its {_SHARED}, and put it at {path}."
        ) from error


def last_copy(shared: Path) -> Path | None:
    """Find the newest whole copy of a shared model, in the folder of runs beside it."""
    for copy in sorted(shared.with_name("runs").glob("*.ebb"), reverse=True):
        with suppress(InputError):
            # A run that was cut short has no verdict, and does not replace a whole one's model.
            if _COPY.fullmatch(copy.stem) and _read(copy).verdict:
                return copy
    return None


def to_bytes(model: Model) -> bytes:
    tensors = {name: block.cpu().float().clone() for name, block in model.parameters.items()}
    header = _Header(
        version=format_version(),
        curriculum=model.curriculum,
        architecture=model.architecture,
        privacy=model.privacy,
        common_items=sorted(model.common_items),
        verdict=model.verdict,
        readout=model.readout,
        publicity=model.publicity,
        calibration=model.calibration,
        run=model.run,
        intervals=model.intervals,
        sha256=_checksum(tensors),
    )
    return safetensors.torch.save(tensors, {_HEADER_KEY: header.model_dump_json()})


def from_bytes(content: bytes, name: str, remedy: str = _REMEDY) -> Model:
    _check_size(len(content), name)
    try:
        # Safetensors gives no metadata from bytes: a file begins with its JSON's length.
        metadata = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        fields = json.loads(metadata["__metadata__"][_HEADER_KEY])
        if fields["version"] <= format_version():
            if fields["version"] < 3:
                # That readout was of another form. The ODE's own difficulties stand in for it.
                fields["readout"] = None
            names = fields["curriculum"]
            limits.check_names(name, concepts=len(names["concepts"]), items=len(names["items"]))
            return _assemble(_Header.model_validate(fields), safetensors.torch.load(content))
    except InputError:
        raise
    except (SafetensorError, ValueError, KeyError, TypeError, RecursionError) as error:
        fault = f"{name} is not an ebbtrace model, or is damaged. {remedy}"
        raise DamagedError(fault.rstrip()) from error
    raise InputError(
        f"{name} has format version {fields['version']}, and this ebbtrace reads up to "
        f"{format_version()}. Upgrade ebbtrace."
    )


def _check_size(size: int, name: str) -> None:
    limits.refuse_over(limits.MODEL_BYTES, size, name, "bytes", "Check that it is the .ebb file.")


def _assemble(header: _Header, tensors: dict[str, torch.Tensor]) -> Model:
    sizes = header.curriculum.sizes
    layout = Layout(*sizes, header.architecture, header.version)
    found = {name: (block.shape, block.dtype) for name, block in tensors.items()}
    if found != {name: (shape, torch.float32) for name, shape in layout.shapes.items()}:
        raise ValueError("the tensors do not fit the header")
    vector = Layout(*sizes, header.architecture).migrated(tensors)
    if _checksum(tensors) != header.sha256 or not vector.isfinite().all():
        raise ValueError("the tensors have changed")
    if header.intervals and not header.intervals.fit(concepts=sizes[0]):
        raise ValueError("the intervals do not fit the concepts")
    publicity = header.publicity or _evident_publicity(header)
    findings = frozenset(header.common_items), header.verdict, header.readout, publicity
    model = Model(header.curriculum, header.architecture, vector, header.privacy, *findings)
    model = replace(model, calibration=header.calibration, run=header.run)
    return model.with_intervals(header.intervals)


def _evident_publicity(header: _Header) -> Publicity:
    """Formats 1 and 2 count no concept's learners, but may show that a curriculum lists it."""
    if header.privacy.kind == "private":
        return Publicity().listing(header.curriculum.concepts)
    pairs = header.curriculum.prerequisites or ()
    return Publicity().listing(name for pair in pairs for name in pair)


def _checksum(tensors: dict[str, torch.Tensor]) -> str:
    content = b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors))
    return hashlib.sha256(content).hexdigest()
