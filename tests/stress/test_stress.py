"""Runs the programs in tests/stress, each in a process that is free to crash."""

import pytest

from support.native import TESTS, build_library
from support.process import run_python

RUN = "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
slow = pytest.mark.slow


@pytest.mark.parametrize("rounds", [1, pytest.param(25, marks=slow)])
def test_no_public_call_crashes_or_hangs(tmp_path, rounds, leaks_expected):
    journal = tmp_path / "journal"
    try:
        made = run_python(RUN, TESTS / "stress/walk_api.py", journal, rounds, rounds, timeout=900)
    except BaseException:
        print("The last call was", journal.read_text())
        raise
    assert int(made) > 20_000


@pytest.mark.parametrize("operations", [300_000, pytest.param(10_000_000, marks=slow)])
def test_a_soak_ends_with_flat_memory_and_no_live_objects(operations):
    assert "in use" in run_python(RUN, TESTS / "stress/soak.py", operations, timeout=1800)


@pytest.mark.unsanitized
@pytest.mark.parametrize("calls_made", [1_000_000, pytest.param(10_000_000, marks=slow)])
def test_memory_stays_flat_over_many_calls(calls_made):
    code = """
        import sys, numpy as np, tvm_ffi
        from support.samples import resident_bytes
        echo = tvm_ffi.load_module(sys.argv[1]).echo
        makers = [int, "a longer string {}".format, np.int64, lambda n: [n, {"k": (n,)}]]
        makers += [lambda n, row=np.ones(3): row[:], lambda n: lambda: n, lambda n: {n}, float]
        def churn(count):
            for number in range(count):
                echo(makers[number % 8](number))
        churn(10_000)
        before = resident_bytes()
        churn(int(sys.argv[2]))
        print(resident_bytes() - before)
    """
    growth = run_python(code, build_library("libs/calls.cc"), calls_made, timeout=600)
    assert int(growth) < 1 << 20
