"""Hidden states and attention, in safetensors files beside the store."""

import os
import shutil
import uuid
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save, save_file

from depthcal.files.writing import replacing
from depthcal.records.results import PLACES, Scored
from depthcal.records.runs import ModelInfo

_BYTES_PER_VALUE = 2


def bytes_per_item(model_info: ModelInfo, n_options: int) -> int:
    """Return what one item's states and attention take on disk."""
    return (
        _BYTES_PER_VALUE * model_info.layers * (model_info.width + model_info.heads * n_options * len(PLACES))
    )


def _padded_attention(results: Sequence[Scored]) -> dict[str, NDArray]:
    each = [result.attention for result in results if result.attention is not None]
    if len(each) < len(results):
        return {}
    layers, heads, _, places = each[0].shape
    padded = np.zeros((len(each), layers, heads, max(one.shape[2] for one in each), places), np.float16)
    for row, one in enumerate(each):
        padded[row, :, :, : one.shape[2]] = one
    return {"attention": padded}


class SideFolder:
    """One run's files. Each holds a batch, with an item in each row."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, results: Sequence[Scored]) -> str:
        """Save a batch durably, before any row points at it. Returns the file's name."""
        states = [result.states for result in results if result.states is not None]
        tensors = {
            "states": np.stack([each.scaled for each in states]),
            "scale": np.stack([each.scale for each in states]),
        }
        name = f"{uuid.uuid4().hex}.safetensors"
        with replacing(self.path / name) as draft:
            try:
                save_file(_padded_attention(results) | tensors, draft)
            except SafetensorError as error:  # which is how it reports a full disk
                raise OSError(0, str(error)) from error
        return name

    def tensors(self, name: str | None) -> set[str]:
        """Return the names of what a file holds; none if it is missing or damaged."""
        if not name:
            return set()
        try:
            with safe_open(self.path / name, "numpy") as file:
                return set(file.keys())
        except (OSError, SafetensorError):
            return set()

    def is_whole(self, name: str | None) -> bool:
        """Return whether the file is there and can be read."""
        return {"states", "scale"} <= self.tensors(name)

    def states(self, name: str, layers: Sequence[int]) -> NDArray:
        """Return (items, chosen layers, width) in float32. `layers` count from 0."""
        with safe_open(self.path / name, "numpy") as file:
            states, scale = file.get_slice("states"), file.get_tensor("scale")
            return np.stack([states[:, layer] * scale[:, layer] for layer in layers], axis=1)

    def attention(self, name: str, layers: Sequence[int]) -> NDArray:
        """Return (items, chosen layers, heads, options, places) in float16."""
        with safe_open(self.path / name, "numpy") as file:
            attention = file.get_slice("attention")
            return np.stack([attention[:, layer] for layer in layers], axis=1)

    def extract(self, name: str, rows: Sequence[int]) -> bytes:
        """Return the content of a file that holds only these rows of the file `name`."""
        return save({key: tensor[list(rows)] for key, tensor in load_file(self.path / name).items()})

    def share(self, name: str, other: "SideFolder") -> None:
        """Add another run's file to this folder, as a hard link where the disk allows that."""
        if self.is_whole(name) or not other.is_whole(name):
            return
        with replacing(self.path / name) as draft:
            try:
                os.link(other.path / name, draft)
            except OSError:
                shutil.copyfile(other.path / name, draft)

    def bytes_used(self) -> int:
        """Return the size of all its files."""
        return sum(file.stat().st_size for file in self.path.glob("*.safetensors"))

    def remove(self) -> None:
        """Delete all its files."""
        shutil.rmtree(self.path, ignore_errors=True)


class StoredSideFiles:
    """The `SideFiles` of a run's items, given each item's file name and row in it."""

    def __init__(self, folder: SideFolder, names: NDArray, rows: NDArray, n_options: int) -> None:
        self._folder, self._n_options, self._rows = folder, n_options, rows
        self._names, self._file = np.unique(names, return_inverse=True)
        self._tensors = cache(folder.tensors)

    def _all_hold(self, rows: NDArray, tensor: str) -> bool:
        return all(tensor in self._tensors(name) for name in self._names[np.unique(self._file[rows])])

    def has_states(self, rows: NDArray) -> bool:
        """Return whether all these items have their states."""
        return self._all_hold(rows, "states")

    def has_attention(self, rows: NDArray) -> bool:
        """Return whether all these items have their attention."""
        return self._all_hold(rows, "attention")

    def _gather(self, rows: NDArray, read: Callable[[str], NDArray]) -> NDArray:
        files = self._file[rows]
        order = np.argsort(files, kind="stable")
        _, starts = np.unique(files[order], return_index=True)
        parts = [
            read(self._names[files[part[0]]])[self._rows[rows[part]]] for part in np.split(order, starts[1:])
        ]
        return np.concatenate(parts)[np.argsort(order)]

    def states(self, rows: NDArray, layers: Sequence[int]) -> NDArray:
        """Return (rows, layers, width), as they were stored."""
        return self._gather(rows, lambda name: self._folder.states(name, layers))

    def attention(self, rows: NDArray, layers: Sequence[int]) -> NDArray:
        """Return (rows, layers, heads, options, places) logarithms; 0 where an item has fewer options."""

        def read(name: str) -> NDArray:
            found = self._folder.attention(name, layers)[:, :, :, : self._n_options]
            return np.pad(found, [(0, 0), (0, 0), (0, 0), (0, self._n_options - found.shape[3]), (0, 0)])

        return self._gather(rows, read).astype(np.float32)
