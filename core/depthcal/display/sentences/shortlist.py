"""The shortlist of methods, and the layers that they were given, in words."""

from collections.abc import Sequence
from itertools import groupby

import pandas as pd

from depthcal.analysis.scores import ALL
from depthcal.analysis.shortlist import PickedLayers, Shortlist
from depthcal.calibration.methods import METHODS
from depthcal.display.method_titles import quoted
from depthcal.display.sentences.words import listed, named


def rows(every: pd.DataFrame, found: Shortlist) -> pd.DataFrame:
    """Return the shortlisted rows of one language's table of methods, each with its `role`."""
    roles = [", ".join(own).capitalize() for own in found.roles.values()]
    return pd.DataFrame({"method": list(found.roles), "role": roles}).merge(every)


def same_as_final(found: Shortlist) -> str:
    """Say how many methods equal the final layer and why, or return "" if none does."""
    names, picked = found.same_as_final, found.picked
    if not names:
        return ""
    why = "fitting found nothing to change"
    if picked and picked.only_the_last and all(METHODS[name].uses_layers for name in names):
        why = "no earlier layer was better calibrated"
        why += " and about as good at answering" if picked.rule == "guarded" else ""
    whose = "of the paper's methods" if all(METHODS[name].in_paper for name in names) else "methods"
    subject = f"{quoted(*names)} equals" if len(names) == 1 else f"{len(names)} {whose} equal"
    return f"{subject} the final layer here, because {why}."


def _spans(layers: Sequence[int]) -> str:
    """Write sorted numbers as in "3, 7 to 9 and 12"."""
    runs = [[layer for _, layer in run] for _, run in groupby(enumerate(layers), lambda at: at[1] - at[0])]
    parts = ([f"{run[0]} to {run[-1]}"] if len(run) > 2 else map(str, run) for run in runs)
    return listed([text for part in parts for text in part])


def picked_layers(picked: PickedLayers | None) -> str:
    """Say which layers the paper's methods were given, or return "" if that is not known."""
    if picked is None:
        return ""
    if picked.only_the_last:
        return f"The {picked.rule} rule picked no layer but the last, {picked.last}."
    best = listed(
        [
            f"layer {' or '.join(map(str, layers))}" + ("" if code == ALL else f" in {named([code])}")
            for code, layers in picked.best.items()
        ]
    )
    by_fold = ", depending on the fold" if max(map(len, picked.best.values())) > 1 else ""
    good = f" Its good layers are among {_spans(picked.good)}." if picked.good else ""
    return f"As the best, the {picked.rule} rule picked {best}{by_fold}.{good}"
