"""From a file or a DataFrame to a Log."""

from collections.abc import Mapping

import numpy as np

from ebbtrace import limits
from ebbtrace.arrays import Flags, Floats, Integers
from ebbtrace.choices import DateOrder
from ebbtrace.errors import InputError
from ebbtrace.logs import exports
from ebbtrace.logs.concepts import RowConcepts
from ebbtrace.logs.log import NO_ITEM, Log
from ebbtrace.logs.order import first_rows, read_order, refuse_restarts
from ebbtrace.logs.schools import read_schools, refuse_shared_ids
from ebbtrace.logs.scores import read_scores
from ebbtrace.logs.spelling import respelt
from ebbtrace.logs.times import read_times, refuse_durations, time_column
from ebbtrace.tables.column import Column
from ebbtrace.tables.header import Sought
from ebbtrace.tables.roles import find_roles, named_heading
from ebbtrace.tables.table import Table, TableSource, read_table

LogSource = TableSource | Log

_OPTIONAL = ("item", "time", "order", "intensity", "school", "split")
_NAMES = ("learner", "concept", "item", "school")

# It must fit a float32.
_MOST_INTENSITY = 1e30


def read_log(
    source: LogSource,
    *,
    columns: Mapping[str, str] | None = None,
    concepts: TableSource | None = None,
    date_order: DateOrder | None = None,
) -> Log:
    """Read a log of answers, or raise an InputError that says what to change.

    `columns` maps a role to the source's name for it; an empty name turns the role off, and
    `school+student` joins two columns.
    `concepts` is a table of items and concepts, which replaces any concept column.
    `date_order` says whether 03/04/2026 has its day or its month first.
    """
    if isinstance(source, Log):
        return source
    if date_order not in (None, "dmy", "mdy"):
        raise InputError(f"--date-order is dmy or mdy, not {date_order!r}.")
    chosen = {role: str(name).strip() for role, name in (columns or {}).items()}
    required = ("learner", "concept" if concepts is None else "item", "correct")
    export = exports.recognise(read_table(source, Sought(required, chosen, exports.HEADINGS)))
    found = _find_columns(export, required, chosen)
    name, left_out, has_global_ids = export.table.name, export.left_out, export.has_global_ids
    del export  # Its cells are the largest thing in memory.
    if concepts is None:
        about = RowConcepts.from_column(found["concept"])
    else:
        about = RowConcepts.from_items(found["item"], concepts)

    keep, skipped = _usable_rows(found, about, left_out)
    found = {role: column.select(keep) for role, column in found.items()}
    about = about.select(keep)

    learners, learner = respelt(found["learner"]).names()
    items, item = found["item"].names() if "item" in found else ((), np.full(len(learner), NO_ITEM))
    limits.check_names(name, items=len(items))
    correct = read_scores(found["correct"])
    time = read_times(found["time"], date_order) if "time" in found else None
    if time is not None and "time" not in chosen:
        refuse_durations(found["time"], time, learner)

    answers: Integers = np.arange(len(learner))
    if "order" in found:
        facts = {"correct": correct, "item": item if items else None, "time": time}
        known = {name: fact for name, fact in facts.items() if fact is not None}
        first = first_rows(found["order"], learner, about.codes, known)
        about, answers = about.pooled(first), np.flatnonzero(first == answers)
    about.refuse_crowded(found["concept" if concepts is None else "item"])
    answers = _in_sequence(answers, learner, time, found.get("order"))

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


def _find_columns(
    export: exports.Export, required: tuple[str, ...], chosen: dict[str, str]
) -> dict[str, Column]:
    """Each role's column. An optional one with nothing in it counts as absent."""
    table = _with_joins(export.table, chosen)
    headings = find_roles(
        table.name,
        table.headings,
        required=required,
        optional=[role for role in ("concept", *_OPTIONAL) if role not in required],
        chosen=chosen | ({} if "concept" in required else {"concept": ""}),
        usual=export.usual,
    )
    if not len(table.rows):
        raise InputError(f"{table.name} has column names but no answers. Add a row for each.")
    found = {
        role: time_column(table, heading) if role == "time" else table.column(heading)
        for role, heading in headings.items()
    }
    return {
        role: column
        for role, column in found.items()
        if role in required or not _is_missing(role, column).all()
    }


def _with_joins(table: Table, chosen: dict[str, str]) -> Table:
    for name in chosen.values():
        if "+" in name and name not in table.headings:
            parts = [named_heading(table.name, table.headings, part) for part in name.split("+")]
            table = table.with_joined(name, parts)
    return table


def _is_missing(role: str, column: Column) -> Flags:
    return column.is_empty() if role in _NAMES else column.has_no_value()


def _usable_rows(
    found: dict[str, Column], about: RowConcepts, left_out: dict[str, Flags]
) -> tuple[Flags, dict[str, int]]:
    """The rows that hold a whole answer, and how many of the others lack what."""
    lacks = left_out | {
        "no learner": found["learner"].is_empty(),
        "no concept": about.is_empty(),
        "no score": found["correct"].has_no_value(),
    }
    if sequence := next((role for role in ("time", "order") if role in found), None):
        lacks[f"no {sequence}"] = found[sequence].has_no_value()
    # Empty rows, and the header again where files were joined, are layout and are not counted.
    is_empty = np.logical_and.reduce([column.is_empty() for column in found.values()])
    is_header = sum(column.repeats_heading().astype(np.int8) for column in found.values()) > 1
    keep, skipped = ~is_empty & ~is_header, {}
    for reason, is_lacking in lacks.items():
        if count := int((keep & is_lacking).sum()):
            skipped[reason] = count
        keep &= ~is_lacking
    if not keep.any():
        reasons = ", ".join(f"{count} with {reason}" for reason, count in skipped.items())
        raise InputError(
            f"{found['learner'].source} has no answers: its rows are {reasons or 'empty'}. "
            "Fill them in, or choose other columns with --column."
        )
    return keep, skipped


def _in_sequence(
    answers: Integers, learner: Integers, time: Floats | None, order: Column | None
) -> Integers:
    """`answers` by learner, then by time or else order. Ties stay as the file has them."""
    keys: list[Floats | Integers] = [learner[answers]]
    if time is not None:
        keys.insert(0, time[answers])
    elif order is not None:
        order = order.select(answers)
        keys.insert(0, read_order(order))
        refuse_restarts(order, keys[0], learner[answers])
    return answers[np.lexsort(keys)]


def _intensities(column: Column) -> Floats:
    amounts = np.where(column.has_no_value(), 1.0, column.numbers()[column.codes])
    is_bad = ~((amounts >= 0) & (amounts <= _MOST_INTENSITY))
    if is_bad.any():
        column.fail(int(is_bad.argmax()), "is not an amount. Use a plain number, from 0 to 1e30.")
    return amounts


def _is_test(column: Column) -> Flags:
    is_test = column.matches("(?i)test(ing)?")
    column.refuse(
        ~is_test & ~column.matches("(?i)train(ing)?"),
        "is not train or test. Correct it, or pass --column split= to ignore the column.",
    )
    return is_test[column.codes]
