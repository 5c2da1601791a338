"""The rule `lenient`, which grades a short answer nearly as a person would.

An answer is right if it states the gold answer, alone or in a sentence, or if it is a shorter form of it.
Words that only repeat the question count neither for nor against it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from depthcal.questions.grading import places
from depthcal.questions.grading.vocabulary import folded
from depthcal.questions.grading.words import Word, words

_NEAR = 4  # words; an "or" or another number within this distance offers a second answer
_SHORTEST_SENTENCE = 4  # words and affixes; fewer are taken for one name

Words = Sequence[Word]


def _content(text: Words) -> list[Word]:
    return [word for word in text if word.kind != "filler"]


def _stems(text: Words) -> list[str]:
    return [word.stem for word in text]


def _spelling(text: Words, language: str) -> str:
    """Join the words without spaces, except between digits."""
    spaced = " ".join(folded(word.written, language.partition("-")[0]) for word in text)
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced)


@cache
def _places(language: str) -> frozenset[str]:
    """Return the names of the world's territories, as stems with a space on either side of each."""
    return frozenset(_padded(words(name, language)) for name in places.territories(language))


def _padded(text: Words) -> str:
    return f" {' '.join(_stems(_content(text)))} "


@dataclass(frozen=True, slots=True)
class _Reply:
    """An answer to a question."""

    said: Words
    question: Words
    language: str

    def was_asked(self, word: Word) -> bool:
        """Return whether the question has this word."""
        asked = _stems(_content(self.question))
        return word.stem in ("".join(asked) if word.is_unspaced else asked)

    def is_new(self, word: Word) -> bool:
        """Return whether a word says something that the question does not."""
        return word.kind != "filler" and not self.was_asked(word)

    @property
    def names_a_person(self) -> bool:
        """Whether the question asks who."""
        return any(word.kind == "who" for word in self.question)

    def is_word(self, word: Word, wanted: Word) -> bool:
        """Return whether a word is the wanted one. Without spaces, the question's words may cling to it."""
        if not wanted.is_unspaced or wanted.stem not in word.stem:
            return word.stem == wanted.stem
        return all(rest in "".join(_stems(self.question)) for rest in word.stem.split(wanted.stem))

    def is_hedged(self, span: range) -> bool:
        """Return whether the words in `span` are denied, or offered as one of several answers."""
        clauses = {self.said[at].clause for at in span}
        for at, word in enumerate(self.said):
            denies = word.kind == "not" and word.clause in clauses and self.is_new(word)
            offers_another = word.kind == "or" and span.start - _NEAR <= at < span.stop + _NEAR
            if at not in span and (denies or offers_another):
                return True
        return False

    def neighbours(self, span: range) -> tuple[list[Word], list[Word]]:
        """Return the word before `span` and the word after it, if it is new and no punctuation parts them."""

        def beside(inner: int, outer: Words) -> list[Word]:
            return [word for word in outer if word.clause == self.said[inner].clause and self.is_new(word)]

        return beside(span[0], self.said[: span.start][-1:]), beside(span[-1], self.said[span.stop :][:1])

    def continues(self, span: range, neighbours: Words, *, is_name: bool) -> bool:
        """Return whether one of the neighbours forms a phrase with `span`.

        In a sentence, a name ends where the capitals do.
        """
        first = self.said[span.start]
        clause = [word for word in self.said if word.clause == first.clause]
        in_sentence = len(clause) + sum(word.has_affix for word in clause) >= _SHORTEST_SENTENCE
        stands_out = is_name and in_sentence and not first.written.islower()
        return any(word.is_capitalised or not stands_out for word in neighbours)


def _mentions(reply: _Reply, key: Words, *, extra_words: int) -> Iterator[range]:
    """Yield the spans that hold the key's words, with so many others between. Numbers keep their order."""
    content = [at for at, word in enumerate(reply.said) if word.kind != "filler"]
    numbers = [word.stem for word in key if word.kind == "number"]
    for first, last in zip(content, content[len(key) + extra_words - 1 :], strict=False):
        found = _content(reply.said[first : last + 1])
        others = list(found)
        for wanted in key:
            if match := next((word for word in others if reply.is_word(word, wanted)), None):
                others.remove(match)
        is_between = all(word.kind in ("word", "letter") and word in found[1:-1] for word in others)
        in_order = [word.stem for word in found if word.kind == "number"] == numbers
        if len(others) == extra_words and is_between and in_order:
            yield range(first, last + 1)


def _is_part_of_a_longer_name(reply: _Reply, span: range, key: Words) -> bool:
    """Return whether the mention names something else, as "Guinea" does in "Papua New Guinea"."""
    mention, said = _padded(key), _padded(reply.said)
    if any(mention in place and mention != place and place in said for place in _places(reply.language)):
        return True
    before, after = reply.neighbours(span)
    if any(word.kind in ("letter", "number") and not word.is_year for word in before + after):
        return True
    if len(key) > 1:
        return False
    is_common_noun = key[0].written.islower()
    if is_common_noun or (reply.names_a_person and key[0].is_capitalised):
        before = []  # an adjective, or a given name
    neighbours = [word for word in before + after if word.kind != "title"]
    return reply.continues(span, neighbours, is_name=not is_common_noun)


def _is_only_an_echo(reply: _Reply, span: range, key: Words) -> bool:
    """Return whether the mention merely repeats a question that holds the key, such as "Mars or Venus?".

    It is an answer only if it opens the reply or closes it, as in "It is Mars", and no new name is given.
    """
    if not all(map(reply.was_asked, key)):
        return False
    before, after = reply.said[: span.start], reply.said[span.stop :]
    opens = not _content(before)
    closes = bool(before) and before[-1].kind == "filler" and not _content(after)
    gives_another = any(reply.is_new(word) and not word.written.islower() for word in (*before, *after))
    return gives_another or not (opens or closes)


def _states(reply: _Reply, key: Words) -> bool:
    """Return whether the reply gives the whole key as its answer."""
    return any(
        not reply.is_hedged(span)
        and not _is_part_of_a_longer_name(reply, span, key)
        and not _is_only_an_echo(reply, span, key)
        for extra_words in (0, 1)  # such as a middle name
        for span in _mentions(reply, key, extra_words=extra_words)
    )


def _states_figures(reply: _Reply, key: Words) -> bool:
    """Return whether the reply gives a number or a date, and no other of its kind near it.

    A date may be more exact than the key, or less so if it keeps the year.
    """

    def kind(word: Word) -> str:
        return "year" if word.is_year else word.kind

    wanted, kinds = set(_stems(key)), set(map(kind, key))
    given = {
        at: word
        for at, word in enumerate(reply.said)
        if kind(word) in kinds and (word.stem in wanted or reply.is_new(word))
    }
    positions = [at for at, word in given.items() if word.stem in wanted]
    given = {at: word for at, word in given.items() if any(abs(at - other) <= _NEAR for other in positions)}
    stems = {word.stem for word in given.values()}
    keeps_the_year = stems < wanted and any(word.is_year for word in given.values())
    if stems != wanted and not keeps_the_year:
        return False
    span = range(min(given), max(given) + 1)
    return not reply.is_hedged(span) and not _is_only_an_echo(reply, span, key)


def _is_enough(reply: _Reply, kept: Words, key: Words) -> bool:
    """Return whether a part of the key still tells which answer is meant."""
    left_out = [
        word for word in key if word not in kept and word.kind != "title" and not reply.was_asked(word)
    ]
    initials = [word for word in key[:-1] if word.kind == "letter" and reply.names_a_person]
    if any(word.kind in ("letter", "number", "not") and word not in initials for word in left_out):
        return False
    is_amount = key[0].kind == "number" and kept[0] == key[0]  # "5" for "5 km"
    is_surname = reply.names_a_person and kept == key[-1:] and key[-1].kind == "word"
    is_town = key[-1].is_capitalised and kept == [word for word in key if word.clause < key[-1].clause]
    return is_amount or is_surname or (is_town and key[-1].clause == 1) or len(kept) > len(left_out)


def _shortens(reply: _Reply, key: Words) -> bool:
    """Return whether the reply gives enough of the key, and nothing else in the place of the rest."""
    kept = [word for word in key if word.stem in _stems(reply.said)]
    is_telling = any(reply.is_new(word) and word.kind != "title" for word in kept)
    if not is_telling or kept == key or _padded(key) in _places(reply.language):
        return False
    for span in _mentions(reply, kept, extra_words=0):
        before, after = reply.neighbours(span)
        after += [word for word in reply.said[span.stop :][:1] if word.is_capitalised and reply.is_new(word)]
        is_replaced = reply.continues(span, before + after, is_name=kept[-1].is_capitalised)
        in_order = _stems(_content(reply.said[span.start : span.stop])) == _stems(kept)
        if in_order and not is_replaced and not reply.is_hedged(span):
            return _is_enough(reply, kept, key)
    return False


def _matches(reply: _Reply, gold: Words) -> bool:
    if _spelling(reply.said, reply.language) == _spelling(gold, reply.language):
        return True
    key = _content(gold)
    if all(word.kind in ("filler", "not") for word in gold):  # such as "It", or "no" in "No, it is not"
        return _stems([word for word in reply.said if word.clause == reply.said[0].clause]) == _stems(gold)
    kinds = [word.kind for word in key]
    if kinds == ["number"] or ("month" in kinds and set(kinds) <= {"number", "month"}):
        return _states_figures(reply, key)
    return _states(reply, key) or _shortens(reply, key)


def lenient_match(answer: str, accepted: Sequence[str], language: str, question: str = "") -> bool:
    """Return whether the answer means one of the accepted ones. An empty answer never does."""
    if not any("=" in gold for gold in accepted):
        answer = answer.rpartition("=")[2]  # the result of a calculation
    reply = _Reply(words(answer, language), words(question, language), language)
    without_remarks = [re.sub(r"\s+\([^()]*\)", "", gold) for gold in accepted]
    endonyms = [name for gold in accepted for name in places.endonyms(gold, language)]
    golds = (words(gold, language) for gold in dict.fromkeys([*accepted, *without_remarks, *endonyms]))
    return bool(reply.said) and any(_matches(reply, gold) for gold in golds if gold)
