"""Where the model knows, and where it knows that it knows; and the paper's Figures 2 to 9."""

from depthcal.analysis.fit_context import NeedsJobError
from depthcal.analysis.layers import best_heads
from depthcal.api import figures, tables
from depthcal.api.figures import Lines
from depthcal.calibration.lenses import LENSES
from depthcal.dashboard import browse, cache, code, frame, job_buttons, show, sidebar, url
from depthcal.display import charts, columns
from depthcal.display.sentences import runs
from depthcal.records.errors import InputError

show.title("Where does the model know, and where does it know that it knows?")
picked = sidebar.pick(bins=True)
picked.need_layers()
run = picked.pictures
best, means = tables.best_calibrated_layer(run), tables.mean_by_layer(run)
calibrated = runs.best_calibrated(means, best, run.lens)
picked.answer(
    calibrated if run.data.same_answer else runs.where_it_knows(means, tables.able_layers(run), run.lens)
)
picked.show_health()


def lens_beside_lens(lines: Lines | None) -> None:
    """Draw the lead chart, and why any lens is missing from it."""
    show.chart(figures.lenses(run, lines=lines), "lenses")
    show.small(
        "Each panel reads the layers through one lens. The upright line marks the informed layer before the "
        "last that has the lowest ECE."
    )
    missing = {
        lens: found for lens, found in tables.through_lenses(run).items() if isinstance(found, InputError)
    }
    why = {lens: error.message for lens, error in missing.items()}
    show.folded(
        "What each lens does" + (f", and why {len(missing)} are not shown" if missing else ""),
        meanings={lens.id: f"{lens.summary} {why.get(lens.id, '')}" for lens in LENSES.values()},
    )
    if any(isinstance(error, NeedsJobError) for error in missing.values()):
        job_buttons.offer("Compute the other lenses", cache.opened(run.info), what="lenses")


def scale_or_information() -> None:
    """Show how much of a better calibration a temperature would give too."""
    show.section(
        "Scale or information?",
        "A layer can be better calibrated just because its scores are smaller, which a temperature does "
        "for the last layer too. What remains once both have a fitted temperature is information.",
    )
    show.text(calibrated)
    if best is not None:
        show.text(runs.scale(tables.scale(run), best))
        show.chart(figures.scale(run), "scale")


def heads() -> None:
    """Show which attention heads find the answer, and whether the languages share them."""
    show.section(
        "Which heads find the answer?",
        "How often the option that one attention head looks at most, beyond its habit, is the right one.",
    )
    try:
        show.chart(figures.heads(run), "heads")
    except InputError as error:
        show.note(error.message)
        return
    shown = [
        columns.LANGUAGE,
        columns.Column("layer", "Best head: layer", kind="count"),
        columns.Column("head", "Head", kind="count"),
        columns.Column(
            "accuracy", "Its accuracy", "Picked among all heads on these questions, so a little flattering."
        ),
        columns.Column("shared", "Of its ten best, among the others' ten best", kind="count"),
    ]
    show.table(best_heads(tables.heads(run)), shown, "best-heads")


@frame.fragment
def every_metric(lines: Lines | None) -> None:
    """Draw four metrics through the pictures' lens, against depth or entropy."""
    show.section("Every metric")
    axes = (
        {"layer": "Against depth"}
        if run.data.entropy is None
        else {"layer": "Against depth", "entropy": "Against entropy"}
    )
    against_entropy = url.buttons("Horizontal axis", "x", axes, label_visibility="collapsed") == "entropy"
    if against_entropy:
        show.small(
            "Each point is a layer, placed by its mean entropy over the vocabulary, and labelled where "
            "there is room. The large point is the last layer."
        )
    show.chart(figures.curves(run, "entropy" if against_entropy else "layer", lines=lines), "layers")
    if run.data.same_answer:
        show.small("The answer is the same at every layer, which only re-scores it. So accuracy is flat.")


@frame.fragment
def one_layer() -> None:
    """Draw a table of any layer."""
    layer = browse.pick_layer(run.layer_numbers, run.layer_numbers[-1])
    show.section(f"Layer {layer}", "In percent; entropy in bits.")
    show.table(tables.at_layers(run, layer), columns.BY_LAYER, "layer")
    picked.show_lens()
    code.show_command(run, "metrics", layer=layer)


lines: Lines | None = None
if len(run.languages) > charts.MOST_LINES:
    kinds: dict[Lines, str] = {"group": "Groups of languages", "language": "Each language"}
    lines = url.buttons("Lines", "lines", kinds, label_visibility="collapsed")
lens_beside_lens(lines)
scale_or_information()
if run.info.state_form:
    heads()
every_metric(lines)
one_layer()
