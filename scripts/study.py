"""Measure the study of docs/demo.md: three models on the atlas and on two published benchmarks.

    python scripts/study.py MMLU_FOLDER MLINGCONF_FOLDER

It shares its store and its atlas runs with make_demo.py, and can be stopped and started again. It also writes
the questions on which methods may be developed, which no figure of the study uses.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import pandas as pd
from make_demo import RUNS, STORE, measure

import depthcal
from depthcal.api import methods, transferring
from depthcal.api.viewed import ViewedRun
from depthcal.calibration.methods import METHODS
from depthcal.questions.mmlu import Mmlu
from depthcal.questions.selection import select
from depthcal.records.questions import option_label
from depthcal.store.snapshot import Snapshot

WORK = STORE.parent
MMLU, COMMONSENSEQA = WORK / "mmlu-short.csv", WORK / "commonsenseqa.csv"
LONGEST = 250  # characters in an MMLU question and its options; longer ones cost a CPU too much
FOR_THE_STUDY, SAMPLED = range(400, 900), 1_700  # of the short questions; the others are for development


def _row(name: str, question: str, options: Sequence[str], gold: int | None) -> dict[str, str]:
    assert gold is not None
    row = {"id": name, "language": "en", "question": question, "answer": option_label(gold)}
    return row | {option_label(index): option for index, option in enumerate(options)}


def write_mmlu(folder: Path) -> None:
    """Write two samples of MMLU's short questions that share none."""
    short = []
    for task in select(Mmlu(folder), ["en"], limit=None, shots=0, seed=0):
        question = task.question
        if len(question.text + "".join(question.options)) <= LONGEST and len(set(question.options)) == 4:
            short.append(_row(question.id, question.text, question.options, question.gold))
    rows = pd.DataFrame(short).drop_duplicates("question", ignore_index=True).head(SAMPLED)
    rows.loc[list(FOR_THE_STUDY)].to_csv(MMLU, index=False)
    rows.drop(FOR_THE_STUDY).to_csv(WORK / "mmlu-development.csv", index=False)


def write_commonsenseqa(folder: Path) -> None:
    """Write MlingConf's English copy of CommonsenseQA, whose options are lines of the question."""
    rows = []
    for entry in pd.read_json(folder / "common" / "mling_common.json").itertuples():
        question, _, listed = entry.question["en"].partition("Select one from the following choices")
        options = listed.strip().splitlines()
        if len(set(options)) == 5 and entry.answer["en"] in options:
            rows.append(_row(entry.question_id, question, options, options.index(entry.answer["en"])))
    pd.DataFrame(rows).to_csv(COMMONSENSEQA, index=False)


def carried_over(run: ViewedRun, other: ViewedRun) -> dict[str, object]:
    """Return what `attention-heads` saves of the best baseline's loss, fitted on `run` and on `other`."""
    row: dict[str, object] = {"model": run.model, "scored on": run.benchmark, "fitted on": other.benchmark}
    for name, comparison in (
        ("home", methods.comparison(run)),
        ("away", transferring.comparison(run, other)),
    ):
        baselines = [method for method in comparison.methods if not METHODS[method].uses_layers]
        saving = comparison.saving("attention-heads", comparison.lowest_loss(baselines))
        row[name] = f"{saving.share:.1%} ({saving.low:.1%} to {saving.high:.1%})"
    return row


def main() -> None:
    """Measure the nine runs, and print the study and what each run's heads gain on the model's others."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mmlu", type=Path, metavar="MMLU_FOLDER")
    parser.add_argument("mlingconf", type=Path, metavar="MLINGCONF_FOLDER")
    arguments = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    write_mmlu(arguments.mmlu)
    write_commonsenseqa(arguments.mlingconf)

    by_model: list[list[Snapshot]] = []
    for atlas in (request for request in RUNS.values() if request.benchmark == "atlas" and not request.think):
        files = (
            replace(atlas, benchmark=str(path), languages=(), limit=None, seed=0)
            for path in (MMLU, COMMONSENSEQA)
        )
        by_model.append([measure(request) for request in (atlas, *files)])
    print(depthcal.study([run.info.run for runs in by_model for run in runs], store=STORE).to_string())
    pairs = (pair for runs in by_model for pair in permutations(map(ViewedRun.of, runs), 2))
    print(pd.DataFrame(carried_over(*pair) for pair in pairs).to_string())


if __name__ == "__main__":
    main()
