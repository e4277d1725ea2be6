"""What the tests of CUDA code share. None of it needs a GPU."""

import ctypes

import pytest

from tvm_ffi.cpp._toolchain import MissingToolkitError, Toolkit


def toolkit_home():
    """The CUDA toolkit's folder. Skips the test if there is none."""
    try:
        return Toolkit("cuda").home
    except MissingToolkitError:
        pytest.skip("the CUDA toolkit is not installed")


def skip_if_there_is_a_driver():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return
    pytest.skip("this checks the message for a missing NVIDIA driver")
