"""What a reliability diagram shows, in words."""

import pandas as pd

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


def ece(shown: pd.DataFrame, by_language: pd.DataFrame | None = None) -> str:
    """Give the last layer's ECE. If its bins are pooled, `by_language` holds those of each language."""
    figures = f"ECE is {shown['ece'].iloc[0]:.1%}, against a noise floor of {shown['floor'].iloc[0]:.1%}"
    if by_language is None:
        return f"The last layer's {figures}."
    mean = by_language.groupby("language")["ece"].first().mean()
    return (
        f"With all languages pooled, the last layer's {figures}. The mean of the languages' own ECEs is "
        f"{mean:.1%}: pooling lets their errors cancel."
    )
