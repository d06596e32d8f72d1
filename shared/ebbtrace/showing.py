"""Showing a result as a short table, at the prompt and in a notebook."""

import html
from abc import ABC, abstractmethod
from collections.abc import Sequence

Rows = Sequence[Sequence[object]]


class ShownAsTable(ABC):
    @abstractmethod
    def _table(self) -> Rows:
        """Give the headings, and then the rows."""

    def __repr__(self) -> str:
        rows = _as_text(self._table())
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _repr_html_(self) -> str:
        def line(tag: str, row: list[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in row)}</tr>"

        headings, *rows = _as_text(self._table())
        body = "".join(line("td", row) for row in rows)
        return f"<table><thead>{line('th', headings)}</thead><tbody>{body}</tbody></table>"


def _as_text(rows: Rows) -> list[list[str]]:
    def text(cell: object) -> str:
        shown = f"{cell:.4f}" if isinstance(cell, float) else "-" if cell is None else str(cell)
        return "".join(letter if letter.isprintable() else " " for letter in shown)

    return [list(map(text, row)) for row in rows]
