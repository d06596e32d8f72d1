"""The sheet of raw data in a Kahoot report."""

from collections.abc import Sequence

import pandas as pd

from ebbtrace.logs.export import Export
from ebbtrace.logs.formats.header import Sought
from ebbtrace.logs.formats.roles import plain
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.systems.wide import matching
from ebbtrace.names import name_key

# `Correct` is no score: in some versions it is a running count.
_STATUS = "correctincorrect|answerstatus"
_UNMARKED = r"(?i)\d+ (poll|survey|word cloud|open.ended|brainstorm|scale|drop pin|slide)"


def fits(headings: Sequence[str]) -> bool:
    return all(matching(headings, each) for each in ("player", "question", _STATUS))


def read(table: Table, sought: Sought) -> Export:
    def texts(pattern: str) -> "pd.Series[str]":
        heading = matching(table.headings, pattern)
        empty = pd.Series("", range(len(table.rows)), dtype="str")
        return table.column(heading).by_row() if heading else empty

    # The first sheet has the game's title, and a row for the day on which it was played.
    cover = [[str(cell) for cell in row if cell != ""] for row in table.cover]
    played = next((row[1] for row in cover if row[1:] and plain(row[0]) == "playedon"), None)
    title = (cover[0][0] if played and cover[0] else table.title).replace("|", "/")
    label = texts("questionnumber")
    question = (label.str.replace(r"\D.*", "", regex=True) + ". " + texts("question")).str.strip()
    question = question.str.replace("|", "/").str.removeprefix(". ")
    is_silent = texts("answer").eq("") & bool(matching(table.headings, "answer"))
    left_out = {
        "no right answer to the question": label.str.fullmatch(_UNMARKED).to_numpy(dtype=bool),
        "no answer": (is_silent | texts(_STATUS).str.match("(?i)unanswered|time")).to_numpy(),
    }
    added = {"item": f"{title}: " + question, "quiz": pd.Series(title, question.index)}
    if played:
        added["time"] = pd.Series(played, question.index)
    usual = {"learner": "player", "correct": matching(table.headings, _STATUS) or ""}
    # Only the seconds that an answer took tell one game from another with the same questions.
    took = texts("answertimeseconds")
    identity = question + "\n" + took.mask(took == "", title)
    player = texts("player")
    spellings = player.groupby([question, player.map(name_key)]).transform("nunique")
    table.column(matching(table.headings, "player") or "").refuse_rows(
        (spellings > 1).to_numpy(), "is too like another player's nickname. Rename one of them."
    )
    left_out["a repeat"] = (player + identity + texts(_STATUS)).duplicated().to_numpy()
    for role, cells in added.items():
        usual[role] = {"item": "(question and game)", "quiz": "(game)"}.get(role, "Played on")
        table = table.with_column(usual[role], cells)
    return Export(table, usual, left_out, system="Kahoot", question=question, identity=identity)
