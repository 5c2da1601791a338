"""A real local Ray instance with two workers, on loopback."""

from contextlib import suppress

import numpy as np
import psutil
import pytest

from depthcal.ingest.measuring import runner
from depthcal.ingest.measuring.request import Request
from depthcal.records.listeners import Listener
from depthcal.store import Store

pytest.importorskip("ray")


class Saboteur(Listener):
    """Kills one of this process's own workers when the first results arrive."""

    killed = False

    def progress(self, done, total, tokens=0):
        if done and not self.killed:
            commands = {}
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.NoSuchProcess):  # it has ended, or is a zombie
                    commands[child] = " ".join(child.cmdline())
            assert not any("dashboard.py" in command for command in commands.values())
            actors = [child for child, command in commands.items() if command.startswith("ray::_Actor")]
            assert len(actors) == 2
            actors[0].kill()
            self.killed = True


def test_ray_equals_one_process_even_when_a_worker_dies(model, sql, tmp_path):
    asked = {"model": str(model), "languages": ["en", "de", "fr", "sw", "id"], "limit": 70}
    asked["dtype"] = "float32"  # in bfloat16, rounding depends on the batch
    saboteur = Saboteur()
    spread = runner.run(Request(**asked, ray="local", workers=2), Store(), saboteur)
    alone = runner.run(Request(**asked), Store(tmp_path / "alone.duckdb"))
    assert saboteur.killed and (spread.run, spread.computed, spread.tokens) == (alone.run, 350, alone.tokens)
    query = "SELECT confidence FROM predictions ORDER BY language, item, layer"
    np.testing.assert_allclose(sql(query), sql(query, tmp_path / "alone.duckdb"), atol=1e-4)
