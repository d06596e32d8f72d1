"""Removing the drafts that releases up to 0.2 left, which are `.TOKEN.NAME` and have no lock.

Such a name could be anyone's, so only the drafts of the output in hand are looked for.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from ebbtrace.storage.drafts import matching, remove

# Eight digits that read as a date are more likely a person's own copy.
_TOKEN = r"(?!20\d{6}|\d{4}20\d\d)[0-9a-f]{8}"


def sweep_unlocked(target: Path) -> None:
    pattern = re.compile(rf"\.{_TOKEN}\.{re.escape(target.name)}")
    drafts = [target.with_name(found[0]) for found in matching(target.parent, pattern)]
    if not drafts or _may_be_writing(target, drafts):
        return
    with suppress(OSError):
        manifests = [each for draft in drafts if (each := draft / "manifest.json").is_file()]
        if len(manifests) > 1 and not target.exists():
            # An export had set the old bundle aside, which may hold a user's own files.
            min(manifests, key=lambda each: each.stat().st_mtime).parent.rename(target)
        for draft in drafts:
            if not draft.is_symlink():
                remove(draft)


def _may_be_writing(target: Path, drafts: list[Path]) -> bool:
    """Say whether a process has one of the drafts open, or is another ebbtrace naming `target`."""
    import psutil

    ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            words = [] if process.pid in ours else [Path(word) for word in process.cmdline()]
            is_ebbtrace = any(word.stem == "ebbtrace" for word in words)
            if is_ebbtrace and any(word.name.endswith(target.name) for word in words):
                return True
            opened = (Path(file.path) for file in process.open_files())
            if any(path.is_relative_to(draft) for path in opened for draft in drafts):
                return True
    return False
