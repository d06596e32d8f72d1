"""The `correct` column."""

import re

import numpy as np
import pandas as pd

from ebbtrace.arrays import Flags, Floats
from ebbtrace.logs.formats.column import Column, to_numbers
from ebbtrace.logs.formats.header import NO_VOTE

# Spreadsheets save true and false in their user's language. DataShop scores a hint as wrong.
_RIGHT = ("true", "correct", "right", "yes", "t", "y", "wahr", "vrai", "verdadero", "verdadeiro")
_WRONG = ("false", "incorrect", "wrong", "no", "f", "n", "falsch", "faux", "falso", "hint")
_FRACTION = r"(?P<points>-?[0-9.,]+) ?/ ?(?P<maximum>[0-9.,]+)"
_GIVE_MAXIMUM = (
    "Give the full marks with --out-of, or in a column named max points; "
    "mark percentages with %, in the cells or in the column's name."
)


def read_scores(
    column: Column, out_of: float | None, private: bool, fix: str = _GIVE_MAXIMUM
) -> Floats:
    """Each row's score, from 0 to 1, or NaN for a study row."""
    texts = column.texts.str.lower()
    scores = to_numbers(texts.str.removesuffix("%").str.strip())
    has_sign = texts.str.endswith("%").to_numpy(dtype=bool)
    scores /= np.where(has_sign, 100, out_of or _full_marks(column, scores, has_sign, private))
    scores = np.where(np.isnan(scores), _fractions(texts), scores)
    scores[texts.isin(_RIGHT).to_numpy()] = 1
    scores[texts.isin(_WRONG).to_numpy()] = 0
    column.refuse(
        np.isnan(scores) & texts.ne("study").to_numpy(dtype=bool),
        "is not a score. Use 0 to 1, true/false, correct/incorrect or a percentage such as 85%. "
        "Write study for practice without an answer.",
    )
    column.refuse((scores < 0) | (scores > 1), f"is not between 0 and {out_of or 1:g}. {fix}")
    return scores[column.codes]


def read_points(column: Column, maximum: float | Floats) -> Floats:
    """Give each row's points as a share of their `maximum`."""
    points = to_numbers(column.texts)
    column.refuse(np.isnan(points), "is not a number of points. Correct it, or empty the cell.")
    return np.asarray(points[column.codes] / maximum)


def read_out_of_column(column: Column, maxima: Column) -> Floats:
    """Give each row's points as a share of the maximum on its own row."""
    most = to_numbers(maxima.texts)
    maxima.refuse(~(most > 0), "is not a maximum. Use a number above 0, or pass --column maximum=.")
    scores = read_points(column, most[maxima.codes])
    column.refuse_rows(
        (scores < 0) | (scores > 1),
        f"is not between 0 and its {maxima.heading!r}. Correct it, or pass --column maximum=.",
    )
    return scores


def read_fractions(column: Column) -> Floats:
    """Give each row's share, from texts such as `1.50 / 2`."""
    shares = _fractions(column.texts)
    column.refuse(np.isnan(shares), "is not a score such as 1.00 / 2. Export the file again.")
    return shares[column.codes]


def _fractions(texts: "pd.Series[str]") -> Floats:
    shares, is_one = np.full(len(texts), np.nan), texts.str.fullmatch(_FRACTION).to_numpy(bool)
    if is_one.any():
        points, most = (
            to_numbers(part) for _, part in texts[is_one].str.extract(_FRACTION).items()
        )
        shares[is_one] = points / np.where(most > 0, most, np.nan)
    return shares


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
