"""Reading and writing the files that carry their own format, version and checksum."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from .drafts import draft_of

VERSIONS = {"bundle": 3, "state": 3, "model": 1, "charge": 1, "kept-model": 1}
PathLike = str | os.PathLike[str]
_SEAL = b'{"sha256":"%s","content":%s}'


class InputError(ValueError):
    """A mistake in what was given. The message names the cause and the fix."""


def seal(kind: str, content: Mapping[str, object]) -> bytes:
    """Write JSON that carries its format, its version and the checksum of its own bytes."""
    labelled = {"format": f"ebbtrace-{kind}", "version": VERSIONS[kind], **content}
    body = json.dumps(labelled, separators=(",", ":"), allow_nan=False).encode()
    return _SEAL % (checksum(body).encode(), body)


def unseal(kind: str, sealed: bytes, name: object, remedy: str) -> dict[str, Any]:
    sealed = sealed.strip()
    body = sealed.partition(b'"content":')[2][:-1]
    content: dict[str, Any] = {}
    if sealed == _SEAL % (checksum(body).encode(), body):
        content = json.loads(body)
    if content.get("format") != f"ebbtrace-{kind}":
        raise InputError(f"{name} is damaged, or is not from an ebbtrace {kind}. {remedy}")
    if content["version"] > VERSIONS[kind]:
        raise InputError(
            f"{name} has format version {content['version']}, and this runtime reads up to "
            f"{VERSIONS[kind]}. Use the runtime from the newest bundle."
        )
    return content


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_file(path: Path, remedy: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). {remedy}") from error


def write_file(path: PathLike, content: bytes, replace: bool = True) -> None:
    """Write atomically and durably, for the owner's eyes only.

    Without `replace`, a file that is there already stays, and raises FileExistsError.
    """
    target = Path(path).resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"{path} cannot be written. Name a file in a folder that exists.")
    with draft_of(target) as draft:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(draft, target)
    with suppress(OSError):  # Windows cannot open a folder.
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
