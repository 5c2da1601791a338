"""Grading of short answers."""

from depthcal.questions.grading import matching
from depthcal.questions.grading.lenient import lenient_match
from depthcal.records.questions import Question
from depthcal.records.results import Generated, MatchResults


def mark(question: Question, result: Generated, *, lists_options: bool = False) -> MatchResults:
    """Grade an answer under every rule. `lists_options` says that the question names its candidates."""
    answer, accepted, language = result.answer, question.accepted, question.language
    agreeing = [matching.unicode_match(sample, [answer], language) for sample in result.samples]
    unlisted = None
    if lists_options:
        unlisted = matching.prem_form(accepted[0]) not in matching.prem_form(question.text)
    return MatchResults(
        lenient=lenient_match(answer, accepted, language, question.text),
        exact=matching.exact_match(answer, accepted, language),
        prem=matching.prem(answer, accepted),
        unicode=matching.unicode_match(answer, accepted, language),
        f1=matching.token_f1(answer, accepted, language),
        verbalized=matching.stated_confidence(result.verbal_reply),
        consistency=sum(agreeing) / len(agreeing) if agreeing else None,
        gold_unlisted=unlisted,
    )
