"""The stubs of XGrammar's published library are typed."""

import re
import shutil

from support.packages import installed
from support.stubs import mypy_findings, stubgen


def declarations(folder):
    return "".join(path.read_text() for path in sorted(folder.rglob("_ffi_api.py")))


def test_both_modes_read_the_schemas_of_the_published_wheel(tmp_path):
    package = installed("xgrammar", "0.2.9") / "xgrammar"
    library = package / "libxgrammar_bindings.so"
    stubgen("--library", library, "--name", "bindings", "-o", ".", cwd=tmp_path)
    stub = (tmp_path / "bindings.pyi").read_text()
    assert "*args" not in stub and "def memory_size_bytes(self) -> int: ..." in stub
    assert mypy_findings(tmp_path, "bindings.pyi") == []

    blocks = shutil.copytree(package / "tvm_ffi_binding", tmp_path / "blocks")
    shipped = declarations(blocks)
    stubgen(blocks, "--dlls", library, cwd=tmp_path)
    refilled = declarations(blocks)
    assert "*args" not in refilled and "def memory_size_bytes(self) -> int: ..." in refilled
    assert set(re.findall(r"def (\w+)", shipped)) == set(re.findall(r"def (\w+)", refilled))
