"""Printing a model's rates, so that none looks surer than it is."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ebbtrace.cli.display import show_table

if TYPE_CHECKING:
    from ebbtrace.analysis.inspection import Inspection

_INTERVAL = "80% interval"


def show_rates(found: "Inspection", is_supported: bool) -> None:
    """Show each concept's rates, with its forgetting only if that `is_supported`."""
    names, transfer, rates = found["concepts"], found["transfer"] or [], found["forgetting"]
    columns: dict[str, Sequence[object]] = {
        "Concept": names,
        "Learning an answer": [row[place] for place, row in enumerate(transfer)],
        "Forgetting a day": rates if rates and is_supported else ["unknown"] * len(names),
        **_intervals(found["forgetting_interval"] if is_supported else None),
        "Interference an answer": found["interference"] or [],
    }
    show_table(list(columns), zip(*columns.values(), strict=True))
    if rates and not is_supported:
        print(
            "Forgetting is not supported, so the concepts' rates cannot be told apart, and\n"
            "might all be 0. --json has the values that the forecasts use.\n"
        )
    elif found["rates_differ"] is False and len(names) > 1:
        print("The concepts' forgetting rates cannot be told apart: read them as one rate.\n")
    if note := found["intervals_note"]:
        print(f"{note}\n")


def show_edges(found: "Inspection") -> None:
    transfer, edges = found["transfer"], found["edges"]
    if not (transfer and edges):
        return
    place = {name: index for index, name in enumerate(found["concepts"])}
    columns: dict[str, Sequence[object]] = {
        "Practising": [source for source, _ in edges],
        "Also teaches": [target for _, target in edges],
        "Transfer an answer": [transfer[place[target]][place[source]] for source, target in edges],
        **_intervals(found["edge_intervals"]),
    }
    show_table(list(columns), zip(*columns.values(), strict=True))
    if any(low == 0 for low, _ in found["edge_intervals"] or ()):
        print("An edge whose interval starts at 0 may be luck.\n")


def _intervals(ends: list[list[float]] | None) -> dict[str, list[str]]:
    return {_INTERVAL: [f"{low:.4f}-{high:.4f}" for low, high in ends]} if ends else {}
