"""Research files with no header, in which each learner has three, four or six lines."""

import io
import re
from itertools import islice

import numpy as np

from ebbtrace.errors import InputError
from ebbtrace.logs.formats.header import Sheet
from ebbtrace.logs.formats.texts import Texts

# Each layout lists the lines that follow a learner's first, by their headings in pyKT's tables.
_LAYOUTS = (
    ("concepts", "responses"),
    ("questions", "concepts", "responses"),
    ("questions", "concepts", "responses", "timestamps", "usetimes"),
)
_OPENING = re.compile(r"[0-9]+|[^,;\t]+,[0-9]+")
_RESPONSES = re.compile(r"[01](?:,[01])*+")
_ABSENT = "NA"


def is_line_groups(text: bytes) -> bool:
    first = [_trimmed(line) for line in islice(io.BytesIO(text), 6)]
    return any(_sound_lines(first, fields) for fields in _LAYOUTS)


def read_line_groups(name: str, text: bytes) -> Sheet:
    """Read each learner's lines as one row, numbered by the line of their responses."""
    numbered = {row: line for row, raw in enumerate(io.BytesIO(text), 1) if (line := _trimmed(raw))}
    rows, lines = list(numbered), list(numbered.values())
    sound, fields = max((_sound_lines(lines, fields), fields) for fields in _LAYOUTS)
    size = 1 + len(fields)
    if sound < len(lines):
        raise InputError(
            f"{name}, row {rows[sound]}: the {size} lines from here are not one learner's. "
            f"After the first, they must be equally long lists of {', '.join(fields)}."
        )
    columns = {field: lines[offset::size] for offset, field in enumerate(fields, 1)}
    learners = [line.split(",")[0] for line in lines[::size]]
    if lines[::size] == [str(line.count(",") + 1) for line in columns["responses"]]:
        # These are counts of answers, so the learners have no names.
        learners = [str(place) for place in range(1, len(learners) + 1)]
    columns = {"uid": learners} | {
        field: cells for field, cells in columns.items() if set(cells) != {_ABSENT}
    }
    index = rows[1 + fields.index("responses") :: size]
    return Sheet(list(columns), dict(enumerate(map(Texts.of, columns.values()))), np.array(index))


def _trimmed(line: bytes) -> str:
    return line.decode().strip().rstrip(",")


def _sound_lines(lines: list[str], fields: tuple[str, ...]) -> int:
    """Count the lines, from the first, that make whole groups of the layout `fields`."""
    for start in range(0, len(lines), 1 + len(fields)):
        group = dict(zip(fields, lines[start + 1 : start + 1 + len(fields)], strict=False))
        if not (
            len(group) == len(fields)
            and _OPENING.fullmatch(lines[start])
            and _RESPONSES.fullmatch(group["responses"])
            and len({line.count(",") for line in group.values() if line != _ABSENT}) == 1
        ):
            return start
    return len(lines)
