"""What is particular to Canvas: a classic quiz's Student Analysis, and the gradebook."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ebbtrace.arrays import Flags, Floats
from ebbtrace.errors import InputError
from ebbtrace.logs.formats.header import DATE, NO_VOTE
from ebbtrace.logs.systems.gradebook import take_row_of_maxima
from ebbtrace.logs.systems.layout import NUMBER, UNMARKED, Attempts, Marks, matching, number
from ebbtrace.logs.systems.people import split_classes

# A question's id and text head the answers, and its maximum heads the points beside them.
_QUESTION = re.compile(r"\d+:(\s.*)?", re.DOTALL)
_MAXIMUM = re.compile(rf"(?P<points>{NUMBER})(\.\d+)?")  # pandas numbers a repeated heading.
_SECTION_PLACES = {4: 2, 5: 3, 6: 3, 7: 4}
"""The section's place, by the number of columns before the time. Fewer are an anonymous survey."""


def questions(headings: Sequence[str]) -> dict[int, Marks]:
    return {
        place: Marks(before, number(found["points"]))
        for place, (before, heading) in enumerate(pairwise(headings), 1)
        if _QUESTION.fullmatch(before) and (found := _MAXIMUM.fullmatch(heading))
    }


def prepare(attempts: Attempts) -> None:
    _refuse_unpaired(attempts)
    table = attempts.table
    front = table.headings[: min(attempts.marks) - 1]
    ids = matching(front, "sectionid")
    if not matching(front, "submitted"):
        # Another language has the same columns: name, id, section and its id, with some optional.
        dated = [h for h in front[-2:] if table.column(h).matches(f"(?:{DATE}).*").any()]
        if time := None if dated[1:] else next(iter(dated), None):
            attempts.roles.setdefault("time", time)
        section = _SECTION_PLACES.get(front.index(time) if time else 0)
        if section and table.column(front[1]).matches(r"\d*(\.0)?").all():
            attempts.roles = {"name": front[0], "class": front[section]} | attempts.roles
            attempts.table, ids = (
                table.with_column("id", table.column(front[1])),
                front[section + 1],
            )
    if ids:
        split_classes(attempts, table.column(ids))


def _refuse_unpaired(attempts: Attempts) -> None:
    """Stop at a question or a maximum whose other half was edited, rather than drop its marks."""
    table = attempts.table
    for place, heading in enumerate(attempts.headings[:-1]):
        is_question = bool(_QUESTION.fullmatch(heading))
        if (
            is_question or _MAXIMUM.fullmatch(heading)
        ) and place + is_question not in attempts.marks:
            # A passage of text is listed as a question, and has no points.
            if table.column_at(place + is_question).matches(r"(0(\.0)?)?").all():
                continue
            raise InputError(
                f"{table.name}: the heading {heading[:40]!r} is not part of a pair such as "
                "'501: Why?' and '2.0', a question and its maximum. Mend it, or export again."
            )


def leave_out_unmarked_essays(attempts: Attempts) -> None:
    """Canvas writes 0 for an essay that awaits marking, and for one that was given 0.

    It counts every essay in `n correct`, which shows the questions that are essays. Where most of
    what was written for one has 0, the marking is not done.
    """
    table, places = attempts.table, list(attempts.marks)
    after = max(places) + 1
    if len(list(filter(None, attempts.headings[after:]))) < 3:
        return
    counted = table.column_at(after)
    points = np.array([question.points for question in attempts.questions]).T
    surplus = counted.texts.numbers()[counted.codes] - (points > 0).sum(axis=1)
    # A passage of text counts as correct too, and so adds the same to every row.
    surplus -= sum(
        bool(_QUESTION.fullmatch(heading)) and at + 1 not in places
        for at, heading in enumerate(attempts.headings)
    )
    # So may a question that is worth nothing.
    is_free = np.array([marks.maximum == 0 for marks in attempts.marks.values()])
    least = surplus - (~np.isnan(points[:, is_free])).sum(axis=1)
    if not (least > 0).any():
        return
    is_zero, is_telling = (points == 0) & ~is_free, least >= is_free.any()
    for at, is_essay in enumerate(_essays(is_zero[is_telling], least[is_telling])):
        question, is_written = attempts.questions[at], ~table.column_at(places[at] - 1).is_empty()
        doubtful = is_zero[:, at] & is_written & (surplus > 0)
        if is_essay == 0 or not doubtful.any():
            continue
        name = repr(question.marks.name[:40])
        if doubtful.sum() <= is_written.sum() / 2:
            note = f"Some essays under {name} count as 0. If they await marking, download again."
            attempts.notes += [note] * bool(is_essay == 1)
        elif is_essay == 1 and not attempts.sought.private:
            question.left_out[UNMARKED] = is_zero[:, at] & (surplus > 0)
        else:
            raise InputError(
                f"{table.name}: {name} may be an essay that awaits marking, for which Canvas "
                f"writes 0. {NO_VOTE * attempts.sought.private} Mark the essays and download the "
                "report again. If they are marked, delete the file's last three columns."
            )


def _essays(is_zero: Flags, surplus: Floats) -> Floats:
    """Find the questions whose zeros add up to each row's surplus. A fraction means doubt."""
    from scipy.optimize import nnls

    alike = defaultdict[bytes, list[int]](list)
    for question, zeros in enumerate(is_zero.T):
        alike[zeros.tobytes()].append(question)
    counts, _ = nnls(is_zero[:, [group[0] for group in alike.values()]].astype(float), surplus)
    shares = np.zeros(is_zero.shape[1])
    for group, count in zip(alike.values(), counts, strict=True):
        shares[group] = min(round(count) / len(group), 1)
    return shares


def prepare_gradebook(attempts: Attempts) -> None:
    ids = attempts.table.column(attempts.table.find("id") or "")
    # The rows of posting policies and of maxima have no id, so neither can be a learner's.
    take_row_of_maxima(attempts, attempts.labelled("(?i)points possible") & ids.is_empty())
    # Totals, which may have a number in brackets too, are read only.
    attempts.marks = {
        at: marks for at, marks in attempts.marks.items() if marks.maximum is not None
    }
    if not attempts.marks:
        raise InputError(
            f"{attempts.table.name} is a Canvas gradebook without its row of Points Possible. "
            "Export it again."
        )
    attempts.left_out["Canvas's Test Student"] = attempts.labelled("Student, Test|Test Student")
    split_classes(attempts)
    if attempts.sought.by_name and (login := attempts.column("sisloginid")):
        # Other systems know a learner by their address, and not by Canvas's number.
        cells = ids.by_row().masked(login.says(".+@.+"), login.by_row())
        attempts.table = attempts.table.with_column(ids.heading, cells)
