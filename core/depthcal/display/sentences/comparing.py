"""Sentences about runs that stand side by side."""

from collections.abc import Mapping, Sequence

from depthcal.analysis.pairing import PairedRuns
from depthcal.display.sentences.words import counted, listed, named
from depthcal.records import languages


def leaders(paired: PairedRuns) -> str:
    """Say which run is more often right and which is better calibrated, or that noise hides it."""
    if not paired.languages:
        return "These runs share no question that is known to be the same, in any picked language."
    highest, second = paired.finals["accuracy"].nlargest(2)
    lowest, next_lowest = paired.finals["ece"].nsmallest(2)
    rival = "" if len(paired.finals) == 2 else " for the next"
    right, calibrated = (
        f"{run} is" if run else "No run is clearly" for run in (paired.most_accurate, paired.best_calibrated)
    )
    return (
        f"{right} more often right: {highest:.0%} against {second:.0%}{rival}. "
        f"{calibrated} better calibrated: an ECE of {lowest:.1%} against {next_lowest:.1%}{rival}."
    )


def scope(paired: PairedRuns) -> str:
    """Say on how many questions the runs are scored, and in which languages."""
    where = "" if paired.languages == [languages.UNDETERMINED] else f", in {named(paired.languages)}"
    size = counted(len(paired.shared), "question")
    return f"The runs are scored on the {size} that they share{where}, with 95% intervals."


def left_out(paired: PairedRuns, unshared: Mapping[str, Sequence[str]]) -> list[str]:
    """Name the runs and the languages that are not compared. `unshared` has the runs that lack a language."""
    said = [
        f"{run} is left out: it has none of the questions that the other runs share."
        for run in paired.left_out
    ]
    for runs in dict.fromkeys(map(tuple, unshared.values())):
        codes = [code for code, lacking in unshared.items() if tuple(lacking) == runs]
        cause = f"{listed(runs)} did not answer these questions" if runs else "the runs share no question"
        said.append(f"Not compared in {named(codes)}, where {cause}.")
    return said
