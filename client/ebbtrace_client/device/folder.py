"""Putting a bundle's folder in place: whole or not at all, and never over anything else."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ebbtrace.errors import InputError
from ebbtrace.storage.drafts import draft_of, put_folder
from ebbtrace.storage.outputs import check_target, naming, remove_leftovers, write_bytes

MANIFEST = "manifest.json"


def check_folder(out: Path, force: bool) -> None:
    remove_leftovers(out)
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
    out.parent.mkdir(parents=True, exist_ok=True)
    with naming(out), draft_of(out) as draft:
        if out.exists():
            # Whatever was put beside the old bundle, such as a learner's state, is kept.
            shutil.copytree(out, draft, symlinks=True)
        for name, content in files.items():
            (draft / name).unlink(missing_ok=True)
            write_bytes(draft / name, content)
        yield draft
        put_folder(draft, out)
