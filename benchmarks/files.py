"""Whether importing grows linearly: python benchmarks/files.py. The peer is pandas.read_csv."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import command, seconds

with tempfile.TemporaryDirectory() as folder:
    for count in (10, 14_000, 140_000):
        rng = np.random.default_rng(0)
        table = pd.DataFrame(rng.dirichlet(np.ones(4), count), columns=["p_A", "p_B", "p_C", "p_D"])
        path = Path(folder, f"{count}.csv")
        table.assign(answer=rng.choice(list("ABCD"), count)).to_csv(path, index_label="id")
        taken, peak = command("import", path, "--store", path.with_suffix(".duckdb"))
        print(
            f"{count:>7,} rows: {taken:.1f} s, {peak:.2f} GB; pandas alone reads it in "
            f"{seconds(partial(pd.read_csv, path)):.2f} s"
        )
