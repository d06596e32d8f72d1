"""The `correct` column."""

import re

import numpy as np

from ebbtrace.arrays import Floats
from ebbtrace.tables.column import Column, to_numbers

# Spreadsheets save true and false in their user's language. DataShop scores a hint as wrong.
_RIGHT = ("true", "correct", "right", "yes", "t", "y", "wahr", "vrai", "verdadero", "verdadeiro")
_WRONG = ("false", "incorrect", "wrong", "no", "f", "n", "falsch", "faux", "falso", "hint")


def read_scores(column: Column) -> Floats:
    """Each row's score, from 0 to 1."""
    texts = column.texts.str.lower()
    scores = to_numbers(texts.str.removesuffix("%").str.strip())
    has_sign = texts.str.endswith("%").to_numpy(dtype=bool)
    scores[has_sign | _holds_percentages(column, scores)] /= 100
    scores[texts.isin(_RIGHT).to_numpy()] = 1
    scores[texts.isin(_WRONG).to_numpy()] = 0
    column.refuse(
        np.isnan(scores),
        "is not a score. Use 0 to 1, true/false, correct/incorrect or a percentage such as 85%.",
    )
    column.refuse(
        (scores < 0) | (scores > 1),
        "is not between 0 and 1. Divide points by their maximum; "
        "mark percentages with %, in the cells or in the column's name.",
    )
    return scores[column.codes]


def _holds_percentages(column: Column, numbers: Floats) -> bool:
    """Only the heading can tell 7 points from 7%, and `% correct` may still hold fractions."""
    if not re.search("%|percent", column.heading, re.IGNORECASE):
        return False
    by_row = numbers[column.codes]
    return bool((by_row > 1).sum() > ((by_row > 0) & (by_row <= 1)).sum())
