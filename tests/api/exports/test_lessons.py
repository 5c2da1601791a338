"""What the lessons' file holds, for the demo and for every kind of run."""

import json

import pytest

import depthcal
from depthcal.questions import atlas
from depthcal.store import Store, demo
from rendering import render
from teaching import QUESTION, content_of, own_run


@pytest.fixture
def export(cli, tmp_path):
    def page(*arguments):
        cli("export", *arguments, "--format", "lessons", "--out", tmp_path / "class.html")
        return (tmp_path / "class.html").read_text(encoding="utf-8")

    return page


def test_an_empty_store_gives_a_small_file_on_the_demo_and_stays_empty(export, cli):
    page = export()
    content = content_of(page)
    assert [source["run"] for source in content["sources"]] == demo.run_ids()[:1]
    assert content["layers"]["example"]["text"] and "Name a run to use your own" in cli.last.out
    assert len(page.encode()) < 300_000 and Store().runs() == []

    game = content["game"]
    assert [language["code"] for language in game["languages"]] == atlas.languages()
    for language in game["languages"]:
        golds = {(asked.text, *asked.options): asked.gold for asked in atlas.questions(language["code"])}
        assert [golds[tuple(asked)] for asked in language["questions"]] == game["golds"]


def test_a_run_gives_its_own_figures_and_its_text_only_on_request(export, cli):
    run = own_run()
    page = export(run.id)
    assert "Secret" not in page and "--text lets it quote" in cli.last.out
    layers, languages = (content_of(page)[name] for name in ("layers", "languages"))
    assert (layers["accuracy"], layers["chance"]) == ([0.25, 0.625], 0.25)
    assert layers["confidence"] == pytest.approx([0.9, 0.7])
    assert layers["mistake"] == pytest.approx(
        {"layer": 1, "option": "D", "probability": 0.9, "picked": 1, "deserved": 0.25}
    )
    assert [each["ece"] for each in languages["languages"]] == pytest.approx([0.05, 0.2])

    quoting = export(run.id, "--text", "--languages", "sw")
    example = content_of(quoting)["layers"]["example"]
    assert quoting.count("Secret") == 1 and example["text"].startswith(QUESTION)
    assert "It holds at most one question" in cli.last.out
    assert example["language"] == "sw" and "Lesson 6 shows the demo" in cli.last.out


def test_of_many_options_the_example_keeps_five_with_the_right_one(tmp_path):
    path = depthcal.export_lessons(tmp_path / "class.html", own_run(options="ABCDEFGH").id)
    options = content_of(path.read_text(encoding="utf-8"))["layers"]["example"]["options"]
    [gold] = [option for option in options if option["isGold"]]
    assert len(options) == 5 and gold["probabilities"][-1] == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("kind", "on_the_demo"),
    [
        ("choice", []),
        ("imported options", [1]),
        ("short", [1, 5]),
        ("stated", [1, 5]),
        ("stated layers", [1, 5]),
    ],
)
def test_a_lesson_that_a_run_cannot_feed_shows_the_demo_and_says_so(ids, export, cli, kind, on_the_demo):
    content, run = content_of(export(ids[kind])), depthcal.open_run(ids[kind])
    assert [number for number in range(7) if f"Lesson {number} shows the demo" in cli.last.out] == on_the_demo
    assert (content["layers"]["title"] == run.info.title) == (5 not in on_the_demo)
    assert content["real"]["scores"]["ece"] == pytest.approx(run.metrics()["ece"][0], abs=1e-6)
    assert len(content["sources"]) == 1 + bool(on_the_demo)


def test_bad_requests_are_refused_and_replace_nothing(ids, cli, tmp_path):
    (out := tmp_path / "class.html").write_text("my notes")
    flags = ("--format", "lessons", "--out")
    assert "--force" in cli.refusal("export", *flags, out) and out.read_text() == "my notes"
    assert "the store itself" in cli.refusal("export", *flags, Store().path, "--force")
    assert "one run" in cli.refusal("export", ids["choice"], ids["short"], *flags, tmp_path / "new.html")
    assert "--max-layer is for" in cli.refusal("export", *flags, tmp_path / "new.html", "--max-layer", 1)


def test_the_learn_page_shows_what_its_download_holds():
    def shown_and_saved(page):
        [data] = [each.proto.json for each in page.app.get("bidi_component") if "game" in each.proto.json]
        saved = page.downloads["class.html"]().decode()
        assert json.loads(data)["content"] == content_of(saved)
        return saved

    assert content_of(shown_and_saved(render("learn")))["sources"][0]["run"] == demo.run_ids()[0]
    page = render("learn", examples=own_run().id)
    assert "Secret" not in shown_and_saved(page) and "Lesson 1 shows the demo" in page.html
    page.widget("checkbox", "Quote one of this run's questions").check()
    assert "Secret" in shown_and_saved(page.again())
