"""TileLang, which is built for 0.1.12 and refuses later releases, works as it does on that one."""

import pytest

from support.clients import Client
from support.native import TESTS
from support.packages import source_tree

VERSION, BUILT_FOR = "0.1.16", "0.1.12"


@pytest.fixture(scope="module")
def client():
    return Client("tilelang", VERSION, stands_for=BUILT_FOR)


def test_cpu_kernel_runs_and_a_gemm_has_the_same_cuda_source(client):
    def source(**options):
        printed = client.python(TESTS / "clients/tilelang_session.py", **options)
        return printed.partition("CUDA source:")[2]

    expected = source(reference=BUILT_FOR)
    assert expected.count("__global__") >= 2
    assert source() == expected


def test_none_of_its_compiler_tests_passes_only_on_the_reference(client):
    root = source_tree("tilelang", VERSION) / "testing/python"
    folders = ["analysis", "arith", "cpu", "layout", "transform"]
    files = [str(p.relative_to(root)) for f in folders for p in sorted(root.glob(f"{f}/test_*.py"))]
    assert client.require_no_worse(BUILT_FOR, root, files, ["tilelang.testing"]) > len(files)
