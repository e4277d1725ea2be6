"""tvm_ffi.utils and tvm_ffi.testing."""

import collections
import dataclasses
import inspect
import signal
import subprocess
import sys
import threading
import time

import pytest

import tvm_ffi
from support.native import PACKAGE
from tvm_ffi import testing
from tvm_ffi.testing import run_with_gpu_lock
from tvm_ffi.utils import FileLock
from tvm_ffi.utils.kwargs_wrapper import make_kwargs_wrapper, make_kwargs_wrapper_from_signature
from tvm_ffi.utils.unpack_dataclass import unpack_dataclass_to_tuple


def collect(*args):
    return args


@dataclasses.dataclass
class Point:
    x: object
    y: object = 0


def test_wrapper_passes_everything_by_position_with_keyword_only_last():
    default = object()
    wrapper = make_kwargs_wrapper(collect, ["a", "b"], (default,), ["c", "d"], {"c": 3})
    assert wrapper(1, d=4) == (1, default, 3, 4)
    assert wrapper(d=4, c=None, b=2, a=1) == (1, 2, None, 4)
    with pytest.raises(TypeError, match="'d'"):
        wrapper(1)
    assert make_kwargs_wrapper(collect, [])() == ()


def test_wrapper_calls_a_native_function():
    make = make_kwargs_wrapper(tvm_ffi.get_global_func("ffi.Array"), ["a", "b"], ("two",))
    assert list(make(a=1)) == [1, "two"]


def test_no_parameter_name_disturbs_the_wrapper():
    names = ["target", "unpack", "_target", "______target", "wrapper", "größe"]
    wrapper = make_kwargs_wrapper(collect, names, map_dataclass_to_tuple=["unpack"])
    assert wrapper(0, Point(1), 2, 3, 4, größe=5) == (0, (1, 0), 2, 3, 4, 5)


def test_wrapper_takes_name_and_doc_from_the_prototype_but_keeps_its_signature():
    def prototype(x, stream, y=2, *, z=3):
        """Documented."""

    wrapper = make_kwargs_wrapper_from_signature(
        collect, inspect.signature(prototype), prototype, exclude_arg_names=["stream"]
    )
    assert (wrapper.__name__, wrapper.__doc__) == ("prototype", "Documented.")
    assert str(inspect.signature(wrapper)) == "(x, y=2, *, z=3)"
    assert wrapper(1, z=5) == (1, 2, 5)
    with pytest.raises(ValueError, match="variadic"):
        make_kwargs_wrapper_from_signature(collect, inspect.signature(collect))


@pytest.mark.parametrize(
    ("arguments", "error", "reason"),
    [
        ({"arg_names": ["a): pass\ndef f(b"]}, ValueError, "cannot be a parameter"),
        ({"arg_names": ["lambda"]}, ValueError, "cannot be a parameter"),
        ({"arg_names": ["\N{LATIN SMALL LIGATURE FI}"]}, ValueError, "cannot be a parameter"),
        ({"kwonly_names": ["a"]}, ValueError, "Duplicate"),
        ({"arg_defaults": (1, 2)}, ValueError, "2 arg_defaults"),
        ({"kwonly_defaults": {"a": 1}}, ValueError, "kwonly_defaults names"),
        ({"map_dataclass_to_tuple": ["b"]}, ValueError, "map_dataclass_to_tuple names"),
        ({"arg_names": "ab"}, TypeError, "list of names"),
        ({"arg_names": [1]}, TypeError, "strings"),
        ({"arg_defaults": [1]}, TypeError, "tuple"),
        ({"kwonly_defaults": [1]}, TypeError, "dict"),
        ({"target_func": 1}, TypeError, "callable"),
    ],
)
def test_bad_wrapper_request_says_why(arguments, error, reason):
    with pytest.raises(error, match=reason):
        make_kwargs_wrapper(**{"target_func": collect, "arg_names": ["a"], **arguments})


def test_dataclasses_unpack_at_any_depth_and_leaves_are_not_copied():
    leaf = bytearray(b"x")
    pair = collections.namedtuple("pair", "a b")
    value = {"k": [Point(Point(leaf), (Point(1), 2))], "p": pair(Point(3), 4)}
    unpacked = unpack_dataclass_to_tuple(value)
    assert unpacked == {"k": [((leaf, 0), ((1, 0), 2))], "p": ((3, 0), 4)}
    assert unpacked["k"][0][0][0] is leaf


@pytest.mark.parametrize("leaf", [Point, "text", None, tvm_ffi.Shape((1, 2))], ids=str)
def test_what_holds_no_dataclass_is_returned_as_it_is(leaf):
    assert unpack_dataclass_to_tuple(leaf) is leaf


def test_lock_excludes_other_instances_and_keeps_its_file(tmp_path):
    path = tmp_path / "new folder" / "lock"
    first, second = FileLock(path), FileLock(str(path))
    with first:
        assert not first.acquire()
        assert not second.acquire()
        with pytest.raises(RuntimeError, match="already holds"):
            first.blocking_acquire()
        with pytest.raises(TimeoutError):
            second.blocking_acquire(timeout=0.02, poll_interval=0.005)
    assert second.acquire()
    second.release()
    second.release()
    assert path.exists()
    assert not FileLock(path / "under a file").acquire()


def test_lock_is_free_once_its_holder_is_killed(tmp_path):
    code = "import sys, tvm_ffi.utils as u\nwith u.FileLock(sys.argv[1]): print(flush=1); input()"
    lock = FileLock(tmp_path / "lock")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", code, tmp_path / "lock"]
    with subprocess.Popen(command, cwd=PACKAGE.parent, **pipes) as holder:
        assert holder.stdout.readline() == b"\n"
        assert not lock.acquire()
        holder.kill()
    assert lock.acquire()
    lock.release()


def test_gpu_lock_runs_one_call_at_a_time_and_is_released_on_error(tmp_path, monkeypatch):
    monkeypatch.setenv("TVM_FFI_TEST_LOCK_DIR", str(tmp_path))
    with pytest.raises(ZeroDivisionError):
        run_with_gpu_lock(divmod, 1, 0)
    assert run_with_gpu_lock(dict, func=1) == {"func": 1}
    events = []

    def work():
        events.append("in")
        time.sleep(0.01)
        events.append("out")

    threads = [threading.Thread(target=run_with_gpu_lock, args=[work]) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert events == ["in", "out"] * 3
    assert (tmp_path / "gpu.lock").exists()


def test_wrapper_has_the_annotations_of_the_parameters_that_it_keeps():
    def prototype(a: int, b: str) -> bool: ...

    wrapper = make_kwargs_wrapper(print, ["a", "c"], prototype=prototype)
    assert wrapper.__annotations__ == {"a": int, "return": bool}


def test_testing_globals_cross_the_boundary():
    echo, count, fail = (
        tvm_ffi.get_global_func(f"testing.{name}")
        for name in ("echo", "object_use_count", "test_raise_error")
    )
    items = echo([1, "a long string"])
    assert (type(items), items, count(items)) == (tvm_ffi.Array, [1, "a long string"], 1)
    holder = tvm_ffi.List([items])
    assert count(holder[0]) == 2
    assert (testing.apply(testing.add_one, 2), testing.nop(1, 2)) == (3, None)
    with pytest.raises(IndexError, match="far"):
        fail("IndexError", "too far")


def test_a_signal_interrupts_the_waiting_global():
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            tvm_ffi.get_global_func("testing.run_check_signal")(60)
    finally:
        signal.signal(signal.SIGALRM, previous)
