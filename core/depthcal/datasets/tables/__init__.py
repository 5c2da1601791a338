"""One tolerant reader for CSV, TSV, JSON, JSON Lines, gzip, Parquet and xlsx.

Every cell comes back as text, so that "None", "NA" and "007" stay what they are. A list or object
comes back as its JSON.
"""

from depthcal.datasets.tables.reading import Layout, Table, read_json, read_table

__all__ = ["Layout", "Table", "read_json", "read_table"]
