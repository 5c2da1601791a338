"""The paper's Figure 1: questions on which a middle layer and the last disagree."""

from depthcal.analysis import questions, scores
from depthcal.reports import columns, sentences
from depthcal.ui import browse, scene, show, url

show.title("Flips", "Questions that a middle layer had right and the last had wrong, and the reverse.")
view = scene.pick(bins=False)
data = view.data
view.need_layers()
if data.same_answer:
    show.stop("Every layer re-scores the same answer here, so nothing flips. See the Short answers page.")
view.health()

layer = view.middle_layer
name = scores.layer_name(data, layer)
lost, won = view.memo(("flips", layer), lambda: questions.flips(data, layer))
show.text(sentences.flip_counts(data, layer, len(lost), len(won)))
if view.layer != layer:
    show.small(f"{name} is the best before the last. The Layer slider picks another.")

lists = {
    "lost": f"{name} right, last wrong ({len(lost):,})",
    "won": f"{name} wrong, last right ({len(won):,})",
    "any": "Any question",
}
which = url.buttons("List", "list", lists, label_visibility="collapsed")
if which == "any":
    browse.detail(view, browse.any_question(view), layer, "question")
elif (items := lost if which == "lost" else won).empty:
    show.note("There is no such question at this layer. Try the other list, or another layer.")
else:
    final = [columns.text("final_answer", "Final answer")] * data.has_options
    browse.listing(
        view, items, layer, "flips", [*final, columns.Column("final_confidence", "Final confidence")]
    )
