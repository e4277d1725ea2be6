"""Errors on their way between C++ and Python."""

import builtins
import dataclasses
import pickle
import signal
import sys
import threading
import traceback

import pytest

import tvm_ffi
from support.native import build_library
from support.process import run_python


class MyError(Exception):
    pass


def raiser(exception):
    def raise_it(*_):
        raise exception

    return raise_it


@pytest.mark.parametrize("exception", [MyError(1, 2), KeyboardInterrupt(), SystemExit(3)], ids=repr)
def test_an_exception_crosses_cpp_as_itself(calls, exception):
    routes = [
        lambda f: calls.apply(f),
        lambda f: calls.apply(lambda: calls.apply(f)),
        lambda f: calls.apply_on_thread(f, None),
    ]
    for route in routes:
        with pytest.raises(type(exception)) as caught:
            route(raiser(exception))
        assert caught.value is exception
        assert traceback.extract_tb(caught.tb)[-1].name == "raise_it"
    assert pickle.loads(pickle.dumps(exception)).args == exception.args


def test_cpp_sees_the_kind_message_and_frames_of_an_exception(calls):
    class Narrower(ValueError):
        pass

    kind, message, backtrace = calls.catch_from(raiser(Narrower("why")))
    assert (kind, message) == ("ValueError", "why")
    assert backtrace.startswith(f'  File "{__file__}", line ')
    assert calls.catch_from(lambda: calls.fail("Odd", b"text"))[:2] == ["Odd", "text"]


def test_an_exception_that_cannot_be_printed_still_crosses(calls):
    exception = type("Mute", (Exception,), {"__str__": raiser(MyError())})()
    with pytest.raises(type(exception)):
        calls.apply(raiser(exception))


def test_the_throw_site_is_the_last_frame(our_calls):
    for _ in range(2):
        with pytest.raises(ValueError, match="failed here") as caught:
            our_calls.fail_here()
        frames = traceback.extract_tb(caught.tb)
        assert len(frames) == 2
        assert frames[-1].filename.endswith("calls.cc")
        assert "TVM_FFI_THROW(ValueError)" in frames[-1].line
    native = pickle.loads(pickle.dumps(caught.value)).__tvm_ffi_error__
    assert (native.kind, native.message, native.extra_context) == (
        "ValueError",
        "failed here",
        None,
    )


def test_every_builtin_exception_name_is_a_kind(calls):
    needs_more = ("UnicodeDecodeError", "UnicodeEncodeError", "UnicodeTranslateError")
    for name, cls in vars(builtins).items():
        if isinstance(cls, type) and issubclass(cls, BaseException) and "Group" not in name:
            with pytest.raises(BaseException, match="text") as caught:
                calls.fail(name, b"text")
            assert caught.type is (ValueError if name in needs_more else cls)
    with pytest.raises(RuntimeError, match="text"):
        calls.fail("InternalError", b"text")


def test_standard_cpp_exceptions_have_python_kinds(our_calls):
    for which, cls in enumerate([ValueError, IndexError, MemoryError]):
        with pytest.raises(cls):
            our_calls.fail_in_standard_way(which)


def test_a_byte_that_is_not_utf8_is_replaced(calls):
    with pytest.raises(ValueError, match=r"^bad \ufffd byte$"):
        calls.fail("ValueError", b"bad \xff byte")


def test_a_registered_class_is_raised_for_its_kind(calls):
    @tvm_ffi.register_error
    @dataclasses.dataclass(frozen=True)
    class Frozen(Exception):
        text: str

    tvm_ffi.register_error("tests.Other", MyError)
    try:
        calls.fail("Frozen", b"cold")
    except Frozen as error:
        assert error.text == "cold"
    else:
        pytest.fail("nothing was raised")
    with pytest.raises(MyError):
        calls.fail("tests.Other", b"")
    with pytest.raises(TypeError, match="BaseException"):
        tvm_ffi.register_error("tests.Other", int)


def test_an_error_in_users_conversion_code_is_left_alone(our_calls):
    exception = TypeError("mine")
    with pytest.raises(TypeError, match=r"^mine$"):
        our_calls.echo(type("Bad", (), {"__index__": raiser(exception)})())


def test_a_missing_key_imports_and_symbolises_nothing():
    code = """
        import sys, tvm_ffi
        mapping, before = tvm_ffi.Map({"a": 1}), set(sys.modules)
        try:
            mapping["z"]
        except KeyError as error:
            print(error.args, set(sys.modules) - before, hasattr(error, "__tvm_ffi_error__"))
    """
    assert run_python(code).strip() == "('z',) set() False"


def test_ctrl_c_stops_a_kernel_that_checks_for_signals():
    code = """
        import os, signal, sys, threading, tvm_ffi
        signal.signal(signal.SIGINT, signal.default_int_handler)
        timer = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
        try:
            tvm_ffi.load_module(sys.argv[1]).wait_for_signal(timer.start)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(code, build_library("libs/calls.cc")) == "interrupted\n"
    assert signal.getsignal(signal.SIGSEGV) in (None, signal.SIG_DFL)


def test_runaway_recursion_through_callbacks_raises(calls):
    def recurse():
        calls.apply(recurse)

    caught = []

    def attempt():
        try:
            recurse()
        except RecursionError:
            caught.append(True)

    limit, stack = sys.getrecursionlimit(), threading.stack_size(512 << 10)
    try:
        attempt()
        sys.setrecursionlimit(10**6)
        thread = threading.Thread(target=attempt)
        thread.start()
        thread.join()
    finally:
        sys.setrecursionlimit(limit)
        threading.stack_size(stack)
    assert caught == [True, True]


def test_an_allocation_that_fails_raises_memory_error():
    with pytest.raises(MemoryError):
        tvm_ffi.get_global_func("ffi.TensorAllocateOnHost")((2**28, 2**28), "uint8")


@pytest.mark.unsanitized
def test_running_out_of_memory_raises_memory_error():
    code = """
        import resource, tvm_ffi
        values, text, grown = [None] * 20_000_000, "x" * 300_000_000, tvm_ffi.List()
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 100_000_000,) * 2)
        def fill():
            while True:
                grown.append(text[:100_000])
        for attempt in (lambda: tvm_ffi.Array(values), lambda: tvm_ffi.List([text]), fill):
            try:
                attempt()
            except MemoryError:
                grown.clear()
                print("refused")
    """
    assert run_python(code).split() == ["refused"] * 3
