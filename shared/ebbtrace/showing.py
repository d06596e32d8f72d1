"""Showing a result as a short table, at the prompt and in a notebook."""

import html
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

Rows = Sequence[Sequence[object]]
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class ShownAsTable(ABC):
    @abstractmethod
    def _table(self) -> Rows:
        """Give the headings, and then the rows."""

    def __repr__(self) -> str:
        rows = _cells(self._table())
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _repr_html_(self) -> str:
        def line(tag: str, row: list[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in row)}</tr>"

        headings, *rows = _cells(self._table())
        body = "".join(line("td", row) for row in rows)
        return f"<table><thead>{line('th', headings)}</thead><tbody>{body}</tbody></table>"


def _cells(rows: Rows) -> list[list[str]]:
    return [list(map(as_text, row)) for row in rows]


def as_text(value: object) -> str:
    """Write a value for people to read."""
    match value:
        case float():
            return f"{value:.4f}" if abs(value) >= 1e-4 else f"{value:.2g}"
        case dict() if value:
            stated = ((key, part) for key, part in value.items() if part is not None)
            return "; ".join(f"{key}: {as_text(part)}" for key, part in stated)
        case list() | tuple() if value:
            return "; ".join(map(as_text, value))
        case None | dict() | list() | tuple():
            return "-"
        case _:
            # A name must not be able to drive the terminal.
            return _CONTROL.sub(" ", str(value))
