"""A Canvas quiz's Student Analysis report."""

import re
from collections.abc import Sequence
from itertools import pairwise

from ebbtrace.errors import InputError
from ebbtrace.logs.export import Export
from ebbtrace.logs.formats.header import DATE, Sought
from ebbtrace.logs.formats.roles import plain
from ebbtrace.logs.formats.table import Table
from ebbtrace.logs.systems import wide
from ebbtrace.logs.systems.wide import NUMBER, Question, matching

# A question's id and text head the answers, and its maximum heads the points beside them.
_QUESTION = re.compile(r"\d+:(\s.*)?", re.DOTALL)
_MAXIMUM = re.compile(rf"(?P<points>{NUMBER})(\.\d+)?")  # pandas numbers a repeated heading.
_NEW_QUIZZES = {"itemid", "itemtype", "earnedpoints"}


def fits(headings: Sequence[str]) -> bool:
    return bool(_places(headings)) or set(map(plain, headings)) >= _NEW_QUIZZES | {"sectionnames"}


def _places(headings: Sequence[str]) -> dict[int, float]:
    """Give the place and the maximum of each column of points."""
    return {
        place: wide.number(found["points"])
        for place, (before, heading) in enumerate(pairwise(headings), 1)
        if _QUESTION.fullmatch(before) and (found := _MAXIMUM.fullmatch(heading))
    }


def read(table: Table, sought: Sought) -> Export:
    places, questions = _places(table.headings), []
    if not places:
        raise InputError(
            f"{table.name} is from Canvas's New Quizzes, whose report is not read. "
            "Save a table with a column for each question, headed like Q1 /4."
        )
    _refuse_unpaired(table, places)
    for place, maximum in places.items():
        column = table.column_at(place)
        scores = wide.marks(column, maximum, ~column.has_no_value())
        questions.append(Question(table.headings[place - 1], scores))

    front = table.headings[: min(places) - 1]
    if matching(front, "submitted"):
        named = {"learner": "id", "name": "name", "class": "section", "time": "submitted"}
        roles = {role: matching(front, pattern) for role, pattern in named.items()}
        roles["learner"] = roles["learner"] or roles["name"]
    else:
        roles = _by_position(table, front)
    if roles.get("class") and (ids := matching(front, "sectionid")):
        # A learner's sections are joined with commas, which one section's name may also hold.
        sections, several = table.column(roles["class"] or "").by_row(), table.column(ids).by_row()
        joined = sections.mask(several.str.contains(","), sections.str.replace(", ", "|"))
        table = table.with_column(roles["class"] or "", joined)
    # Question ids are Canvas's own, so they need no quiz's name to tell them apart.
    return wide.lengthened("Canvas", table, sought, roles, questions, quiz="")


def _refuse_unpaired(table: Table, places: dict[int, float]) -> None:
    """Stop at a question or a maximum whose other half was edited, rather than drop its marks."""
    for place, heading in enumerate(table.headings[:-1]):
        is_question = bool(_QUESTION.fullmatch(heading))
        if (is_question or _MAXIMUM.fullmatch(heading)) and place + is_question not in places:
            # A passage of text is listed as a question, and has no points.
            if table.column_at(place + is_question).matches(r"(0(\.0)?)?").all():
                continue
            raise InputError(
                f"{table.name}: the heading {heading[:40]!r} is not part of a pair such as "
                "'501: Why?' and '2.0', a question and its maximum. Mend it, or export again."
            )


def _by_position(table: Table, front: Sequence[str]) -> dict[str, str | None]:
    """Read another language: name and id come first, and the time is last but for the attempt."""
    dated = (h for h in front[-2:] if table.column(h).matches(f"(?:{DATE}).*").any())
    is_named = len(front) > 5
    return {
        "learner": front[1] if is_named else None,
        "name": front[0] if is_named else None,
        "time": next(dated, None),
    }
