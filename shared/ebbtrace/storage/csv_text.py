"""A table as the text of a CSV file.

The text is made in Arrow, as `DataFrame.to_csv` formats each number in Python. Arrow's own writer
would quote every text, and could not round.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ebbtrace.arrays import Floats

_TEXT = pa.large_string()
_ROWS_AT_ONCE = 200_000
_DIGITS = 9
_LEAST_PLAIN = 1e-6
"""Arrow writes a smaller number with an exponent."""
_POWERS = 10.0 ** np.arange(23)
"""Floats hold these exactly, so a whole number divided by one prints with its own digits."""
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')


def csv_text(blocks: Iterable[pd.DataFrame], guard: Callable[[str], str]) -> Iterator[pa.Buffer]:
    """Give the header and then the rows, in UTF-8. Each cell of text passes through `guard`."""
    for number, block in enumerate(blocks):
        if not number:
            yield _lines([pa.array([_quoted(str(name))], _TEXT) for name in block.columns])
        for first in range(0, len(block), _ROWS_AT_ONCE):
            rows = block.iloc[first : first + _ROWS_AT_ONCE]
            yield _lines([_cells(column, guard) for _, column in rows.items()])


def _lines(columns: list[pa.Array]) -> pa.Buffer:
    # A row of one empty cell must not look like a blank line.
    join = partial(
        pc.binary_join_element_wise,
        null_handling="replace",
        null_replacement="" if columns[1:] else '""',
    )
    nothing, comma, newline = pa.array(["", ",", os.linesep], _TEXT)
    lines = join(*columns[:-1], join(columns[-1], newline, nothing), comma)
    # Arrow holds an array's texts end to end.
    _, ends, text = lines.buffers()
    return text[: np.frombuffer(ends, np.int64)[len(lines)]]


def _cells(column: pd.Series, guard: Callable[[str], str]) -> pa.Array:
    """Give each cell's text, or null where it is empty."""
    if column.dtype.kind == "f":
        return _rounded(column.to_numpy(np.float64, na_value=np.nan))
    if column.dtype.kind in "iu":
        return pa.array(column).cast(_TEXT)
    codes, distinct = pd.factorize(column)
    texts = [_quoted(guard(text)) or None for text in distinct.astype("str").tolist()]
    return pa.array(texts, _TEXT).take(pa.array(codes, mask=codes < 0))


def _rounded(numbers: Floats) -> pa.Array:
    """Write each number with _DIGITS significant digits."""
    size = np.abs(numbers)
    is_plain = (size >= _LEAST_PLAIN) & (size < _POWERS[_DIGITS] - 1)
    exponent = np.floor(np.log10(np.where(is_plain, size, 1))).astype(np.intp)
    scale = _POWERS[_DIGITS - 1 - exponent]
    rounded = np.rint(np.where(is_plain | (size == 0), numbers, np.nan) * scale) / scale
    texts = pa.array(rounded, from_pandas=True).cast(_TEXT)
    if (is_extreme := ~is_plain & (size > 0)).any():
        extremes = [f"{number:.{_DIGITS}g}" for number in numbers[is_extreme].tolist()]
        return pc.replace_with_mask(texts, is_extreme, pa.array(extremes, _TEXT))
    return texts


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
