"""Lists of questions, and one question in full."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from depthcal import charts, languages
from depthcal.analysis import answers, questions, scores
from depthcal.records import LETTERS
from depthcal.reports import columns
from depthcal.reports.columns import Column
from depthcal.ui import data as cache
from depthcal.ui import show, url
from depthcal.ui.scene import Scene

MOST_LISTED = 200
CONFIDENCE = Column("confidence", "Confidence")
VERDICT = Column("correct", "Verdict", kind="verdict")


def remarks(scene: Scene, position: int, layer: int) -> dict[str, str]:
    """Which option the layer and the last chose, and how surely."""
    found: dict[str, str] = {}
    for at in dict.fromkeys([layer, scene.data.layers - 1]):
        if (chosen := scene.data.answer[position, at]) >= 0:
            remark = f"{scores.layer_name(scene.data, at).lower()}: {scene.data.confidence[position, at]:.0%}"
            found[LETTERS[chosen]] = " · ".join(filter(None, [found.get(LETTERS[chosen]), remark]))
    return found


def detail(
    scene: Scene, position: int, layer: int, name: str, *, animated: bool = False, translation: bool = True
) -> None:
    """A question beside its path through the layers, and in English where the run has that."""
    data = scene.data
    code, item = data.codes[data.language[position]], data.item[position]
    stored = scene.item(code, item)
    left, right = st.columns([2, 3], gap="medium")
    with left:
        show.question(stored, remarks(scene, position, layer))
        has_english = code != "en" and questions.position_of(scene.whole, "en", item) is not None
        if translation and has_english and stored["question"]:
            show.question(scene.item("en", item) | {"answer": None})
    with right:
        if data.has_options and data.layers > 1:
            path = questions.path(data, position, stored)
            show.chart(
                charts.option_paths(
                    path,
                    marked=data.layer_numbers[layer],
                    guessing=scene.memo("guessing", lambda: scores.guessing_layers(data)),
                    animated=animated,
                ),
                path,
                f"{name}-path",
            )
        elif stored["token_logprobs"]:
            grid = answers.token_grid(stored)
            show.small("The probability that each layer gives each token of the answer.")
            show.chart(charts.token_heatmap(grid), grid, f"{name}-tokens")


def with_text(scene: Scene, items: pd.DataFrame) -> pd.DataFrame:
    shown = items.head(MOST_LISTED)
    key = ("texts", hash(shown.to_csv()))
    return scene.memo(key, lambda: questions.with_text(cache.store(), scene.info.run, shown))


def choose(listed: pd.DataFrame, label: str = "Question") -> int:
    """A menu over listed questions. Returns the chosen one's position in the run."""
    keys = listed["language"] + "/" + listed["item"]
    labels = {
        key: f"{rank}. {languages.name(code)}: {' '.join(text.split())[:110]}"
        for rank, (key, code, text) in enumerate(
            zip(keys, listed["language"], listed["question"], strict=True), 1
        )
    }
    return int(listed["position"][keys == url.choice(label, "question", labels, menu=True)].iloc[0])


def any_question(scene: Scene) -> int:
    """Menus for any question of the picked run. Returns its position."""
    data = scene.data
    left, right = st.columns([1, 3])
    with left:
        code = url.choice(
            "Language", "in", {code: languages.name(code) for code in data.languages}, menu=True
        )

    def labels() -> dict[str, str]:
        texts = cache.store().texts(scene.info.run, language=code).to_pydict()
        known = dict(zip(texts["item"], texts["question"], strict=True))
        return {
            item: " ".join((known.get(item) or item).split())[:110] for item in data.item[data.slices[code]]
        }

    with right:
        item = url.choice("Question (type to search)", "item", scene.memo(("menu", code), labels), menu=True)
    position = questions.position_of(data, code, item)
    assert position is not None
    return position


def listing(scene: Scene, items: pd.DataFrame, layer: int, name: str, extra: Sequence[Column] = ()) -> None:
    """One chosen question in full, above the table of them all."""
    listed = with_text(scene, items)
    detail(scene, choose(listed), layer, name)
    if len(items) > MOST_LISTED:
        show.small(f"The first {MOST_LISTED} of {len(items):,}.")
    said = [columns.text("model_answer", "Answer")] * scene.info.short_answer
    said += [columns.text("gold", "Right"), columns.text("answer", "Answer")] * scene.data.has_options
    shown = [columns.LANGUAGE, columns.text("question", "Question"), *said, CONFIDENCE, *(extra or [VERDICT])]
    show.table(listed.drop(columns="position"), shown, name)


def drill_down(scene: Scene, code: str, layer: int, bin_: int | None = None) -> None:
    """The questions behind a heatmap cell or a reliability bin."""
    rows = scene.data.slices.get(code, slice(0, len(scene.data)))
    items = questions.behind(scene.data.take(rows), layer, bin_, **scene.bins)
    items["position"] += rows.start
    if items.empty:
        return
    span = f", confidence {items['confidence'].min():.0%} to {items['confidence'].max():.0%}" * (
        bin_ is not None
    )
    show.section(
        "The questions behind it",
        f"{columns.LANGUAGE.show(code)}, {scores.layer_name(scene.data, layer).lower()}{span}: "
        f"{len(items):,} questions, {items['correct'].mean():.0%} right. The most confident wrong answers "
        "come first.",
    )
    listing(scene, items, layer, "questions")


def clicked_cell(clicked: list[object] | None, name: str, count: int) -> list[str] | None:
    """The last click's first `count` values, kept in the URL."""
    if clicked:
        url.put(name, list(clicked[:count]))
    parts = url.get(name).split(",")
    if len(parts) != count or not parts[-1].isdecimal():
        return None
    url.publish(name, url.get(name))
    return parts
