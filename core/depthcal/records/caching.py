"""The one way to cache a result in memory: under its function and that function's arguments."""

import threading
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Concatenate, ParamSpec, Protocol, TypeVar, cast

T = TypeVar("T")
Arguments = ParamSpec("Arguments")
_NOT_COMPUTED = object()


class _Entry:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.value = _NOT_COMPUTED


class Cache:
    """The results of the `size` calls that were made last.

    Threads that make the same call at once wait for one result and share it, so it must not be changed.
    """

    def __init__(self, size: int) -> None:
        self._entry = lru_cache(size)(lambda key: _Entry())
        self._lock = threading.Lock()

    def call(
        self, function: Callable[Arguments, T], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> T:
        """Return the function's result for these hashable arguments. An error is not cached."""
        with self._lock:
            entry = self._entry((function, args, tuple(kwargs.items())))
        with entry.lock:
            if entry.value is _NOT_COMPUTED:
                entry.value = function(*args, **kwargs)
        return cast(T, entry.value)


class HasCache(Protocol):
    """An immutable object, for whose lifetime results are cached."""

    def cache(self, *, large: bool) -> Cache:
        """Return the cache for small results, or the one for arrays of a whole run's size."""


Owner = TypeVar("Owner", bound=HasCache)


class _Cached:
    def __init__(self, *, large: bool) -> None:
        self._large = large

    def __call__(
        self, function: Callable[Concatenate[Owner, Arguments], T]
    ) -> Callable[Concatenate[Owner, Arguments], T]:
        @wraps(function)
        def call(owner: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> T:
            return owner.cache(large=self._large).call(function, owner, *args, **kwargs)

        return call


# Decorators that cache a function's results with its first argument. Fewer of the large ones are kept.
cached = _Cached(large=False)
cached_large = _Cached(large=True)
