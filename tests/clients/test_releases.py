"""Libraries built with the headers of the reference's oldest, middle and newest releases run."""

import pytest

from support.native import PACKAGE, ROOT, build_library, run_tool
from support.packages import installed
from support.process import run_python

NEWEST = "0.1.16"
# Each library registers the same names, so each runs in a process of its own.
SCRIPT = """
    import gc, sys, weakref
    import numpy, pytest, torch, tvm_ffi

    lib = tvm_ffi.load_module(sys.argv[1])
    assert tvm_ffi.get_global_func("release.shout")("a long string") == "a long string!"

    assert numpy.asarray(lib.doubled(numpy.arange(3, dtype="float32"))).tolist() == [0, 2, 4]
    assert torch.equal(lib.doubled(torch.arange(3.0)), torch.tensor([0.0, 2, 4]))
    with pytest.raises(RuntimeError, match="x is not a vector"):
        lib.doubled(torch.ones(2, 2))

    keys = [*range(100), "short", "a longer string", 2.5]
    assert lib.tally(keys * 2, {"short": 5}) == {**dict.fromkeys(keys, 2), "short": 7}
    assert lib.tally([1], dict.fromkeys(keys, 0))[1] == 1

    assert lib.apply(lambda value: value[0] + 1, [41]) == 42
    with pytest.raises(ValueError, match="no good"):
        lib.fail("no good")
    with pytest.raises(TypeError):
        lib.fail(1)
    for raised in (ZeroDivisionError(1, 2), KeyboardInterrupt()):
        def throw(_):
            raise raised
        with pytest.raises(type(raised)) as caught:
            lib.apply(throw, None)
        assert caught.value is raised
    assert lib.attempt(lambda: lib.fail("inner")) == "ValueError: inner"

    assert lib.reformat('{"a":[1]}') == '{\\n "a": [\\n  1\\n ]\\n}'
    assert lib.new_doubler().twice(4) == 8

    @tvm_ffi.register_object("release.Record")
    class Record(tvm_ffi.Object):
        pass

    first = Record(1, "a long label")
    first.limit, first.next, first.either = 9, Record(2, "b"), "a long alternative"
    assert (first.add(2), first.count, first.label, first.limit) == (3, 3, "a long label", 9)
    assert first.either == "a long alternative"
    assert lib.apply(lambda value: value, first) is first
    first.next.tag = 7
    assert (first.next.tag, first.next.next, first.next.limit) == (7, None, None)

    first.next.tag = None
    saved = tvm_ffi.serialization.to_json_graph_str(first)
    assert tvm_ffi.structural_equal(tvm_ffi.serialization.from_json_graph_str(saved), first)
    assert not tvm_ffi.structural_equal(first, first.next)

    first.next.tag = first
    watcher = weakref.ref(first)
    del first
    gc.collect()
    assert watcher() is None
"""


def library(version):
    headers = installed("apache-tvm-ffi", version) / "tvm_ffi"
    return build_library("clients/any_release.cc", str(headers))


@pytest.mark.parametrize("version", ["0.1.0", "0.1.9", NEWEST])
def test_library_of_that_release_runs(version):
    run_python(SCRIPT, library(version))


def test_rewriter_of_the_newest_release_descends_into_containers():
    code = """
        import sys, tvm_ffi
        negated = tvm_ffi.load_module(sys.argv[1]).negated
        kept = tvm_ffi.Array(["text"])
        value = tvm_ffi.List([1, kept, {2: 3, 1: [4]}, tvm_ffi.Dict({5: 6})])
        result = negated(value)
        print(value, result, result[1].same_as(kept), [type(item).__name__ for item in result])
        try:
            negated([{1: 0}])
        except ValueError as error:
            print(error)
    """
    newest = {"PYTHONPATH": str(installed("apache-tvm-ffi", NEWEST))}
    assert run_python(code, library(NEWEST)) == run_python(code, library(NEWEST), env=newest)


def native_names(site):
    """The C functions, global functions and types of the package in the folder `site`."""
    code = """
        import sys
        sys.modules["torch"] = None
        from tvm_ffi import registry
        print(*registry.list_global_func_names(), *registry.get_registered_type_keys())
    """
    registered = run_python(code, env={"PYTHONPATH": str(site)})
    exported = run_tool(["nm", "-D", "--defined-only", "-j", site / "tvm_ffi/lib/libtvm_ffi.so"])
    names = registered.split() + exported.decode().split()
    return {name for name in names if name.startswith(("ffi.", "TVMFFI"))}


def test_whatever_the_newest_release_has_and_we_lack_is_documented():
    lacking = native_names(installed("apache-tvm-ffi", NEWEST)) - native_names(PACKAGE.parent)
    manual = (ROOT / "docs/switching.md").read_text()
    assert sorted(name for name in lacking if f"`{name}`" not in manual) == []
