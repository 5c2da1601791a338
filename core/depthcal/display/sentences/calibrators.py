"""What a calibrator will do, and what it did on new questions."""

from collections.abc import Mapping, Sequence

import pandas as pd

from depthcal.analysis.abstention import Certificate, Status
from depthcal.display.method_titles import quoted
from depthcal.display.sentences.words import listed, named
from depthcal.records import languages

UNKNOWN_COVERAGE = (
    "This calibrator is of an earlier release and does not hold its certified coverage, so the coverage is "
    "not tested. Export it again."
)


def _name(code: str) -> str:
    return "Any language" if code == languages.UNDETERMINED else languages.name(code)


def _where(codes: Sequence[str]) -> str:
    return "" if list(codes) == [languages.UNDETERMINED] else f" in {named(codes)}"


def _promise(found: Certificate) -> str:
    if found.threshold is not None:
        return f"threshold {found.threshold:.1%}, coverage {found.coverage:.1%}, error seen {found.risk:.1%}"
    if found.status is Status.UNUSABLE:
        return "no threshold meets the target"
    return "too little data" + (
        f"; it takes about {found.labels_needed:,} labels" if found.labels_needed else ""
    )


def promises(method: str, certificates: Sequence[Certificate], target: float, *, is_named: bool) -> list[str]:
    """Return a calibrator's method, and a line for each language with its threshold and coverage."""
    why = " (as you asked, whatever `compare` recommends)" if is_named else ""
    return [
        f"Method: {method}{why}. Target error rate: {100 * target:g}%.",
        *(f"  {_name(found.language)}: {_promise(found)}" for found in certificates),
    ]


def chosen_method(method: str, recommended: str) -> str:
    """Say whether the fitting half chose the method that all questions recommend, and why not."""
    if method == recommended:
        return f"The comparison of methods recommends {quoted(method)} too."
    return (
        f"The comparison of methods recommends {quoted(recommended)}, on all the questions. The calibrator "
        f"holds {quoted(method)}, which half of them recommend: the other half must stay unseen to certify "
        "it."
    )


def extremes(certificates: Sequence[Certificate], constants: Mapping[str, float]) -> list[str]:
    """Say where a calibrator always abstains, where it never does, and where its confidence is a constant."""
    codes = [found.language for found in certificates]
    always = [found.language for found in certificates if found.threshold is None]
    never = [found.language for found in certificates if found.threshold == 0]
    said = []
    if always == codes:
        said.append(
            "It certifies nothing, so it will always abstain. Label more questions, or raise the target."
        )
    elif codes != [languages.UNDETERMINED]:
        also = f"{_where(always)}, and" if always else ""
        said.append(f"It will always abstain{also} in any language that is not listed.")
    if never:
        said.append(f"It will never abstain{_where(never)}, since all answers together meet the target.")
    if flat := [code for code in codes if code in constants]:
        values = listed([f"{constants[code]:.0%}" for code in flat])
        said.append(f"Its confidence is a constant{_where(flat)} ({values}), whatever the question.")
    return said


def checked(table: pd.DataFrame) -> list[str]:
    """Return a sentence for each result of a check other than "holds", with its reason and the way out."""
    ways_out = {"broken": " Fit a calibrator on questions like these.", "unclear": " Check more questions."}
    groups = table[table["result"] != "holds"].groupby(["result", "reason"])["language"]
    lines = [
        f"{result.capitalize()}{_where(codes.tolist())}: {reason}.{ways_out.get(result, '')}"
        for (result, reason), codes in groups
    ]
    return [*lines, "Nothing was checked."] if (table["result"] == "uncovered").all() else lines


def coverages(table: pd.DataFrame) -> list[str]:
    """Return a line for each language, with its coverage beside the certified one."""
    return [
        f"{_name(row['language'])}: {row['coverage']:.1%} of {row['n']:,} answered"
        + ("." if row["drift"] is None else f", where {row['certified_coverage']:.1%} was certified.")
        for row in table.to_dict("records")
    ]


def drift(codes: Sequence[str]) -> str:
    """Say in which languages the coverage has drifted."""
    return (
        f"Drift{_where(codes)}: the coverage is far from the certified one. These questions are unlike those "
        "that certified it, so its guarantee may not hold. Label some of them, and run `depthcal check`."
    )
