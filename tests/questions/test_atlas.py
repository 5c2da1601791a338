"""The embedded benchmark."""

from collections import Counter

import pytest
from babel import Locale
from babel.core import get_global

from depthcal.questions import atlas, open_benchmark, prompts
from depthcal.questions.atlas.facts import data_file
from depthcal.questions.grading.matching import unicode_match
from depthcal.records import languages
from depthcal.records.hashing import fingerprint


def topic(question):
    return question.text.partition("\n")[0].partition(": ")[2]


def kind(question):
    return question.id.partition("/")[0]


def open_question(about, of_kind, language="en"):
    asked = open_benchmark("atlas-open").questions(language)
    return next(question for question in asked if (topic(question), kind(question)) == (about, of_kind))


def test_the_atlas_is_parallel_balanced_and_unambiguous():
    english = atlas.questions("en")
    assert len({question.id for question in english}) == len(english) >= 1000
    assert set(atlas.languages()) > set(languages.PAPER_LANGUAGES)
    letters = Counter(question.gold for question in english)
    assert len(letters) == 4 and max(letters.values()) - min(letters.values()) <= 6
    for code in atlas.languages():
        translated = atlas.questions(code)
        assert [(q.id, q.gold) for q in translated] == [(q.id, q.gold) for q in english]
        assert all(len(set(filter(None, q.options))) == 4 for q in translated)
        assert prompts.has_wording(code) and prompts.has_wording(code, short_answer=True)


def test_the_atlas_and_its_prompts_do_not_drift():
    """Stored runs are extended with these very questions."""
    every = [question for code in atlas.languages() for question in atlas.questions(code)]
    asked = [prompts.build(question) for question in every]
    assert fingerprint([(prompt.question, prompt.cue) for prompt in asked]) == "d679d7d110f1f9c9"


def test_wording_1_of_the_prompts_stays_for_old_calibrators():
    old = prompts.build(atlas.questions("sw")[0], wording=1)
    assert old.question.startswith("Jibu swali kwa herufi ya chaguo sahihi.") and not old.cue_in_turn


def test_facts_and_exclusions():
    english = atlas.questions("en")
    facts = {(kind(q), topic(q)): q.options[q.gold] for q in english}
    assert facts["city-territory", "Nairobi"] == "Kenya"
    assert facts["currency", "Ecuador"] == "US Dollar"
    assert facts["official-language", "Brazil"] == "Portuguese"
    assert facts["script", "Marathi"] == "Devanagari"
    text = " ".join(q.text + " ".join(q.options) for q in english)
    for contested in (
        "Taiwan",
        "Kosovo",
        "Jerusalem",
        "Simferopol",
        "Western Sahara",
        "Falkland",
        "Palestin",
    ):
        assert contested not in text


def doubly_right():
    """The questions with a wrong option that CLDR, or the list of what it lacks, makes right."""
    english = Locale("en")
    spoken = {
        (english.territories.get(place), english.languages.get(code.split("_")[0]))
        for place, codes in get_global("territory_languages").items()
        for code in codes
    }
    beyond = " ".join(data_file("exclusions.toml")["also-official"].values()).split()
    spoken |= {(english.territories[pair[:2]], english.languages.get(pair[3:])) for pair in beyond}
    used = {
        (english.territories.get(place), english.currencies.get(entry[0]))
        for place, history in get_global("territory_currencies").items()
        for entry in history
    }
    now = {question.id: question for question in atlas.questions("en")}
    true = spoken | used | {(topic(q), q.options[q.gold]) for q in now.values() if "city" in kind(q)}
    true |= {(topic(q), q.options[q.gold]) for q in now.values() if kind(q) == "script"}
    true |= {pair[::-1] for pair in true}
    return {
        topic(question)
        for question in now.values()
        for at, option in enumerate(question.options)
        if at != question.gold and (topic(question), option) in true
    }


def test_no_question_has_two_right_options():
    assert doubly_right() == set()


@pytest.mark.parametrize(
    "pair", [("Curaçao", "English"), ("Croatia", "Czech"), ("Canada", "Sydney"), ("United States", "Lima")]
)
def test_what_other_sources_show_to_be_true_is_no_wrong_option(pair):
    """These were found by scripts/audit_atlas.py, or by reading the questions."""
    offered = {
        frozenset((topic(question), option))
        for question in atlas.questions("en")
        for at, option in enumerate(question.options)
        if at != question.gold
    }
    assert frozenset(pair) not in offered and all(any(name in other for other in offered) for name in pair)


def test_no_template_ends_on_its_topic():
    """A name after the question reads as a suggested answer, and draws "Yes"."""
    for code in atlas.languages():
        for template in data_file("templates.toml")[code].values():
            first, question = template.split("\n")
            assert first.endswith("{}") and "{}" not in question


@pytest.mark.parametrize(
    ("about", "of_kind", "answer"),
    [
        ("Prague", "city-territory", "Czech Republic"),
        ("Yangon", "city-territory", "Myanmar"),
        ("Yangon", "city-territory", "Burma"),
        ("Mbabane", "city-territory", "Swaziland"),
        ("Dili", "city-territory", "East Timor"),
        ("Chicago", "city-territory", "USA"),
        ("Port of Spain", "city-territory", "Trinidad and Tobago"),
        ("Bangladesh", "official-language", "Bengali"),
        ("Belgium", "official-language", "German"),
        ("Curaçao", "official-language", "English"),
        ("South Africa", "official-language", "Afrikaans"),
        ("Comoros", "official-language", "Comorian"),
        ("Switzerland", "official-language", "Romansh"),
        ("Peru", "official-language", "Aymara"),
    ],
)
def test_atlas_open_accepts_the_common_names(about, of_kind, answer):
    accepted = open_question(about, of_kind).accepted
    assert unicode_match(answer, accepted, "en") and not unicode_match("Peru", accepted, "en")


def test_atlas_open_accepts_english_names_in_any_language():
    assert {"Tschechien", "Czech Republic"} <= set(open_question("Prag", "city-territory", "de").accepted)


def test_what_spelling_alone_answers_is_tagged_in_every_language():
    tagged = {q.id for q in atlas.questions("en") if q.subject == atlas.GIVEAWAY}
    assert tagged == {q.id for q in atlas.questions("zh") if q.subject == atlas.GIVEAWAY}
    subjects = {(kind(q), topic(q)): q.subject for q in atlas.questions("en")}
    assert subjects["currency", "Kenya"] == subjects["official-language", "Hungary"] == atlas.GIVEAWAY
    assert subjects["official-language", "Laos"] == atlas.GIVEAWAY  # though "Lao" has only three letters
    assert (subjects["currency", "Ecuador"], subjects["city-territory", "Nairobi"]) == (
        "currency",
        "city-territory",
    )
    assert 0.2 < len(tagged) / len(atlas.questions("en")) < 0.3
