"""The `correct` column."""

import re

import numpy as np

from ebbtrace.arrays import Flags, Floats
from ebbtrace.logs.formats.column import Column
from ebbtrace.logs.formats.header import NO_VOTE
from ebbtrace.logs.formats.texts import Texts

# Spreadsheets save true and false in their user's language. DataShop scores a hint as wrong.
RIGHT = ("true", "correct", "right", "yes", "t", "y", "wahr", "vrai", "verdadero", "verdadeiro")
WRONG = ("false", "incorrect", "wrong", "no", "f", "n", "falsch", "faux", "falso", "hint")
_FRACTION = r"(?P<points>-?[0-9.,]+) ?/ ?(?P<maximum>[0-9.,]+)"
_GIVE_MAXIMUM = (
    "Give the full marks with --out-of, or in a column named max points; "
    "mark percentages with %, in the cells or in the column's name."
)


def read_scores(
    column: Column, out_of: float | None, private: bool, fix: str = _GIVE_MAXIMUM
) -> Floats:
    """Each row's score, from 0 to 1, or NaN for a study row."""
    texts, has_sign = column.texts, column.texts.contain("%")
    scores = (texts.replaced(r"\s*%$", "") if has_sign.any() else texts).numbers()
    scores /= np.where(has_sign, 100, out_of or _full_marks(column, scores, has_sign, private))
    if np.isnan(scores).any():
        scores, words = np.where(np.isnan(scores), _fractions(texts), scores), texts.lower()
        scores[words.among(RIGHT)] = 1
        scores[words.among(WRONG)] = 0
        column.refuse(
            np.isnan(scores) & ~words.equal("study"),
            "is not a score. Use 0 to 1, true/false, correct/incorrect or a percentage such as "
            "85%. Write study for practice without an answer.",
        )
    if (scores < 0).any():
        column.refuse(
            texts.equal("-1"),
            "is below 0. If it means no response, as in pyBKT, empty those cells or delete their "
            "rows. If it is a penalty, write 0.",
        )
    column.refuse((scores < 0) | (scores > 1), f"is not between 0 and {out_of or 1:g}. {fix}")
    return scores[column.codes]


def read_out_of_column(column: Column, maxima: Column) -> Floats:
    """Give each row's points as a share of the maximum on its own row."""
    points, most = column.texts.numbers(), maxima.texts.numbers()
    maxima.refuse(~(most > 0), "is not a maximum. Use a number above 0, or pass --column maximum=.")
    column.refuse(np.isnan(points), "is not a number of points. Correct it, or empty the cell.")
    scores: Floats = points[column.codes] / most[maxima.codes]
    column.refuse_rows(
        (scores < 0) | (scores > 1),
        f"is not between 0 and its {maxima.heading!r}. Correct it, or pass --column maximum=.",
    )
    return scores


def _fractions(texts: Texts) -> Floats:
    points, most = (part.numbers() for part in texts.groups(f"^{_FRACTION}$").values())
    return np.asarray(points / np.where(most > 0, most, np.nan))


def _full_marks(column: Column, numbers: Floats, has_sign: Flags, private: bool) -> float:
    """Return 100 if the heading says percent and most non-zero scores are above 1, or else 1."""
    if not re.search("%|percent", column.heading, re.IGNORECASE):
        return 1
    is_large, is_small = numbers > 1, (numbers > 0) & (numbers <= 1)
    if private and is_large.any():
        other = column.rows[is_large[column.codes].argmax()]
        column.refuse(
            is_small & ~has_sign,
            f"could be a fraction, but row {other} is a percentage. {NO_VOTE} "
            "Pass --out-of 100 or --out-of 1.",
        )
    return 100 if is_large[column.codes].sum() > is_small[column.codes].sum() else 1
