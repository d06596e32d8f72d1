"""The research data sets: ASSISTments, DataShop, FORGET-SE and pyKT."""

import re

import numpy as np
import pandas as pd

from ebbtrace.logs.export import Export
from ebbtrace.logs.formats.column import as_text
from ebbtrace.logs.formats.header import NO_VOTE, Sought
from ebbtrace.logs.formats.roles import plain
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.systems import sequences

# In both of these exports `sequence_id` is the concept. Each maps to the role of its `log_id`.
_EXACTLY = {
    frozenset({"userid", "logid", "sequenceid", "correct"}): "order",  # ASSISTments 2015
    frozenset({"userid", "qid", "logid", "sequenceid", "correct"}): "time",  # FORGET-SE
}
_EXTRA = ("sequence_id", "log_id", "Problem Name", "Step Name", "Attempt At Step", "First Attempt")
HEADINGS = frozenset(map(plain, (*_EXTRA, "MiddleSchoolId", "assistment_id", *sequences.HEADINGS)))
"""These headings are needed to read an export, besides the ones that name a role."""

# DataShop keeps each tutor's own words. It counts a hint as a wrong first attempt.
_OUTCOMES = {"ok": "correct", "error": "incorrect", "bug": "incorrect", "unknown": ""}


def recognise(table: Table, sought: Sought) -> Export:
    names = frozenset(map(plain, table.headings)) - {""}
    if {"uid", "responses"} <= names:
        usual = {"learner": "uid", "item": "questions", "correct": "responses"}
        return Export(sequences.unroll(table), usual | {"time": "timestamps"})
    if {"anonstudentid", "problemname"} <= names:
        return _datashop(table)
    if role := _EXACTLY.get(names - {"split"}):
        return Export(table, {"concept": "sequence_id", role: "log_id"})
    if "assistmentid" in names:
        return Export(_with_skills(table, sought), {"school": "MiddleSchoolId"})
    return Export(table, has_global_ids=False)


def _with_skills(table: Table, sought: Sought) -> Table:
    """Name ASSISTments' skills by id, since some rows have no name, and `2_37` has only one."""
    heading, id_heading = table.find("skill_name") or table.find("skill"), table.find("skill_id")
    if heading is None:
        return table
    names = table.column(heading).by_row().series().replace(["noskill", "NA"], "")
    if id_heading is None:
        return table.with_column(heading, names)
    ids = table.column(id_heading)
    pairs = pd.DataFrame({"id": ids.by_row().series(), "name": names})
    name_of: dict[str, str] = dict(pairs[names != ""].drop_duplicates("id").itertuples(index=False))
    named = ids.mapped(lambda text: "|".join(name_of.get(id_, id_) for id_ in text.split("_")))
    skills = named.by_row().series().mask(ids.has_no_value(), names)
    listed = pairs["id"].str.replace("_", "|", regex=False).mask(ids.has_no_value(), "")
    if sought.private:
        own = (names + listed.str.replace(r"^[^|]*", "", regex=True)).mask(names == "", listed)
        if "concept" not in sought.chosen and len(differs := np.flatnonzero(own != skills)):
            ids.fail(
                int(differs[0]),
                f"is {skills[differs[0]]!r} on other rows, and {own[differs[0]]!r} here. {NO_VOTE} "
                f"Pass --column concept={heading} to take each row's own name, "
                f"or --column concept={id_heading} if the curriculum lists ids.",
            )
        skills = own
    return table.with_column(heading, skills).with_column(id_heading, listed)


def _datashop(table: Table) -> Export:
    """Prepare a DataShop table of student steps (as in the KDD Cup) or of transactions."""
    usual, left_out = {"correct": "First Attempt", "item": "Problem Name"}, {}
    if step := table.find("Step Name"):
        parts = [table.find("Problem Name") or "", step]
        usual["item"] = "+".join(parts)
        table = table.with_joined(usual["item"], parts)
    if attempt := table.find("Attempt At Step"):
        number = table.column(attempt)
        left_out["a later attempt"] = np.greater(number.numbers(), 1)[number.codes]
    if outcome := table.find("First Attempt") or table.find("Outcome"):
        words = table.column(outcome).mapped(str.lower)
        words = words.mapped(lambda word: "hint" if "hint" in word else _OUTCOMES.get(word, word))
        table = table.with_column(outcome, words)
    return Export(_with_models_joined(table), usual, left_out)


def _with_models_joined(table: Table) -> Table:
    """Join columns of the same name, which each hold one of a row's concepts or classes."""
    for heading in dict.fromkeys(table.headings):
        places = [place for place, name in enumerate(table.headings) if name == heading]
        if len(places) > 1 and re.fullmatch(r"kc\(.*\)|class", plain(heading)):
            first, *rest = (as_text(table.name, heading, table.cells[place]) for place in places)
            for cells in rest:
                first = first + "|" + cells
            table = table.with_column(heading, first)
    return table
