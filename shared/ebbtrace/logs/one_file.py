"""From one file or DataFrame to its answers, as they are written."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ebbtrace import limits
from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.choices import ReadOptions
from ebbtrace.errors import NoAnswersError
from ebbtrace.logs.concepts import RowConcepts
from ebbtrace.logs.export import BY_TITLE, FILE_NAME, Export
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import DATE, NO_VOTE, Sought
from ebbtrace.logs.formats.roles import best_matches, find_roles, named_heading, plain
from ebbtrace.logs.formats.table import Table, TableSource, read_table
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace.logs.order import first_rows, read_order, refuse_restarts, tie_breakers
from ebbtrace.logs.other_tables import OtherTableError, kind_of
from ebbtrace.logs.schools import NO_CLASS, NO_SCHOOL, read_groups
from ebbtrace.logs.scores import read_out_of_column, read_scores
from ebbtrace.logs.spelling import refuse_two_spellings, respelt
from ebbtrace.logs.systems import recognition
from ebbtrace.logs.times import read_times, refuse_durations, time_column
from ebbtrace.logs.topics import Topics

_OPTIONAL = ("item", "time", "order", "intensity", "school", "split", "class", "name", "maximum")
_SORTED_BY = ("time", "order")
_NAMES = ("learner", "concept", "quiz", "item", "school", "class", "name")
_MAY_BE_TIMES = frozenset(
    verb + ending for verb in ("submitted", "answered", "completed") for ending in ("", "at", "on")
)

# An intensity must fit a float32.
_MOST_INTENSITY = 1e30


class Part(NamedTuple):
    """One file's log, and what is needed to know its answers again in another."""

    log: Log
    order: "pd.Series[str] | None" = None
    identity: "pd.Series[str] | None" = None
    voids: frozenset[tuple[str, str]] = frozenset()
    has_global_ids: bool = True
    unused_times: tuple[str, ...] = ()
    is_listed: bool = False
    """Whether the table of topics lists anything in this file."""


class OnlyVoidsError(NoAnswersError):
    def __init__(self, message: str, voids: frozenset[tuple[str, str]]) -> None:
        super().__init__(message)
        self.voids = voids


def read_part(
    source: TableSource,
    curriculum: Collection[str],
    private: bool,
    reading: ReadOptions,
    topics: Topics | None,
) -> Part:
    out_of = reading.get("out_of")
    chosen = {role: str(name).strip() for role, name in (reading.get("columns") or {}).items()}
    if topics and private:
        chosen["concept"] = ""
    subject = "concept" if not topics else "item" if private else "item|concept"
    extra = recognition.HEADINGS | _MAY_BE_TIMES
    sought = Sought(("learner", subject, "correct"), chosen, extra, private)
    sought = replace(sought, is_export=partial(recognition.is_export, sought=sought))
    table = read_table(source, sought)
    if not sought.fits(table.headings) and (kind := kind_of(table.title, table.headings)):
        raise OtherTableError(table.name, kind)
    export = recognition.recognise(table, sought, out_of)
    headings, found = _find_columns(export, sought, out_of, has_topics=bool(topics))
    # The cells are the largest thing in memory.
    export = replace(export, table=(table := replace(export.table, cells={})))
    if "concept" in found:
        found.pop("quiz", None)
    elif "quiz" not in found:
        found["quiz"] = replace(found["learner"].filled(table.title), heading=FILE_NAME)
    notes, is_listed = export.notes, False
    if topics:
        bare = {} if export.question is None else {"question": export.question}
        asked = found | {r: Column.of(table.name, "", c, table.rows) for r, c in bare.items()}
        about, listed = RowConcepts.from_topics(topics, asked, curriculum, private)
        if (is_listed := bool(listed.any())) and listed.all():
            found.pop("concept", None)
    else:
        about = RowConcepts.from_column(found.get("concept") or found["quiz"], curriculum)
        notes = (BY_TITLE, *notes) if "quiz" in found else notes

    must_agree = {role: headings[role] for role in found if private and role not in chosen}
    try:
        keep, skipped = _usable_rows(found, about, export.left_out, must_agree)
    except NoAnswersError as error:
        raise OnlyVoidsError(str(error), export.voids) from None
    found = {role: column.select(keep) for role, column in found.items()}
    if "learner" in must_agree:
        refuse_two_spellings(found["learner"])
    scoring = ReadOptions(**{**reading, "out_of": None}) if export.system else reading
    log, answers = _log_of(found, about.select(keep), private, scoring, "time" in chosen)

    used = {part for heading in headings.values() for part in (heading, *heading.split("+"))}
    used |= set(found["time"].heading.split(" + ")) if "time" in found else set()
    return Part(
        replace(log, skipped=skipped, notes=notes, unread_columns=export.unread),
        found["order"].by_row().take(answers) if "order" in found else None,
        None if export.identity is None else export.identity[keep].take(answers),
        export.voids,
        export.has_global_ids,
        tuple(heading for heading in table.dated if heading not in used),
        is_listed,
    )


def _log_of(
    found: dict[str, Column],
    about: RowConcepts,
    private: bool,
    reading: ReadOptions,
    time_is_named: bool,
) -> tuple[Log, Integers]:
    """Build the log, and give the row of `found` that each of its answers is from."""
    source = found["learner"].source
    learners, learner = (found["learner"] if private else respelt(found["learner"])).names()
    items, item = found["item"].names() if "item" in found else ((), np.full(len(learner), NO_ITEM))
    limits.check_names(source, items=len(items))
    if "maximum" in found:
        correct = read_out_of_column(found["correct"], found["maximum"])
    else:
        correct = read_scores(found["correct"], reading.get("out_of"), private)
    time = offset = None
    if "time" in found:
        zone = ZoneInfo(name) if (name := reading.get("timezone")) else None
        time, offset = read_times(found["time"], reading.get("date_order"), private, zone)
        if not time_is_named:
            refuse_durations(found["time"], time, learner)

    answers: Integers = np.arange(len(learner))
    if "order" in found:
        # Grouping drops the rows whose key is NaN, so study rows get a number that no score has.
        outcome = np.nan_to_num(correct, nan=-1)
        facts = {"correct": outcome, "item": item} | ({} if time is None else {"time": time})
        kind = reading.get("order_kind")
        first = first_rows(found["order"], learner, about.codes, facts, kind, private)
        about, answers = about.pooled(first), np.flatnonzero(first == answers)
    about.refuse_crowded(found.get("concept") or found.get("item") or found["quiz"])
    answers = _in_sequence(answers, learner, time, found.get("order"), private)

    concept_names, concept_sets, concept_set = about.select(answers).numbered()
    (schools, school), (classes, class_) = (
        read_groups(found[role].select(answers), none) if role in found else ((), None)
        for role, none in (("school", NO_SCHOOL), ("class", NO_CLASS))
    )
    quizzes, quiz = found["quiz"].select(answers).names() if "quiz" in found else ((), None)
    log = Log(
        learners=learners,
        concepts=concept_names,
        concept_sets=concept_sets,
        items=items,
        schools=schools,
        learner=learner[answers].astype(np.int64),
        concept_set=concept_set,
        item=item[answers].astype(np.int64),
        correct=correct[answers],
        row=found["learner"].rows[answers],
        time=None if time is None else time[answers],
        intensity=_intensities(found["intensity"])[answers] if "intensity" in found else None,
        school=school,
        is_test=_is_test(found["split"])[answers] if "split" in found else None,
        classes=classes,
        class_=class_,
        quizzes=quizzes,
        quiz=quiz,
        utc_offset=offset[answers] if offset is not None and offset.any() else None,
        files=(source,),
        names=_names(learners, learner[answers], found["name"].select(answers))
        if "name" in found
        else {},
        columns={role: column.heading for role, column in found.items()},
        merged=len(learner) - len(answers),
    )
    return log, answers


def _names(learners: tuple[str, ...], learner: Integers, name: Column) -> dict[str, str]:
    """Give each learner the name that their latest answer has."""
    named = ~name.is_empty()
    latest = pd.Series(name.codes[named]).groupby(learner[named]).last()
    return dict(
        zip((learners[i] for i in latest.index), name.texts.take(latest.to_numpy()), strict=True)
    )


def _find_columns(
    export: Export, sought: Sought, out_of: float | None, has_topics: bool
) -> tuple[dict[str, str], dict[str, Column]]:
    """Find each role's heading and column. An optional column that is empty counts as absent."""
    chosen = sought.chosen
    table = _with_joins(export.table, chosen)
    subject = _subject(export, sought, has_topics)
    required = ["learner", subject, "correct"]
    # Beside a table of topics, the concept only stands in, and so is not worth asking about.
    is_clear = subject != "item" or len(best_matches("concept", table.headings)) == 1
    optional = [*["concept"] * (is_clear or "concept" in {*chosen, *export.usual}), *_OPTIONAL]
    optional += ["quiz"] * (subject != "concept" or "quiz" in chosen)
    headings = find_roles(
        table.name,
        table.headings,
        required=required,
        optional=[role for role in optional if role not in required],
        chosen=chosen,
        usual=export.usual,
        only_usual=bool(export.system),
    )
    if not len(table.rows):
        raise NoAnswersError(f"{table.name} has column names but no answers. Add a row for each.")
    if "time" not in (*headings, *chosen) and not export.system:
        headings |= _dated(table, set(headings.values()), sought.private)
    # A column named `correct` is a share already, whatever the question was worth.
    is_points = re.search("score|point|mark", plain(headings["correct"])) and not out_of
    if "maximum" not in chosen and not is_points:
        headings.pop("maximum", None)
    found = {}
    for role, heading in headings.items():
        column = time_column(table, heading) if role == "time" else table.column(heading)
        column = column.on_one_line() if role in ("item", "name", "quiz") else column
        found[role] = column.as_ids() if role in _NAMES else column
    # A private run keeps a named time or order even if empty, or one cell would decide the sorting.
    needed = {*required, *({"quiz", *(chosen.keys() & _SORTED_BY)} if sought.private else ())}
    return headings, {
        role: column
        for role, column in found.items()
        if role in needed
        or not (column.is_empty() if role in _NAMES else column.has_no_value()).all()
    }


def _subject(export: Export, sought: Sought, has_topics: bool) -> str:
    """Name the role that must say what each answer is about."""

    def has(role: str) -> bool:
        if role in sought.chosen:
            return bool(sought.chosen[role])
        if export.system:
            return role in export.usual
        usual = export.table.find(export.usual[role]) if role in export.usual else None
        return bool(usual or best_matches(role, export.table.headings))

    roles = ("item", "concept", "quiz") if has_topics else ("concept", "quiz")
    return next(filter(has, roles), roles[0])


def _dated(table: Table, taken: set[str], private: bool) -> dict[str, str]:
    """Take a column such as `submitted` for the time, if it holds dates throughout."""
    headings = [h for h in table.headings if plain(h) in _MAY_BE_TIMES and h not in taken]
    if len(headings) != 1:
        return {}
    column = table.column(headings[0])
    is_date = column.matches(f".*(?:{DATE}).*")
    is_blank = np.all([table.column(heading).is_empty() for heading in taken], axis=0)
    throughout = (is_date[column.codes] | is_blank | column.repeats_heading()).all()
    # A private run stops at the rows without, as one of them must not decide for the rest.
    return {"time": headings[0]} if is_date.any() and (throughout or private) else {}


def _with_joins(table: Table, chosen: Mapping[str, str]) -> Table:
    for name in chosen.values():
        if "+" in name and name not in table.headings:
            parts = [named_heading(table.name, table.headings, part) for part in name.split("+")]
            table = table.with_joined(name, parts)
    return table


def _usable_rows(
    found: dict[str, Column],
    about: RowConcepts,
    left_out: dict[str, Flags],
    must_agree: dict[str, str],
) -> tuple[Flags, dict[str, int]]:
    """Mark the rows that hold a whole answer, and count the others by what they lack.

    `must_agree` holds the heading of each role on which no row may outvote another.
    """
    lacks = left_out | {
        "no learner": found["learner"].is_empty(),
        "no concept": about.is_empty(),
        "no score": found["correct"].has_no_value(),
    }
    if sequence := next((role for role in _SORTED_BY if role in found), None):
        lacks[f"no {sequence}"] = found[sequence].has_no_value()
    # Empty rows, and the header again where files were joined, are layout and are not counted.
    cells = [column for column in found.values() if column.heading != FILE_NAME]
    is_empty = np.logical_and.reduce([column.is_empty() for column in cells])
    is_header = sum(column.repeats_heading().astype(np.int8) for column in found.values()) > 1
    keep, skipped = ~is_empty & ~is_header, {}
    for reason, is_lacking in lacks.items():
        if count := int((keep & is_lacking).sum()):
            skipped[reason] = count
            if sequence in must_agree and reason == f"no {sequence}":
                _refuse_partly_filled(sequence, must_agree[sequence], found[sequence], keep)
        keep &= ~is_lacking
    if not keep.any():
        reasons = ", ".join(f"{count} with {reason}" for reason, count in skipped.items())
        raise NoAnswersError(
            f"{found['learner'].source} has no answers: its rows are {reasons or 'empty'}. "
            "Fill them in, or choose other columns with --column."
        )
    return keep, skipped


def _refuse_partly_filled(role: str, heading: str, column: Column, keep: Flags) -> None:
    is_empty = column.has_no_value()
    column.refuse_rows(
        keep & is_empty,
        f"gives no {role}, but row {column.rows[is_empty.argmin()]} has one. {NO_VOTE} Pass "
        f'--column "{role}={heading}" to leave out the rows without, '
        f"or --column {role}= to ignore the column.",
    )


def _in_sequence(
    answers: Integers, learner: Integers, time: Floats | None, order: Column | None, private: bool
) -> Integers:
    """Sort `answers` by learner, then by time, then by order. Ties stay as the file has them."""
    keys: list[Floats | Integers] = [learner[answers]]
    if time is not None:
        keys.insert(0, time[answers])
        if order is not None:
            keys = [*tie_breakers(order.select(answers)), *keys]
    elif order is not None:
        order = order.select(answers)
        keys.insert(0, read_order(order, private))
        refuse_restarts(order, keys[0], learner[answers])
    return answers[np.lexsort(keys)]


def _intensities(column: Column) -> Floats:
    amounts = np.where(column.has_no_value(), 1.0, column.numbers()[column.codes])
    is_amount = (amounts >= 0) & (amounts <= _MOST_INTENSITY)
    column.refuse_rows(~is_amount, "is not an amount. Use a plain number, from 0 to 1e30.")
    return amounts


def _is_test(column: Column) -> Flags:
    is_test = column.matches("(?i)test(ing)?")
    column.refuse(
        ~is_test & ~column.matches("(?i)train(ing)?"),
        "is not train or test. Correct it, or pass --column split= to ignore the column.",
    )
    return is_test[column.codes]
