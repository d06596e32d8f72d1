"""xAPI statements. Those that say `answered` count, unless another has voided them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ebbtrace.logs.export import Export
from ebbtrace.logs.formats.header import NO_VOTE, Sought
from ebbtrace.logs.formats.statements import HEADINGS
from ebbtrace.logs.formats.table import Table

_USUAL = {"learner": "actor", "name": "actor name", "item": "object", "correct": "result"}


def fits(headings: Sequence[str]) -> bool:
    return list(headings) == HEADINGS


def read(table: Table, sought: Sought) -> Export:
    rows = pd.DataFrame({heading: table.column(heading).by_row() for heading in HEADINGS})
    is_answer = rows["verb"].eq("answered")
    homes = rows["actor home"].where(is_answer & rows["actor home"].ne(""))
    if "learner" not in sought.chosen:
        table.column("actor").refuse_rows(
            (homes.groupby(rows["actor"]).transform("nunique") > 1).to_numpy(),
            "is an account on two sites. If they are two people, pass "
            '--column "learner=actor home+actor". If they are one, pass --column learner=actor.',
        )
    # A statement need not repeat the name of its quiz.
    own = rows["parent name"].replace("", np.nan)
    named = own.fillna(own.groupby(rows["parent"].replace("", np.nan)).transform("first"))
    if sought.private and "concept" not in sought.chosen:
        table.column("parent").refuse_rows(
            (is_answer & own.isna() & named.notna()).to_numpy(),
            f"has its name only in other statements. {NO_VOTE} Pass --concepts.",
        )
    quiz = named.fillna(rows["parent"]).replace("", table.title).str.replace("|", "/")
    voiding = rows[rows["verb"].eq("voided")]
    return Export(
        table.with_column("(quiz)", quiz),
        _USUAL | {"quiz": "(quiz)", "time": "timestamp"},
        {"a verb other than answered": (~is_answer).to_numpy()},
        system="xAPI",
        identity=rows["statement"].mask(rows["statement"].eq(""), rows["object"]),
        voids=frozenset(zip(voiding["actor"], voiding["object"], strict=True)),
    )
