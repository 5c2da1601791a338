"""Hidden states, in safetensors side files beside the store."""

import os
import shutil
import uuid
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

BYTES_PER_VALUE = 2


class StateFiles:
    """One run's files. Each holds a batch, as (items, layers, width).

    A state is saved as float16 times a float32 scale: raw states overflow float16 alone.
    """

    def __init__(self, store: Path, run: str) -> None:
        self.folder = store.with_name(f"{store.name}.states") / run

    def write(self, states: Sequence[NDArray]) -> str:
        """Save a batch durably, before any row points at it. Returns the file's name."""
        small = np.empty((len(states), *states[0].shape), dtype=np.float16)
        scale = np.empty((*small.shape[:-1], 1), dtype=np.float32)
        for row, state in enumerate(states):  # one at a time, so that no float32 copy of all is made
            scale[row] = np.maximum(np.abs(state).max(axis=-1, keepdims=True), 1e-20)
            small[row] = state / scale[row]
        name = f"{uuid.uuid4().hex}.safetensors"
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / name).open("wb") as file:
            file.write(save({"states": small, "scale": scale}))
            file.flush()
            os.fsync(file.fileno())
        return name

    def is_whole(self, name: str) -> bool:
        try:
            with safe_open(self.folder / name, "numpy") as file:
                return set(file.keys()) == {"states", "scale"}
        except (OSError, SafetensorError):
            return False

    def read(self, name: str, layers: Sequence[int]) -> NDArray:
        """(items, chosen layers, width) in float32. `layers` count from 0."""
        with safe_open(self.folder / name, "numpy") as file:
            states, scale = file.get_slice("states"), file.get_tensor("scale")
            return np.stack([states[:, layer] * scale[:, layer] for layer in layers], axis=1)

    def bytes_used(self) -> int:
        return sum(file.stat().st_size for file in self.folder.glob("*.safetensors"))

    def remove(self, names: Collection[str] | None = None) -> None:
        """Delete these files, or all of the run's."""
        if names is None:
            shutil.rmtree(self.folder, ignore_errors=True)
        for name in names or ():
            (self.folder / name).unlink(missing_ok=True)
