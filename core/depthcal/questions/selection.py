"""Selection of the questions that a run scores, and of their solved examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from depthcal.questions.source import Benchmark
from depthcal.records import languages
from depthcal.records.errors import InputError, setting
from depthcal.records.hashing import fingerprint
from depthcal.records.questions import Question, Task


def choose_languages(benchmark: Benchmark, wanted: Sequence[str] | None) -> list[str]:
    """Return the codes of the languages that a user named, or else the benchmark's defaults."""
    if not wanted:
        return languages.in_order(benchmark.default_languages())
    offered = languages.in_order(benchmark.languages())
    chosen = list(dict.fromkeys(languages.among(code, offered) for code in wanted))
    if missing := [code for code in chosen if code not in offered]:
        hint = "".join(f" {notice}" for notice in benchmark.notices)
        raise InputError(
            f"{benchmark.name} has no questions in the language {missing[0]!r}. "
            f"Choose {setting('languages')} from: {', '.join(offered)}.{hint}"
        )
    return chosen


def _tasks(ordered: list[Question], examples: list[Question], shots: int, limit: int | None) -> list[Task]:
    """Pair each question with shots from the benchmark's examples, those of its subject first.

    If there are too few examples, the first questions serve as shots and are never scored.
    """
    if len(examples) < shots:
        if len(ordered) <= shots:
            raise InputError(
                f"{setting('shots', shots)} leaves none of the {len(ordered)} question(s) in "
                f"{ordered[0].language!r} to score. Use fewer shots or more questions."
            )
        examples, ordered = ordered[:shots], ordered[shots:]
        by_subject = dict.fromkeys({question.subject for question in ordered}, tuple(examples))
    else:
        by_subject = {
            subject: tuple(sorted(examples, key=lambda shot: shot.subject != subject)[:shots])
            for subject in {question.subject for question in ordered}
        }
    digests = {subject: [shot.digest for shot in chosen] for subject, chosen in by_subject.items()}
    return [
        Task(question, by_subject[question.subject], fingerprint(question.digest, digests[question.subject]))
        for question in ordered[:limit]
    ]


def _shuffled(question: Question, seed: int) -> Question:
    """Shuffle the options by the seed and the id, so that the order is the same in every language."""
    order = sorted(range(len(question.options)), key=lambda index: fingerprint(seed, question.id, index))
    gold = None if question.gold is None else order.index(question.gold)
    return replace(question, options=tuple(question.options[index] for index in order), gold=gold)


def select(
    benchmark: Benchmark, chosen: Sequence[str], *, limit: int | None, shots: int, seed: int
) -> list[Task]:
    """Return the first `limit` questions of one seeded order, the same in every language.

    Questions that more languages have come first, so that a small run is as parallel as it can be.
    """
    to_read = chosen if benchmark.parallel else benchmark.languages()
    questions = {language: benchmark.questions(language) for language in to_read}
    coverage: Counter[str] = Counter()
    if not benchmark.parallel:
        coverage.update(question.id for in_language in questions.values() for question in in_language)
    tasks = []
    for language in chosen:
        ordered = sorted(questions[language], key=lambda q: (-coverage[q.id], fingerprint(seed, q.id)))
        if benchmark.shuffles:
            ordered = [_shuffled(question, seed) for question in ordered]
        tasks += _tasks(ordered, benchmark.examples(language) if shots else [], shots, limit)
    return tasks
