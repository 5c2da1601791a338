"""Commands that read, export and delete stored runs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from depthcal.cli import options as o
from depthcal.errors import InputError
from depthcal.records import PAPER_SETTINGS, PAPER_VIEW, Confidence, Readout, Rule, RunInfo, Settings, View

if TYPE_CHECKING:
    from depthcal.reports.study import Study

_METRICS_KEYS = "language layer n accuracy ece brier auroc entropy floor gap"
_COMPARE_KEYS = (
    "method language n accuracy ece brier auroc brier_change brier_change_low brier_change_high "
    "recommended unavailable floor loss loss_change loss_change_low loss_change_high"
)


def _view(
    info: RunInfo, preset: str | None, readout: Readout | None, confidence: Confidence, match: Rule | None
) -> View:
    from depthcal.cli import output

    literal = preset and not (info.imported or info.short_answer)
    if literal and info.spec["lens"] != "raw":
        output.note("This run used the normed lens. For the paper's raw lens, measure with --preset paper.")
    return View(
        readout=readout or (PAPER_VIEW if literal else View()).readout, confidence=confidence, rule=match
    )


def _settings(
    preset: str | None, rule: o.Selection, scope: o.Scope, answer: o.AnswerMode, folds: int | None, seed: int
) -> Settings:
    base = PAPER_SETTINGS if preset else Settings()
    return Settings(rule=rule or base.rule, scope=scope, answer=answer, folds=folds or base.folds, seed=seed)


def runs(store: o.Store = None, json: o.Json = False) -> None:
    """List the stored runs, the last used first."""
    from depthcal.cli import output
    from depthcal.store.demo import open_store

    keys = ("run", "model", "benchmark", "languages", "layers", "items")
    found = [{key: getattr(info, key) for key in keys} for info in open_store(store).runs()]
    if json:
        output.print_json(found)
    elif not found:
        print("The store holds no runs. Measure one with `depthcal run`, or try `depthcal demo`.")
    else:
        from depthcal.reports.columns import Column

        shown = [Column(key, key.title(), kind="count" if key in keys[4:] else "text") for key in keys]
        output.print_table([row | {"languages": " ".join(row["languages"])} for row in found], shown)


def metrics(
    run: o.Run = None,
    layer: Annotated[str, Option(metavar="N|final|all", help="Layers count from 1.")] = "final",
    bins: Annotated[int, Option(help="For ECE.")] = 10,
    binning: Annotated[
        Literal["width", "mass"], Option(help="Bins of equal width, or of equal size.")
    ] = "width",
    readout: o.ReadAs = None,
    confidence: o.Kind = "geometric-mean",
    match: o.Match = None,
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Print accuracy and calibration per language and layer.

    Example: depthcal metrics --layer all --json
    """
    from depthcal.analysis import scores
    from depthcal.cli import output
    from depthcal.reports import columns
    from depthcal.reports.study import Study
    from depthcal.store.demo import open_store

    opened = open_store(store)
    info = opened.find(run)
    study = Study(opened, info, _view(info, None, readout, confidence, match))
    table = scores.at_layers(study.data, layer, n_bins=bins, binning=binning)
    if json:
        output.print_json(output.records(table, _METRICS_KEYS.split()))
    else:
        output.print_table(table.to_dict("records"), columns.BY_LAYER, f"{info.title}. Rates are in percent.")
    for finding in study.findings:
        output.note(f"Warning: {finding}")


def _print_comparison(study: Study, target: float) -> None:
    from depthcal.cli import output
    from depthcal.reports import columns

    comparison = study.comparison
    overall = comparison.table[
        (comparison.table["language"] == "all") & comparison.table["unavailable"].isna()
    ]
    caption = f"{study.info.title}: held-out means over languages, in percent, with 95% intervals."
    output.print_table(overall.to_dict("records"), columns.METHODS, caption)
    for reason in dict.fromkeys(comparison.fits.unavailable.values()):
        print(
            "Not run: "
            f"{', '.join(m for m, why in comparison.fits.unavailable.items() if why == reason)}. "
            f"{reason}"
        )
    if study.data.view.readout == "vocabulary":
        best = overall.loc[overall["accuracy_change"].idxmax()]
        print(
            f"The largest change in accuracy, {100 * best['accuracy_change']:+.1f} points by "
            f"{best['method']}, is {100 * best['repaired']:+.1f} from non-label tokens repaired and "
            f"{100 * best['changed']:+.1f} from answers changed."
        )
    print(f"\n{comparison.advice}\n{comparison.layers_verdict}")
    frozen = study.freeze()
    caption = (
        f"Abstention at {target:.0%} error with {frozen.method.id}, chosen on one half and certified on "
        "the other."
    )
    output.print_table(frozen.table(target).to_dict("records"), columns.ABSTENTION, caption)


def compare(
    run: o.Run = None,
    preset: o.Preset = None,
    readout: o.ReadAs = None,
    confidence: o.Kind = "geometric-mean",
    match: o.Match = None,
    rule: o.Selection = None,
    scope: o.Scope = "global",
    answer: o.AnswerMode = "own",
    folds: o.Folds = None,
    seed: o.Seed = 0,
    target: o.Target = 0.2,
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Compare all calibration methods on held-out questions, and recommend one.

    Example: depthcal compare --scope language --target 0.1
    """
    from depthcal.cli import output
    from depthcal.measure.head import head_of
    from depthcal.reports.study import Study
    from depthcal.store.demo import open_store

    opened = open_store(store)
    info = opened.find(run)
    view, settings = (
        _view(info, preset, readout, confidence, match),
        _settings(preset, rule, scope, answer, folds, seed),
    )
    with output.Bar("Fitting") as bar:
        study = Study(opened, info, view, settings, head_of(opened, info), bar.progress)
        table = study.comparison.table
    if json:
        output.print_json(output.records(table, _COMPARE_KEYS.split()))
    else:
        _print_comparison(study, target)
    for warning in filter(None, [study.comparison.warning, *study.findings]):
        output.note(f"Warning: {warning}")


def export(
    kind: Annotated[
        Literal["bundle", "csv", "parquet", "xlsx", "html", "latex", "calibrator"], Option("--format")
    ],
    out: Annotated[Path, Option(help="A file; a folder for latex and for several bundles.")],
    runs: Annotated[
        list[str] | None, Argument(metavar="[RUN...]", help="Default: the last measured or imported.")
    ] = None,
    table: Annotated[
        Literal["predictions", "metrics", "methods", "answers"] | None,
        Option(help="For csv, parquet and xlsx. Default: predictions; answers for a short-answer run."),
    ] = None,
    text: Annotated[bool, Option(help="Whether a bundle holds the questions' text.")] = True,
    states: Annotated[bool, Option("--states", help="Put the hidden states into a bundle.")] = False,
    method: Annotated[str | None, Option(help="For a calibrator. Default: the recommended one.")] = None,
    preset: o.Preset = None,
    readout: o.ReadAs = None,
    confidence: o.Kind = "geometric-mean",
    match: o.Match = None,
    rule: o.Selection = None,
    scope: o.Scope = "global",
    answer: o.AnswerMode = "own",
    folds: o.Folds = None,
    seed: o.Seed = 0,
    target: o.Target = 0.2,
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Write runs as a bundle, a table, a report or a calibrator.

    Example: depthcal export --format calibrator --out calibrator.json
    """
    from depthcal import exports
    from depthcal.cli import output
    from depthcal.measure.head import head_of
    from depthcal.reports.study import Study
    from depthcal.store.demo import open_store

    opened = open_store(store)
    infos = list({info.run: info for info in map(opened.find, runs or [None])}.values())  # type: ignore[list-item]
    if out.resolve() == opened.path:
        raise InputError(f"{out} is the store itself. Name another --out.")
    paths = [out]
    if kind == "bundle":
        paths = exports.write_bundles(opened, infos, out, text=text, states=states)
    else:
        settings = _settings(preset, rule, scope, answer, folds, seed)
        studies = [
            Study(
                opened, info, _view(info, preset, readout, confidence, match), settings, head_of(opened, info)
            )
            for info in infos
        ]
        exports.write(studies, kind, out, table=table, method=method, target=target)
    if json:
        output.print_json([str(path) for path in paths])
    else:
        print("Wrote", ", ".join(map(str, paths)))


def delete(
    run: Annotated[str, Argument(help="A run's id, or its start.")],
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    store: o.Store = None,
) -> None:
    """Delete a run and its hidden states. On a terminal, it asks first."""
    import sys

    from typer import confirm

    from depthcal.store.demo import open_store

    opened = open_store(store)
    info = opened.find(run)
    if not yes and sys.stdin.isatty():
        confirm(f"Delete {info.title} ({info.items:,} items)?", abort=True)
    opened.delete(info.run)
    print(f"Deleted run {info.run}.")
