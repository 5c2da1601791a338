"""The two options of yes-or-no questions. The translations are model-written."""

from collections.abc import Sequence

from depthcal.files import cells

_WORDS = {
    "en": "Yes No",
    "ar": "نعم لا",
    "bn": "হ্যাঁ না",
    "da": "Ja Nej",
    "de": "Ja Nein",
    "es": "Sí No",
    "fa": "بله خیر",
    "fi": "Kyllä Ei",
    "fr": "Oui Non",
    "he": "כן לא",
    "hi": "हाँ नहीं",
    "hu": "Igen Nem",
    "id": "Ya Tidak",
    "it": "Sì No",
    "ja": "はい いいえ",
    "ko": "예 아니요",
    "nl": "Ja Nee",
    "no": "Ja Nei",
    "pl": "Tak Nie",
    "pt": "Sim Não",
    "ru": "Да Нет",
    "sv": "Ja Nej",
    "sw": "Ndiyo Hapana",
    "th": "ใช่ ไม่ใช่",
    "tr": "Evet Hayır",
    "uk": "Так Ні",
    "vi": "Có Không",
    "yo": "Bẹ́ẹ̀ni Rárá",
    "zh": "是 否",
}
_MEANINGS = {
    word: index == 0 for words in _WORDS.values() for index, word in enumerate(words.casefold().split())
}


def options(language: str) -> tuple[str, ...]:
    """Return "Yes" and "No" in this language, or else in English."""
    return tuple(_WORDS.get(language.partition("-")[0], _WORDS["en"]).split())


def verdicts(answers: Sequence[str], *, numbers_too: bool) -> list[bool] | None:
    """Return whether each answer is yes, or None unless all are yes or no.

    A lone letter does not count, as it may name an option. 0 and 1 count only with `numbers_too`.
    """
    parsed = []
    for answer in answers:
        word = answer.casefold().rstrip(".")
        could_be_other = word in ("right", "wrong", "correct", "incorrect") or (
            len(word) == 1 and word.isascii()
        )
        if word[:1].isdecimal():
            could_be_other = not numbers_too
        verdict = _MEANINGS.get(word, cells.truth(word))
        if verdict is None or could_be_other:
            return None
        parsed.append(verdict)
    return parsed
