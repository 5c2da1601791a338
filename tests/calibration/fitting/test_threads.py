"""Fitting holds back one BLAS, and leaves the user's settings as it found them."""

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from depthcal.calibration.fitting.threads import one_blas_thread


def threads_of(package):
    return [each["num_threads"] for each in threadpool_info() if f"{package}.libs" in each["filepath"]]


def test_only_the_named_package_is_held_to_one_thread_and_only_for_a_while():
    if not (threads_of("numpy") and threads_of("scipy")):
        pytest.skip("NumPy and SciPy do not each bring an OpenBLAS here.")
    with threadpool_limits(2, "blas"):
        with one_blas_thread("scipy"):
            assert (threads_of("numpy"), threads_of("scipy")) == ([2], [1])
        assert threads_of("scipy") == [2]
