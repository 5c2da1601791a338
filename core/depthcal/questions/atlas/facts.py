"""Facts from Unicode CLDR, as codes that are independent of any language."""

import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from babel import Locale

from depthcal.records.hashing import JsonObject
from depthcal.records.languages import cldr


@dataclass(frozen=True, slots=True)
class Fact:
    """A topic and its answer, such as a territory and its currency."""

    about: str
    answer: str
    area: str  # facts of one area make hard distractors for each other


@dataclass(frozen=True, slots=True)
class QuestionKind:
    """A kind of question."""

    about: str  # the CLDR table that names what is asked about
    answer: str  # the CLDR table that names the options
    facts: Callable[[], Iterator[Fact]]
    plausible: Callable[[str, str], bool]  # (about, option): could anyone defend this option?
    per_topic: int = 1  # at most this many questions about one thing
    every_answer: Callable[[str], list[str]] | None = None  # all right answers, for atlas-open


@cache
def data_file(name: str) -> JsonObject:
    """Read one of this package's TOML files."""
    return tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))


@cache
def _listed(section: str) -> frozenset[str]:
    """Return the codes in a section of exclusions.toml."""
    return frozenset(" ".join(data_file("exclusions.toml")[section].values()).split())


@cache
def _areas() -> dict[str, str]:
    """Return each usable territory's part of the world, as its time zones name it."""
    return {
        territory: min(zones).split("/")[0]
        for territory, zones in sorted(cldr("territory_zones").items())
        if territory.isalpha() and territory not in _listed("territories")
    }


@cache
def _spoken(territory: str) -> frozenset[str]:
    return frozenset(code.split("_")[0] for code in cldr("territory_languages").get(territory, {}))


def _official_languages() -> Iterator[Fact]:
    for territory, area in _areas().items():
        for language, use in cldr("territory_languages").get(territory, {}).items():
            left_out = {territory, f"{territory}-{language}"} & _listed("languages")
            if use["official_status"] == "official" and "_" not in language and not left_out:
                yield Fact(territory, language, area)


def _every_official_language(territory: str) -> list[str]:
    """Return the languages that are official in a territory or in a part of it.

    The two cannot be kept apart, since CLDR calls all but one of South Africa's languages regional.
    """
    uses = cldr("territory_languages")[territory]
    in_cldr = [code.split("_")[0] for code, use in uses.items() if use["official_status"]]
    pairs = (pair.split("-") for pair in sorted(_listed("also-official")))
    return in_cldr + [language for code, language in pairs if code == territory]


def _could_be_official(territory: str, language: str) -> bool:
    return language in _spoken(territory) or f"{territory}-{language}" in _listed("also-official")


def _currencies() -> Iterator[Fact]:
    for territory, area in _areas().items():
        history = cldr("territory_currencies").get(territory, [])
        current = [code for code, _, end, tender in history if tender and end is None]
        if len(current) == 1 and territory not in _listed("currencies"):
            yield Fact(territory, current[0], area)


def _ever_used(territory: str, currency: str) -> bool:
    return any(entry[0] == currency for entry in cldr("territory_currencies")[territory])


def _cities() -> Iterator[Fact]:
    # CLDR lists a city only where its name differs from the zone's, which in Arabic is always.
    for zone, names in sorted(Locale("ar").time_zones.items()):
        territory = cldr("zone_territories").get(zone)
        city = zone.rpartition("/")[2]
        if "city" not in names or territory not in _areas() or city in _listed("cities"):
            continue
        if city.replace("_", " ")[:5] not in name("territories", territory, "en"):
            yield Fact(zone, territory, _areas()[territory])


@cache
def _script(language: str) -> str:
    return cldr("likely_subtags")[language].split("_")[1]


def _scripts() -> Iterator[Fact]:
    for language in sorted(_listed("scripts")):
        home = cldr("likely_subtags")[language].split("_")[2]
        yield Fact(language, _script(language), _areas().get(home, ""))


def _reverse(facts: Callable[[], Iterator[Fact]]) -> Callable[[], Iterator[Fact]]:
    return lambda: (Fact(fact.answer, fact.about, fact.area) for fact in facts())


def _lies_in(zone: str, territory: str) -> bool:
    """Return whether a territory, or one of its overseas territories, has a zone's city or a namesake."""
    homes = (territory, *_DEPENDENCIES.get(territory, "").split())
    has_namesake = f"{territory}-{zone.rpartition('/')[2]}" in _listed("namesakes")
    return has_namesake or cldr("zone_territories")[zone] in homes


_DEPENDENCIES = {
    "DK": "FO GL", "FI": "AX", "FR": "GF NC PM MF", "NL": "BQ", "NO": "SJ", "US": "AS",
}  # fmt: skip

KINDS = {
    "official-language": QuestionKind(
        "territories",
        "languages",
        _official_languages,
        _could_be_official,
        every_answer=_every_official_language,
    ),
    "language-territory": QuestionKind(
        "languages",
        "territories",
        _reverse(_official_languages),
        lambda language, territory: _could_be_official(territory, language),
        per_topic=8,
    ),
    "currency": QuestionKind("territories", "currencies", _currencies, _ever_used),
    "city-territory": QuestionKind("cities", "territories", _cities, _lies_in, every_answer=lambda _: []),
    "territory-city": QuestionKind(
        "territories", "cities", _reverse(_cities), lambda territory, zone: _lies_in(zone, territory), 2
    ),
    "script": QuestionKind(
        "languages",
        "scripts",
        _scripts,
        lambda language, script: script == _script(language),
        every_answer=lambda _: [],
    ),
}


@cache
def _table(language: str, table: str) -> JsonObject:
    return dict(getattr(Locale(language), table))


@cache
def name(table: str, code: str, language: str) -> str:
    """Return CLDR's name for a code, or "" if it has none in this language."""
    if table == "cities":
        zone = _table(language, "time_zones").get(code, {})
        return zone.get("city") or code.rpartition("/")[2].replace("_", " ")
    return _table(language, table).get(code, "")
