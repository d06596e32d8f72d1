"""What is particular to Brightspace: a quiz's Attempt Details, and the gradebook."""

import numpy as np

from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.systems.layout import Attempts
from ebbtrace.logs.systems.people import split_classes


def one_row_for_each_question(attempts: Attempts) -> None:
    """Keep the first of a question's rows. Each option has one, with the whole question's score."""
    question = attempts.questions[0]
    number, title, text = (
        attempts.column(heading) or question.column.filled("")
        for heading in ("q", "qtitle", "qtext")
    )
    # With shuffled questions the number differs between learners, and the wording does not.
    question.beside["wording"] = Column.combined(
        [number, title, text],
        lambda n, *parts: ": ".join(dict.fromkeys(filter(None, parts))) or f"Q{n}",
    )
    whose = [
        attempts.table.column(attempts.roles[r]) for r in ("learner", "time") if r in attempts.roles
    ]
    keys = Column.keys([*whose, *attempts.keys, number, title, text])
    _, first, own = np.unique(keys, return_index=True, return_inverse=True)
    question.column.refuse_rows(
        ~np.isclose(question.points, question.points[first][own], equal_nan=True),
        "differs from the score on this question's first row. Give all its rows the whole score.",
    )
    attempts.is_layout |= first[own] != np.arange(len(keys))


def prepare_gradebook(attempts: Attempts) -> None:
    """Take off the # that keeps an id as text, and which a quiz's own export does not have."""
    for column in filter(None, map(attempts.column, attempts.layout.ids)):
        bare = column.mapped(lambda text: text.removeprefix("#"))
        attempts.table = attempts.table.with_column(column.heading, bare)
    split_classes(attempts)
