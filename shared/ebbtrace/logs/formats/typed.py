"""Columns of numbers and of moments, as the texts that pandas would give.

pandas formats each number, and each moment with a zone, in Python. That takes up to 15 µs a cell.
"""

from collections.abc import Callable
from datetime import time, timezone

import numpy as np
import pandas as pd
import pyarrow as pa

from ebbtrace.logs.formats.texts import Texts

_PLAIN = {4: (1e-4, 1e6), 8: (1e-4, 1e10)}
"""By a float's bytes, the sizes between which neither pandas nor Arrow writes an exponent."""
_MOST_WHOLE = {4: 1e6, 8: 2.0**53}


def typed_texts(values: pd.Series) -> Texts:
    """Write each value, or '' if it is missing. Whole numbers that became floats have no `.0`."""
    kind = values.dtype
    if isinstance(kind, pd.ArrowDtype) and pa.types.is_timestamp(kind.pyarrow_dtype):
        return _moments(pa.array(values).to_pandas(), _each_as_fine_as_needed)
    if isinstance(kind, pd.DatetimeTZDtype):
        return _moments(values, _all_alike)
    if kind.kind in "iu" and not isinstance(kind, pd.SparseDtype):
        return _by_arrow(pa.array(values))
    return _floats(values) if kind.kind == "f" else _by_pandas(values)


def _by_arrow(values: pa.Array) -> Texts:
    return Texts(values.cast(pa.large_string()).fill_null(""))


def _by_pandas(values: pd.Series) -> Texts:
    texts = values.astype("str").fillna("")
    return Texts.of(texts.str.removesuffix(".0") if values.dtype.kind == "f" else texts)


def _floats(values: pd.Series) -> Texts:
    widened = np.float64 if isinstance(values.dtype, pd.ArrowDtype) else None
    numbers = values.to_numpy(widened, na_value=np.nan)
    if numbers.itemsize not in _PLAIN:
        return _by_pandas(values)
    size, (least, most) = np.abs(numbers), _PLAIN[numbers.itemsize]
    is_plain = (size > least) & (size < most)
    if is_plain.all():
        return _by_arrow(pa.array(numbers))
    is_whole = (size >= most) & (size < _MOST_WHOLE[numbers.itemsize]) & (size == np.rint(size))
    kinds = [is_plain, is_whole, ~is_plain & ~is_whole]
    parts = (
        _by_arrow(pa.array(numbers[is_plain])),
        _by_arrow(pa.array(numbers[is_whole].astype(np.int64))),
        _by_pandas(values[kinds[-1]]),
    )
    places = np.concatenate([np.flatnonzero(kind) for kind in kinds])
    return Texts.joined(parts).take(places.argsort(kind="stable"))


def _moments(values: pd.Series, write: Callable[[pd.Series], Texts]) -> Texts:
    """Write each moment by its own clock, and then that clock's offset, if it has a zone."""
    local = values.dt.tz_localize(None)
    texts = write(local)
    if values.dt.tz is not None:
        codes, offsets = pd.factorize((local - values.dt.tz_convert(None)).fillna(pd.Timedelta(0)))
        clocks = (time(tzinfo=timezone(offset)).isoformat() for offset in offsets)
        texts += Texts.of([clock.removeprefix("00:00:00") for clock in clocks]).take(codes)
    return texts.masked(values.isna().to_numpy(), "")


def _all_alike(local: pd.Series) -> Texts:
    texts = _by_pandas(local)
    # Without a zone, pandas leaves out a time that is always midnight.
    return texts if texts.contain(":").any() else texts + " 00:00:00"


def _each_as_fine_as_needed(local: pd.Series) -> Texts:
    """Write whole seconds, microseconds or nanoseconds, as `str` does for one moment."""
    texts = _by_arrow(pa.array(local if local.dt.unit == "ns" else local.dt.as_unit("us")))
    return texts.replaced(r"\.0+$|(\.\d{6})000$", r"\1")
