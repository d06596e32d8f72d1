"""Printing a command's result, for people or as JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence

from ebbtrace.showing import as_text


def show_json(result: Mapping[str, object]) -> None:
    print(json.dumps(result, allow_nan=False))


def show_written(path: object, as_json: bool, **facts: object) -> None:
    if as_json:
        show_json({"out": str(path), **facts})
    else:
        print(f"Wrote {path}")


def show_facts(facts: Mapping[str, object], as_json: bool = False) -> None:
    if as_json:
        show_json(facts)
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name.replace('_', ' '):{width}}  {as_text(value)}")


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box, console, table, text

    result = table.Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings:
        result.add_column(heading, overflow="fold")
    for row in rows:
        # Cells are wrapped in Text, so that a concept called [red] is not taken for markup.
        result.add_row(*(text.Text(as_text(cell)) for cell in row))
    console.Console().print(result)
