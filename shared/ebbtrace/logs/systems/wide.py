"""The one reader of tables that have a row for each attempt, and columns for each question."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from ebbtrace import limits
from ebbtrace.arrays import Flags, Integers
from ebbtrace.errors import NoAnswersError
from ebbtrace.logs.export import FILE_NAME, Export
from ebbtrace.logs.formats.column import Cells, Column, one_name
from ebbtrace.logs.formats.header import Sought
from ebbtrace.logs.formats.roles import named_heading, plain
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.formats.texts import Texts
from ebbtrace.logs.pasted import refuse_pasted_copy
from ebbtrace.logs.systems.layout import Attempts, Layout, Marks, Question, matching
from ebbtrace.logs.systems.marks import read_question, scores_of
from ebbtrace.logs.systems.people import choose_learner, with_name

_ASSIGNMENT_ID = re.compile(r"(?<=.) \(\d+\)$")
_ADDED_QUESTION = re.compile(r"[^\d].*\D\s+/ ?\d+")
_SUMMARY = (
    r"(?i)((class|group|overall|grand) )?"
    r"(average|avg\.?|mean|median|highest|lowest|totals?|% correct)( marks?| scores?)?:?"
)
_FIRST_VERSION = ("", "A", "1")


def read(layout: Layout, table: Table, sought: Sought, out_of: float | None) -> Export:
    if not len(table.rows):
        raise NoAnswersError(f"{table.name} has column names but no answers.")
    attempts = Attempts(layout, table, sought, out_of, layout.marks(table.headings))
    _find_roles(attempts)
    layout.prepare(attempts)
    # Mean is also a surname, but someone who has it has an id too.
    ids = attempts.column(*layout.ids)
    has_id = ~ids.is_empty() & ~ids.says(_SUMMARY) if ids else np.False_
    attempts.left_out["an average or a total for a name"] = attempts.labelled(_SUMMARY) & ~has_id
    choose_learner(attempts)
    attempts.marks = _told_apart(attempts.marks)
    attempts.questions = [read_question(attempts, *each) for each in attempts.marks.items()]
    layout.finish(attempts)
    has_no_marks = np.isnan([question.points for question in attempts.questions]).all(axis=0)
    attempts.is_layout |= has_no_marks & attempts.table.column(attempts.roles["learner"]).is_empty()
    _mention_other_columns(attempts, table)
    return _lengthened(attempts)


def _find_roles(attempts: Attempts) -> None:
    layout, chosen = attempts.layout, attempts.sought.chosen
    table, name = with_name(attempts.table, layout.roles.get("name", ""))
    table = attempts.table = table.with_joins(chosen.values())
    roles = {role: matching(table.headings, form) for role, form in layout.roles.items()}
    roles |= {"name": name}
    roles |= {
        r: own and named_heading(table.name, table.headings, own) for r, own in chosen.items()
    }
    attempts.roles = {role: heading for role, heading in roles.items() if heading}
    attempts.keys = list(filter(None, map(attempts.column, layout.attempt or ())))


def _is_unscored(question: Question, attempts: Attempts, in_play: Flags) -> Flags:
    """Mark where a question is worth no points, as a pledge is, or a form's one for the name."""
    is_role = plain(question.marks.name) in map(plain, attempts.roles.values())
    unscored = (question.maximum <= 0) | (is_role & np.isnan(question.points))
    # A bubble sheet is padded with questions that the quiz does not have.
    is_padding = "maximum" in question.beside and not attempts.layout.is_course
    if unscored[in_play].all() and in_play.any() and not (is_role or is_padding):
        attempts.unread[question.marks.name] = "no points to gain"
    return unscored


def _mention_other_columns(attempts: Attempts, table: Table) -> None:
    """Name each column that is not accounted for, and could hold marks."""
    layout, asked = attempts.layout, {marks.name for marks in attempts.marks.values()}
    roles = {part for heading in attempts.roles.values() for part in (heading, *heading.split("+"))}
    accounted = attempts.known | roles | attempts.unread.keys()
    reason = "no maximum mark in the heading" if layout.is_typed else "no marks that can be read"
    in_play = attempts.in_play()
    for place, heading in enumerate(table.headings):
        # A teacher may have added a question of her own to an export.
        is_added = _ADDED_QUESTION.fullmatch(heading) and not any(heading in each for each in asked)
        is_known = heading and re.fullmatch(layout.others, plain(heading)) and not is_added
        if heading in accounted or is_known:
            continue
        if not table.column_at(place).has_no_value()[in_play].all():
            attempts.unread[heading or f"column {place + 1}"] = reason


def _lengthened(attempts: Attempts) -> Export:
    """Give each question of each attempt a row."""
    layout, table, questions = attempts.layout, attempts.table, attempts.questions
    limits.check_shape(table.name, rows=len(table.rows) * len(questions))
    in_play = attempts.in_play()
    is_unscored = np.array([_is_unscored(each, attempts, in_play) for each in questions])
    row, place = np.nonzero(~(is_unscored | attempts.is_layout).T)
    if not len(row):
        raise NoAnswersError(f"{table.name} has no attempt at a question that is worth points.")

    def of_rows(column: Column) -> Column:
        return column.select(row)

    def of_questions(texts: list[str]) -> Column:
        codes, distinct = Texts.of(texts).numbered()
        used = Column(table.name, "", distinct, codes, codes).select(place)
        return Column.of(table.name, "", used, table.rows[row])

    def of_both(role: str) -> Column:
        absent = questions[0].column.filled("")
        return Column.stacked([each.beside.get(role, absent) for each in questions], place, row)

    headings = {*attempts.roles.values(), table.find("date") or ""}
    columns = {heading: of_rows(table.column(heading)) for heading in sorted(headings - {""})}
    roles = {role: heading for role, heading in attempts.roles.items() if role != "version"}
    names = of_questions([question.marks.name for question in questions])
    if any("wording" in question.beside for question in questions):
        names = Column.combined([of_both("wording"), names], lambda own, n: _tidied(own) or n)
    if version := attempts.roles.get("version"):
        names = Column.combined([names, columns[version]], _with_version)
    if any("time" in question.beside for question in questions) and "time" not in roles:
        roles["time"], columns["(time)"] = "(time)", of_both("time")

    quiz = _quizzes(attempts, names, columns)
    items = names
    if not (layout.is_course or layout.has_global_items):
        is_own = "concept" in roles and "concept" not in attempts.sought.chosen
        topic = columns[roles["concept"]] if is_own else names.filled("")
        items = Column.combined(
            [quiz, topic, names], lambda q, t, n: f"{q}: {t} {n}" if t else f"{q}: {n}"
        )
    scores = np.array([scores_of(each, attempts, in_play) for each in questions])[place, row]
    codes, values = pd.factorize(scores, use_na_sentinel=False)
    written = Texts.of([str(value) for value in values.tolist()])
    added = {"item": "(question)", "correct": "(score)", "quiz": quiz.heading}
    columns |= {
        "(question)": items,
        "(score)": names.holding(written, codes),
        quiz.heading: quiz,
    }
    left_out = {reason: rows[row] for reason, rows in attempts.left_out.items()}
    for reason in sorted({reason for question in questions for reason in question.left_out}):
        marked = [each.left_out.get(reason, np.zeros_like(in_play)) for each in questions]
        left_out[reason] = np.array(marked)[place, row]

    time = columns.get(roles.get("time", "")) if attempts.sought.chosen.get("time") != "" else None
    asked = names if layout.attempt is not None and time else items
    key = [asked, *map(of_rows, attempts.keys)]
    turn = _turns(attempts, [columns[roles["learner"]], *key], time, row, codes)
    identity, identities = Texts.in_lines([column.by_row() for column in (*key, turn)]).numbered()
    cells: dict[int, Cells] = dict(enumerate(columns.values()))
    return Export(
        replace(table, headings=list(columns), cells=cells, rows=table.rows[row]),
        roles | added,
        left_out,
        has_global_ids=False,
        system=layout.system,
        question=names,
        identity=asked.holding(identities, identity),
        unread=attempts.unread,
        notes=tuple(attempts.notes),
    )


def _quizzes(attempts: Attempts, names: Column, columns: dict[str, Column]) -> Column:
    layout, title = attempts.layout, attempts.table.title
    if layout.is_course:
        bare = names.mapped(lambda name: _ASSIGNMENT_ID.sub("", name))
        return replace(bare if layout.has_global_items else names, heading="(quiz)")
    title = one_name(re.sub(f"(?<=.)(?:{layout.ending})$", "", title))
    if heading := attempts.roles.get("quiz"):
        return columns[heading].mapped(lambda name: _tidied(name) or title)
    return replace(names.filled(title), heading=FILE_NAME)


def _turns(
    attempts: Attempts, key: list[Column], time: Column | None, row: Integers, scores: Integers
) -> Column:
    """Number the answers that nothing else tells apart, as with two attempts in one minute.

    The count starts again where another export was pasted below, so that its copies are known.
    """
    entries = Column.keys([*key, *filter(None, [time])])
    if np.diff(np.sort(entries)).all():
        return key[0].filled("0")
    rows = pd.DataFrame({"entry": entries, "part": attempts.table.part()[row], "score": scores})
    if time is None:
        refuse_pasted_copy(key[0], rows["part"].to_numpy(), entries * (scores.max() + 1) + scores)
        rows["part"] = 0
    is_single: Flags = attempts.is_single[row]
    if time is not None:
        is_single = is_single | time.says(r".*:\d\d:([1-5]\d|0[1-9]).*")
    is_new = ~(rows.duplicated() & is_single)
    turn = is_new.groupby([rows["entry"], rows["part"]]).cumsum() - 1
    turn = turn.where(is_new, turn.groupby([rows[name] for name in rows]).transform("first"))
    return Column.of(key[0].source, "", turn, key[0].rows)


def _with_version(name: str, version: str) -> str:
    """Another version of a paper has its questions in another order."""
    return name if version in _FIRST_VERSION else f"{name} (key {version})"


def _tidied(wording: str) -> str:
    return " ".join(one_name(wording).split())


def _told_apart(columns: dict[int, Marks]) -> dict[int, Marks]:
    """Number the questions that share their wording."""
    seen, named = Counter[str](), {}
    for place, marks in columns.items():
        name = _tidied(marks.name)
        seen[name] += 1
        named[place] = marks._replace(name=name if seen[name] == 1 else f"{name} ({seen[name]})")
    return named
