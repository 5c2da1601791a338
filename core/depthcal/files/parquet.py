"""Safe reading of untrusted Parquet files, where a few kilobytes can unpack to terabytes."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from depthcal.files import limits


def _unpacked_size(array: pa.Array) -> int:
    """Return an array's size in bytes once its dictionary-encoded strings are expanded."""
    if isinstance(array, pa.DictionaryArray):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices), min_count=0).as_py()
    if isinstance(array, pa.StructArray):
        return sum(map(_unpacked_size, array.flatten()))
    return _unpacked_size(array.flatten()) if hasattr(array.type, "value_type") else array.nbytes


def row_groups(data: bytes, path: Path, max_bytes: int) -> Iterator[pa.Table]:
    """Yield the file's row groups. Strings stay dictionary-encoded, so their size is checked first."""
    metadata = pq.read_metadata(pa.BufferReader(data))
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    values = sum(group.column(index).num_values for group in groups for index in range(metadata.num_columns))
    limits.check(path, "rows", metadata.num_rows, limits.ROWS)
    declared = max(4 * values, sum(group.total_byte_size for group in groups))
    limits.check(path, "bytes unpacked", declared, max_bytes)
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=range(metadata.num_columns))
    size = 0
    for index in range(len(groups)):
        part = file.read_row_group(index)
        size += sum(_unpacked_size(chunk) for column in part.columns for chunk in column.chunks)
        limits.check(path, "bytes unpacked", size, max_bytes)
        yield part
