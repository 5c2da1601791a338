"""Where the answer forms, and how sure the model is there; and the paper's Figures 2 to 9."""

import streamlit as st

from depthcal.analysis.fit_context import NeedsJobError
from depthcal.analysis.layers import best_heads
from depthcal.api import figures, tables
from depthcal.api.figures import CURVES, Lines
from depthcal.calibration.lenses import LENSES
from depthcal.dashboard import browse, cache, code, frame, job_buttons, show, sidebar, url
from depthcal.display import charts, columns
from depthcal.display.sentences import layers
from depthcal.records.errors import InputError
from depthcal.records.settings import Lens

show.title("Where does the answer form, and how sure is it there?")
picked = sidebar.pick(bins=True)
opening, switches = st.container(), st.container(horizontal=True, vertical_alignment="bottom", gap="medium")


def switch_lens(offered: list[Lens]) -> None:
    """Draw the buttons that set the sidebar's lens. They stay in sight if a lens cannot be computed."""

    def switched() -> None:
        url.put("lens", st.session_state["lens-switch"])
        if url.get("lens") == picked.unread.with_settings(lens=None).for_pictures().lens:
            url.forget("lens")

    st.session_state["lens-switch"] = picked.unread.settings.lens or picked.pictures.lens
    st.segmented_control(
        "Read each layer through the lens",
        offered,
        format_func=lambda lens: "raw, as in the paper" if lens == "raw" else lens,
        required=True,
        wrap=True,
        key="lens-switch",
        on_change=switched,
    )


side_by_side = False
if picked.info.layers > 1 and len(lenses := tables.possible_lenses(picked.unread)) > 1:
    with switches:
        switch_lens(lenses)
        views = {"one": "One lens", "all": "Side by side"}
        side_by_side = url.buttons("Lenses", "lenses", views, label_visibility="collapsed") == "all"
picked.need_layers()
run = picked.pictures
best, means = tables.best_calibrated_layer(run), tables.mean_by_layer(run)
with opening:
    said = layers.how_far_off(means, best)
    if not run.data.same_answer:
        forms = layers.where_the_answer_forms(means, tables.able_layers(run), tables.answer_layer(run))
        said = f"{forms} {said}"
    picked.answer(said)
    picked.show_health()
lines: Lines | None = None
if len(run.languages) > charts.MOST_LINES:
    kinds: dict[Lines, str] = {"group": "Groups of languages", "language": "Each language"}
    with switches:
        lines = url.buttons("Lines", "lines", kinds, label_visibility="collapsed")


def one_lens() -> None:
    """Draw the lead chart, and say how to read it."""
    show.chart(figures.one_lens(run, lines), "lens")
    picked.show_lens()
    show.small(
        "A layer that mostly guesses can look well calibrated just by being unsure. The upright line marks "
        "the best calibrated of the others before the last. The answer above gives means over the languages."
    )
    if run.current_view.readout == "vocabulary":
        show.note(
            "The paper's recipe takes a layer's top token, so a layer that knows the answer and does not yet "
            "spell its letter counts as wrong. To see what it knows, read it among the options."
        )
        st.button("Read among the options", on_click=url.put, args=("readout", "options"))


def lens_beside_lens() -> None:
    """Draw every lens, and say why any is missing."""
    show.chart(figures.lenses(run, lines=lines), "lenses")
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
    if best is None:
        show.stop("No layer before the last knows enough to be better calibrated.")
    show.chart(figures.scale(run), "scale")
    show.text(layers.scale(tables.scale(run), best))
    show.small(
        "A layer can be better calibrated just because its scores are smaller, which a temperature does "
        "for the last layer too. What remains once both have a fitted temperature is information."
    )


def every_metric() -> None:
    """Draw one metric against depth."""
    titles = {metric: column.title for metric, column in columns.METRICS.items()}
    metric = url.buttons("Metric", "metric", titles, label_visibility="collapsed")
    show.chart(figures.curves(run, [metric], lines=lines), "layers")
    if run.data.same_answer:
        show.small("The answer is the same at every layer, which only re-scores it. So accuracy is flat.")


def against_entropy() -> None:
    """Draw one metric against entropy."""
    titles = {metric: columns.METRICS[metric].title for metric in CURVES}
    metric = url.buttons("Metric", "metric", titles, label_visibility="collapsed")
    show.chart(figures.entropy(run, [metric], lines), "entropy")
    show.small(
        "Each point is a layer, placed by its mean entropy over the vocabulary. A star marks each line's "
        "best: the lowest ECE among the layers that do not mostly guess."
    )


def heads() -> None:
    """Show which attention heads find the answer, and whether the languages share them."""
    try:
        show.chart(figures.heads(run), "heads")
    except InputError as error:
        show.stop(error.message)
    show.small(
        "How often the option that one attention head looks at most, beyond its habit, is the right one."
    )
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
def one_layer() -> None:
    """Draw a table of any layer."""
    layer = browse.pick_layer(run.layer_numbers, run.layer_numbers[-1])
    show.section(f"Layer {layer}", "In percent; entropy in bits.")
    show.table(tables.at_layers(run, layer), columns.BY_LAYER, "layer")
    code.show_command(run, "metrics", layer=layer)


@frame.fragment
def closer_looks() -> None:
    """Show one closer look at a time."""
    looks = {
        "table": ("The figures", one_layer),
        "scale": ("Is it only less sure?", scale_or_information),
        "layer": ("Other metrics", every_metric),
    }
    if run.data.entropy is not None:
        looks["entropy"] = ("Against entropy", against_entropy)
    if run.info.state_form:
        looks["heads"] = ("Attention heads", heads)
    show.section("Look closer")
    show.tabs("Look closer", "x", looks)


if side_by_side:
    lens_beside_lens()
else:
    one_lens()
closer_looks()
