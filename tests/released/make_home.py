"""Fill the working folder as a user would, and note what each command gave.

`home-N.tar.gz` is such a folder, as the release that introduced format N left it. It holds a tiny model,
a question file, a store with its side files, bundles, calibrators and `expected.json`.
"""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pandas as pd

import depthcal
from released.record import printed

STORE = ("--store", "store.duckdb")
MODEL = ("--model", "tiny-llama", "--dtype", "float32", "--languages", "en,de")
RUNS = {
    "normed": ("--limit", 16, "--shots", 1),
    "raw": ("--limit", 16, "--lens", "raw"),
    "file": ("--benchmark", "mine.csv"),
    "short": ("--benchmark", "atlas-open", "--limit", 6, "--max-new-tokens", 3, "--samples", 2),
    "thinking": ("--limit", 16, "--shots", 1, "--think", 6),  # from format 4 on
}
CALIBRATORS = {
    "stack": ("normed", "--method", "stack"),
    "mix": ("raw", "--method", "best-last-hidden", "--preset", "paper"),
    "platt": ("short", "--method", "platt-per-language", "--confidence", "p-true"),
    "thinking": ("thinking", "--method", "temperature"),
}
COMMANDS = {"metrics": ("--layer", "all"), "compare": ()}
QUESTIONS = (
    "id,language,subject,question,A,B,answer\n1,en,s,One?,x,y,A\n2,en,t,Two?,x,y,B\n1,de,s,Eins?,x,y,A\n"
)


def answer(name, model):
    options = () if name == "platt" else ("Bern", "Genf", "Basel", "Chur")
    return asdict(depthcal.load_calibrator(f"{name}.json", model).answer("Wo?", options, language="de"))


def figures(run):
    return {command: printed(command, run, *flags, *STORE, "--json") for command, flags in COMMANDS.items()}


def main():
    Path("mine.csv").write_text(QUESTIONS)
    ids = {name: printed("run", *MODEL, *flags, *STORE, "--json")["run"] for name, flags in RUNS.items()}
    printed("export", ids["short"], "--format", "csv", "--out", "graded.csv", *STORE, "--json")
    sheet = pd.read_csv("graded.csv", dtype=str, keep_default_na=False)
    sheet.assign(correct=["yes", "no", "yes"] * 4).to_csv("graded.csv", index=False)
    printed("import", "graded.csv", *STORE, "--json")
    for name, (run, *flags) in CALIBRATORS.items():
        printed(
            "export", ids[run], "--format", "calibrator", *flags, "--out", f"{name}.json", *STORE, "--json"
        )
    expected = {"ids": ids, "figures": {name: figures(run) for name, run in ids.items()}}
    expected["answers"] = {name: answer(name, "tiny-llama") for name in CALIBRATORS}
    printed("export", *ids.values(), "--format", "bundle", "--states", "--out", "bundles", *STORE, "--json")

    shutil.copy("store.duckdb", "longer.duckdb")
    longer = ("--store", "longer.duckdb", "--json")
    printed("run", *MODEL, *RUNS["normed"], "--limit", 20, "--states", "none", *longer)
    expected["extended"] = printed("metrics", "--layer", "all", *longer)
    for path in {*Path().glob("longer.*"), *Path().glob("*.lock"), *Path().glob("*.queue")}:
        path.unlink()
    Path("expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main()
