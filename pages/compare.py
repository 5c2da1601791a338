"""Runs side by side, and one question across its languages."""

from depthcal.dashboard import browse, cache, show, sidebar, url
from depthcal.reports import columns
from depthcal.run.beside import Beside, like
from depthcal.sentences.words import counted, named

show.title("Compare runs", "Models of any depth side by side, on the questions that they share.")
picked = sidebar.pick()
run = picked.pictures
picked.show_health()


def side_by_side(beside: Beside) -> None:
    """The runs' last layers, and their curves over relative depth."""
    if beside.found.doubtful or trust_ids:
        show.note(
            "These runs number their questions alike, and nothing else says that they are the same "
            "questions. Import the files with a `question` column, or say so here if you know that they "
            "are."
        )
        url.choice("The same number is", "ids", ID_MEANINGS)
    if not beside.found.languages:
        show.note("These runs share no question that is known to be the same, in any picked language.")
        return
    show.small(
        f"The final layer on {counted(int(beside.found.finals['n'].iloc[0]), 'shared item')} in "
        f"{named(beside.found.languages)}, as means over the languages, in percent with 95% intervals. "
        "Changes are paired, against the first run."
    )
    changes = [
        columns.Column(f"{key}_change", f"{key.title()} change", kind="change")
        for key in ("accuracy", "brier")
    ]
    figures = [columns.N, columns.ACCURACY, columns.ECE, columns.FLOOR, columns.BRIER, columns.AUROC]
    show.table(beside.found.finals, [columns.text("run", "Run"), *figures, *changes], "runs")
    show.chart(beside.chart(), "depth")
    show.small(
        " ".join(f"{label} is read through the {other.lens} lens." for label, other in beside.runs.items())
    )


ID_MEANINGS = {"unknown": "Not known to be the same", "same": "The same question"}
trust_ids = url.get("ids") == "same"
infos = {info.run: info for info in cache.runs() if info.items}
labels = cache.labels(list(infos.values()))
others = {run_id: label for run_id, label in labels.items() if run_id != run.id}
alike = [run_id for run_id in others if infos[run_id].benchmark == run.benchmark]
if chosen := url.several("Compare the picked run with", "against", others, alike[:1]):
    rivals = {labels[run_id]: like(cache.opened(infos[run_id]), run, filtered=False) for run_id in chosen}
    beside = Beside({labels[run.id]: run} | rivals, trust_ids=trust_ids)
    side_by_side(beside)
else:
    show.note("Pick a second run above. To get one, measure another model on the same benchmark.")

show.section("One question in every language")
item = browse.any_question(run).item.question.id
shown = [
    columns.LANGUAGE,
    columns.text("question", "Question"),
    *browse.answer_columns(run),
    columns.CONFIDENCE,
    columns.VERDICT,
]
show.table(run.questions.translations(item), shown, "languages")
if run.has_options and run.layers > 1:
    show.small("The probability of the right option, among the options.")
    show.chart(run.figures.translations(item), "gold")
    picked.show_lens()
