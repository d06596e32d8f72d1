"""From one file or DataFrame to its answers, as they are written."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from ebbtrace import limits
from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.choices import ReadOptions
from ebbtrace.errors import NoAnswersError
from ebbtrace.logs.columns import SORTED_BY, find_columns, seeking
from ebbtrace.logs.concepts import RowConcepts
from ebbtrace.logs.export import BY_TITLE, FILE_NAME
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import NO_VOTE
from ebbtrace.logs.formats.table import TableSource, read_table
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace.logs.order import first_rows, read_order, refuse_restarts, tie_breakers
from ebbtrace.logs.other_tables import OtherTableError, kind_of
from ebbtrace.logs.pasted import refuse_pasted_copy
from ebbtrace.logs.schools import NO_CLASS, NO_SCHOOL, read_groups
from ebbtrace.logs.scores import read_out_of_column, read_scores
from ebbtrace.logs.spelling import refuse_two_spellings, respelt
from ebbtrace.logs.systems import recognition
from ebbtrace.logs.times import read_times, refuse_durations
from ebbtrace.logs.topics import SKIP, Topics

_NO_TABLE = "no visible table of answers"
# An intensity must fit a float32.
_MOST_INTENSITY = 1e30


class Part(NamedTuple):
    """One file's log, and what is needed to know its answers again in another."""

    log: Log
    order: Column | None = None
    identity: Column | None = None
    has_global_ids: bool = True
    unused_times: tuple[str, ...] = ()
    is_listed: bool = False
    """Whether the table of topics lists anything in this file."""


@dataclass
class Statements:
    """What xAPI files have said, even those without an answer, that bears on one another."""

    voids: set[tuple[str, str]] = field(default_factory=set)
    by_file: dict[str, Sequence[tuple[Any, ...]]] = field(default_factory=dict)
    known: Sequence[tuple[Any, ...]] = ()
    """All the files' statements, once each file has been read."""


def read_part(
    source: TableSource,
    curriculum: Collection[str],
    private: bool,
    reading: ReadOptions,
    topics: Topics | None,
    statements: Statements,
) -> Part:
    out_of, sought = reading.get("out_of"), seeking(reading, private, bool(topics))
    table = read_table(source, sought)
    if not sought.fits(table.headings) and (kind := kind_of(table.title, table.headings)):
        raise OtherTableError(table.name, kind)
    export = recognition.recognise(table, replace(sought, statements=statements.known), out_of)
    statements.voids |= export.voids
    statements.by_file |= {table.name: export.statements} if export.statements else {}
    found = find_columns(export, sought, out_of, bool(topics))
    # The cells are the largest thing in memory.
    export = replace(export, table=(table := replace(export.table, cells={})))
    notes, left_out, is_listed = export.notes, export.left_out, False
    if topics:
        asked = found | ({"question": export.question} if export.question else {})
        about, listed = RowConcepts.from_topics(topics, asked, curriculum, private)
        left_out = left_out | {f"{SKIP} for a topic": listed & about.is_empty()}
        if (is_listed := bool(listed.any())) and listed.all():
            found.pop("concept", None)
    else:
        about = RowConcepts.from_column(found.get("concept") or found["quiz"], curriculum)
        notes = (BY_TITLE, *notes) if "quiz" in found else notes

    must_agree = found.keys() - sought.chosen.keys() if private else set()
    keep, skipped = _usable_rows(found, about, left_out, must_agree)
    found = {role: column.select(keep) for role, column in found.items()}
    if "learner" in must_agree:
        refuse_two_spellings(found["learner"])
    scoring = ReadOptions(**{**reading, "out_of": None}) if export.system else reading
    log, answers = _log_of(found, about.select(keep), private, scoring, "time" in sought.chosen)

    dated = table.dated() if log.time is None and export.system in (None, "gradebook") else ()
    used = {part.strip() for name in log.columns.values() for part in (name, *name.split("+"))}
    sheets = {f"{Path(table.name).name}#{name}": _NO_TABLE for name in table.other_sheets}
    return Part(
        replace(
            log, skipped=skipped, notes=notes, unread_columns=export.unread, unread_sheets=sheets
        ),
        found["order"].select(answers) if "order" in found else None,
        export.identity and export.identity.select(keep).select(answers),
        export.has_global_ids,
        tuple(heading for heading in dated if heading not in used),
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
        utc_offset=None if offset is None else offset[answers],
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
    named, latest = ~name.is_empty(), np.full(len(learners), -1)
    latest[learner[named]] = name.codes[named]
    texts = name.texts.tolist()
    return {id_: texts[code] for id_, code in zip(learners, latest, strict=True) if code >= 0}


def _usable_rows(
    found: dict[str, Column],
    about: RowConcepts,
    left_out: dict[str, Flags],
    must_agree: Collection[str],
) -> tuple[Flags, dict[str, int]]:
    """Mark the rows that hold a whole answer, and count the others by what they lack.

    `must_agree` holds each role on which no row may outvote another.
    """
    lacks = left_out | {
        "no learner": found["learner"].is_empty(),
        "no concept": about.is_empty(),
        "no score": found["correct"].has_no_value(),
    }
    if sequence := next((role for role in SORTED_BY if role in found), None):
        lacks[f"no {sequence}"] = found[sequence].has_no_value()
    # Empty rows, and the header again where files were joined, are layout and are not counted.
    cells = [column for column in found.values() if column.heading != FILE_NAME]
    is_empty = np.logical_and.reduce([column.is_empty() for column in cells])
    is_header = np.sum([column.repeats_heading() for column in cells], axis=0, dtype=np.int8) > 1
    keep, skipped = ~is_empty & ~is_header, {}
    if is_header.any() and not sequence:
        refuse_pasted_copy(
            cells[0].select(keep), is_header.cumsum()[keep], Column.keys(cells)[keep]
        )
    for reason, is_lacking in lacks.items():
        if count := int((keep & is_lacking).sum()):
            skipped[reason] = count
            if sequence and sequence in must_agree and reason == f"no {sequence}":
                _refuse_partly_filled(sequence, found[sequence], keep)
        keep &= ~is_lacking
    if not keep.any():
        reasons = ", ".join(f"{count} with {reason}" for reason, count in skipped.items())
        raise NoAnswersError(
            f"{found['learner'].source} has no answers: its rows are {reasons or 'empty'}. "
            + (
                "Fill them in, or choose other columns with --column."
                * skipped.keys().isdisjoint(left_out)
            )
        )
    return keep, skipped


def _refuse_partly_filled(role: str, column: Column, keep: Flags) -> None:
    is_empty, heading = column.has_no_value(), column.heading.split(" + ")[-1]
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
