"""What was in the files and is not in the log, in words."""

from collections import defaultdict
from collections.abc import Mapping

from ebbtrace.logs.log import Log

_MOST_NAMES = 12


def left_out(log: Log, named: bool = True) -> list[str]:
    """Give a sentence for each kind of thing that was left out.

    A file or a column may be named after a learner, so one class's page has only their counts.
    """
    said = [
        f"Left out {_counted(count, 'entry')} with {reason}."
        for reason, count in log.skipped.items()
    ]
    if log.duplicates:
        said.append(f"Left out {_counted(log.duplicates, 'copy')} of answers that already count.")
    return [
        *said,
        *_grouped("column", log.unread_columns, named),
        *_grouped("sheet", log.unread_sheets, named),
        *_grouped("file", log.unread_files, named),
    ]


def _grouped(kind: str, reasons: Mapping[str, str], named: bool) -> list[str]:
    by_reason = defaultdict[str, list[str]](list)
    for name, reason in reasons.items():
        by_reason[reason].append(name)
    return [
        f"Left out {_counted(len(names), kind)} with {reason}{_listed(names) if named else ''}."
        for reason, names in by_reason.items()
    ]


def _listed(names: list[str]) -> str:
    shown = ", ".join(repr(name[:80]) for name in names[:_MOST_NAMES])
    return f": {shown}" + (" and more" if names[_MOST_NAMES:] else "")


def _counted(count: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"
