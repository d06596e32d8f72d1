"""How to read a log: the keywords that every function taking one passes to `read_log`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypedDict

from ebbtrace.choices import DateOrder, OrderKind

if TYPE_CHECKING:
    from ebbtrace.tables.table import TableSource


class Reading(TypedDict, total=False):
    columns: Mapping[str, str] | None
    concepts: "TableSource | None"
    date_order: DateOrder | None
    out_of: float | None
    order_kind: OrderKind | None
