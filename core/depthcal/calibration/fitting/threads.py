"""Limits on BLAS threads.

NumPy's and SciPy's wheels each bring an OpenBLAS, whose idle threads spin and slow other threads down.
"""

from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

import scipy.special  # noqa: F401  # loads SciPy's OpenBLAS, so that it can be found
from threadpoolctl import ThreadpoolController


@cache
def _blas_of(packages: tuple[str, ...]) -> ThreadpoolController:
    """Return a controller for the BLAS libraries that these packages bundle."""
    controller = ThreadpoolController()
    paths = [library["filepath"] for library in controller.info()]
    return controller.select(filepath=[path for path in paths if Path(path).parent.stem in packages])


def one_blas_thread(*packages: str) -> AbstractContextManager[object]:
    """Limit the BLAS that these packages bundle to one thread. A shared one, as in conda, is left alone."""
    return _blas_of(packages).limit(limits=1)
