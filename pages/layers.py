"""Where the model knows, and where it knows that it knows; and the paper's Figures 2 to 9."""

from depthcal.analysis.fit_context import NeedsJobError
from depthcal.api.figures import Lines
from depthcal.calibration.lenses import LENSES
from depthcal.dashboard import browse, frame, job_buttons, show, sidebar, url
from depthcal.display import charts, columns
from depthcal.display.sentences import runs
from depthcal.records.commands import python_call
from depthcal.records.errors import InputError
from depthcal.records.settings import View

show.title("Where does the model know, and where does it know that it knows?")
picked = sidebar.pick(bins=True)
picked.need_layers()
run = picked.pictures
best, means = run.scores.best_calibrated_layer(), run.scores.mean_by_layer()
calibrated = runs.best_calibrated(means, best, run.lens)
picked.answer(
    calibrated if run.same_answer else runs.where_it_knows(means, run.scores.able_layers(), run.lens)
)
picked.show_health()


def lens_beside_lens(lines: Lines | None) -> None:
    """The lead chart, and why any lens is missing from it."""
    show.chart(run.figures.lenses(bins=picked.bins, lines=lines), "lenses")
    show.small(
        "Each panel reads the layers through one lens. The upright line marks the informed layer before the "
        "last that has the lowest ECE."
    )
    missing = {lens: found for lens, found in run.scores.lenses().items() if isinstance(found, InputError)}
    why = {lens: error.message for lens, error in missing.items()}
    show.folded(
        "What each lens does" + (f", and why {len(missing)} are not shown" if missing else ""),
        meanings={lens.id: f"{lens.summary} {why.get(lens.id, '')}" for lens in LENSES.values()},
    )
    if any(isinstance(error, NeedsJobError) for error in missing.values()):
        job_buttons.offer("Compute the other lenses", run.info, View(), what="lenses")


def scale_or_information() -> None:
    """How much of a better calibration a temperature would give too."""
    show.section(
        "Scale or information?",
        "A layer can be better calibrated just because its scores are smaller, which a temperature does "
        "for the last layer too. What remains once both have a fitted temperature is information.",
    )
    show.text(calibrated)
    if best is not None:
        show.text(runs.scale(run.scores.scale(), best))
        show.chart(run.figures.scale(), "scale")


def heads() -> None:
    """Which attention heads find the answer, and whether the languages share them."""
    show.section(
        "Which heads find the answer?",
        "How often the option that one attention head looks at most, beyond its habit, is the right one.",
    )
    try:
        show.chart(run.figures.heads(), "heads")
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
    show.table(run.scores.best_heads(), shown, "best-heads")


@frame.fragment
def every_metric(lines: Lines | None) -> None:
    """Four metrics through the pictures' lens, against depth or entropy."""
    show.section("Every metric")
    axes = (
        {"layer": "Against depth"}
        if not run.has_entropy
        else {"layer": "Against depth", "entropy": "Against entropy"}
    )
    against_entropy = url.buttons("Horizontal axis", "x", axes, label_visibility="collapsed") == "entropy"
    if against_entropy:
        show.small(
            "Each point is a layer, placed by its mean entropy over the vocabulary, and labelled where "
            "there is room. The large point is the last layer."
        )
    draw = run.figures.entropy if against_entropy else run.figures.layers
    show.chart(draw(bins=picked.bins, lines=lines), "layers")
    if run.same_answer:
        show.small("The answer is the same at every layer, which only re-scores it. So accuracy is flat.")


@frame.fragment
def one_layer() -> None:
    """A table of any layer."""
    layer = browse.pick_layer(run.layer_numbers, run.layer_numbers[-1])
    show.section(f"Layer {layer}", "In percent; entropy in bits.")
    show.table(run.scores.at_layers(layer, picked.bins), columns.BY_LAYER, "layer")
    picked.show_lens()
    asked = {"layer": layer} | picked.binning
    picked.show_code(run, "metrics", python_call("metrics", **asked), flags=asked)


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
