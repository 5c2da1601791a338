"""The text of the options of a few questions."""

from collections.abc import Sequence

from depthcal.store.snapshot import Snapshot


def texts(snapshot: Snapshot, item_ids: Sequence[str]) -> dict[tuple[str, str], list[str]]:
    """Return these questions' options by language and id, wherever the run holds their text."""
    rows = snapshot.query(
        "SELECT language, item, options FROM items "
        "WHERE run = $run AND listed AND options IS NOT NULL AND item IN $items",
        {"items": list(item_ids)},
    )
    return {(row["language"], row["item"]): row["options"] for row in rows.to_pylist()}
