"""Parquet files."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ebbtrace import limits
from ebbtrace.logs.formats.header import Sheet, Sought

_BYTES_PER_VALUE = 8


def read_parquet(name: str, data: bytes, sought: Sought) -> Sheet:
    metadata = pq.read_metadata(pa.BufferReader(data))
    limits.check_shape(name, rows=metadata.num_rows, columns=metadata.num_columns)
    # Columns are read as dictionaries, so that a long text is not copied for each of its rows.
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=range(metadata.num_columns))
    headings = file.schema_arrow.names
    wanted = {headings[position]: position for position in sought.wanted(headings)}
    chunks = (
        metadata.row_group(group).column(leaf)
        for group in range(metadata.num_row_groups)
        for leaf in range(metadata.num_columns)
    )
    # A run of equal values takes next to no room in the file, even before compression.
    size = sum(
        max(chunk.total_uncompressed_size, _BYTES_PER_VALUE * chunk.num_values)
        for chunk in chunks
        if any(f"{chunk.path_in_schema}.".startswith(f"{heading}.") for heading in wanted)
    )
    limits.check_unpacked(name, len(data), size)
    # Without pandas' notes, a column that was an index is a column like any other.
    table = file.read(list(wanted)).replace_schema_metadata(None)
    frame = table.to_pandas(integer_object_nulls=True)
    cells = {position: frame[heading] for heading, position in wanted.items()}
    # Unwanted columns stay unread, so their types stand in for a sample.
    kinds = file.schema_arrow.types
    is_dated = [pa.types.is_timestamp(kind) or pa.types.is_date(kind) for kind in kinds]
    sample = [["1970-01-01" * dated for dated in is_dated]]
    return Sheet(headings, cells, np.arange(1, len(frame) + 1), sample)
