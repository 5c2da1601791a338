"""Step 2: whether "90% sure" can be believed, and in which languages."""

from collections.abc import Sequence

from depthcal.analysis.story import SURE, Belief, LanguageTrust, Trust
from depthcal.display.sentences.words import counted, listed, named
from depthcal.display.story import drawing
from depthcal.display.story.step import Link, Step
from depthcal.records import languages

_MOST_NAMED = 3
# In a sentence, beside a bar, and the bar's colour.
_LOOKS = {
    Belief.BELIEVED: ("can be believed", "believable", drawing.GREEN),
    Belief.OVERCONFIDENT: ("is overconfident", "overconfident", drawing.RED),
    Belief.UNDERCONFIDENT: ("is underconfident", "underconfident", drawing.BLUE),
    Belief.UNCLEAR: ("cannot yet be judged", "unclear", drawing.GREY),
}


def _gap(row: LanguageTrust) -> float:
    return row.confidence - row.accuracy


def _where(codes: Sequence[str], among: Sequence[str]) -> str:
    if list(among) == [languages.UNDETERMINED]:
        return ""
    if len(codes) <= _MOST_NAMED:
        return f" in {named(codes)}"
    return f" in {'all ' if len(codes) == len(among) else ''}{len(codes)} languages"


def _sentence(found: Trust) -> str:
    beliefs = dict.fromkeys(found.languages, Belief.UNCLEAR) | {
        row.language: row.belief for row in found.rows
    }
    clauses = [
        verb + _where(codes, found.languages)
        for belief, (verb, _, _) in _LOOKS.items()
        if (codes := [code for code in beliefs if beliefs[code] is belief])
    ]
    wrong = [row for row in found.rows if row.belief in (Belief.OVERCONFIDENT, Belief.UNDERCONFIDENT)]
    shown = max(wrong, key=lambda row: abs(_gap(row))) if wrong else max(found.rows, key=lambda row: row.n)
    place = f" in {languages.name(shown.language)}" if len(found.languages) > 1 else ""
    opening = "On its surest answers" if found.sure_only else "Over all its answers"
    return (
        f"{opening}, the model {listed(clauses)}:{place} it says {shown.confidence:.0%} and is right "
        f"{shown.accuracy:.0%} of the time."
    )


def _bar(row: LanguageTrust) -> drawing.Bar:
    _, remark, colour = _LOOKS[row.belief]
    return drawing.Bar(
        label="All questions" if row.language == languages.UNDETERMINED else languages.name(row.language),
        value=row.accuracy,
        low=row.low,
        high=row.high,
        mark=row.confidence,
        colour=colour,
        remark=remark,
        tooltip=f"Says {row.confidence:.0%} and is right {row.accuracy:.0%} of the time (95% interval "
        f"{row.low:.0%} to {row.high:.0%}), on {counted(row.n, 'question')}.",
    )


def step(found: Trust) -> Step:
    """Show each language's accuracy against its confidence; of many, those at both ends."""
    rows, half = sorted(found.rows, key=_gap), drawing.MOST_ROWS // 2
    caption = f"How often its answers {f'above {SURE:.0%} ' if found.sure_only else ''}are right."
    if len(rows) > drawing.MOST_ROWS:
        judged = [row for row in rows if row.belief is not Belief.UNCLEAR]
        unclear = [row for row in rows if row.belief is Belief.UNCLEAR]
        rows = sorted(judged + unclear[: max(0, drawing.MOST_ROWS - len(judged))], key=_gap)
        rows = rows[:half] + rows[-half:]
        caption += f" The extremes of {len(found.languages)} languages."
    picture = drawing.bars([_bar(row) for row in rows], f"{caption} ▼ is how sure it says it is.")
    link = Link("See every confidence", "reliability")
    return Step(2, "Can “90% sure” be believed?", _sentence(found), picture, [link])
