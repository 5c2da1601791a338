"""Sets of tables that form one run, with a file or a folder for each language."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from os.path import commonpath
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from depthcal.ingest.importers.imported import Predictions
from depthcal.records import languages

_WORD = re.compile(r"[^\W_]+")
_WILDCARD = "*"


def _readings(name: str) -> Iterator[tuple[str, str]]:
    """Yield each (pattern, language) that a path allows, such as ("p_*.csv", "pt-BR"), longest first."""
    words = list(_WORD.finditer(name.rpartition(".")[0] or name))
    for length in (2, 1):
        for first, last in zip(words, words[length - 1 :], strict=False):
            if languages.is_known(spelling := name[first.start() : last.end()]):
                yield name[: first.start()] + _WILDCARD + name[last.end() :], spelling


def by_language(paths: Sequence[Path]) -> dict[str, dict[Path, str]]:
    """Group files whose paths differ only in a language. Return {set name: {path: language code}}."""
    if len(paths) < 2:
        return {}
    top = Path(commonpath([path.resolve().parent for path in paths]))
    candidates: dict[str, dict[Path, str]] = defaultdict(dict)
    for path in paths:
        for pattern, spelling in _readings(path.resolve().relative_to(top).as_posix()):
            candidates[pattern].setdefault(path, spelling)
    groups: dict[str, dict[Path, str]] = {}
    for pattern, members in sorted(candidates.items(), key=lambda entry: -len(entry[1])):
        codes = languages.kept_apart(members.values())
        is_free = not any(path in taken for taken in groups.values() for path in members)
        if is_free and len(set(codes.values())) == len(members) > 1:
            name = pattern if _WORD.search(pattern.partition(".")[0]) else f"{top.name}/{pattern}"
            groups[name] = {path: codes[spelling] for path, spelling in members.items()}
    return groups


def can_join(parts: Sequence[Predictions]) -> bool:
    """Return whether the parts have the same kind and layers, and no language is in two of them."""
    shapes = {(type(part.measurements), part.measurements.layer_numbers) for part in parts}
    codes = [code for part in parts for code in set(part.measurements.language)]
    return len(shapes) == 1 and len(codes) == len(set(codes))


def _stacked(arrays: list[NDArray]) -> NDArray:
    """Concatenate along the items. (items, layers, options) scores are padded to the most options."""
    if arrays[0].ndim < 3:
        return np.concatenate(arrays)
    width = max(array.shape[2] for array in arrays)
    return np.concatenate(
        [np.pad(a, [(0, 0), (0, 0), (0, width - a.shape[2])], constant_values=-np.inf) for a in arrays]
    )


def join(name: str, parts: Sequence[Predictions]) -> Predictions:
    """Join the parts into the predictions of one run."""
    first = parts[0].measurements
    arrays = {
        field.name: _stacked([getattr(part.measurements, field.name) for part in parts])
        for field in fields(first)
        if isinstance(getattr(first, field.name), np.ndarray)
    }
    return Predictions(
        model=parts[0].model,
        benchmark=name,
        measurements=replace(first, **arrays),  # type: ignore[arg-type]
        texts={"question": [text for part in parts for text in part.texts["question"]]},
        skipped=sum(part.skipped for part in parts),
        understood=[report for part in parts for report in part.understood],
        notices=[
            f"{name} is one run of {len(parts)} languages.",
            *(text for part in parts for text in part.notices),
        ],
    )
