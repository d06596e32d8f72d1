"""From a file or a DataFrame to a Log."""

from collections.abc import Collection, Mapping
from numbers import Real
from typing import Unpack

import numpy as np

from ebbtrace import limits
from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.choices import DateOrder, OrderKind, ReadOptions
from ebbtrace.errors import InputError
from ebbtrace.logs import exports
from ebbtrace.logs.concepts import RowConcepts
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import NO_VOTE, Sought
from ebbtrace.logs.formats.roles import find_roles, named_heading
from ebbtrace.logs.formats.table import Table, TableSource, read_table
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace.logs.order import first_rows, read_order, refuse_restarts
from ebbtrace.logs.schools import read_schools, refuse_shared_ids
from ebbtrace.logs.scores import read_scores
from ebbtrace.logs.spelling import refuse_two_spellings, respelt
from ebbtrace.logs.times import read_times, refuse_durations, time_column

LogSource = TableSource | Log

_OPTIONAL = ("item", "time", "order", "intensity", "school", "split")
_SORTED_BY = ("time", "order")
_NAMES = ("learner", "concept", "item", "school")

# An intensity must fit a float32.
_MOST_INTENSITY = 1e30


def read_log(
    source: LogSource,
    *,
    columns: Mapping[str, str] | None = None,
    concepts: TableSource | None = None,
    date_order: DateOrder | None = None,
    out_of: float | None = None,
    order_kind: OrderKind | None = None,
) -> Log:
    """Read a log of answers, or raise an InputError that says what to change.

    `columns` maps a role to the source's name for it; an empty name turns the role off, and
    `school+student` joins two columns.
    `concepts` is a table of items and concepts, which replaces any concept column.
    `date_order` says whether 03/04/2026 has its day or its month first.
    `out_of` is the full marks, for scores that do not run from 0 to 1.
    `order_kind` says whether the order is each answer's `id`, or only a `rank` such as a week.
    """
    reading = ReadOptions(
        columns=columns,
        concepts=concepts,
        date_order=date_order,
        out_of=out_of,
        order_kind=order_kind,
    )
    if not isinstance(source, Log):
        return read_for_run(source, curriculum=(), private=False, **reading)
    for option, value in reading.items():
        if value is not None and not (isinstance(value, Mapping) and not value):
            raise InputError(
                f"This log is already read, so {option}= cannot change it. "
                f"Pass {option}= to read_log when the file is read."
            )
    return source


def read_for_run(
    source: TableSource, curriculum: Collection[str], private: bool, **reading: Unpack[ReadOptions]
) -> Log:
    """Read a log as `read_log` does, with its concepts spelt as in a federation's `curriculum`.

    The clip bounds what a learner changes only if their rows have no say in how anyone else's are
    read. So where `read_log` would go by what other rows hold, a `private` reading stops.
    """
    _check_options(reading)
    concepts = reading.get("concepts")
    chosen = {role: str(name).strip() for role, name in (reading.get("columns") or {}).items()}
    if concepts is not None:
        chosen["concept"] = ""
    required = ("learner", "concept" if concepts is None else "item", "correct")
    sought = Sought(required, chosen, exports.HEADINGS, private)
    export = exports.recognise(read_table(source, sought), sought)
    headings, found = _find_columns(export, sought)
    name, left_out, has_global_ids = export.table.name, export.left_out, export.has_global_ids
    del export  # Its cells are the largest thing in memory.
    if concepts is None:
        about = RowConcepts.from_column(found["concept"], curriculum)
    else:
        about = RowConcepts.from_items(found["item"], concepts, curriculum, private)

    must_agree = {role: headings[role] for role in found if private and role not in chosen}
    keep, skipped = _usable_rows(found, about, left_out, must_agree)
    found = {role: column.select(keep) for role, column in found.items()}
    about = about.select(keep)

    if "learner" in must_agree:
        refuse_two_spellings(found["learner"])
    learners, learner = (found["learner"] if private else respelt(found["learner"])).names()
    items, item = found["item"].names() if "item" in found else ((), np.full(len(learner), NO_ITEM))
    limits.check_names(name, items=len(items))
    correct = read_scores(found["correct"], reading.get("out_of"), private)
    time = (
        read_times(found["time"], reading.get("date_order"), private) if "time" in found else None
    )
    if time is not None and "time" not in chosen:
        refuse_durations(found["time"], time, learner)

    answers: Integers = np.arange(len(learner))
    if "order" in found:
        # Grouping drops the rows whose key is NaN, so study rows get a number that no score has.
        outcome = np.nan_to_num(correct, nan=-1)
        facts = {"correct": outcome, "item": item} | ({} if time is None else {"time": time})
        kind = reading.get("order_kind")
        first = first_rows(found["order"], learner, about.codes, facts, kind, private)
        about, answers = about.pooled(first), np.flatnonzero(first == answers)
    about.refuse_crowded(found["concept" if concepts is None else "item"])
    answers = _in_sequence(answers, learner, time, found.get("order"), private)

    concept_names, concept_sets, concept_set = about.select(answers).numbered()
    schools, school = (
        read_schools(found["school"].select(answers)) if "school" in found else ((), None)
    )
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
        columns={role: column.heading for role, column in found.items()},
        skipped=skipped,
        merged=len(learner) - len(answers),
    )
    if not has_global_ids:
        refuse_shared_ids(log, name)
    return log


def _check_options(reading: ReadOptions) -> None:
    date_order, out_of, kind = map(reading.get, ("date_order", "out_of", "order_kind"))
    if date_order not in (None, "dmy", "mdy"):
        raise InputError(f"--date-order is dmy or mdy, not {date_order!r}.")
    if out_of is not None and not (isinstance(out_of, Real) and 0 < float(out_of) < np.inf):
        raise InputError(f"--out-of is a number above 0, not {out_of!r}.")
    if kind not in (None, "id", "rank"):
        raise InputError(f"--order-kind is id or rank, not {kind!r}.")


def _find_columns(
    export: exports.Export, sought: Sought
) -> tuple[dict[str, str], dict[str, Column]]:
    """Find each role's heading and column. An optional column that is empty counts as absent."""
    required, chosen = list(sought.roles), sought.chosen
    table = _with_joins(export.table, chosen)
    headings = find_roles(
        table.name,
        table.headings,
        required=required,
        optional=[role for role in ("concept", *_OPTIONAL) if role not in required],
        chosen=chosen,
        usual=export.usual,
    )
    if not len(table.rows):
        raise InputError(f"{table.name} has column names but no answers. Add a row for each.")
    found = {
        role: time_column(table, heading) if role == "time" else table.column(heading)
        for role, heading in headings.items()
    }
    # A private run keeps a named time or order even if empty, or one cell would decide the sorting.
    needed = {*required, *(chosen.keys() & _SORTED_BY if sought.private else ())}
    return headings, {
        role: column
        for role, column in found.items()
        if role in needed
        or not (column.is_empty() if role in _NAMES else column.has_no_value()).all()
    }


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
    is_empty = np.logical_and.reduce([column.is_empty() for column in found.values()])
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
        raise InputError(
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
    """Sort `answers` by learner, then by time or else order. Ties stay as the file has them."""
    keys: list[Floats | Integers] = [learner[answers]]
    if time is not None:
        keys.insert(0, time[answers])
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
