"""A table with a row for each answer, and what its layout says about how to read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ebbtrace.arrays import Flags
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.table import Table

BY_TITLE = "The quiz's or file's name is the concept. --concepts gives each question its own."
FILE_NAME = "(file name)"


@dataclass(frozen=True, eq=False)
class Export:
    table: Table
    usual: dict[str, str] = field(default_factory=dict)
    """This export's heading for each role is used unless the user chooses another."""
    left_out: dict[str, Flags] = field(default_factory=dict)
    """Rows that are not answers, by reason."""
    has_global_ids: bool = True

    system: str | None = None
    """The school system that wrote it, whose only roles are the `usual` ones."""
    question: Column | None = None
    """Each row's question without its quiz's name, as a table of concepts may give it."""
    identity: Column | None = None
    """With the learner and the time, this knows an answer again in a file of another name."""
    voids: frozenset[tuple[str, str]] = frozenset()
    """Pairs of who withdrew an answer, and that answer's identity."""
    statements: Sequence[tuple[Any, ...]] = ()
    """What its xAPI statements say that may bear on those of another file."""
    unread: dict[str, str] = field(default_factory=dict)
    """The columns that were left out, each with its reason."""
    notes: tuple[str, ...] = ()
