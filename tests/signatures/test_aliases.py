"""For each alias of `tvm_ffi.typing` and many values, the checkers say what the call does."""

import itertools

import pytest

import tvm_ffi.typing
from support.process import run_python
from support.stubs import copy_forms_library, mypy_findings, pyright_findings, stubgen

PRELUDE = """\
import array, collections, ctypes, decimal, enum, fractions, pathlib, types
from typing import Any
import numpy as np
import tvm_ffi
import forms
class Count(enum.IntEnum):
    ONE = 1
class Index:
    def __index__(self) -> int: return 1
class Ratio:
    def as_integer_ratio(self) -> tuple[int, int]: return 1, 2
class Place:
    def __dlpack_device__(self) -> tuple[int, int]: return 1, 0
class Element:
    def __dlpack_data_type__(self) -> tuple[int, int, int]: return 2, 32, 1
class Stream:
    def __cuda_stream__(self) -> tuple[int, int]: return 0, 8
class Address:
    def __tvm_ffi_opaque_ptr__(self) -> int: return 8
class Exported:
    def __dlpack__(self, **options: Any) -> object: return np.ones(1).__dlpack__(**options)
    def __dlpack_device__(self) -> tuple[int, int]: return 1, 0
"""
# A function of stub_forms.cc for each alias that a parameter can have.
TAKERS = {
    "BoolLike": "flag",
    "BytesLike": "data",
    "DTypeLike": "element",
    "DeviceLike": "place",
    "ErrorLike": "error",
    "FloatLike": "real",
    "IntLike": "add",
    "ObjectLike": "boxed",
    "PointerLike": "pointer",
    "ShapeLike": "shape",
    "StrLike": "text",
    "TensorLike": "rank",
}
PLAIN = """
None | True | 1 | 0.5 | 1j | "cpu" | "float32" | b"ab" | bytearray(b"ab") | object() | len | int
Count.ONE | fractions.Fraction(1, 2) | decimal.Decimal(1) | pathlib.Path("cpu") | ValueError("no")
KeyboardInterrupt() | ctypes.c_void_p(8) | collections.UserString("cpu") | range(2)
array.array("i", [1]) | memoryview(bytearray(2)) | {1} | {"a": 1} | types.MappingProxyType({"a": 1})
np.True_ | np.int8(1) | np.uint64(1) | np.float16(1) | np.float64(1) | np.complex64(1)
np.str_("cpu") | np.bytes_(b"ab") | np.dtype("float32") | np.float32 | np.bool_
np.array(1, np.int64) | np.array(1, np.float32) | np.array(1, np.bool_) | np.ones(2, np.int64)
np.ones(2, np.float32) | np.ones(2, np.bool_)
tvm_ffi.float32 | tvm_ffi.device("cpu") | tvm_ffi.Shape([1]) | tvm_ffi.from_dlpack(np.ones(2))
tvm_ffi.Array([1]) | tvm_ffi.List([1]) | tvm_ffi.Map({"a": 1}) | forms.Pixel() | forms.add
tvm_ffi.core.Error("ValueError", "no", "") | forms.Status.ok
Index() | Ratio() | Place() | Element() | Stream() | Address() | Exported()
"""
ITEMS = ["1", "np.int8(1)", "Index()", "0.5", '"a"', "None"]
CONTAINERS = ["[{}]", "({},)", "collections.deque([{}])"]
VALUES = [
    *(value.strip() for line in PLAIN.strip().splitlines() for value in line.split("|")),
    *(form.format(item) for form in CONTAINERS for item in ITEMS),
]
CASES = list(itertools.product(TAKERS, VALUES))

BYTES = ['b"ab"', 'bytearray(b"ab")', 'np.bytes_(b"ab")']
# What no annotation can leave out.
ONLY_THE_CALL_REFUSES = [
    # A checker does not read a string.
    (["DTypeLike"], ['"cpu"', 'np.str_("cpu")']),
    (["DeviceLike"], ['"float32"', "tvm_ffi.float32"]),
    # NumPy gives an array of any rank `__index__`.
    (["BoolLike", "FloatLike", "IntLike"], ["np.ones(2, np.int64)"]),
    # Nor does it say which rank `np.array` gives.
    (["ShapeLike"], ["np.array(1, np.int64)", "np.array(1, np.bool_)"]),
    # To a checker these are sequences or callables like any other.
    (["ShapeLike", "ObjectLike"], BYTES),
    (["ObjectLike"], ['"cpu"', '"float32"', 'np.str_("cpu")', "tvm_ffi.float32"]),
    (["ObjectLike"], ["np.float32", "np.bool_"]),
]
# What passes only because of how it travels, and is more likely a mistake.
ONLY_THE_CHECKER_REFUSES = [
    (["StrLike"], BYTES),
    (["DeviceLike"], ['pathlib.Path("cpu")']),
    # These arrive as opaque objects.
    (["ObjectLike"], ["object()", "1j", "np.complex64(1)", "decimal.Decimal(1)", "{1}", "Ratio()"]),
]


def cases_of(table):
    return {case for aliases, values in table for case in itertools.product(aliases, values)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("aliases")
    stubgen("--library", copy_forms_library(made), "-o", ".", cwd=made)
    calls = (f"forms.{TAKERS[alias]}({value})\n" for alias, value in CASES)
    (made / "calls.py").write_text(PRELUDE + "".join(calls))
    return made


@pytest.fixture(scope="module")
def refused_by_call(folder):
    code = """
        import sys
        names = {}
        exec(sys.argv[1], names)
        calls = open("calls.py").read().removeprefix(sys.argv[1])
        for index, line in enumerate(calls.splitlines()):
            try:
                exec(line, names)
            except (TypeError, ValueError, BufferError):
                print(index)
    """
    return {CASES[int(index)] for index in run_python(code, PRELUDE, cwd=folder).split()}


def test_every_alias_of_a_parameter_is_tried(folder):
    assert set(TAKERS) == {name for name in tvm_ffi.typing.__all__ if name.endswith("Like")}
    lines = (folder / "forms.pyi").read_text("utf-8").splitlines()
    for alias, name in TAKERS.items():
        assert any(line.startswith(f"def {name}(") and f": {alias}" in line for line in lines)


@pytest.mark.parametrize("checker", [mypy_findings, pyright_findings])
def test_the_checker_accepts_what_the_call_accepts(folder, refused_by_call, checker):
    first = PRELUDE.count("\n") + 1
    findings = checker(folder, "calls.py")
    refused = {CASES[line - first] for _, line, _ in findings if line >= first}
    assert refused_by_call - refused == cases_of(ONLY_THE_CALL_REFUSES)
    assert refused - refused_by_call == cases_of(ONLY_THE_CHECKER_REFUSES)
