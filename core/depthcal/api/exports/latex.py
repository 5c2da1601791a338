"""A folder that compiles to an ACL long paper. Each table and figure is a file of its own."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files

import pandas as pd

from depthcal.api import methods, studying, tables, thinking
from depthcal.api.exports.contents import ReportContents
from depthcal.api.exports.settings import Export
from depthcal.api.viewed import ViewedRun
from depthcal.display import columns, method_titles, print_figures
from depthcal.display.columns import Column
from depthcal.display.latex import Paper
from depthcal.display.sentences import shortlist, verdict
from depthcal.display.sentences.thinking import basis, effect
from depthcal.records.settings import DEFAULT_BINS

_TABLE_3 = ("final", "best-layer", "best-last-hidden", "good-layers-hidden")
_CONFIDENCES = ("geometric-mean", "p-true", "verbalized")
_FIGURES = (columns.N, columns.AUROC, columns.ECE, columns.FLOOR, columns.BRIER)
_OF_A_LANGUAGE = tuple(
    column.bare() for column in (columns.AUROC, columns.ECE, columns.BRIER, columns.ACCURACY)
)
_OF_A_METHOD = tuple(
    column.bare() for column in (columns.ACCURACY, columns.ECE, columns.BRIER, columns.AUROC, columns.LOSS)
)
_METHODS = (
    columns.METHOD,
    columns.ACCURACY.bare(),
    *(columns.ECE, columns.FLOOR, columns.BRIER, columns.AUROC),
    columns.LOSS.bare(),
    columns.SAVING,
)
_BOLD = "Bold marks the best of the methods that are about as accurate as the final layer."
_STUDY = [
    replace(column, best=None) for column in (*columns.STUDY_CALIBRATION[:4], *columns.STUDY_VERDICTS[1:])
]
_GUESSING = "A layer that guesses can have a low ECE."
_POINTS = "Each point is a layer. Grey ones mostly guess, and a ring marks the last."
_GAINS = "A gain is against the final layer, in points, with its paired 95% interval."
_JOINT = "all"  # stands for a run's id in the names of the tables and figures of several runs


def _confidences(paper: Paper, part: ReportContents) -> None:
    table = tables.confidences(part.run).drop(columns="group")
    table = table[table["confidence"].isin(_CONFIDENCES)]
    by_language = pd.concat(rows for _, rows in table.groupby("language", sort=False))
    shown = (columns.LANGUAGE, columns.CONFIDENCES[0], *_FIGURES, Column("accuracy", "Accuracy"))
    caption = f"{part.title}: kinds of confidence, by language."
    paper.table(part.run.id, "confidences", by_language, shown, caption, rivals_by="language")


def _figures(paper: Paper, part: ReportContents, *, with_depth: bool) -> None:
    run, table = part.run, tables.by_layer(part.run)

    def add(what: str, pdf: bytes, caption: str) -> None:
        paper.figure(run.id, what, pdf, f"{part.title}: {caption}")

    if part.flip:
        question = part.flip.item.question
        caption = (
            "the most confident case in which a middle layer is right and the last is wrong, through the "
            f"{part.pictures.lens} lens. It is chosen to be striking, not typical."
        )
        add("flip", print_figures.flip(question.text or question.id, part.flip.path()), caption)
    if with_depth:
        caption = f"ECE and accuracy by layer, through the {run.lens} lens. {_GUESSING}"
        add("depth", print_figures.curves(table, ["ece", "accuracy"]), caption)
    if run.data.entropy is None:
        return
    over = ", as means over the languages" if len(run.languages) > 1 else ""
    caption = f"calibration against entropy{over}. {_POINTS}"
    means, informed = tables.mean_by_layer(run).reset_index(), tables.informed_layers(run)
    add("entropy", print_figures.against_entropy(means, ["ece", "brier", "auroc"], informed), caption)
    if "en" in run.languages and len(run.languages) > 1:
        rows, informed = table[table["language"] == "en"], tables.informed_layers(run, ("en",))
        english = print_figures.against_entropy(rows, ["ece"], informed)
        add("english", english, f"ECE against entropy in English alone. {_POINTS}")


def _accuracies(part: ReportContents) -> tuple[pd.DataFrame, list[Column]] | None:
    """Return the paper's Table 3 and its methods' columns, if any of them can change an answer."""
    names = tuple(name for name in _TABLE_3 if part.verdict and name in methods.available(part.run))
    if not part.run.data.has_options or len(names) < 2:
        return None
    shown = []
    for name in names:
        shown.append(Column(name, method_titles.title(name)).bare())
        shown += [] if name == "final" else [Column(f"{name}_gain", "Gain", kind="change")]
    return methods.accuracies(part.run, names), shown


def _picked_layers(part: ReportContents) -> str:
    return shortlist.picked_layers(methods.shortlisted(part.run).picked) if part.verdict else ""


def _tables_of_one(paper: Paper, part: ReportContents) -> None:
    run, shown = part.run, (columns.SUMMARY[0], *_FIGURES, columns.ACCURACY)
    caption = f"{part.title}: the final layer, in percent, with 95% intervals."
    paper.table(run.id, "languages", tables.summary(run), shown, caption)
    if part.verdict:
        caption = (
            f"{part.title}: calibration methods, as held-out means over languages. A saving is a share of "
            f"the final layer's answer loss. {_BOLD} {_picked_layers(part)} "
            f"{shortlist.same_as_final(methods.shortlisted(run))}"
        )
        paper.table(run.id, "methods", methods.with_intervals(run), _METHODS, caption)
    if found := _accuracies(part):
        caption = f"{part.title}: held-out accuracy by method. {_GAINS} {_picked_layers(part)}"
        paper.table(run.id, "accuracy", found[0], [columns.LANGUAGE, *found[1]], caption)


def _side_by_side(
    paper: Paper,
    what: str,
    key: Column,
    runs: Mapping[str, tuple[pd.DataFrame, Sequence[Column]]],
    caption: str,
) -> None:
    """Add one table with a row for each value of `key`, and a group of columns under each run's title."""
    parts, shown = [], [key]
    for title, (table, own) in runs.items():
        index = [name for name in ("group", key.key) if name in table]
        parts.append(table.set_index(index).add_prefix(title))
        shown += [replace(column, key=title + column.key, accuracy_key=f"{title}accuracy") for column in own]
    if parts:
        joint = pd.concat(parts, axis=1).reset_index()
        joint = joint.sort_values("group", kind="stable") if "group" in joint else joint
        groups = [(title, len(own)) for title, (_, own) in runs.items()]
        paper.table(_JOINT, what, joint, shown, caption, groups=groups)


def _joint(paper: Paper, parts: Sequence[ReportContents], study: pd.DataFrame) -> None:
    """Add the tables and the figure that set several runs side by side."""
    paper.table(
        _JOINT, "study", study, _STUDY, "The runs, as means over languages, in percent with 95% intervals."
    )
    finals = {part.title: (tables.summary(part.run), _OF_A_LANGUAGE) for part in parts}
    _side_by_side(paper, "languages", columns.SUMMARY[0], finals, "The final layer, in percent.")
    compared = {
        part.title: (methods.rows(part.run).dropna(subset="n"), _OF_A_METHOD)
        for part in parts
        if part.verdict
    }
    picked = " ".join(f"{part.title}: {said}" for part in parts if (said := _picked_layers(part)))
    caption = f"Calibration methods, as held-out means over languages. {_BOLD} {picked}"
    _side_by_side(paper, "methods", columns.METHOD, compared, caption)
    accuracies = {part.title: found for part in parts if (found := _accuracies(part))}
    _side_by_side(paper, "accuracy", columns.LANGUAGE, accuracies, f"Held-out accuracy by method. {_GAINS}")
    if means := {part.title: tables.mean_by_layer(part.run) for part in parts if part.run.layers > 1}:
        caption = f"ECE and accuracy against relative depth, as means over languages. {_GUESSING}"
        paper.figure(_JOINT, "depth", print_figures.runs_by_depth(means, ["ece", "accuracy"]), caption)


def _thinking(paper: Paper, title: str, budgets: thinking.Budgets) -> None:
    """Add the table and the figure of one model under its budgets of thought."""
    shown = [replace(column, best=None) for column in columns.THINKING]
    caption = f"{title}: the final layer under each budget, in percent. Changes are against the smallest."
    paper.table(budgets.name, "budgets", budgets.table, shown, caption)
    caption = f"{title}: the final layer against the budget of thought."
    paper.figure(budgets.name, "curves", print_figures.by_budget(budgets.table), caption)


def report(runs: Sequence[ViewedRun], export: Export) -> dict[str, bytes]:
    """Return the folder's files, by relative path."""
    paper, parts, summed_up = Paper(), ReportContents.of_each(runs, export), ""
    if len(parts) > 1:
        study = studying.table(runs)
        summed_up = verdict.across_runs(study["layers_help"].tolist())
        _joint(paper, parts, study)
    else:
        _tables_of_one(paper, parts[0])
    for part in parts:
        if part.short_answer:
            _confidences(paper, part)
        if part.run.layers > 1:
            _figures(paper, part, with_depth=len(parts) == 1)
    for title, budgets in (by_title := thinking.among(runs)).items():
        _thinking(paper, title, budgets)
    paper.write(
        "main.tex",
        "main.tex",
        parts=parts,
        joint=_JOINT if len(parts) > 1 else None,
        summed_up=summed_up,
        thinking=by_title,
        effect=effect,
        basis=basis,
        fitting=runs[0].fitting,
        bins=runs[0].bins,
        default_bins=DEFAULT_BINS,
        floats=paper.floats,
    )
    return paper.files | {
        "refs.bib": files("depthcal.display").joinpath("templates", "refs.bib").read_bytes(),
        "provenance.json": json.dumps([part.provenance for part in parts], indent=2).encode(),
    }
