"""Loading shared libraries: good ones, damaged ones, and ones built for the reference."""

import os
import shutil

import pytest

import tvm_ffi
from support.native import PACKAGE, build_library, reference_folder, run_tool
from support.process import run_python


def library(value=1, *traits):
    return build_library(
        "libs/library.c", flags=[f"-D{name}" for name in (f"VALUE={value}", *traits)]
    )


def builtin(name, *args):
    return tvm_ffi.get_global_func("ffi." + name)(*args)


@pytest.fixture(scope="module")
def prebuilt_path():
    return build_library("abi/prebuilt.cc", "reference")


@pytest.fixture(scope="module")
def prebuilt(prebuilt_path):
    return tvm_ffi.load_module(prebuilt_path)


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_library_lists_and_documents_its_functions(hash_style):
    path = build_library("libs/library.c", flags=["-DVALUE=1", f"-Wl,--hash-style={hash_style}"])
    module = tvm_ffi.load_module(path)
    assert list(builtin("ModuleListFunctions", module)) == ["value"]
    assert builtin("ModuleGetPath", module) == str(path)
    assert builtin("ModuleGetFunctionDoc", module, "value", False) == "A constant."
    assert builtin("ModuleGetFunctionMetadata", module, "value", False) is None
    assert builtin("ModuleGetFunction", module, "value\0x", False) is None


@pytest.mark.parametrize("name", ["k.so", "./k.so", "libk.so.1.2", "a b.dylib"])
def test_relative_path_means_the_current_directory(name, tmp_path, monkeypatch):
    shutil.copy(library(2), tmp_path / name)
    monkeypatch.chdir(tmp_path)
    module = builtin("ModuleLoadFromFile", name)
    assert module.value() == 2
    assert builtin("ModuleGetPath", module) == str(tmp_path / name)


@pytest.mark.unsanitized
@pytest.mark.parametrize("context", [[], ["-Wl,--defsym=__tvm_ffi__library_ctx=slot"]])
def test_loading_a_library_again_takes_no_more_memory(context, tmp_path):
    (tmp_path / "k.c").write_text("void* slot;")
    run_tool(["cc", "-shared", "-fPIC", tmp_path / "k.c", *context, "-o", tmp_path / "k.so"])
    code = """
        import os, sys, tvm_ffi
        def bytes_after(loads):
            for _ in range(loads):
                tvm_ffi.load_module(sys.argv[1])
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        print(-bytes_after(10_000) + bytes_after(10_000))
    """
    assert int(run_python(code, tmp_path / "k.so")) < 10_000 * 30


def test_bare_name_falls_back_to_the_search_path():
    code = "import tvm_ffi; print(tvm_ffi.load_module('library.so').value())"
    assert run_python(code, env={"LD_LIBRARY_PATH": str(library(2).parent)}) == "2\n"


def test_file_replaced_at_the_same_path_loads_as_new_code(tmp_path):
    modules = []
    for value in (1, 2, 1, 2):
        shutil.copy(library(value), tmp_path / "new")
        os.replace(tmp_path / "new", tmp_path / "k.so")
        modules.append(tvm_ffi.load_module(tmp_path / "k.so"))
    assert [module.value() for module in modules] == [1, 2, 1, 2]


def test_file_overwritten_in_place_is_not_taken_for_the_old_code(tmp_path):
    code = """
        import os, shutil, sys, tvm_ffi
        shutil.copy(sys.argv[1], "k.so")
        tvm_ffi.load_module("k.so")
        os.utime("k.so", (0, 0))
        tvm_ffi.load_module("k.so")
        shutil.copy(sys.argv[2], "k.so")
        try:
            tvm_ffi.load_module("k.so")
        except RuntimeError as error:
            print(error, flush=True)
        os._exit(0)  # the damaged library's finalisers cannot run
    """
    assert "overwritten" in run_python(code, library(1), library(2), cwd=tmp_path)


def test_truncated_or_foreign_file_is_an_error(tmp_path):
    whole = library().read_bytes()
    for size, reason in [
        (0, "not an ELF"),
        (20, "truncated"),
        (200, "truncated"),
        (5000, "truncated"),
    ]:
        (tmp_path / "k.so").write_bytes(whole[:size])
        with pytest.raises(RuntimeError, match=reason):
            tvm_ffi.load_module(tmp_path / "k.so")
    os.mkfifo(tmp_path / "pipe.so")
    for name, reason in [
        ("pipe.so", "regular"),
        ("no.so", "No such"),
        ("k", "extension"),
        ("k.x", "loader"),
    ]:
        with pytest.raises(RuntimeError, match=reason):
            builtin("ModuleLoadFromFile", str(tmp_path / name))


def test_missing_symbol_fails_the_load_unless_binding_is_lazy(monkeypatch):
    path = library(3, "MISSING_SYMBOL")
    with pytest.raises(RuntimeError, match="a_symbol_nobody_defines"):
        tvm_ffi.load_module(path)
    monkeypatch.setenv("TVM_FFI_LAZY_BINDING", "1")
    assert tvm_ffi.load_module(path).value() == 3


def test_blob_longer_than_its_library_is_an_error():
    with pytest.raises(RuntimeError, match="corrupt"):
        tvm_ffi.load_module(library(1, "LYING_BLOB"))


def test_duplicate_global_fails_every_load_and_keeps_the_first():
    first, second = library(1, "REGISTERS"), library(2, "REGISTERS")
    for _ in range(2):
        tvm_ffi.load_module(first)
        with pytest.raises(RuntimeError, match=r"`demo\.g` is already registered"):
            tvm_ffi.load_module(second)
    assert tvm_ffi.get_global_func("demo.g")() == 1
    tvm_ffi.remove_global_func("demo.g")


def test_duplicate_type_fails_the_load_and_keeps_the_first(prebuilt, prebuilt_path, tmp_path):
    shutil.copy(prebuilt_path, tmp_path / "copy.so")
    with pytest.raises(RuntimeError, match=r"Type `prebuilt\.Link` is already registered$"):
        tvm_ffi.load_module(tmp_path / "copy.so")
    assert prebuilt.chain(2, "plain").plain.plain is None


@pytest.mark.parametrize(("headers", "advice"), [("tether", False), ("reference", True)])
def test_throwing_initialiser_fails_every_load(headers, advice):
    code = """
        import sys, tvm_ffi
        for _ in range(2):
            try:
                tvm_ffi.load_module(sys.argv[1])
            except RuntimeError as error:
                print("no licence file" in str(error), "restart" in str(error))
    """
    path = build_library("abi/throws_at_load.cc", headers)
    assert run_python(code, path) == f"True {advice}\n" * 2


@pytest.mark.parametrize("through", ["plain", "optional", "any", "array", "map", "twin", "weak"])
def test_long_chain_of_prebuilt_objects_is_freed(prebuilt, through):
    length = 1_000_000 if through == "plain" else 100_000
    chain = prebuilt.chain(length, through)
    assert prebuilt.live_links() == length
    del chain
    assert prebuilt.live_links() == 0


def test_prebuilt_module_subclass_works(prebuilt):
    module = prebuilt.new_doubler()
    assert (module.kind, module.twice(4)) == ("doubler", 8)
    with pytest.raises(RuntimeError, match="Cyclic"):
        module.import_module(module)
    assert prebuilt.call_through_import(str(library(2)), "value") == 2


def test_prebuilt_library_reaches_the_cpp_symbols(prebuilt):
    assert prebuilt.reformat('{"a":[1]}') == '{\n "a": [\n  1\n ]\n}'
    with pytest.raises(ValueError, match="line 1"):
        prebuilt.reformat("{")


def test_compatibility_library_has_every_cpp_function_of_the_reference():
    def functions(path):
        lines = run_tool(["nm", "--dynamic", "--defined-only", path]).decode().splitlines()
        rows = [line.split() for line in lines]
        return {name: kind for _, kind, name in rows if name.startswith("_ZN3tvm")}

    theirs = functions(reference_folder() / "tvm_ffi/lib/libtvm_ffi.so")
    ours = functions(PACKAGE / "lib/libtvm_ffi_compat.so")
    old_stringify = "_ZN3tvm3ffi4json9StringifyERKNS0_3AnyENS0_8OptionalIivEE"
    assert set(ours) == {name for name, kind in theirs.items() if kind == "T"} | {old_stringify}
