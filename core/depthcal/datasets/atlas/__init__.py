"""The embedded benchmark: parallel four-option questions generated from Unicode CLDR.

The names are CLDR's human translations. The question templates are model-written.
"""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from depthcal.datasets.atlas.facts import KINDS, Fact, Kind, data_file, name
from depthcal.datasets.source import Benchmark
from depthcal.languages import PAPER_LANGUAGES
from depthcal.records import LETTERS, Question, fingerprint

SEED = 0
N_OPTIONS = 4


@dataclass(frozen=True, slots=True)
class _Plan:
    """A question as codes, the same in every language."""

    id: str
    kind: str
    about: str
    options: tuple[str, ...]
    gold: int


def languages() -> list[str]:
    return list(data_file("templates.toml"))


@cache
def _names(table: str, code: str) -> frozenset[tuple[str, str]]:
    """(language, name) in each language that names the code."""
    found = ((language, name(table, code, language).casefold()) for language in languages())
    return frozenset(pair for pair in found if pair[1])


def _usable_facts(label: str, kind: Kind) -> list[Fact]:
    """The facts that every language can state, in a seeded order."""
    everywhere = len(languages())
    facts = [
        fact
        for fact in kind.facts()
        if len(_names(kind.about, fact.about)) == len(_names(kind.answer, fact.answer)) == everywhere
    ]
    return sorted(facts, key=lambda fact: fingerprint(SEED, label, fact.about, fact.answer))


def _distractors(fact: Fact, kind: Kind, facts: list[Fact], *, hard: bool) -> list[str]:
    """Other facts' answers, so that being a common answer says little about being right."""
    # Only random() is promised to give the same stream in every Python release.
    draw = random.Random(f"{SEED} {fact.about} {fact.answer}").random
    chosen: list[str] = []
    shown = set(_names(kind.answer, fact.answer))
    for other in sorted(facts, key=lambda other: (hard and other.area != fact.area, draw())):
        names = _names(kind.answer, other.answer)
        if shown.isdisjoint(names) and not kind.plausible(fact.about, other.answer):
            chosen.append(other.answer)
            shown |= names
            if len(chosen) == N_OPTIONS - 1:
                break
    return chosen


def _plan_kind(label: str, kind: Kind) -> Iterator[_Plan]:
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
        yield _Plan(item, label, fact.about, tuple(options), gold)


@cache
def _plans() -> list[_Plan]:
    return [plan for label, kind in KINDS.items() for plan in _plan_kind(label, kind)]


def questions(language: str) -> list[Question]:
    """Every atlas question in one of `languages()`."""
    templates = data_file("templates.toml")[language]
    return [
        Question(
            id=plan.id,
            language=language,
            text=templates[plan.kind].format(name(KINDS[plan.kind].about, plan.about, language)),
            options=tuple(name(KINDS[plan.kind].answer, code, language) for code in plan.options),
            gold=(LETTERS[plan.gold],),
            subject=plan.kind,
        )
        for plan in _plans()
    ]


class Atlas(Benchmark):
    name = "atlas"
    parallel = True

    def languages(self) -> list[str]:
        return languages()

    def default_languages(self) -> list[str]:
        return list(PAPER_LANGUAGES)

    def questions(self, language: str) -> list[Question]:
        return questions(language)


class AtlasOpen(Atlas):
    """The atlas without options: the kinds of question whose right answers CLDR lists in full."""

    name = "atlas-open"
    short_answer = True

    def questions(self, language: str) -> list[Question]:
        found = {}
        for plan, question in zip(_plans(), questions(language), strict=True):
            kind = KINDS[plan.kind]
            if kind.every_answer and (plan.kind, plan.about) not in found:
                codes = [plan.options[plan.gold], *kind.every_answer(plan.about)]
                names = dict.fromkeys(name(kind.answer, code, language) for code in codes)
                gold = tuple(filter(None, names))
                found[plan.kind, plan.about] = replace(question, options=(), gold=gold)
        return list(found.values())
