"""How a log was read."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ebbtrace.logs.dates import DateOrder
from ebbtrace.logs.reader import LogSource, read_log
from ebbtrace.tables.table import TableSource

_SECONDS_PER_DAY = 86_400


def check(
    source: LogSource,
    *,
    columns: Mapping[str, str] | None = None,
    concepts: TableSource | None = None,
    date_order: DateOrder | None = None,
) -> dict[str, Any]:
    """Read a log as `read_log` does, and say what it holds, ready for JSON."""
    log = read_log(source, columns=columns, concepts=concepts, date_order=date_order)
    return {
        "learners": len(log.learners),
        "answers": len(log),
        "concepts": list(log.concepts),
        "items": len(log.items),
        "schools": len(log.schools),
        "mean_correct": float(log.correct.mean()),
        "span_days": None if log.time is None else float(np.ptp(log.time)) / _SECONDS_PER_DAY,
        "columns": dict(log.columns),
        "skipped": sum(log.skipped.values()),
        "skipped_reasons": dict(log.skipped),
        "merged": log.merged,
    }
