"""Read Parquet from a stranger. A few kilobytes of it can unpack to terabytes."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from depthcal.files import limits


def _unpacked(array: pa.Array) -> int:
    """The bytes that an array takes once each repeated string is spelled out."""
    if isinstance(array, pa.DictionaryArray):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices), min_count=0).as_py()
    if isinstance(array, pa.StructArray):
        return sum(map(_unpacked, array.flatten()))
    return _unpacked(array.flatten()) if hasattr(array.type, "value_type") else array.nbytes


def row_groups(data: bytes, path: Path, most_bytes: int) -> Iterator[pa.Table]:
    """The file in parts. Strings come dictionary-encoded, and are measured before they are expanded."""
    about = pq.read_metadata(pa.BufferReader(data))
    groups = [about.row_group(index) for index in range(about.num_row_groups)]
    values = sum(group.column(at).num_values for group in groups for at in range(about.num_columns))
    limits.check(path, "rows", about.num_rows, limits.ROWS)
    declared = max(4 * values, sum(group.total_byte_size for group in groups))
    limits.check(path, "bytes unpacked", declared, most_bytes)
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=range(about.num_columns))
    size = 0
    for index in range(len(groups)):
        part = file.read_row_group(index)
        size += sum(_unpacked(chunk) for column in part.columns for chunk in column.chunks)
        limits.check(path, "bytes unpacked", size, most_bytes)
        yield part
