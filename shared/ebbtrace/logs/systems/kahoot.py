"""The sheet of raw data in a Kahoot report."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ebbtrace.logs.export import Export
from ebbtrace.logs.formats.column import Column, one_name
from ebbtrace.logs.formats.roles import plain
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.systems.layout import matching
from ebbtrace.names import name_key

# `Correct` is no score: in some versions it is a running count.
_STATUS = "correctincorrect|answerstatus"
_UNMARKED = r"(?i)\d+ (poll|survey|word cloud|open.ended|brainstorm|scale|drop pin|slide)"


def fits(headings: Sequence[str]) -> bool:
    return all(matching(headings, each) for each in ("player", "question", _STATUS))


def read(table: Table) -> Export:
    def column(pattern: str) -> Column:
        heading = matching(table.headings, pattern)
        return table.column(heading) if heading else table.column_at(0).filled("")

    # The first sheet has the game's title, and a row for the day on which it was played.
    cover = [[str(cell) for cell in row if cell != ""] for row in table.cover]
    played = next((row[1] for row in cover if row[1:] and plain(row[0]) == "playedon"), None)
    title = one_name(cover[0][0] if played and cover[0] else table.title)
    label, player, status = map(column, ("questionnumber", "player", _STATUS))
    question = Column.combined([label, column("question")], _numbered)
    # Only the seconds that an answer took tell one game from another with the same questions.
    identity = Column.combined(
        [question, column("answertimeseconds")], lambda asked, took: f"{asked}\n{took or title}"
    )
    alike = Column.keys([question, player.mapped(name_key)])
    _, first, own = np.unique(alike, return_index=True, return_inverse=True)
    player.refuse_rows(
        player.codes != player.codes[first][own],
        "is too like another player's nickname. Rename one of them.",
    )
    is_silent = column("answer").is_empty() & bool(matching(table.headings, "answer"))
    left_out = {
        "no right answer to the question": label.says(_UNMARKED),
        "no answer": is_silent | status.says("(?i)(unanswered|time).*"),
        "a repeat": pd.Index(Column.keys([player, identity, status])).duplicated(),
    }
    usual = {"learner": player.heading, "correct": status.heading, "quiz": "(game)"}
    usual |= {"item": "(question and game)"} | ({"time": "Played on"} if played else {})
    table = table.with_column(usual["item"], question.mapped(lambda asked: f"{title}: {asked}"))
    table = table.with_column("(game)", player.filled(title))
    table = table.with_column("Played on", player.filled(played or ""))
    # The other sheets only sum up this one.
    table = replace(table, other_sheets=())
    return Export(table, usual, left_out, system="Kahoot", question=question, identity=identity)


def _numbered(label: str, question: str) -> str:
    number = re.sub(r"\D.*", "", label)
    return one_name(f"{number}. {question}".strip().removeprefix(". "))
