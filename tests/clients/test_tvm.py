"""TVM's published wheels give the same results on Tether as on the reference."""

import os
import random
import re
import shutil

import pytest

from support.clients import Client
from support.native import TESTS
from support.packages import source_tree

BUILT_FOR = {"0.26.0": "0.1.13.post3", "0.27.0.post1": "0.1.14.post1"}
# These need a GPU, a network, another framework or a pool of workers.
LEFT_OUT = re.compile(
    r"^(ci|contrib|disco|nightly)/|rpc|socket|download|urllib|popen|meta_schedule|frontend_"
    r"|import (torch|onnx|tensorflow|jax)",
    re.IGNORECASE,
)
# What TVM has renamed since the tests were written, up to 0.26 and then in 0.27.
RENAMED = {
    r"@(T\.prim_func|I\.ir_module|tvm\.script\.ir_module)\(": r"@\1(s_tir=True, ",
    r"@(T\.prim_func|I\.ir_module|tvm\.script\.ir_module)\n": r"@\1(s_tir=True)\n",
    r"(?<=Tensor)StructInfo|(?<=Shape|Tuple)StructInfo|(?<=Func)StructInfo": "Type",
    r"ObjectStructInfo": "AnyType",
    r"(relax|rx)\.StructInfo": r"\1.Type",
    r"(relax|rx)\.PrimValue": r"\1.prim_value",
    r"(relax|rx)\.PrimStructInfo": "tvm.ir.PrimType",
    r"\b(out|ret)_(sinfo|struct_info)\b": r"\1_ty",
    r"\bsinfo_args\b": "ty_args",
    r"\.struct_info\b": ".ty",
    r"tirx\.SizeVar": "tirx.Var",
    r"tirx\.PrimExpr": "tirx.Expr",
    r"(?<=import )TVMError, |, TVMError(?=[,\n])|from tvm(\.\w+)? import TVMError(?=\n)": "",
    r"(tvm\.(error\.|base\.)?)?\bTVMError": "RuntimeError",
}
RENAMED_LATER = {
    r"tvm\.arith\b": "tvm.sym",
    r"(from tvm import .*)\barith\b": r"\1sym as arith",
    r"(from tvm\.ir import .*)(, VDevice|VDevice, )(.*)": r"\1\3\nfrom tvm.relax import VDevice",
    r"from tvm\.ir import VDevice": "from tvm.relax import VDevice",
}


@pytest.fixture(scope="module", params=BUILT_FOR)
def release(request):
    return Client("apache-tvm", request.param), BUILT_FOR[request.param]


def own_tests(client):
    """TVM publishes no sdist. TileLang's has the tests of a fork of 0.25's early days."""
    source = source_tree("tilelang", "0.1.16") / "3rdparty/tvm/tests/python"
    root = shutil.copytree(source, client.folder / "tests", dirs_exist_ok=True)
    renamed = RENAMED | (RENAMED_LATER if (client.site / "tvm/sym").is_dir() else {})
    names = []
    for path in sorted(root.rglob("test_*.py")):
        name, text = str(path.relative_to(root)), path.read_text()
        if not LEFT_OUT.search(name + text):
            names.append(name)
            for old, new in renamed.items():
                text = re.sub(old, new, text)
            path.write_text(text)
    random.Random(0).shuffle(names)
    return root, names


def test_session_prints_the_same(release, tmp_path):
    client, reference = release
    script = TESTS / "clients/tvm_session.py"
    expected = client.python(script, tmp_path, reference=reference)
    assert "True\nTrue\nTrue\n[1. 2. 3. 4. 5. 6. 7. 8.]" in expected
    assert client.python(script, tmp_path) == expected
    # This time it also loads the graph that Tether saved.
    assert client.python(script, tmp_path, reference=reference) == expected


def test_none_of_its_own_tests_passes_only_on_the_reference(release):
    """TETHER_TVM_FILES, such as 0:40, takes a slice of the shuffled files."""
    client, reference = release
    root, names = own_tests(client)
    start, stop = (
        int(end) if end else None for end in os.getenv("TETHER_TVM_FILES", ":").split(":")
    )
    names = names[start:stop]
    assert client.require_no_worse(reference, root, names, ["-torch", "tvm.testing"]) > len(names)
