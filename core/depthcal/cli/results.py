"""Commands that print a run's figures."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from depthcal.cli import options as o
from depthcal.records.commands import as_flag
from depthcal.records.errors import worded
from depthcal.records.runs import RunInfo
from depthcal.records.settings import Binning, Bins, View

if TYPE_CHECKING:
    from depthcal.api.methods import Methods
    from depthcal.api.run import Run
    from depthcal.store import Store

_METRICS_KEYS = "language layer n accuracy ece brier auroc entropy floor gap"
_COMPARE_KEYS = (
    "method language n accuracy ece brier auroc brier_change brier_change_low brier_change_high "
    "recommended unavailable floor loss loss_change loss_change_low loss_change_high"
)


def viewed(store: "Store", info: RunInfo, flags: o.ViewFlags, preset: str | None = None) -> "Run":
    """A stored run, read as the flags say."""
    from depthcal.api.run import Run, paper_view
    from depthcal.calibration import lenses
    from depthcal.cli import output

    view = flags.over(paper_view(info, View()) if preset else View())
    if preset and not flags.lens and view.lens != "raw" and not (info.imported or info.served):
        output.note(
            f"The paper's recipe is run under the normed lens here. {lenses.LENSES['raw'].lacks(info)}"
        )
    return Run.of(store, info, view)


def _open(store: str | None, run: str | None, flags: o.ViewFlags, preset: str | None = None) -> "Run":
    from depthcal.store.demo import open_store

    opened = open_store(store)
    return viewed(opened, opened.find(run), flags, preset)


def _warn(run: "Run", methods: "Methods | None" = None) -> None:
    from depthcal.cli import output
    from depthcal.display.sentences import health, verdict

    of_methods = verdict.warnings(methods.verdict()) if methods else []
    for warning in [*of_methods, *map(health.warning, run.scores.findings())]:
        output.note(f"Warning: {warning}")


def metrics(
    view: o.ViewFlags,
    run: o.Run = None,
    layer: Annotated[str, Option(metavar="N|final|all", help="Layers count from 1.")] = "final",
    bins: Annotated[int, Option(help="For ECE.")] = 10,
    binning: Annotated[Binning, Option(help="Bins of equal width, or of equal size.")] = "width",
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Print accuracy and calibration per language and layer.

    Example: depthcal metrics --layer all --lens centred --json
    """
    from depthcal.cli import output
    from depthcal.display import columns

    opened = _open(store, run, view)
    table = opened.scores.at_layers(layer, Bins(bins, binning))
    if json:
        output.print_json(output.records(table, _METRICS_KEYS.split()))
    else:
        caption = f"{opened.info.title}, through the {opened.lens} lens. Rates are in percent."
        output.print_table(table.to_dict("records"), columns.BY_LAYER, caption)
    _warn(opened)


def _print_comparison(run: "Run", methods: "Methods", target: float) -> None:
    from depthcal.cli import output
    from depthcal.display import columns
    from depthcal.display.sentences import verdict

    rows = methods.rows()
    caption = f"{run.info.title}: held-out means over languages, in percent, with 95% intervals."
    output.print_table(rows.dropna(subset="n").to_dict("records"), columns.METHODS, caption)
    for reason, own in rows.groupby("unavailable", sort=False):
        print(f"Not run: {', '.join(own['method'])}. {worded(str(reason), as_flag)}")
    if run.read_as.readout == "vocabulary":
        best = methods.most_accurate()
        change, repaired, changed = (
            columns.CHANGE.show(best[key]) for key in ("accuracy_change", "repaired", "changed")
        )
        print(
            f"The largest change in accuracy, {change} points by {best['method']}, is {repaired} from "
            f"non-label tokens repaired and {changed} from answers changed."
        )
    print(f"\n{verdict.advice(methods.verdict())}\n{verdict.layers(methods.verdict())}")
    caption = (
        f"Abstention at {target:.0%} error with {methods.half_fit()[0].method.id}, chosen on one half and "
        "certified on the other."
    )
    output.print_table(methods.thresholds(target).to_dict("records"), columns.ABSTENTION, caption)


def compare(
    view: o.ViewFlags,
    fitting: o.FittingFlags,
    run: o.Run = None,
    target: o.Target = 0.2,
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Compare all calibration methods on held-out questions, and recommend one.

    Example: depthcal compare --scope language --target 0.1
    """
    from depthcal.api import opening
    from depthcal.cli import output

    opened = _open(store, run, view, fitting.preset)
    with output.Bar("Fitting") as bar:
        methods = opened.methods(fitting.fitting, bar)
        table = methods.table(as_flag)
        opening.keep_headline(methods)
    if json:
        output.print_json(output.records(table, _COMPARE_KEYS.split()))
    else:
        _print_comparison(opened, methods, target)
    _warn(opened, methods)


def claims(
    view: o.ViewFlags, fitting: o.FittingFlags, run: o.Run = None, store: o.Store = None, json: o.Json = False
) -> None:
    """Test the paper's claims on a run, under any lens and recipe.

    Example: depthcal claims --lens raw
    """
    from depthcal.cli import output
    from depthcal.display import columns
    from depthcal.display.sentences.claims import table

    opened = _open(store, run, view, fitting.preset)
    with output.Bar("Fitting") as bar:
        methods = opened.methods(fitting.fitting, bar)
        rows = table(methods.claims()).to_dict("records")
    if json:
        output.print_json(rows)
    else:
        read_as = f"the {opened.lens} lens and the {methods.fitting.rule} rule"
        output.print_table(rows, columns.CLAIMS, f"{opened.info.title}, under {read_as}.")
    _warn(opened, methods)


def precompute(
    view: o.ViewFlags,
    fitting: o.FittingFlags,
    run: o.Run = None,
    what: str = "methods",
    method: str | None = None,
    best: int = 1,
    good: str | None = None,
    store: o.Store = None,
) -> None:
    """Fill the store's cache for a page that cannot wait. Only the dashboard's jobs call this."""
    from depthcal.analysis.studies import ManualMix
    from depthcal.api import opening
    from depthcal.cli import output

    opened = _open(store, run, view)
    with output.Bar("Computing") as bar:
        methods = opened.methods(fitting.fitting, bar)
        if what == "lenses":
            opened.scores.compute_lenses()
        elif what == "hand":
            methods.by_hand(
                ManualMix(best=best, good=tuple(map(int, o.names("--good", good))), alpha=0, beta=0)
            )
        else:
            opening.keep_headline(methods)
            methods.half_fit(method)
