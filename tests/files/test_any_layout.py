"""One table, in random layouts and spellings, gives the same run or a message, and never another run."""

from collections import Counter

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from depthcal.records.errors import InputError

GOLDS, CODES = [0, 2, 1, 2], ["en", "en", "de", "de"]
PROBABILITIES = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.25, 0.5, 0.25], [0.55, 0.15, 0.3]])
OPTIONS = [["iron", "air", "wax"], ["None", "7", "NA"], ["ja", "nein", "vielleicht"], ["Öl", "Eis", "Salz"]]
SCORES = {
    "probabilities": lambda p: p,
    "percent": lambda p: 100 * p,
    "logarithms": np.log,
    "logits": lambda p: np.log(p) + 20,
}
SEEDED = settings(
    derandomize=True, deadline=None, database=None, max_examples=250, suppress_health_check=list(HealthCheck)
)


def pick(data, *choices):
    return data.draw(st.sampled_from(choices))


def shared_columns(data, decoy):
    """Ids, languages and the gold; and perhaps the model's own answer, under a name like the gold's."""
    write = pick(
        data, "ABC".__getitem__, "abc".__getitem__, int, lambda at: at + 1, lambda at: f"({'ABC'[at]})"
    )
    gold_name = pick(data, "gold", "answer", "label", "target", "correct_answer", "truth", "answerKey")
    columns = {
        pick(data, "id", "question_id", "qid"): ["1", "2", "1", "2"],
        pick(data, "language", "lang", "locale"): [
            pick(data, {"en": "English", "de": "deu_Latn"}, {}).get(c, c) for c in CODES
        ],
        gold_name: [write(gold) for gold in GOLDS],
    }
    # A sure name for the model's answer, or a known one beside a gold of no known name, would be a lie.
    decoy_name = pick(data, None, "prediction", *(["answer"] if decoy or gold_name != "truth" else []))
    if decoy_name and decoy_name != gold_name:
        columns[decoy_name] = [write(int(at)) for at in PROBABILITIES.argmax(axis=1)]
    return columns


def spread(data, rows, stems, list_names):
    """A column for each option, or one list."""
    if pick(data, True, False):
        return {pick(data, *list_names): rows}
    stem, matches = pick(data, *stems), pick(data, "ABC", "abc", "012", "123")
    return {stem.format(mark): [row[at] for row in rows] for at, mark in enumerate(matches)}


def saved(data, columns):
    spell = pick(data, str, str.upper, str.title, lambda name: name.replace("_", " "))
    table = pd.DataFrame({spell(name): columns[name] for name in data.draw(st.permutations(list(columns)))})
    table = table.iloc[data.draw(st.permutations(range(4)))]
    return pick(
        data,
        lambda: table.to_csv(index=False).encode(),
        lambda: table.to_csv(index=False, sep=";", decimal=",").encode("utf-8-sig"),
        lambda: table.to_csv(sep="\t").encode("utf-16"),
        lambda: table.to_json(orient="records", lines=True).encode(),
        lambda: table.to_parquet(index=False),
    )()


def test_predictions(read):
    outcomes = Counter()

    @SEEDED
    @given(st.data())
    def check(data):
        rows = SCORES[pick(data, *SCORES)](PROBABILITIES).tolist()
        scores = spread(data, rows, ("p_{}", "prob_{}", "score{}", "x_{}"), ("probs", "scores", "output"))
        try:
            found = read.predictions(saved(data, shared_columns(data, decoy=True) | scores)).measurements
        except InputError as error:
            outcomes["asked"] += 1
            assert error.settings
            return
        outcomes["read"] += 1
        assert (found.language.tolist(), found.gold.tolist()) == (CODES, GOLDS)
        np.testing.assert_allclose(np.exp(found.logprobs[:, 0]), PROBABILITIES, atol=1e-6)

    check()
    assert min(outcomes["read"], outcomes["asked"]) > 30


def test_questions(read):
    outcomes = Counter()

    @SEEDED
    @given(st.data())
    def check(data):
        options = spread(
            data, OPTIONS, ("{}", "option_{}", "op{}", "answer_{}", "wahl{}"), ("choices", "endings", "pool")
        )
        asked = {pick(data, "question", "prompt", "frage"): ["One?", "Two?", "Eins?", "Zwei?"]}
        try:
            found = read.questions(saved(data, shared_columns(data, decoy=False) | asked | options))
        except InputError as error:
            outcomes["asked"] += 1
            assert error.settings
            return
        outcomes["read"] += 1
        found.sort(key=lambda question: (question.language != "en", question.id))
        assert [(q.language, list(q.options), q.gold) for q in found] == list(
            zip(CODES, OPTIONS, GOLDS, strict=True)
        )

    check()
    assert min(outcomes["read"], outcomes["asked"]) > 30
