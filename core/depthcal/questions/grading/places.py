"""The names of the world's territories and languages, from Unicode CLDR."""

from functools import cache

from babel import Locale, localedata
from babel.languages import get_official_languages

from depthcal.questions.grading.matching import locale_of


def territories(language: str) -> set[str]:
    """Return the names of all territories, in a language and in English."""
    return {*locale_of(language).territories.values(), *locale_of("en").territories.values()}


@cache
def _codes(language: str) -> dict[str, str]:
    locale = locale_of(language)
    return {name.casefold(): code for code, name in (*locale.languages.items(), *locale.territories.items())}


def endonyms(name: str, language: str) -> list[str]:
    """Return what the territory or the language of this name calls itself, such as "Brasil" for "Brazil"."""
    code = _codes(language).get(name.casefold(), "")
    if code.isupper():
        own = filter(localedata.exists, get_official_languages(code, de_facto=True))
        return [Locale.parse(tongue).territories.get(code, name) for tongue in own]
    return [Locale.parse(code).languages.get(code, name)] if code and localedata.exists(code) else []
