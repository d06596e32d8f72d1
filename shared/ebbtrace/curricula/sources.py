"""Which of the things given to `ebbtrace curriculum` are drafts, and whose each is."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from ebbtrace.choices import ReadOptions
from ebbtrace.curricula.draft import draft_curriculum
from ebbtrace.curricula.file import QUESTIONS, CurriculumTable
from ebbtrace.curricula.stating import HEADINGS
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.header import Sought
from ebbtrace.logs.formats.roles import best_matches, plain
from ebbtrace.logs.formats.table import TableSource, read_table
from ebbtrace.logs.log import Log
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.logs.topics import school_among, school_of_file

Drafts = TableSource | Sequence[TableSource] | Mapping[str, LogSource]
"""Drafts or logs. A mapping names each one's school."""

_LARGEST_DRAFT = 2**25
"""A larger file is taken for a log, so that it is not read twice."""
_OF_A_DRAFT = ("school", "quiz", "concept", "item", "prerequisites")
_NOTES = {"note", QUESTIONS, ""}


def one_log(paths: Sequence[Path], reading: ReadOptions) -> Log | None:
    """Read `paths` as one log, unless there are drafts among them or several folders of quizzes."""
    if any(map(_is_draft, paths)):
        return None
    are_folders = len(paths) > 1 and all(path.is_dir() for path in paths)
    if are_folders and any(read_log(paths[0], **reading).quizzes):
        return None
    return read_log(paths, **reading)


def read_drafts(
    drafts: Drafts,
    schools: Collection[str] | None,
    shared: bool,
    least_learners: int,
    reading: ReadOptions,
) -> list[CurriculumTable]:
    """Read or make each draft, and give its rows their school.

    `schools` are those of a curriculum that is being extended. A log must then be one of theirs.
    Where questions are `shared`, no school need be known.
    """
    tables, named_after = [], dict[str, str]()
    for school, source in _by_school(drafts):
        is_draft = _is_draft(source)
        if is_draft and isinstance(source, str | PathLike | pd.DataFrame):
            table = CurriculumTable.read(source)
        else:
            draft = draft_curriculum(source, least_learners=least_learners, **reading)
            table = CurriculumTable.read(draft)
        if school is None and "school" not in table.headings and not shared:
            school = _school_of(source, None if is_draft else schools)
            if (
                school
                and named_after.setdefault(school, str(source)) != str(source)
                and not schools
            ):
                raise InputError(
                    f"{named_after[school]} and {source} would both be the school {school!r}. "
                    "Name each after its school, or pass --school if they are one."
                )
        if school is not None:
            table = replace(table, rows=[row._replace(school=school) for row in table.rows])
        tables.append(table)
    if not tables:
        raise InputError("No draft was given. Give one for each school.")
    return tables


def _by_school(drafts: Drafts) -> Iterator[tuple[str | None, LogSource]]:
    """Give each draft and each folder by itself, and any other files as one log."""
    named = drafts.items() if isinstance(drafts, Mapping) else [(None, drafts)]
    for school, given in named:
        if isinstance(given, str | PathLike | pd.DataFrame | Log):
            yield school, given
            continue
        files = []
        for source in given:
            if _is_draft(source) or (school is None and _is_folder(source)):
                yield school, source
            else:
                files.append(source)
        if files:
            yield school, files


def _school_of(source: LogSource, schools: Collection[str] | None) -> str:
    if schools is not None and not schools:
        return ""
    if isinstance(source, str | PathLike):
        path = Path(source)
        name = path.resolve().name if path.is_dir() else path.stem
        if schools is None:
            return name
        if found := school_among(name, schools) or school_of_file(str(path), schools):
            return found
    known = f" The curriculum has {', '.join(schools)}." if schools else ""
    raise InputError(
        f"Whose quizzes are these?{known} Pass --school NAME, or draft each school's by itself. "
        "In Python, give a dict from each school's name to its draft."
    )


def _is_folder(source: LogSource) -> bool:
    return isinstance(source, str | PathLike) and Path(source).is_dir()


def _is_draft(source: LogSource) -> bool:
    """A draft gives concepts, and has nothing to say who answered or how well."""
    if not isinstance(source, str | PathLike | pd.DataFrame) or _is_folder(source):
        return False
    is_file = not isinstance(source, pd.DataFrame) and Path(source).is_file()
    if is_file and Path(str(source)).stat().st_size > _LARGEST_DRAFT:
        return False
    try:
        headings = read_table(source, Sought(["concept"])).headings
    except InputError:
        return False  # The log's reader knows more layouts, and says what is wrong with the rest.
    others = [h for h in headings if not any(best_matches(role, [h]) for role in _OF_A_DRAFT)]
    is_log = any(best_matches(role, headings) for role in ("learner", "correct"))
    # A log whose columns need --column has no known learner or score, but has two unknown ones.
    unknown = set(others) - _NOTES
    all_state = all(re.fullmatch("|".join(HEADINGS.values()), plain(h)) for h in unknown)
    is_known = best_matches("prerequisites", headings) or len(unknown) < 2 or all_state
    return bool(best_matches("concept", headings) and is_known and not is_log)
