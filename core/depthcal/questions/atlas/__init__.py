"""The embedded benchmark: parallel four-option questions generated from Unicode CLDR.

The names are CLDR's human translations. The question templates are model-written.
"""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from typing_extensions import override

from depthcal.questions.atlas import names
from depthcal.questions.atlas.facts import KINDS, Fact, QuestionKind, data_file, name
from depthcal.questions.source import Benchmark
from depthcal.records.hashing import fingerprint
from depthcal.records.languages import PAPER_LANGUAGES
from depthcal.records.questions import Question

SEED = 0
N_OPTIONS = 4
GIVEAWAY = "giveaway"  # the subject of the questions that spelling alone can answer


@dataclass(frozen=True, slots=True)
class QuestionPlan:
    """A question as codes, the same in every language."""

    id: str
    kind: str
    about: str
    options: tuple[str, ...]
    gold: int


def languages() -> list[str]:
    """Return the languages that have templates."""
    return list(data_file("templates.toml"))


@cache
def _names(table: str, code: str) -> frozenset[tuple[str, str]]:
    """Return (language, name) for each language that has a name for the code."""
    pairs = ((language, name(table, code, language).casefold()) for language in languages())
    return frozenset(pair for pair in pairs if pair[1])


def _usable_facts(label: str, kind: QuestionKind) -> list[Fact]:
    """Return the facts that every language can state, in a seeded order."""
    n_languages = len(languages())
    facts = [
        fact
        for fact in kind.facts()
        if len(_names(kind.about, fact.about)) == len(_names(kind.answer, fact.answer)) == n_languages
    ]
    return sorted(facts, key=lambda fact: fingerprint(SEED, label, fact.about, fact.answer))


def _distractors(fact: Fact, kind: QuestionKind, facts: list[Fact], *, hard: bool) -> list[str]:
    """Draw wrong options from other facts' answers, so that a common answer is no likelier to be right.

    With `hard`, answers from the same part of the world come first.
    """
    # Only random() is promised to give the same stream in every Python release.
    draw = random.Random(f"{SEED} {fact.about} {fact.answer}").random
    chosen: list[str] = []
    shown = set(_names(kind.answer, fact.answer))
    for other in sorted(facts, key=lambda other: (hard and other.area != fact.area, draw())):
        spellings = _names(kind.answer, other.answer)
        if shown.isdisjoint(spellings) and not kind.plausible(fact.about, other.answer):
            chosen.append(other.answer)
            shown |= spellings
            if len(chosen) == N_OPTIONS - 1:
                break
    return chosen


def _plan_kind(label: str, kind: QuestionKind) -> Iterator[QuestionPlan]:
    """Yield the questions of one kind. The right option's position rotates, and every other round is hard."""
    facts = _usable_facts(label, kind)
    asked: Counter[str] = Counter()
    for fact in facts:
        if asked[fact.about] == kind.per_topic:
            continue
        turn, gold = divmod(asked.total(), N_OPTIONS)
        asked[fact.about] += 1
        options = _distractors(fact, kind, facts, hard=turn % 2 == 1)
        options.insert(gold, fact.answer)
        # The id is a hash, so that it does not show the answer.
        item = f"{label}/{fingerprint(fact.about, fact.answer)[:8]}"
        yield QuestionPlan(item, label, fact.about, tuple(options), gold)


@cache
def plans() -> list[QuestionPlan]:
    """Return every question as codes."""
    return [plan for label, kind in KINDS.items() for plan in _plan_kind(label, kind)]


def _translate(plan: QuestionPlan, language: str) -> tuple[str, tuple[str, ...]]:
    """Return the names of the topic and of the options in a language."""
    kind = KINDS[plan.kind]
    options = tuple(name(kind.answer, code, language) for code in plan.options)
    return name(kind.about, plan.about, language), options


@cache
def _is_giveaway(plan: QuestionPlan) -> bool:
    """Return whether spelling reveals the answer in English or in at least half of the languages.

    All languages share the result, so that the remaining questions stay parallel.
    """
    revealing = [code for code in languages() if names.gives_away(*_translate(plan, code), plan.gold)]
    return "en" in revealing or len(revealing) >= len(languages()) / 2


def _question(plan: QuestionPlan, language: str) -> Question:
    templates = data_file("templates.toml")[language]
    about, options = _translate(plan, language)
    return Question(
        id=plan.id,
        language=language,
        text=templates[plan.kind].format(about),
        options=options,
        gold=plan.gold,
        subject=GIVEAWAY if _is_giveaway(plan) else plan.kind,
    )


def questions(language: str) -> list[Question]:
    """Return every atlas question in one of `languages()`."""
    return [_question(plan, language) for plan in plans()]


class Atlas(Benchmark):
    """The atlas as multiple choice."""

    name = "atlas"
    parallel = True

    @override
    def languages(self) -> list[str]:
        return languages()

    @override
    def default_languages(self) -> list[str]:
        return list(PAPER_LANGUAGES)

    @override
    def questions(self, language: str) -> list[Question]:
        return questions(language)


class AtlasOpen(Atlas):
    """The atlas without options: the kinds of question whose right answers CLDR lists in full."""

    name = "atlas-open"
    short_answer = True

    def _accepted(self, plan: QuestionPlan, codes: list[str], language: str) -> tuple[str, ...]:
        table = KINDS[plan.kind].answer
        answers = [name(table, code, language) for code in codes]
        answers += [other for code in codes for other in names.accepted(table, code, language)]
        return tuple(filter(None, dict.fromkeys(answers)))

    @override
    def questions(self, language: str) -> list[Question]:
        by_topic = {}
        for plan in plans():
            every_answer = KINDS[plan.kind].every_answer
            if every_answer and (plan.kind, plan.about) not in by_topic:
                accepted = self._accepted(
                    plan, [plan.options[plan.gold], *every_answer(plan.about)], language
                )
                asked = _question(plan, language)
                by_topic[plan.kind, plan.about] = replace(asked, options=(), gold=None, accepted=accepted)
        return list(by_topic.values())
