"""Putting a bundle's folder in place: whole or not at all, and never over anything else."""

import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ebbtrace.errors import InputError
from ebbtrace.storage.outputs import check_target, naming, write_bytes

MANIFEST = "manifest.json"


def check_folder(out: Path, force: bool) -> None:
    if out.is_dir() and any(out.iterdir()) and not _is_bundle(out):
        raise InputError(
            f"{out} is not a bundle, so even --force will not replace it. "
            "Give --out a new or empty folder."
        )
    check_target(out, force, folder=True)


def _is_bundle(folder: Path) -> bool:
    manifest = folder / MANIFEST
    return manifest.is_file() and b'"format":"ebbtrace-bundle"' in manifest.read_bytes()


@contextmanager
def replacing_folder(out: Path, files: Mapping[str, bytes]) -> Iterator[Path]:
    """Yield a folder of `files` to check, which replaces `out` if nothing goes wrong."""
    out = out.resolve()
    draft, old = (out.with_name(f".{secrets.token_hex(4)}.{out.name}") for _ in range(2))
    try:
        with naming(out):
            if out.exists():
                # Whatever was put beside the old bundle, such as a learner's state, is kept.
                shutil.copytree(out, draft, symlinks=True)
            for name, content in files.items():
                (draft / name).unlink(missing_ok=True)
                write_bytes(draft / name, content)
        yield draft
        if out.exists():
            out.rename(old)
        draft.rename(out)
    finally:
        if old.exists() and not out.exists():
            old.rename(out)
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)
