"""NumPy's and SciPy's wheels each bring an OpenBLAS, whose idle threads spin and hold up other threads."""

from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

import scipy.special  # noqa: F401  # loads SciPy's OpenBLAS, so that it can be found
from threadpoolctl import ThreadpoolController


@cache
def _blas_of(packages: tuple[str, ...]) -> ThreadpoolController:
    every = ThreadpoolController()
    paths = [library["filepath"] for library in every.info()]
    return every.select(filepath=[path for path in paths if Path(path).parent.stem in packages])


def one_blas_thread(*packages: str) -> AbstractContextManager[object]:
    """Hold these packages' own BLAS to one thread. One that they share, as under conda, is left alone."""
    return _blas_of(packages).limit(limits=1)
