"""The C++ headers compile cleanly everywhere, refuse misuse, and mix with the reference's."""

import shutil
import subprocess

import pytest

from support.native import PACKAGE, TESTS, build_library, run_tool
from support.process import run_python

INCLUDE = PACKAGE / "include"
HEADERS = sorted(
    str(path.relative_to(INCLUDE)) for path in INCLUDE.rglob("*.h") if "cuda" not in path.parts[-3:]
)
KERNEL = TESTS / "cpp" / "kernel_idioms.cc"
STRICT = ["-Wall", "-Wextra", "-Werror", f"-I{INCLUDE}"]


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture
def everything(tmp_path):
    source = tmp_path / "everything.cc"
    source.write_text("".join(f'#include "{header}"\n' for header in [*HEADERS, KERNEL]))
    return source


@pytest.mark.parametrize("standard", ["c++17", "c++20"])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_all_headers_compile_without_warnings(compiler, standard, everything):
    run_tool([tool(compiler), f"-std={standard}", *STRICT, "-fsyntax-only", everything])


@pytest.mark.slow
@pytest.mark.parametrize("source", ["test_values.cc", "test_functions.cc"])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_templates_instantiate_without_warnings_in_cxx20(compiler, source):
    flags = ["-std=c++20", *STRICT, f"-I{TESTS}", "-fsyntax-only"]
    run_tool([tool(compiler), *flags, TESTS / "cpp" / source])


def test_all_headers_compile_with_nvcc(everything):
    product = everything.with_suffix(".o")
    flags = [
        "-std=c++17",
        "-Werror=all-warnings",
        "-Xcompiler=-Wall,-Wextra,-Werror",
        f"-I{INCLUDE}",
    ]
    run_tool([tool("nvcc"), *flags, "-x", "cu", "-c", everything, "-o", product])
    assert b" __tvm_ffi__doc_attempt\n" in run_tool(["nm", "--defined-only", "-g", product])


@pytest.mark.slow
@pytest.mark.parametrize("header", HEADERS)
def test_each_header_compiles_alone(header, tmp_path):
    source = tmp_path / "alone.cc"
    source.write_text(f"#include <{header}>\n")
    run_tool([tool("g++"), "-std=c++17", *STRICT, "-fsyntax-only", source])


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_lean_build_exports_only_what_it_declares(compiler, tmp_path):
    product = tmp_path / "kernel.so"
    flags = [
        "-std=c++17",
        "-O1",
        "-DNDEBUG",
        "-fno-rtti",
        "-fvisibility=hidden",
        "-fPIC",
        "-shared",
    ]
    run_tool([tool(compiler), *flags, *STRICT, KERNEL, "-o", product])
    symbols = run_tool(["nm", "-D", "--defined-only", "-j", product]).decode().split()
    functions = ["attempt", "make_tag", "reader", "scale"]
    assert {name.removeprefix("__tvm_ffi_") for name in symbols if "__tvm_ffi_" in name} == {
        *functions,
        *(f"_metadata_{name}" for name in functions),
        "_doc_attempt",
    }


def test_misuse_is_a_compile_error_that_says_why(tmp_path):
    misuses = {
        'TVM_FFI_DLL_EXPORT_TYPED_FUNC(a, F, arg("x"))': "one arg() for each parameter",
        'TVM_FFI_DLL_EXPORT_TYPED_FUNC(b, F, arg("x") = 1, arg("y"))': "cannot follow one with",
        "TVM_FFI_DLL_EXPORT_TYPED_FUNC(c, F, 3)": "An export's extras are",
        "auto d = Function::FromTyped([](int&) {});": "non-const lvalue reference",
        "auto e = Function::FromTyped([](int*) {});": "has no TypeTraits",
        "struct P : Object { static constexpr bool _type_s_eq_hash_subclass_kind_fixed = true;"
        ' TVM_FFI_DECLARE_OBJECT_INFO("P", P, Object); };'
        " struct Q : P { static constexpr auto _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode;"
        ' TVM_FFI_DECLARE_OBJECT_INFO("Q", Q, P); };': "change its structural kind",
        "auto f = Any().cast<ErrorObj*>();": "_type_mutable = true",
    }
    source = tmp_path / "misuse.cc"
    source.write_text(
        "#include <tvm/ffi/function.h>\n"
        "using namespace tvm::ffi; using reflection::arg; void F(int, int);\n" + "\n".join(misuses)
    )
    command = [tool("g++"), "-std=c++17", f"-I{INCLUDE}", "-fsyntax-only", source]
    errors = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert [reason for reason in misuses.values() if reason not in errors] == []


@pytest.mark.parametrize("order", [("tether", "reference"), ("reference", "tether")], ids="-".join)
def test_libraries_of_both_kinds_share_symbols_on_the_reference(order):
    # Unoptimised and global, so the first library's inline functions serve the second one too.
    code = """
        import ctypes, itertools, sys, tvm_ffi
        held = [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in sys.argv[1:]]
        for a, b in itertools.permutations(map(tvm_ffi.load_module, sys.argv[1:])):
            print(a.scale(2, 1, None), a.attempt(b.reader(), a.make_tag("a long label")))
            print(a.attempt(b.reader(), b.make_tag("")), a.attempt(b.reader(), 1)[:30])
    """
    libraries = [build_library(KERNEL, headers) for headers in order]
    printed = run_python(code, *libraries, reference=True)
    assert printed == "7.0 a long label!\nKeyError: empty 1 TypeError: Mismatched type on \n" * 2
