"""The paper's Figure 1: questions on which a middle layer and the last disagree."""

from depthcal.dashboard import browse, show, sidebar, url
from depthcal.reports import columns
from depthcal.sentences import runs

show.title("Flips", "Questions that a middle layer had right and the last had wrong, and the reverse.")
picked = sidebar.pick(layer=True)
picked.need_layers()
run, layer = picked.pictures, picked.middle_layer
if run.same_answer:
    show.stop("Every layer re-scores the same answer here, so nothing flips. See the Short answers page.")
picked.show_health()

show.text(runs.flip_counts(run.flips(), layer))
picked.show_lens()
lost, won = run.questions.flips(layer)
lists = {"any": "Any question"}
if layer in run.scores.able_layers():
    if picked.layer != layer:
        show.small(f"Layer {layer} is the best before the last. The Layer slider picks another.")
    lists = {
        "lost": f"Layer {layer} right, last wrong ({len(lost):,})",
        "won": f"Layer {layer} wrong, last right ({len(won):,})",
    } | lists

which = url.buttons("List", "list", lists, label_visibility="collapsed")
if which == "any":
    browse.detail(run, browse.any_question(run), layer, "question")
elif (items := lost if which == "lost" else won).empty:
    show.note("There is no such question at this layer. Try the other list, or another layer.")
else:
    final = [columns.text("final_answer", "Final answer")] if run.has_options else []
    shown = [
        *browse.answer_columns(run),
        columns.CONFIDENCE,
        *final,
        columns.Column("final_confidence", "Final confidence"),
    ]
    browse.listing(run, items, layer, "flips", shown)

if len(counts := run.flips()):
    show.section("At every layer that beats chance")
    show.table(counts, columns.FLIPS if run.lens == "centred" else columns.FLIPS[:-1], "flip-counts")
