"""Limits on the size of inputs. Each is above real use, and is checked before memory is spent."""

from ebbtrace.errors import InputError

MIB = 2**20

CONCEPTS = 4_000
"""Concepts are limited because transfer and evidence are tables of concepts × concepts."""
CONCEPTS_PER_ANSWER = 64
ITEMS = 2_000_000
ROWS = 100_000_000
COLUMNS = 20_000
FIELD_LENGTH = 50_000
"""The most characters in a cell of a column that is used."""
TABLE_BYTES = 8192 * MIB
"""The largest size of a table, both on disk and once it is unpacked."""
EXPANSION = 300
"""The largest ratio of unpacked to packed size, for a file past EXPANSION_FREE_BYTES."""
EXPANSION_FREE_BYTES = 64 * MIB
WORKBOOK_BYTES = 2048 * MIB
SHEET_CELLS = 50_000_000
"""The most cells from A1 to the last one in use. Empty cells take memory too."""
MODEL_BYTES = 256 * MIB


def refuse_over(limit: int, count: int, source: str, what: str, fix: str) -> None:
    if count > limit:
        raise InputError(f"{source} has {count:,} {what}, and the limit is {limit:,}. {fix}")


def check_names(source: str, *, concepts: int = 0, items: int = 0) -> None:
    refuse_over(CONCEPTS, concepts, source, "concepts", "Use broader concepts, or fewer subjects.")
    refuse_over(ITEMS, items, source, "items", "Leave the items out, or group them.")


def check_shape(source: str, *, rows: int = 0, columns: int = 0) -> None:
    refuse_over(ROWS, rows, source, "rows", "Split it by learner.")
    refuse_over(COLUMNS, columns, source, "columns", "Give each answer a row of its own.")


def check_unpacked(source: str, packed: int, unpacked: int) -> None:
    refuse_over(TABLE_BYTES, unpacked, source, "bytes or more", "Split it by learner.")
    if unpacked > max(EXPANSION_FREE_BYTES, EXPANSION * packed):
        raise InputError(
            f"{source} unpacks to more than {EXPANSION} times its size, which is the limit. "
            "If you trust it, save it as plain CSV."
        )
