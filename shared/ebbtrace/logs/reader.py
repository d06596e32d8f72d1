"""From files, folders or DataFrames to a Log."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Real
from pathlib import Path
from typing import Unpack
from zoneinfo import available_timezones

import numpy as np
import pandas as pd

from ebbtrace.arrays import Flags, Integers
from ebbtrace.choices import DateOrder, OrderKind, ReadOptions
from ebbtrace.errors import InputError, NoAnswersError
from ebbtrace.keywords import checking_keywords
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import NO_VOTE
from ebbtrace.logs.formats.table import TableSource
from ebbtrace.logs.formats.texts import Texts
from ebbtrace.logs.joining import joined
from ebbtrace.logs.left_out import left_out
from ebbtrace.logs.linking import BY_NAME, linked
from ebbtrace.logs.log import Log
from ebbtrace.logs.one_file import Part, Statements, read_part
from ebbtrace.logs.other_tables import CLASS_LIST, OtherTableError, unless_a_class_list
from ebbtrace.logs.repeats import without_repeats
from ebbtrace.logs.schools import refuse_namesakes, refuse_shared_ids
from ebbtrace.logs.sources import Sources, listed
from ebbtrace.logs.strays import on_one_clock, refuse_stray_times
from ebbtrace.logs.topics import Topics
from ebbtrace.logs.undated import with_days
from ebbtrace.progress import logger, stage

LogSource = Sources | Log


@checking_keywords
def read_log(
    source: LogSource,
    *,
    columns: Mapping[str, str] | None = None,
    concepts: TableSource | Topics | None = None,
    date_order: DateOrder | None = None,
    out_of: float | None = None,
    order_kind: OrderKind | None = None,
    timezone: str | None = None,
) -> Log:
    """Read a log of answers, or raise an InputError that says what to change.

    `source` is a file, a folder or a DataFrame, or a list of them.
    `columns` maps a role to the source's name for it; an empty name turns the role off, and
    `school+student` joins two columns.
    `concepts` is a table that gives quizzes or items their concepts. Others keep their own.
    `date_order` says whether 03/04/2026 has its day or its month first.
    `out_of` is the full marks, for scores that do not run from 0 to 1.
    `order_kind` says whether the order is each answer's `id`, or only a `rank` such as a week.
    `timezone` is the school's, such as `Europe/Paris`, for a log whose times are in UTC.
    """
    reading = ReadOptions(
        columns=columns,
        concepts=concepts,
        date_order=date_order,
        out_of=out_of,
        order_kind=order_kind,
        timezone=timezone,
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


@stage("Reading the log")
def read_for_run(
    source: Sources,
    curriculum: Collection[str],
    private: bool,
    dating: bool = False,
    **reading: Unpack[ReadOptions],
) -> Log:
    """Read a log as `read_log` does, with its concepts spelt as in a federation's `curriculum`.

    The clip bounds what a learner changes only if their rows have no say in how anyone else's are
    read. So where `read_log` would go by what other rows hold, a `private` reading stops.
    With `dating`, files without times get a day, if others have times.
    """
    _check_options(reading)
    concepts = reading.get("concepts")
    tables, passed_over = listed(source, concepts)
    if concepts is None or isinstance(concepts, Topics):
        topics = concepts
    else:
        topics = Topics.read(concepts, curriculum).for_files(tables)
    statements = Statements()
    parts, empty = _read_each(tables, curriculum, private, reading, topics, statements)
    if len(statements.by_file) > 1:
        # A record store's pages may part an activity from its name, or from its parts.
        statements.known = [each for own in statements.by_file.values() for each in own]
        parts, empty = _read_each(tables, curriculum, private, reading, topics, statements)
    if topics and topics.rows and not any(part.is_listed for part in parts):
        logger.warning(
            "%s lists nothing in this log, such as %r. Write the names alike in both.",
            *(topics.source, max(parts[0].log.items or parts[0].log.quizzes or ["its items"])),
        )
    chosen = reading.get("columns") or {}
    by_name = str(chosen.get("learner")).strip() == BY_NAME
    if by_name and private:
        raise InputError(
            f"Names cannot link the files' learners. {NO_VOTE} Give each learner one id in every "
            "file, or name one column with --column learner=NAME."
        )
    is_named, logs = "learner" in chosen and not by_name, [part.log for part in parts]
    if by_name or not (is_named or all(part.has_global_ids for part in parts)):
        logs = linked(logs, by_name) if logs[1:] or logs[0].names else logs
    logs = with_days(logs) if dating else logs
    parts = [part._replace(log=log) for part, log in zip(parts, logs, strict=True)]
    # The later file's copy of an answer is kept, and should be one that has been given a topic.
    if logs[0].time is not None:
        parts.sort(key=lambda part: part.is_listed)
    log, order, identity, identities = _together(parts, curriculum, private, is_named)
    log = on_one_clock(log)
    if voids := statements.voids:
        stands = _not_voided(
            log, pd.Index([*identities.tolist(), ""]).take(identity), voids, private
        )
        skipped = log.skipped | ({"a voiding": int((~stands).sum())} if not stands.all() else {})
        log = replace(log.select(stands), skipped=skipped)
        order, identity = order[stands], identity[stands]
    log = without_repeats(log, order, identity, private)

    refuse_stray_times(log)
    if local := [part.log.columns for part in parts if not part.has_global_ids]:
        refuse_shared_ids(log, log.files[0] if len(parts) == 1 else "The log")
        if not is_named:
            refuse_namesakes(log, next((each for each in local if "class" in each), local[0]))
    unused = dict.fromkeys(heading for part in parts for heading in part.unused_times)
    notes = [
        f"The column {heading!r} seems to hold times, and is not used. "
        f'If it says when each answer was given, pass --column "time={heading}".'
        for heading in unused
        # Beside times that are used, or turned off, another column of them is no surprise.
        if log.time is None and "time" not in chosen
    ]
    kinds = {name: e.kind for name, e in empty.items() if isinstance(e, OtherTableError)}
    unread = {Path(name).name: "no marked answers" for name in empty if name not in kinds}
    unread |= dict.fromkeys(passed_over, "a form that is not read")
    log = replace(log, unread_files=unread, has_topics=topics is not None)
    for sentence in (*left_out(log), *notes):
        logger.warning("%s", sentence)
    notes += [f"{n} is {kinds[n]}." if n in kinds else str(error) for n, error in empty.items()]
    class_lists = tuple(name for name, kind in kinds.items() if kind == CLASS_LIST)
    return replace(log, notes=(*log.notes, *notes), class_lists=class_lists)


def _read_each(
    tables: Sequence[TableSource],
    curriculum: Collection[str],
    private: bool,
    reading: ReadOptions,
    topics: Topics | None,
    statements: Statements,
) -> tuple[list[Part], dict[str, NoAnswersError]]:
    """Give the tables that have answers, and why the rest have none."""
    parts, empty = [], dict[str, NoAnswersError]()
    for table in tables:
        try:
            with unless_a_class_list(table):
                parts.append(read_part(table, curriculum, private, reading, topics, statements))
        except NoAnswersError as error:
            empty["a DataFrame" if isinstance(table, pd.DataFrame) else str(table)] = error
    if not parts:
        raise InputError(str(min(empty.values(), key=lambda e: isinstance(e, OtherTableError))))
    return parts, empty


def _together(
    parts: Sequence[Part], curriculum: Collection[str], private: bool, learner_is_named: bool
) -> tuple[Log, Integers, Integers, Texts]:
    """Give one sorted log, the codes of each answer's order and identity, and those identities."""
    order, orders = _coded([(part.order, len(part.log)) for part in parts])
    identity, identities = _coded([(part.identity, len(part.log)) for part in parts])
    # Linking may have given two of one file's learners the same id.
    if len(parts) == 1 and all(one < other for one, other in pairwise(parts[0].log.learners)):
        return parts[0].log, order, identity, identities
    log = joined([part.log for part in parts], curriculum, private, private and learner_is_named)
    if log.time is not None:
        sequence = np.lexsort((log.time, log.learner))
    else:
        # An order that starts again in each file ranks only that file's answers.
        rank = np.append(orders.numbers(), np.nan)[order]
        rows = pd.DataFrame({"learner": log.learner, "order": order, "item": log.item})
        restarts = rows.duplicated(["learner", "order"]) & (
            ~rows.duplicated() | (log.item < 0)
        ) | np.isnan(rank)
        by_file = np.bincount(log.learner, restarts)[log.learner] > 0
        sequence = np.lexsort((np.where(by_file, 0, rank), log.learner))
    return log.select(sequence), order[sequence], identity[sequence], identities


def _coded(columns: Sequence[tuple[Column | None, int]]) -> tuple[Integers, Texts]:
    """Number the texts of columns that follow each other. A column that is absent has −1."""
    present = [column for column, _ in columns if column]
    if not present:
        return np.broadcast_to(-1, sum(length for _, length in columns)), Texts.of([])
    merged, texts = Texts.joined([column.texts for column in present]).numbered()
    starts = iter(np.cumsum([0, *(len(column.texts) for column in present)]))
    codes = [merged[c.codes + next(starts)] if c else np.full(n, -1) for c, n in columns]
    return np.concatenate(codes, dtype=np.int64), texts


def _not_voided(
    log: Log, identity: "pd.Index[str]", voids: Collection[tuple[str, str]], private: bool
) -> Flags:
    voider = identity.map({voided: actor for actor, voided in sorted(voids)})
    if private:
        own = pd.Index(log.learners).take(log.learner)
        if len(by_another := np.flatnonzero(voider.isin(log.learners) & (voider != own))):
            raise InputError(
                f"{log.place(by_another[0])}: this answer is voided by another learner. "
                f"{NO_VOTE} Delete both statements."
            )
    if voider.notna().all():
        raise InputError(f"{log.files[0]} has no answers: all of them are voided.")
    return np.asarray(voider.isna())


def _check_options(reading: ReadOptions) -> None:
    date_order, out_of, kind = map(reading.get, ("date_order", "out_of", "order_kind"))
    if date_order not in (None, "dmy", "mdy"):
        raise InputError(f"--date-order is dmy or mdy, not {date_order!r}.")
    if out_of is not None and not (isinstance(out_of, Real) and 0 < float(out_of) < np.inf):
        raise InputError(f"--out-of is a number above 0, not {out_of!r}.")
    if kind not in (None, "id", "rank"):
        raise InputError(f"--order-kind is id or rank, not {kind!r}.")
    if (zone := reading.get("timezone")) is not None and zone not in available_timezones():
        raise InputError(f"--timezone is a name such as Europe/Paris or UTC, not {zone!r}.")
