"""What a reliability diagram shows, in words."""

import pandas as pd

from depthcal.analysis.gaps import FEWEST_QUESTIONS, FLOOR_MARGIN
from depthcal.display.sentences.words import counted

_FEWEST_IN_A_BIN = 10


def when_it_is_sure(bins: pd.DataFrame) -> str:
    """Say how often a layer is right near 80% confidence, from its bins."""
    filled = bins[bins["n"] >= min(_FEWEST_IN_A_BIN, bins["n"].max())]
    near = filled.loc[(filled["confidence"] - 0.8).abs().idxmin()]
    return (
        f"On the {counted(near['n'], 'answer')} of which it is about {near['confidence']:.0%} sure, it is "
        f"right {near['accuracy']:.0%} of the time"
    )


def ece(shown: pd.DataFrame, by_language: pd.DataFrame) -> str:
    """Give the last layer's ECE from the bins that are `shown`, which pool those of `by_language`."""
    own, floor = shown["ece"].iloc[0], shown["floor"].iloc[0]
    figures = f"ECE is {own:.1%}, against a noise floor of {floor:.1%}"
    if len(each := by_language.groupby("language")["ece"].first()) > 1:
        return (
            f"With all languages pooled, the last layer's {figures}. The mean of the languages' own ECEs is "
            f"{each.mean():.1%}: pooling lets their errors cancel."
        )
    is_within = shown["n"].sum() >= FEWEST_QUESTIONS and own <= FLOOR_MARGIN * floor
    good_news = ", which is as well calibrated as these questions can show" if is_within else ""
    return f"The last layer's {figures}{good_news}."
