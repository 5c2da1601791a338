"""Compute a thing once, however many of the dashboard's viewers ask for it at the same time."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import TypeVar, cast

T = TypeVar("T")
_NOT_YET = object()


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.value = _NOT_YET


class Memo:
    """The results last used, `size` of them at most. They are shared, so they must not be changed."""

    def __init__(self, size: int) -> None:
        self._slot = lru_cache(size)(lambda key: _Slot())
        self._finding = threading.Lock()

    def __call__(self, key: Hashable, compute: Callable[[], T]) -> T:
        """What `compute` gave under this key. A failure is not kept."""
        with self._finding:
            slot = self._slot(key)
        with slot.lock:
            if slot.value is _NOT_YET:
                slot.value = compute()
        return cast(T, slot.value)
