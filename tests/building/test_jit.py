"""The JIT compiles what it is given, and says why when it cannot."""

import logging
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tvm_ffi
from support.jit import VALUE, use_cache, wrap_compiler
from support.native import run_tool
from tvm_ffi import cpp

AXPY = """
void axpy(tvm::ffi::TensorView x, tvm::ffi::TensorView y, double a) {
  TVM_FFI_CHECK(x.numel() == y.numel(), ValueError) << "lengths differ";
  for (int64_t i = 0; i < x.numel(); ++i) {
    static_cast<float*>(y.data_ptr())[i] += a * static_cast<float*>(x.data_ptr())[i];
  }
}
"""
COUNTER = """
inline int& Count() { static int count = %s; return count; }
extern "C" int __tvm_ffi_next(void*, const TVMFFIAny*, int32_t, TVMFFIAny* result) {
  *result = {kTVMFFIInt, {}, {++Count()}};
  return 0;
}
"""


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    return use_cache(tmp_path_factory.getbasetemp() / "jit cache", monkeypatch)


@pytest.fixture
def value_c(tmp_path):
    (tmp_path / "value.c").write_text(VALUE % "ANSWER")
    return tmp_path / "value.c"


def test_inline_kernel_runs_with_its_docstring_as_written():
    doc = 'Say "hi" \\ )"; ??/\n\tété %s'
    sources = [AXPY, "int größe() { return 1; }"]
    module = cpp.load_inline("k", cpp_sources=sources, functions={"axpy": doc, "größe": None})
    x, y = np.arange(4, dtype=np.float32), np.ones(4, dtype=np.float32)
    module.axpy(x, y, 2)
    assert y.tolist() == [1, 3, 5, 7]
    assert module.get_function_doc("axpy") == doc
    assert module["größe"]() == 1
    with pytest.raises(ValueError, match="lengths differ"):
        module.axpy(x, y[:2], 2)


def test_edited_source_has_its_own_inline_variables():
    versions = [cpp.load_inline("k", cpp_sources=COUNTER % start) for start in (10, 20)]
    assert [module.next() for module in versions * 2] == [11, 21, 12, 22]


def test_byte_order_mark_and_crlf_give_the_same_library():
    clean = COUNTER % 10
    saved = "\ufeff" + clean.replace("\n", "\r\n")
    assert cpp.build_inline("k", cpp_sources=saved) == cpp.build_inline("k", cpp_sources=clean)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_edits_and_own_macros_read_the_headers_precompiled(compiler, caplog, tmp_path, monkeypatch):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    if compiler != "g++":
        monkeypatch.setenv("CXX", compiler)
        # Clang's -H leaves out what -include brings in.
        monkeypatch.setenv("CC_PRINT_HEADERS", "1")
    monkeypatch.setenv("TVM_FFI_CPP_EXTENSION_LOG_BUILD", "1")
    caplog.set_level(logging.INFO)
    use_cache(tmp_path, monkeypatch)

    def build(start, *flags):
        caplog.clear()
        module = cpp.load_inline("k", cpp_sources=COUNTER % start, extra_cflags=["-H", *flags])
        # -H names the standard headers only if the compiler reads them as text.
        return module.next(), "/bits/" in caplog.records[-1].message

    assert build(10) == (11, True)
    assert list(tmp_path.rglob("*.gch")) == []
    assert build(30) == (31, False)
    assert build("N + M + K", "-DN=1", "-DM=10", "-DK=100") == (112, False)
    assert len(list(tmp_path.rglob("*.gch"))) == 1


def test_forced_header_is_read_once_and_sees_the_macros(tmp_path):
    (tmp_path / "forced.h").write_text("const int kStart = START;")
    flags = ["-DSTART=5", "-include", tmp_path / "forced.h"]
    assert cpp.load_inline("k", cpp_sources=COUNTER % "kStart", extra_cflags=flags).next() == 6


@pytest.mark.slow
def test_macros_that_the_headers_read_take_effect():
    flags = ["-DTVM_FFI_DLL_EXPORT_INCLUDE_METADATA=0"]
    module = cpp.load_inline("k", cpp_sources=AXPY, functions="axpy", extra_cflags=flags)
    assert module.get_function_metadata("axpy") is None


def test_failure_shows_the_message_with_the_callers_line():
    with pytest.raises(RuntimeError, match=r"(?s)Failed to build k\.so.*main\.cpp:3:.*undeclared_"):
        cpp.load_inline("k", cpp_sources="int f() {\n\n  return undeclared_name;\n}")


def test_undefined_function_fails_the_load_and_not_the_call(value_c):
    with pytest.raises(RuntimeError, match="nowhere"):
        cpp.load("k", sources=value_c, extra_cflags=["-DANSWER=nowhere()", "-std=gnu99", "-w"])


def test_files_are_treated_by_suffix(tmp_path):
    (tmp_path / "a.c").write_text("int b(void), c(void), new = 1;" + VALUE % "new + b() + c()")
    (tmp_path / "b.cxx").write_text('extern "C" int b() { return [] { return 20; }(); }')
    (tmp_path / "c.c").write_text("int c(void) { return 300; }")
    built = cpp.build("c", sources=tmp_path / "c.c", output="c.o", build_directory=tmp_path)
    assert built == str(tmp_path / "c.o")
    files = {"sources": [tmp_path / "a.c", built], "cpp_files": str(tmp_path / "b.cxx")}
    assert cpp.load("k", **files, extra_cflags=["-std=c++20"]).value() == 321


def test_assembly_archives_and_shared_libraries_are_sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.c").write_text("extern int a, b, c;" + VALUE % "a + b + c")
    data = ".data\n.globl %s\n%s: .long %s\n"
    Path("a.S").write_text("#define ONE 1\n" + data % ("a", "a", "ONE"))
    Path("b.s").write_text(data % ("b", "b", "20"))
    Path("c.c").write_text("int c = 300;")
    run_tool(["cc", "-shared", "-fPIC", "c.c", "-o", "libc300.so.1", "-Wl,-soname,libc300.so.1"])
    run_tool(["ar", "rc", "K.A", cpp.build("k", sources="k.c", output="k.o")])
    built = cpp.build("k", sources=["K.A", "a.S", "b.s", "libc300.so.1"])
    assert tvm_ffi.load_module(built).value() == 321
    assert b"RWE" not in run_tool(["readelf", "-lW", built])


def test_debug_build_checks_bounds_and_has_debug_information(value_c):
    built = cpp.build(
        "k", sources=value_c, extra_cflags="-DANSWER=TVM_FFI_CHECK_BOUNDS", debug=True
    )
    assert tvm_ffi.load_module(built).value() == 1
    assert b".debug_info" in run_tool(["readelf", "-SW", built])


def test_options_in_the_compiler_variable_beat_the_defaults(tmp_path, monkeypatch):
    (tmp_path / "k.cc").write_text(f'extern "C" {{{VALUE % "__cplusplus + OPTIMIZED"}}}')
    flags = "-DOPTIMIZED=(sizeof(STRING(__OPTIMIZE__)) == 2)", "-DSTRING(x)=S(x)", "-DS(x)=#x"
    for compiler, expected in [("c++", 201704), ("c++ -std=c++20 -O0", 202002)]:
        monkeypatch.setenv("CXX", compiler)
        assert cpp.load("k", sources=tmp_path / "k.cc", extra_cflags=flags).value() == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_response_file_means_the_same_however_it_was_saved(encoding, value_c, tmp_path):
    (tmp_path / "f.rsp").write_text("'-DANSWER=N + 1'\r\n-DN=4 -DUNUSED=é\r\n", encoding)
    assert cpp.load("k", sources=value_c, extra_cflags=[f"@{tmp_path}/f.rsp"]).value() == 5


def test_response_file_may_be_longer_than_a_command_line(value_c, tmp_path):
    (tmp_path / "f.rsp").write_text("-DANSWER=6 " + f"-DUNUSED={'x' * 1000} " * 60)
    assert cpp.load("k", sources=value_c, extra_cflags=[f"@{tmp_path}/f.rsp"]).value() == 6


@pytest.mark.parametrize("name", ["k.c", "n.h"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16", "utf-16-be", "utf-32"])
def test_source_compiles_or_its_encoding_is_named(name, encoding, tmp_path):
    for file, text in {"k.c": '#include "n.h"\n' + VALUE % "n", "n.h": "int n = 7; // é"}.items():
        (tmp_path / file).write_text(text, encoding if file == name else "utf-8", newline="\r\n")
    if encoding in ("utf-8-sig", "cp1252"):
        assert cpp.load("k", sources=tmp_path / "k.c").value() == 7
    else:
        with pytest.raises(RuntimeError, match=r"UTF-16.*save it as UTF-8"):
            cpp.load("k", sources=tmp_path / "k.c")


def test_compiler_newer_than_the_loaded_cpp_library_is_explained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("new.c").write_text("int from_the_future;")
    Path("new.map").write_text("GLIBCXX_3.4.99 { from_the_future; };")
    newer = ["-Wl,-soname,libstdc++.so.6", "-Wl,--version-script=new.map", "-o", "libnew.so"]
    run_tool(["cc", "-shared", "-fPIC", "new.c", *newer])
    Path("k.c").write_text("extern int from_the_future;" + VALUE % "from_the_future")
    with pytest.raises(RuntimeError, match=r"(?s)GLIBCXX_3\.4\.99.*compiler is newer.*LD_PRELOAD"):
        cpp.load("k", sources="k.c", extra_ldflags=["-L.", "-lnew"])


def test_object_output_runs_without_linking():
    pytest.importorskip("llvmlite")
    built = cpp.build_inline("k", cpp_sources=COUNTER % 10, output="k.o")
    assert tvm_ffi.load_module(built).next() == 11


def test_build_directory_gets_the_library_and_keeps_its_files(value_c, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/build.ninja").write_text("mine")
    for answer in (1, 2):
        options = {"extra_cflags": f"-DANSWER={answer}", "build_directory": "out"}
        assert cpp.load("k", sources="value.c", **options).value() == answer
        assert tvm_ffi.load_module("out/k.so").value() == answer
    assert cpp.build("k", sources="value.c", **options) == str(tmp_path / "out/k.so")
    assert (tmp_path / "out/build.ninja").read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-DANSWER=N -DN=4", 4),
        (["-DANSWER=N -DN=4"], 4),
        (["-D ANSWER=4"], 4),
        (["-DANSWER=1 + 3"], 4),
        (['-DANSWER=sizeof("$(a) `b`; -c")'], 13),
    ],
)
def test_flags_mean_what_they_look_like(flags, expected, value_c):
    assert cpp.load("k", sources=value_c, extra_cflags=flags).value() == expected


def test_libraries_and_archives_link(tmp_path):
    (tmp_path / "k.c").write_text("int n(void);" + VALUE % "n()")
    for n in (1, 2):
        (tmp_path / "n.c").write_text(f"int n(void) {{ return {n}; }}")
        run_tool(["cc", "-fPIC", "-c", tmp_path / "n.c", "-o", tmp_path / "n.o"])
        run_tool(["ar", "rc", tmp_path / "libn.a", tmp_path / "n.o"])
        flags = [f"-L{tmp_path}", "-ln"]
        assert cpp.load("k", sources=tmp_path / "k.c", extra_ldflags=flags).value() == n


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: cpp.load_inline("k"), AssertionError, "nothing to build"),
        (lambda: cpp.load_inline("k", cpp_sources=" "), AssertionError, "nothing to build"),
        (lambda: cpp.load("k", sources=[]), AssertionError, "nothing to build"),
        (lambda: cpp.load("k", sources="absent.cc"), RuntimeError, "absent.cc"),
        (lambda: cpp.load_inline("../k", cpp_sources="int x;"), ValueError, "file name"),
        (lambda: cpp.load_inline("k", cpp_sources="x", backend="tpu"), ValueError, "'tpu'"),
        (lambda: cpp.load_inline("k", cpp_sources="x", functions="f); g("), ValueError, "f\\); g"),
        (lambda: cpp.load_inline("k", cpp_sources=b"int x;"), TypeError, "cpp_sources.*bytes"),
        (
            lambda: cpp.load("k", sources=__file__, extra_cflags=["-Da\nb"]),
            ValueError,
            "line break",
        ),
    ],
)
def test_bad_request_names_its_fault(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_missing_compiler_says_what_to_install(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(RuntimeError, match=r"no-such-compiler.*Install gcc or clang"):
        cpp.load_inline("k", cpp_sources="int x;")


def test_warnings_are_logged_on_request(value_c, monkeypatch, caplog):
    monkeypatch.setenv("TVM_FFI_CPP_EXTENSION_LOG_BUILD", "1")
    with caplog.at_level(logging.INFO):
        cpp.build("k", sources=value_c, extra_cflags=["-DANSWER=1", "-Wunused-parameter"])
    assert "unused parameter" in caplog.text


def test_slow_build_shows_progress_on_a_terminal_only(value_c, tmp_path, monkeypatch):
    wrap_compiler(tmp_path, monkeypatch, "sleep 1.4")
    value_c.write_text(VALUE % 1)
    code = "import sys, tvm_ffi.cpp; tvm_ffi.cpp.build(sys.argv[1], sources='value.c')"
    screen, terminal = pty.openpty()
    on_terminal, on_pipe = (
        subprocess.Popen([sys.executable, "-c", code, name], stderr=stream, cwd=tmp_path)
        for name, stream in {"shown": terminal, "quiet": subprocess.PIPE}.items()
    )
    assert (on_pipe.communicate()[1], on_pipe.returncode, on_terminal.wait()) == (b"", 0, 0)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as stream:
        shown = stream.read(4096)
    assert b"Building shown.so: compiling" in shown
    assert shown.endswith(b"\r\x1b[K")


@pytest.mark.parametrize(
    ("dtype", "backend", "expected"),
    [
        (np.dtype("uint8"), "cuda", "uint8_t"),
        (np.float32, "cuda", "float"),
        ("torch.float64", "hip", "double"),
        (tvm_ffi.dtype("bfloat16"), "cuda", "__nv_bfloat16"),
        ("float8_e4m3fnuz", "HIP", "__hip_fp8_e4m3_fnuz"),
    ],
)
def test_dtypes_have_cpp_names(dtype, backend, expected, monkeypatch):
    monkeypatch.setenv("TVM_FFI_GPU_BACKEND", backend)
    assert cpp.to_cpp_dtype(dtype) == expected
    with pytest.raises(ValueError, match="complex64"):
        cpp.to_cpp_dtype("complex64")
