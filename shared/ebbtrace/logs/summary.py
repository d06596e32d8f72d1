"""How a log was read."""

from typing import Any, Unpack

import numpy as np

from ebbtrace.choices import ReadOptions
from ebbtrace.keywords import checking_keywords
from ebbtrace.logs.left_out import left_out
from ebbtrace.logs.log import DAY
from ebbtrace.logs.reader import LogSource, read_log


@checking_keywords
def check(log: LogSource, **reading: Unpack[ReadOptions]) -> dict[str, Any]:
    """Read a log as `read_log` does, and say what it holds, ready for JSON."""
    log = read_log(log, **reading)
    scores = log.correct[log.is_answer]
    return {
        "learners": len(log.learners),
        "answers": len(scores),
        "study": len(log) - len(scores),
        "concepts": list(log.concepts),
        "items": len(log.items),
        "schools": len(log.schools),
        "classes": len({name for names in log.classes for name in names.split("|")}),
        "mean_correct": float(scores.mean()) if len(scores) else None,
        "span_days": None if log.time is None else float(np.ptp(log.time)) / DAY,
        "columns": dict(log.columns),
        "skipped": sum(log.skipped.values()),
        "skipped_reasons": dict(log.skipped),
        "merged": log.merged,
        "duplicates": log.duplicates,
        "files": len(log.files),
        "left_out": left_out(log),
        "notes": list(log.notes),
    }
