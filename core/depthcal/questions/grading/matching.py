"""The rules `exact`, `prem` and `unicode` for short answers, and a parser for a stated confidence."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache

from babel import Locale, UnknownLocaleError
from babel.numbers import NumberFormatError, get_decimal_symbol, get_group_symbol, parse_decimal

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_UNSPACED = {"zh", "ja", "th", "km"}
_ARTICLES = {
    "en": "a an the",
    "es": "el la los las un una unos unas",
    "pt": "o a os as um uma uns umas",
    "de": "der die das den dem des ein eine einen einem einer eines",
    "nl": "de het een des der den",
    "sv": "en ett",
    "da": "en et",
    "no": "en et ei",
    "fi": "se yks yksi",
    "hu": "a az egy",
    "vi": "của là cái chiếc những",
    "fr": "le la les du de des un une",
    "it": "il lo la i gli le del dello della dei degli delle uno una un",
}
_WHOLE_WORDS = {code: re.compile(rf"\b({'|'.join(words.split())})\b") for code, words in _ARTICLES.items()}
# MKQA's scorer strips French and Italian articles from the start of any word ("lait" becomes "it"),
# and the Arabic article from anywhere. Its published scores depend on that.
_MKQA_ARTICLES = (
    _WHOLE_WORDS
    | {code: re.compile(rf"\b({'|'.join(_ARTICLES[code].split())})") for code in ("fr", "it")}
    | {"ar": re.compile("ال")}
)
_ARABIC_FORMS = str.maketrans({"أ": "ا", "إ": "ا", "آ": "ا", "ى": "ي", "ـ": None})
_DASHES = "\\-‐‑‒–—―"
DECIMAL_MARK = "⋅"
_NUMBER = re.compile(
    r"(?<![\d.,])(?:[1-9]\d{0,2}(?:[ '’]\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*|(?<!\w)\.\d+)"
)
# In a date of three parts, the signs between them mean nothing.
_TWO_NUMBERS = re.compile(rf"(?<![\d/:{_DASHES}])(\d+) ?([/:*{_DASHES}]) ?(\d+)(?![\d/:{_DASHES}])")
_BETWEEN = {"/": "÷", ":": "∶", "*": "×"}
_OUT_OF = "/|out of|of|in|von|sur|de|sobre|em|su|van|op|av|af|na|z|из|з|dari|trên|kati ya|من|מתוך|จาก"
_VOWEL_POINTS = re.compile("[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u064b-\u065f\u0670]")


def _mkqa_tokens(text: str, language: str) -> list[str]:
    base = language.partition("-")[0]
    text = text.lower().translate(_NO_PUNCTUATION)
    if base in _MKQA_ARTICLES:
        text = _MKQA_ARTICLES[base].sub(" ", text)
    return list("".join(text.split())) if base in _UNSPACED else text.split()


def exact_match(answer: str, accepted: Sequence[str], language: str) -> bool:
    """Apply MKQA's official exact match, except that an empty answer is never right."""
    tokens = _mkqa_tokens(answer, language)
    if not tokens:  # only an article or punctuation, yet "A" can be a right answer
        return any(map(str.isalnum, answer)) and unicode_match(answer, accepted, language)
    return any(tokens == _mkqa_tokens(gold, language) for gold in accepted)


def token_f1(answer: str, accepted: Sequence[str], language: str) -> float:
    """Return MKQA's official F1 on the multiset of tokens, against the best gold answer."""
    predicted = Counter(_mkqa_tokens(answer, language))
    if not predicted:
        return float(exact_match(answer, accepted, language))
    golds = [Counter(_mkqa_tokens(gold, language)) for gold in accepted]
    return max(
        (2 * (predicted & gold).total() / (predicted.total() + gold.total()) for gold in golds), default=0.0
    )


def prem_form(text: str) -> str:
    """Normalise a text as MlingConf does, with the English rules for every language."""
    return " ".join(_mkqa_tokens(text, "en"))


def prem(answer: str, accepted: Sequence[str]) -> bool:
    """Apply MlingConf's rule: either text contains the other. An empty text matches nothing."""
    predicted = prem_form(answer)
    return bool(predicted) and any(
        gold and (gold in predicted or predicted in gold) for gold in map(prem_form, accepted)
    )


def ascii_digits(text: str) -> str:
    """Convert full-width forms to plain ones, and the digits of any script to 0-9."""
    text = unicodedata.normalize("NFKC", text).translate(str.maketrans("٫٬٪−", ".,%-"))
    return re.sub(r"\d", lambda digit: str(int(digit[0])), text)


@cache
def locale_of(language: str) -> Locale:
    """Return CLDR's data for a language, or else for English."""
    try:
        return Locale.parse(language, sep="-")
    except (UnknownLocaleError, ValueError):
        return Locale("en")


def _plain_number(written: str, language: str) -> str:
    """Normalise a number, trying the language's format first, then English, then German."""
    for locale in (locale_of(language), Locale("en"), Locale("de")):
        group, mark = get_group_symbol(locale), get_decimal_symbol(locale)
        whole, _, fraction = re.sub("[ '’]", group, written).partition(mark)
        try:
            parse_decimal(whole or "0", locale, strict=True)
        except NumberFormatError:
            continue
        digits = whole.replace(group, "") or "0"
        if f"{digits}{fraction}".isdecimal():
            return (
                f"{digits}{DECIMAL_MARK}{fraction}".rstrip("0").rstrip(DECIMAL_MARK) if fraction else digits
            )
    return written


def _with_plain_numbers(text: str, language: str) -> str:
    """Normalise each number, and turn meaningful punctuation into symbols, which are not stripped later."""
    text = re.sub(rf"(?<![\w)])[{_DASHES}](?=[.,]?\d)", "−", text)
    text = _NUMBER.sub(lambda match: _plain_number(match[0], language), text)
    text = _TWO_NUMBERS.sub(lambda match: match[1] + _BETWEEN.get(match[2], "~") + match[3], text)
    text = re.sub(rf"(?i)\b([a-z]|ab)[{_DASHES}]$", r"\1−", text)  # a grade, or a blood group
    return re.sub(r"(?i)(?<=[a-z])#", "♯", text).replace("%", "⁒").replace("‰", "⁒⁒")


def plain_text(text: str, language: str) -> str:
    """Remove width, and Arabic and Hebrew vowel points, and write each number in one way."""
    text = re.sub(r"(?<=\d)(?=[⁻⁰¹²³⁴-⁹])", "^", re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text))
    text = text.translate(str.maketrans("٫٬", get_decimal_symbol(locale_of(language)) + " "))
    text = _VOWEL_POINTS.sub("", ascii_digits(text).replace("⁄", "/"))
    return _with_plain_numbers(text.translate(_ARABIC_FORMS).strip(), language)


def unicode_form(text: str, language: str) -> str:
    """Remove case, width, punctuation, articles, spacing, and Arabic and Hebrew vowel points.

    Other combining marks stay: in Thai, Khmer or Hindi they tell words apart. So do symbols, and a
    number's sign, decimal mark, exponent and percent sign.
    """
    base = language.partition("-")[0]
    text = plain_text(text, language).casefold().replace("i̇", "i")
    text = re.sub(r"\b[ld]['’]", "", text) if base in ("fr", "it") else text
    text = "".join(" " if unicodedata.category(c)[0] in "PZC" else c for c in text)
    articles = re.compile(r"\bال") if base == "ar" else _WHOLE_WORDS.get(base)
    bare = articles.sub(" ", text) if articles else text
    return "".join(re.sub(r"(?<=\d)\s+(?=\d)", "/", bare if bare.strip() else text).split())


def unicode_match(answer: str, accepted: Sequence[str], language: str) -> bool:
    """Return whether the answer equals an accepted one in `unicode_form`. An empty answer never does."""
    predicted = unicode_form(answer, language)
    return bool(predicted) and any(predicted == unicode_form(gold, language) for gold in accepted)


def stated_confidence(reply: str) -> float | None:
    """Return the probability in a reply such as "85%", "0,85" or "8 out of 10", or None if there is none.

    A bare number above 1 is a percentage.
    """
    number = r"(\d+(?:[.,]\d+)?|[.,]\d+)"
    line = ascii_digits(reply).strip().partition("\n")[0]
    match = re.search(rf"(%?)(-?){number}\s*(?:(%)|(?:{_OUT_OF})\s*{number})?", line.casefold())
    if not match or match[2]:
        return None
    value = float(match[3].replace(",", "."))
    implied_scale = 100 if match[1] or match[4] or value > 1 else 1
    scale = float(match[5].replace(",", ".")) if match[5] else implied_scale
    return value / scale if scale and value <= scale else None
