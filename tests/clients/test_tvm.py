"""TVM's published wheels give the same results on Tether as on the reference."""

import os

import pytest

from support.native import PACKAGE, TESTS
from support.packages import installed
from support.process import run_python


@pytest.mark.parametrize(
    ("version", "built_for", "options"),
    [
        ("0.26.0", "0.1.13.post3", ["--relax"]),
        # Its Relax passes call tvm_ffi.structural_map, which Tether lacks.
        ("0.27.0.post1", "0.1.14.post1", []),
    ],
)
def test_session_prints_the_same(version, built_for, options, tmp_path):
    def session(ffi):
        path = os.pathsep.join(map(str, [ffi, installed("apache-tvm", version)]))
        code = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
        script = TESTS / "clients/tvm_session.py"
        return run_python(code, script, tmp_path, *options, env={"PYTHONPATH": path}, timeout=600)

    reference = installed("apache-tvm-ffi", built_for)
    expected = session(reference)
    assert "True\nTrue\nTrue\n[1. 2. 3. 4. 5. 6. 7. 8.]" in expected
    assert session(PACKAGE.parent) == expected
    # This time it also loads the graph that Tether saved.
    assert session(reference) == expected
