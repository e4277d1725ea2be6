"""Function objects, the registry, modules, and calls that involve threads or the end of Python."""

import ctypes
import os
import re
import sys
import threading
import types
import weakref
from pathlib import Path

import pytest

import tvm_ffi
from support.native import build_library
from support.process import run_python
from tvm_ffi import Function


def test_callbacks_run_on_native_threads(calls):
    assert (
        calls.apply_on_thread(lambda x: (threading.get_ident(), x)[0], 1) != threading.get_ident()
    )
    assert calls.apply_to_raw_text(lambda text: text) == "a raw string"


def test_a_callback_is_released_with_its_last_native_reference(calls):
    def callback():
        return 5

    alive = weakref.ref(callback)
    calls.keep(callback)
    del callback
    assert calls.kept()() == 5
    calls.drop_on_thread()
    assert alive() is None


def test_a_native_thread_never_waits_for_the_gil_to_release_something(our_calls):
    drop = our_calls.get_function("drop_on_thread")
    drop.release_gil = False
    payload = threading.Event()
    alive = weakref.ref(payload)
    our_calls.keep(payload)
    del payload
    drop()
    assert alive() is None


@pytest.mark.skipif(not getattr(sys, "_is_gil_enabled", lambda: True)(), reason="there is no GIL")
def test_release_gil_decides_whether_other_threads_run(our_calls):
    holds_gil = ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p)
    ask = our_calls.get_function("call_address")
    assert ask(holds_gil) == 0
    ask.release_gil = False
    assert ask(holds_gil) == 1


def test_the_environment_sets_the_default_for_release_gil():
    code = "import tvm_ffi; print(tvm_ffi.convert_func(print).release_gil)"
    assert run_python(code, env={"TVM_FFI_RELEASE_GIL_BY_DEFAULT": "0"}) == "False\n"


def test_a_function_in_a_class_binds_only_as_a_classmethod(our_calls):
    class Holder:
        plain = our_calls.echo
        bound = classmethod(our_calls.echo)

    assert Holder.plain(1) == Holder().plain(1) == 1
    assert type(Holder.bound()()) is type(Holder().bound()()) is Holder


def test_a_function_can_be_subclassed(our_calls):
    class Plain(Function):
        pass

    class Logged(Function):
        def __call__(self, *args):
            return "logged", super().__call__(*args)

    plain, logged = Plain(), Logged()
    plain.__move_handle_from__(our_calls["add"])
    logged.__move_handle_from__(our_calls["add"])
    assert (plain(1, 2), logged(1, 2)) == (3, ("logged", 3))
    Plain.__call__ = lambda self, *args: "patched"
    assert plain(1, 2) == "patched"
    assert isinstance(plain, int | Function)
    with pytest.raises(ValueError, match="empty"):
        Function()()
    with pytest.raises(TypeError, match="no arguments"):
        Function(print)


def test_a_function_can_be_made_from_an_address():
    kept = threading.Event()
    alive = weakref.ref(kept)
    library = ctypes.CDLL(build_library("libs/calls.cc"))
    address = ctypes.cast(library["__tvm_ffi_add"], ctypes.c_void_p).value
    add = Function.__from_extern_c__(address, keep_alive_object=kept)
    del kept
    assert add(2, 3) == 5
    assert alive() is not None
    del add
    assert alive() is None
    with pytest.raises(ValueError, match="cannot be 0"):
        Function.__from_extern_c__(0)


def test_a_function_can_be_made_from_an_mlir_entry():
    @ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_void_p))
    def entry(places):
        args, result = (ctypes.c_void_p.from_address(places[i]).value for i in (1, 3))
        count = ctypes.c_int32.from_address(places[2]).value
        ctypes.memmove(result, args + 16 * (count - 1), 16)
        ctypes.c_int.from_address(places[4]).value = 0

    address = ctypes.cast(entry, ctypes.c_void_p).value
    assert Function.__from_mlir_packed_safe_call__(address, keep_alive_object=entry)(1, 2.5) == 2.5


def test_global_functions_are_registered_found_and_removed():
    @tvm_ffi.register_global_func("tests.api.double")
    def double(x):
        return 2 * x

    assert tvm_ffi.get_global_func("tests.api.double") is double
    assert "tests.api.double" in tvm_ffi.registry.list_global_func_names()
    assert "ffi.Function" in tvm_ffi.get_global_func_metadata("tests.api.double")["type_schema"]
    with pytest.raises(RuntimeError, match=r"tests\.api\.double"):
        tvm_ffi.register_global_func("tests.api.double", abs)
    tvm_ffi.register_global_func("tests.api.double", abs, override=True)
    assert tvm_ffi.get_global_func("tests.api.double")(-1) == 1
    tvm_ffi.remove_global_func("tests.api.double")
    tvm_ffi.remove_global_func("tests.api.double")
    assert tvm_ffi.get_global_func("tests.api.double", allow_missing=True) is None
    with pytest.raises(ValueError, match=r"tests\.api\.double"):
        tvm_ffi.get_global_func("tests.api.double")
    assert double(4) == 8


def test_init_ffi_api_fills_a_module(monkeypatch):
    for name in ("tests.fill.one", "tests.fill.lambda", "tests.fill.deeper.two"):
        tvm_ffi.register_global_func(name, lambda: 1, override=True)
    monkeypatch.setitem(sys.modules, "target", target := types.ModuleType("target"))
    tvm_ffi.init_ffi_api("tvm.tests.fill", "target")
    assert [name for name in dir(target) if name[0] != "_"] == ["lambda", "lambda_", "one"]
    assert (target.one(), target.one.__name__) == (1, "one")


def test_a_function_looked_up_afresh_starts_with_the_attributes_release_gil(our_calls, monkeypatch):
    for release in (False, True):
        monkeypatch.setattr(our_calls.add, "release_gil", release)
        assert our_calls["add"].release_gil is release
    our_calls["add"].release_gil = False
    assert our_calls.add.release_gil


def test_a_module_offers_its_functions_as_attributes(calls):
    assert calls.add is calls.add
    assert calls["add"](1, 2) == 3
    assert {"add", "get_function"} <= set(dir(calls))
    assert (calls.kind, calls.is_runnable(), calls.is_compilation_exportable()) == ("library", 1, 0)
    assert not hasattr(calls, "absent")
    with pytest.raises(AttributeError, match="absent"):
        calls["absent"]
    with pytest.raises(RuntimeError):
        calls.write_to_file("anywhere")


def test_a_modules_imports_are_searched_on_request(objects):
    module = tvm_ffi.load_module(build_library("libs/calls.cc"), keep_module_alive=False)
    module.import_module(objects.library)
    assert list(module.imports) == [objects.library]
    assert not module.implements_function("live")
    assert module.get_function("live", query_imports=True)() == objects.live()
    with pytest.raises(RuntimeError, match=r"[Cc]ycl"):
        objects.library.import_module(module)
    module.clear_imports()
    assert not module.implements_function("live", query_imports=True)


def test_a_module_that_is_not_pinned_dies_with_its_functions():
    module = tvm_ffi.load_module(build_library("libs/calls.cc"), keep_module_alive=False)
    alive, add = weakref.ref(module), module.add
    del module
    assert add(1, 2) == 3
    del add
    assert alive() is None


def test_a_second_library_with_the_same_name_is_refused(tmp_path):
    first, second = (
        build_library("calls/duplicate_name.cc", flags=[f"-DANSWER={answer}"]) for answer in (1, 2)
    )
    tvm_ffi.load_module(first)
    with pytest.raises(RuntimeError, match=r"demo\.f"):
        tvm_ffi.load_module(second)
    assert tvm_ffi.get_global_func("demo.f")() == 1
    with pytest.raises(RuntimeError, match=r"absent\.so"):
        tvm_ffi.load_module(tmp_path / "absent.so")


def test_import_loads_no_framework_and_writes_nothing(tmp_path):
    code = """
        import ctypes, sys, tvm_ffi
        ctypes.CDLL(None).TVMFFIGetVersion
        print({"torch", "numpy", "json", "inspect", "ninja", "filelock"} & set(sys.modules))
    """
    assert run_python(code, env={"HOME": str(tmp_path)}, cwd=tmp_path) == "set()\n"
    assert os.listdir(tmp_path) == []


ENDINGS = {
    "a kept callback": "calls.keep(lambda: 1); tvm_ffi.register_global_func('f', print)",
    "a kept subclass": "calls.keep(type('Sub', (tvm_ffi.List,), {'__del__': id})([bytes(99)]))",
    "a daemon thread in a call": "daemon(lambda: calls.sleep(1))",
    "a daemon thread in a callback": "daemon(lambda: calls.apply(time.sleep, 0.001))",
    "a daemon thread that raises": "daemon(lambda: calls.catch_from(lambda: 1 / 0))",
    "a native thread that calls back": "calls.apply_forever(lambda: time.sleep(0.001))",
}
PRELUDE = """
import os, sys, threading, time, tvm_ffi
calls = tvm_ffi.load_module(sys.argv[1])
def daemon(step):
    def loop():
        while True:
            step()
    threading.Thread(target=loop, daemon=True).start()
"""


@pytest.mark.parametrize("code", ENDINGS.values(), ids=ENDINGS)
def test_python_exits_cleanly(code, leaks_expected):
    code = f"{PRELUDE}{code}\ntime.sleep(0.05); print('done')"
    assert run_python(code, build_library("libs/calls.cc"), timeout=30) == "done\n"


def test_errors_and_defaults_work_in_a_del_that_runs_at_exit():
    code = """
        import sys, tvm_ffi
        calls, _ = map(tvm_ffi.load_module, sys.argv[1:])
        Cost = tvm_ffi.core._class_of_key("ours.Cost")

        class Closer:
            def __del__(self):
                print(sys.is_finalizing(), Cost().of(1), Cost(scale=2).of(1))
                for fail in (calls.fail_here, lambda: calls.add("1", 2), lambda: Cost(size=1)):
                    try:
                        fail()
                    except Exception as error:
                        print(type(error).__name__)

        closer = Closer()
    """
    libraries = build_library("libs/calls.cc"), build_library("libs/objects.cc")
    expected = ["True", "1.0", "2.0", "ValueError", "TypeError", "TypeError"]
    assert run_python(code, *libraries).split() == expected


def unwinder_takes_a_lock():
    maps = Path("/proc/self/maps").read_text()
    return b"_dl_find_object" not in Path(re.search(r"/.*libgcc_s.*", maps)[0]).read_bytes()


@pytest.mark.skipif(unwinder_takes_a_lock(), reason="fork can leave the C library's lock held")
def test_fork_while_a_thread_raises_and_registers(leaks_expected):
    code = f"""{PRELUDE}
daemon(lambda: calls.catch_from(calls.fail_here))
daemon(lambda: tvm_ffi.register_global_func("busy", print, override=True))
for _ in range(30):
    if (child := os.fork()) == 0:
        tvm_ffi.register_global_func("child", print)
        os._exit(calls.catch_from(calls.fail_here)[0] != "ValueError")
    assert os.waitpid(child, 0)[1] == 0
print("done")
"""
    assert run_python(code, build_library("libs/calls.cc"), timeout=60) == "done\n"
