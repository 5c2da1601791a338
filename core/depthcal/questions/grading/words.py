"""Split a text in any script into words that can be compared."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache, lru_cache

from depthcal.questions.grading.matching import DECIMAL_MARK, plain_text
from depthcal.questions.grading.vocabulary import Vocabulary, folded, vocabulary

# Han, hiragana, and Thai with Lao, Burmese and Khmer. These are cut at the small words of their language.
_UNSPACED = ("\u3005\u3400-\u9fff", "\u3040-\u309f", "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff")
_OWN_RUNS = (*_UNSPACED, "\u30a0-\u30ff", "\uac00-\ud7af")  # with katakana and Hangul
_WORD = re.compile("|".join([*(f"[{script}]+" for script in _OWN_RUNS), rf"[^\s{''.join(_OWN_RUNS)}]+"]))
_IS_UNSPACED = re.compile(f"[{''.join(_UNSPACED)}]")
_BETWEEN_CLAUSES = re.compile(r'[,;:.!?()\[\]"“”„«»「」《》、。،؛؟।។\n—]| [-–] ')
# Other ways to write the same thing, most of them English.
_REWRITTEN = {
    r"n['’]t\b": " not",
    r"(?<=\w)['’]s\b": "",
    r"(?<=\d)(st|nd|rd|th)\b": "",
    r"(?<=hundred) and\b": "",
    r"(?<=\d)\s?(per ?cent\b|%)": "%",
    r"(?<=\b[A-Z])\.(?=[A-Z]\b)": "",  # as in U.S.A.
}
_KEY_OR_BLOOD_GROUP = re.compile(r"(?i)(sharp|flat)? ?(major|minor|maior|menor)?|(posi|nega)tiv[eo]")
_NUMBER = re.compile(rf"\d+(?:{DECIMAL_MARK}\d+)?")
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ROMAN = ["x" * tens + units for tens in range(4) for units in _ROMAN_UNITS]  # each at its value
_SHORTEST_STEM = 4  # a wide character counts as two
_LONGEST_NUMBER = 5  # in words, as the French for 97


@dataclass(frozen=True, slots=True)
class Word:
    """One word, or one number however it is spelled."""

    written: str
    stem: str  # what is compared
    kind: str  # "word", "letter", "number", "month", or a role of words.toml
    clause: int

    @property
    def is_capitalised(self) -> bool:
        """Whether it starts with a capital letter."""
        return self.written[0].isupper()

    @property
    def has_affix(self) -> bool:
        """Whether an ending or a prefix was taken off its stem."""
        return len(self.stem) < len(self.written) and self.kind == "word"

    @property
    def is_year(self) -> bool:
        """Whether it is a number that could be a year."""
        return self.kind == "number" and len(self.stem) == 4 and "1000" < self.stem < "2200"

    @property
    def is_unspaced(self) -> bool:
        """Whether its script has no spaces, so that it may be several words."""
        return bool(_IS_UNSPACED.match(self.stem))


@cache
def _spacing(character: str) -> str:
    """Turn punctuation into a space, and set "=" and currency signs apart. Other symbols stay, as in C++."""
    category = unicodedata.category(character)
    if category[0] in "PZC" or category == "Sk":
        return " "
    return f" {character} " if category == "Sc" or character == "=" else character


@cache
def _unspaced_words(language: str) -> re.Pattern[str]:
    known = vocabulary(language)
    listed = sorted(filter(_IS_UNSPACED.match, [*known.roles, *known.numbers]), key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, listed)) or '(?!)'})")


def _split(clause: str, language: str) -> Iterator[str]:
    for run in _WORD.findall("".join(map(_spacing, clause))):
        yield from filter(None, _unspaced_words(language).split(run)) if _IS_UNSPACED.match(run) else [run]


def _stem(word: str, known: Vocabulary) -> str:
    def is_long_enough(stem: str) -> bool:
        return sum(1 + (unicodedata.east_asian_width(c) == "W") for c in stem) >= _SHORTEST_STEM

    for affixes, remove in ((known.prefixes, str.removeprefix), (known.endings, str.removesuffix)):
        stems = (remove(word, affix) for affix in affixes)
        word = next((stem for stem in stems if stem != word and is_long_enough(stem)), word)
    return word


def _is_a_letter(clause: list[str], at: int, *, is_listed: bool) -> bool:
    """Return whether a word is a letter that names something, as in "vitamin A", and so is no article."""
    written, following = clause[at], clause[at + 1 :]
    if len(written) > 1 or written.lower() == written.upper():
        return False
    # An article is followed by its noun, and takes a capital only at the start.
    if not following or (at and written.isupper()) or _KEY_OR_BLOOD_GROUP.fullmatch(" ".join(following)):
        return True
    return written.isascii() and not is_listed


def _read_word(clause: list[str], at: int, language: str, *, has_digits: bool) -> tuple[str, str, int]:
    """Return the stem and the kind of the word at a position, and how many written words it takes."""
    known, written = vocabulary(language), clause[at]
    word = folded(written, language)
    for end in range(min(at + _LONGEST_NUMBER, len(clause)), at, -1):
        spelled = folded("".join(clause[at:end]), language)
        is_article = spelled in known.roles and len(clause) > 1
        if spelled in known.numbers and not is_article:
            return str(known.numbers[spelled]), "number", end - at
    if _NUMBER.fullmatch(word.strip("−⁒")):  # the minus and per cent signs of `plain_text`
        return word, "number", 1
    if at and word in _ROMAN[1:] and (written.isupper() or (written.islower() and word not in known.roles)):
        return str(_ROMAN.index(word)), "number", 1
    if has_digits and word in known.months:
        return f"month {known.months[word]}", "month", 1
    if _is_a_letter(clause, at, is_listed=word in known.roles):
        return word, "letter", 1
    return _stem(word, known), known.roles.get(word, "word"), 1


def _as_one_number(first: Word, second: Word) -> Word | None:
    """Join "2.5" and "million", or "two hundred" and "five". Return None for any other two words."""
    if not (_NUMBER.fullmatch(first.stem) and second.kind == "number" and second.written[0].isalpha()):
        return None
    left, right = (Decimal(word.stem.replace(DECIMAL_MARK, ".")) for word in (first, second))
    if right >= 100 and left < right:
        value = left * right
    elif first.written[0].isalpha() and left > right and left % 100 == 0:
        value = left + right
    else:
        return None
    stem = f"{value.normalize():f}".replace(".", DECIMAL_MARK)
    return replace(first, written=first.written + second.written, stem=stem)


@lru_cache(maxsize=4096)
def words(text: str, language: str) -> tuple[Word, ...]:
    """Return the words of a text."""
    for pattern, replacement in _REWRITTEN.items():
        text = re.sub(pattern, replacement, text)
    text = plain_text(text, language)
    base, has_digits = language.partition("-")[0], any(map(str.isdecimal, text))
    found: list[Word] = []
    for number, part in enumerate(_BETWEEN_CLAUSES.split(text)):
        clause, at = list(_split(part, base)), 0
        while at < len(clause):
            stem, kind, length = _read_word(clause, at, base, has_digits=has_digits)
            word = Word("".join(clause[at : at + length]), stem, kind, number)
            if at and (joined := _as_one_number(found[-1], word)):
                found[-1] = joined
            else:
                found.append(word)
            at += length
    return tuple(found)
