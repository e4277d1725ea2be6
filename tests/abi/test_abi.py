"""The core's binary interface, as a C client sees it."""

import ctypes
import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from api_snapshot import c_functions
from support.native import PACKAGE, ROOT, TESTS, build_program, reference_folder, run_tool
from support.process import run_python

CORE = PACKAGE / "lib" / "libtvm_ffi.so"
DTYPES = """
    int int8 uint1 uint64 float float16 bfloat bfloat16 bool handle void i8 u16 f64 bf16 float8_e3m4
    float8_e4m3 float8_e4m3b11fnuz float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz
    float8_e8m0fnu float6_e2m3fn float6_e3m2fn float4_e2m1fn f8_e4m3fn fp8_e5m2 fp6_e2m3fn f4_e2m1fn
    float32x4 int8xvscalex4 boolx2 float4_e2m1fnx2 i32x8
    int0 float0 float0x4 float4_e2m1fn_x2 bcomplex bcomplex32x2 bcomplex64
"""
MALFORMED_DTYPES = """
    int256 int99999999999 int-8 i f float32x float32x0 float32x65537 float32xvscalex1
    float8_e4m3fn8 float8_e9m9 bool_ Float32 custom[ custom[posit]8 voidx2 float32_x2
"""
C_TESTS = re.findall(r"^ +TEST\((\w+)\)", (TESTS / "abi/client.c").read_text(), re.MULTILINE)


def test_core_exports_the_c_functions_and_nothing_else():
    listing = run_tool(["nm", "--dynamic", "--defined-only", "--format=just-symbols", CORE])
    assert sorted(listing.decode().split()) == sorted(c_functions())


def official_dlpack():
    for prefix in (os.environ.get("DLPACK_ROOT", sys.prefix), sys.prefix):
        if Path(prefix, "include/dlpack/dlpack.h").is_file():
            return Path(prefix, "include")
    pytest.skip("the official dlpack.h is not installed; set DLPACK_ROOT")


@pytest.mark.parametrize(
    "folder",
    [
        lambda: ROOT / "core/include",
        official_dlpack,
        lambda: reference_folder() / "tvm_ffi/include",
    ],
    ids=["ours", "official_dlpack", "reference"],
)
def test_layouts_are_the_pinned_ones(folder):
    includes = [f"-I{folder()}", f"-I{ROOT / 'core/include'}"]
    theirs = ["-DWITH_REFERENCE_HEADERS"] if folder().parent.name == "tvm_ffi" else []
    run_tool(["cc", "-std=c11", "-fsyntax-only", *includes, *theirs, TESTS / "abi/layout.c"])


@pytest.mark.parametrize("name", C_TESTS)
def test_c_client(name):
    done = subprocess.run([build_program("abi/client.c"), name], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


class Text(ctypes.Structure):
    _fields_ = (("data", ctypes.c_char_p), ("size", ctypes.c_size_t))


@functools.cache
def core():
    return ctypes.CDLL(str(CORE))


def parse_dtype(text):
    """(code, bits, lanes), or None if the text is refused."""
    dtype = (ctypes.c_uint8 * 4)()
    if core().TVMFFIDataTypeFromString(ctypes.byref(Text(text.encode(), len(text))), dtype) != 0:
        return None
    return dtype[0], dtype[1], dtype[2] + 256 * dtype[3]


@pytest.mark.parametrize("text", MALFORMED_DTYPES.split())
def test_malformed_dtype_is_refused(text):
    assert parse_dtype(text) is None


def test_dtypes_read_and_print_as_on_the_reference():
    names = DTYPES.split()
    code = """
        import sys
        sys.modules["torch"] = None
        import tvm_ffi
        for text in sys.argv[1:]:
            dtype = tvm_ffi.dtype(text)
            print(text, dtype.type_code, dtype.bits, dtype.lanes, tvm_ffi.Array([dtype])[0])
    """
    assert run_python(code, *names) == run_python(code, *names, reference=True)
