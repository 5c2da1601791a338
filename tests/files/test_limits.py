"""Input past a limit is refused quickly."""

import gzip
import os
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from depthcal.files import limits
from saving import zipped


@pytest.mark.parametrize(
    ("make", "what"),
    [
        (lambda: b"x" * 3_000_001, "bytes"),
        (lambda: gzip.compress(b"0" * 4_000_000), "bytes unpacked"),
        (lambda: zipped({"xl/sharedStrings.xml": "0" * 4_000_000}), "bytes unpacked"),
        (lambda: b"confidence,correct\n" + b"1,1\n" * 1001, "rows"),
        (lambda: b"confidence,correct\n" + b"1" * 1_000_001 + b",1", "characters in a cell"),
        (lambda: b"[" * 100_000, "levels of JSON nesting"),
        (lambda: b'{"a":' * 60 + b"1" + b"}" * 60, "levels of JSON nesting"),
    ],
)
def test_a_file_past_a_limit_is_refused(cli, read, monkeypatch, make, what):
    monkeypatch.setattr(limits, "FILE_BYTES", 3_000_000)
    monkeypatch.setattr(limits, "ROWS", 1000)
    assert f" {what}. " in cli.refusal("import", read.file(make()))


def bombs(folder):
    """Small files that are past the real limits once unpacked."""
    zeros = bytes(2**24)
    (folder / "gzip").write_bytes(gzip.compress(zeros) * 256)
    (folder / "rows").write_bytes(
        gzip.compress(b"confidence,correct\n") + gzip.compress(b"1,1\n" * 10**6) * 11
    )
    (folder / "nesting").write_bytes(b"[" * 10**7)
    with (
        zipfile.ZipFile(folder / "xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/x.xml", "w") as member,
    ):
        for _ in range(60):
            member.write(zeros)
    repeated = pa.DictionaryArray.from_arrays([0] * 50_000, ["1" * 900_000])
    pq.write_table(
        pa.table({"confidence": repeated, "correct": repeated}), folder / "parquet", store_schema=False
    )
    return [folder / name for name in ("gzip", "rows", "nesting", "xlsx", "parquet")]


CAPPED = """
import resource, sys
from depthcal.cli import main
resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
for path in sys.argv[1:]:
    try:
        main(["import", path])
    except SystemExit as end:
        print(end.code)
"""


@pytest.mark.skipif(os.name == "nt", reason="it needs resource limits")
def test_bombs_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    done = subprocess.run([sys.executable, "-c", CAPPED, *bombs(tmp_path)], capture_output=True, text=True)
    assert done.stdout.split() == ["2"] * 5 and done.stderr.count("is over the limit") == 5, done.stderr
