"""The function that writes the lessons."""

import os
from pathlib import Path

from depthcal.api.exports import writing
from depthcal.api.exports.settings import Export
from depthcal.api.run import Run, open_run
from depthcal.records.settings import Settings
from depthcal.store import Store


def export_lessons(
    out: str | os.PathLike[str],
    run: str | Run | None = None,
    *,
    store: str | os.PathLike[str] | None = None,
    text: bool | None = None,
    force: bool = False,
) -> Path:
    """Write the game and the lessons as one HTML file that works offline, as `depthcal export` does.

    Args:
        out: The file, whose path is returned.
        run: A run or its id, from which the real examples come. By default they come from the demo, as do
            those of a lesson that the run cannot feed.
        store: The DuckDB file. By default, the command line's.
        text: Whether one of the run's questions is quoted. By default, only that of a built-in benchmark.
        force: Replace a file that is not an unedited export.
    """
    export, path = Export(format="lessons", text=text, force=force), Path(out).expanduser()
    if run is None:
        writing.write_demo_lessons(Store(store), Settings(), export, path)
    else:
        writing.write([run if isinstance(run, Run) else open_run(run, store=store)], export, path)
    return path
