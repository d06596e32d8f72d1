"""What a page says beside its figures."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ebbtrace.logs.left_out import left_out
from ebbtrace.logs.log import Log
from ebbtrace_client.report.wording import counted


@dataclass(frozen=True)
class Remarks:
    left_out: tuple[str, ...]
    notes: tuple[str, ...]
    is_part: bool
    """Whether the log has other learners than the page's, whom `left_out` counts too."""
    silent: tuple[str, ...] = ()
    """Those on the class list who have no answers."""
    unsure: tuple[str, ...] = ()
    """Those on the class list who cannot be told from a namesake."""
    on_lists: tuple[str, ...] = ()
    """Sentences on how the learners were matched to a class list."""
    model: str = ""
    stamp: str = ""
    """By this, `weekly` knows a page that it keeps up to date."""

    @classmethod
    def on(cls, log: Log, named: bool) -> Self:
        """Say how `log` was read. A note may quote any file, so it too needs to be `named`."""
        notes = log.notes
        if notes and not named:
            notes = (f"`ebbtrace check` gives {counted(len(notes), 'note')} on the files.",)
        # A page is passed on, and a path tells of its maker's computer.
        folders = {f"{Path(file).parent}{os.sep}" for file in log.files} - {f".{os.sep}"}
        for folder in sorted(folders, key=len, reverse=True):
            notes = tuple(note.replace(folder, "") for note in notes)
        return cls(tuple(left_out(log, named)), notes, is_part=not named)
