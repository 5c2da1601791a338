from collections import Counter

from depthcal.store import reading
from depthcal.store.snapshot import Snapshot


def test_the_tallies_are_the_sums_of_the_items(every_kind):
    store, ids = every_kind
    rows = store.query(
        "SELECT language, subject, tokens FROM items WHERE run = ?", [ids["choice"]]
    ).to_pylist()
    expected = Counter()
    for row in rows:
        expected[row["language"], row["subject"]] += row["tokens"]
    found = {
        (tally.language, tally.subject): tally.tokens
        for tally in reading.item_counts(Snapshot(store, ids["choice"]))
    }
    assert found == expected and max(found.values()) > 255
