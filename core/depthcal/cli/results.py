"""Commands that print a run's figures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from depthcal.cli import options as o
from depthcal.records.commands import as_flag
from depthcal.records.errors import worded
from depthcal.records.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from depthcal.analysis.comparison import Comparison
    from depthcal.analysis.shortlist import Shortlist
    from depthcal.analysis.verdict import Verdict
    from depthcal.api.viewed import ViewedRun
    from depthcal.display.columns import Column
    from depthcal.store.snapshot import Snapshot

_METRICS_KEYS = "language layer n accuracy ece brier auroc entropy floor gap"
_COMPARE_KEYS = (
    "method language n accuracy ece brier auroc brier_change brier_change_low brier_change_high "
    "recommended unavailable floor loss loss_change loss_change_low loss_change_high "
    "layers_help max_layer"
)
_SAVES = "A saving is a share of the final layer's answer loss, with its 95% interval."
_WHOLE_KEYS = "whole_method whole_loss loss_vs_whole loss_vs_whole_low loss_vs_whole_high"


def viewed(snapshot: "Snapshot", settings: Settings) -> "ViewedRun":
    """Return a run under the flags' settings, and say so if it cannot give the preset's lens."""
    from depthcal.api.viewed import ViewedRun
    from depthcal.calibration.lenses import LENSES
    from depthcal.cli import output

    run, info = ViewedRun.of(snapshot, settings).loaded(), snapshot.info
    if settings.preset and not settings.lens and run.lens != "raw" and not (info.imported or info.served):
        output.note(f"The paper's recipe is run under the normed lens here. {LENSES['raw'].lacks(info)}")
    return run


def _open(store: str | None, run: str | None, settings: Settings) -> "ViewedRun":
    from depthcal.store.demo import open_store
    from depthcal.store.snapshot import Snapshot

    opened = open_store(store)
    return viewed(Snapshot(opened, opened.find(run).run), settings)


def cut(run: "ViewedRun", max_layer: str | None, method: str | None = None) -> "ViewedRun":
    """Return a run as if its model ended at a layer. Under "auto", say which layer that is and why."""
    from depthcal.api import stopping
    from depthcal.cli import output
    from depthcal.display.sentences.stopping import choice

    with output.Bar("Choosing a layer") as bar:
        found = replace(stopping.cut(replace(run, listener=bar), max_layer, method), listener=None)
    if found.choice:
        output.note(choice(found.choice, run.layer_numbers[-1]))
    return found


def _fit(run: "ViewedRun") -> "Verdict":
    """Fit the methods under a progress bar, and store their summary for the dashboard."""
    from depthcal.api import methods
    from depthcal.cli import output

    with output.Bar("Fitting") as bar:
        return methods.method_summary(replace(run, listener=bar)).verdict


def _warn(run: "ViewedRun", verdict: "Verdict | None" = None) -> None:
    from depthcal.api import tables
    from depthcal.cli import output
    from depthcal.display.sentences import health
    from depthcal.display.sentences.verdict import warnings

    for warning in [
        *(warnings(verdict) if verdict else []),
        *map(health.warning, tables.findings(run.uncut())),
    ]:
        output.note(f"Warning: {warning}")


def metrics(
    view: o.ViewFlags,
    bins: o.BinFlags,
    run: o.Run = None,
    layer: Annotated[str, Option(metavar="N|final|all", help="Layers count from 1.")] = "final",
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Print accuracy and calibration per language and layer.

    Example: depthcal metrics --layer all --lens centred --json
    """
    from depthcal.api import tables
    from depthcal.cli import output
    from depthcal.display import columns

    opened = _open(store, run, o.settings(view, bins))
    table = tables.at_layers(opened, layer)
    if json:
        output.print_json(output.records(table, _METRICS_KEYS.split()))
        if opened.match:
            output.note(f"The answers are graded by the {opened.match} rule.")
    else:
        graded = f", graded by the {opened.match} rule" if opened.match else ""
        caption = f"{opened.info.title}, through the {opened.lens} lens{graded}. Rates are in percent."
        output.print_table(table.to_dict("records"), columns.BY_LAYER, caption)
    _warn(opened)


def _print_json(table: "pd.DataFrame", *more_keys: str) -> None:
    from depthcal.cli import output

    of_a_cut = [key for key in _WHOLE_KEYS.split() if key in table]
    output.print_json(output.records(table, [*_COMPARE_KEYS.split(), *of_a_cut, *more_keys]))


def _print_verdict(found: "Verdict", compared: "Comparison", whole: "Comparison") -> None:
    """Print which method to use and whether the layers help, and how a cut model does against the whole."""
    from depthcal.analysis.stopping import against_whole, lacking
    from depthcal.display.sentences import stopping, verdict

    print(f"\n{verdict.advice(found)}\n{verdict.layers(found)}")
    if compared.data.layers < whole.data.layers:
        result = against_whole(compared, found.recommended, whole, whole.lowest_loss())
        print(f"{stopping.result(result)} {stopping.not_run(lacking(compared, whole))}".rstrip())


def _print_methods(
    rows: "pd.DataFrame", found: "Shortlist", caption: str, more: Sequence["Column"] = (), *, every: bool
) -> None:
    """Print the shortlist or else `every` method, and what has no row of its own."""
    from depthcal.cli import output
    from depthcal.display import columns, method_titles
    from depthcal.display.sentences import shortlist

    if "whole_loss" in rows:
        more = [*more, columns.AGAINST_WHOLE]
        caption += f" The model ends at layer {rows['max_layer'].iloc[0]} here, which is its final layer."
    ran = rows.dropna(subset="n")
    if every:
        shown = [columns.METHOD, columns.text("method", "Id"), *columns.METHODS[1:], *more]
        output.print_table(ran.to_dict("records"), shown, caption)
    else:
        output.print_table(
            shortlist.rows(ran, found).to_dict("records"), [*columns.SHORTLIST, *more], caption
        )
        recommended = ran.loc[ran["recommended"], "method"].iloc[0]
        print(f"The recommended method's id is {recommended}. --all lists all {len(ran)} methods.")
    if said := shortlist.same_as_final(found):
        print(said)
    for reason, own in rows.groupby("unavailable", sort=False):
        print(f"Not run: {method_titles.quoted(*own['method'])}. {worded(str(reason), as_flag)}")


def _compare_across(
    run: "ViewedRun", fit_run: str, max_layer: str | None = None, *, json: bool, every: bool = False
) -> None:
    """Print the comparison of the methods that are fitted on another run."""
    from depthcal.analysis.shortlist import shortlist
    from depthcal.api import transferring
    from depthcal.cli import output
    from depthcal.display import columns
    from depthcal.store.snapshot import Snapshot

    store = run.snapshot.store
    other = cut(transferring.fitted_like(run, Snapshot(store, store.find(fit_run).run)), max_layer)
    run = run.with_settings(max_layer=other.current_view.max_layer)
    with output.Bar("Fitting") as bar:
        table = transferring.table(replace(run, listener=bar), other, as_flag)
    found, scored = transferring.verdict(run, other), len(transferring.comparison(run, other).data)
    if shared := len(run.data) - scored:
        output.note(
            f"{shared:,} of {len(run.data):,} question(s) are left out: the run {other.id} has them too."
        )
    if json:
        _print_json(table, "home_loss", "home_loss_change")
    else:
        caption = (
            f"{run.info.title}, with methods fitted on {other.info.title}: means over languages, in percent."
        )
        compared, rows = transferring.comparison(run, other), table[table["language"] == "all"]
        _print_methods(rows, shortlist(compared, found), caption, [columns.AT_HOME], every=every)
        _print_verdict(found, compared, transferring.comparison(run.uncut(), other.uncut()))
    _warn(run, found)


def _print_comparison(run: "ViewedRun", target: float, *, every: bool) -> None:
    from depthcal.api import methods
    from depthcal.cli import output
    from depthcal.display import columns
    from depthcal.display.method_titles import quoted

    rows = methods.rows(run)
    caption = f"{run.info.title}: held-out means over languages, in percent. {_SAVES}"
    _print_methods(rows, methods.shortlisted(run), caption, every=every)
    if run.current_view.readout == "vocabulary":
        best = rows.loc[rows["accuracy_change"].idxmax()]
        change, repaired, changed = (
            columns.SAVING.show(best[key]) for key in ("accuracy_change", "repaired", "changed")
        )
        print(
            f"The largest change in accuracy, {change} points by {quoted(best['method'])}, is {repaired} "
            f"from non-label tokens repaired and {changed} from answers changed."
        )
    _print_verdict(methods.verdict(run), methods.comparison(run), methods.comparison(run.uncut()))
    caption = (
        f"Abstention at {target:.0%} error with {quoted(methods.half_fit(run)[0].method.id)}, chosen on one "
        "half and certified on the other."
    )
    output.print_table(methods.thresholds(run, target).to_dict("records"), columns.ABSTENTION, caption)


def compare(
    view: o.ViewFlags,
    fitting: o.FittingFlags,
    run: o.Run = None,
    target: o.Target = 0.2,
    fit_run: Annotated[
        str | None,
        Option(
            metavar="RUN", help="Fit on this other run of the model, and score the questions that it lacks."
        ),
    ] = None,
    max_layer: o.MaxLayer = None,
    every: Annotated[
        bool, Option("--all", help="Print every method's row and id. --json always has them all.")
    ] = False,
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Compare all calibration methods on held-out questions, and recommend one.

    Example: depthcal compare --scope language --target 0.1
    """
    from depthcal.api import methods

    opened = _open(store, run, o.settings(view, fitting))
    if fit_run is not None:
        _compare_across(opened, fit_run, max_layer, json=json, every=every)
        return
    opened = cut(opened, max_layer)
    verdict = _fit(opened)
    if json:
        _print_json(methods.table(opened, as_flag))
    else:
        _print_comparison(opened, target, every=every)
    _warn(opened, verdict)


def claims(
    view: o.ViewFlags, fitting: o.FittingFlags, run: o.Run = None, store: o.Store = None, json: o.Json = False
) -> None:
    """Test the paper's claims on a run, under any lens and recipe.

    Example: depthcal claims --lens raw
    """
    from depthcal.api import methods
    from depthcal.cli import output
    from depthcal.display import columns
    from depthcal.display.sentences.claims import table

    opened = _open(store, run, o.settings(view, fitting))
    verdict = _fit(opened)
    rows = table(methods.tested_claims(opened)).to_dict("records")
    if json:
        output.print_json(rows)
    else:
        read_as = f"the {opened.lens} lens and the {opened.fitting.rule} rule"
        output.print_table(rows, columns.CLAIMS, f"{opened.info.title}, under {read_as}.")
    _warn(opened, verdict)


def study(
    view: o.ViewFlags,
    fitting: o.FittingFlags,
    runs: Annotated[
        list[str] | None, Argument(metavar="[RUN...]", help="Default: every run of the store.")
    ] = None,
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Print one row a run: how well it is calibrated, what to use, and whether the layers help.

    Example: depthcal study 3fa9 7c01 --json
    """
    from depthcal.api import studying, thinking
    from depthcal.cli import output
    from depthcal.display import columns
    from depthcal.display.sentences import verdict
    from depthcal.display.sentences.thinking import effect
    from depthcal.store.demo import open_store

    opened = studying.open_runs(open_store(store), runs, o.settings(view, fitting))
    with output.Bar("Fitting") as bar:
        table = studying.table(opened, bar)
    if json:
        output.print_json(output.records(table, list(table.columns)))
    else:
        caption = "Means over languages, in percent, with 95% intervals."
        output.print_table(table.to_dict("records"), columns.STUDY_CALIBRATION)
        output.print_table(table.to_dict("records"), columns.STUDY_VERDICTS, caption)
        print(verdict.across_runs(table["layers_help"].tolist()))
        for title, budgets in thinking.among(opened).items():
            print(f"{title}: {effect(budgets.verdict)}")


def precompute(
    view: o.ViewFlags,
    fitting: o.FittingFlags,
    run: o.Run = None,
    what: str = "methods",
    method: str | None = None,
    layer: int | None = None,
    good: str | None = None,
    fit_run: str | None = None,
    store: o.Store = None,
) -> None:
    """Fill the store's cache for a page that cannot wait. Only the dashboard's jobs call this."""
    from depthcal.api import gallery, methods, stopping, tables

    opened = _open(store, run, o.settings(view, fitting))
    if fit_run:
        _compare_across(opened, fit_run, json=True)
    elif what == "lenses":
        tables.compute_lenses(opened)
    elif what == "stop-early":
        stopping.curve(opened)
    elif what == "hand":
        methods.by_hand(
            opened, gallery.manual_mix(opened, gallery.ChartOptions(layer=layer, good=good or ()))
        )
    else:
        _fit(opened)
        methods.half_fit(opened, method)
