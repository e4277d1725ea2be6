"""Libraries built with the headers of every release of the reference run."""

import pytest

from support.native import PACKAGE, build_library, run_tool
from support.packages import installed
from support.process import run_python

POST_RELEASES = {8: ".post2", 13: ".post3", 14: ".post1", 15: ".post2"}
RELEASES = [f"0.1.{minor}{POST_RELEASES.get(minor, '')}" for minor in range(17)]
NEWEST = RELEASES[-1]
# Each library registers the same names, so each runs in a process of its own.
SCRIPT = """
    import gc, pickle, sys, weakref
    import numpy, pytest, tvm_ffi, tvm_ffi.dataclasses
    from tvm_ffi import schema

    release = int(sys.argv[2])
    lib = tvm_ffi.load_module(sys.argv[1])
    assert tvm_ffi.get_global_func("release.shout")("a long string") == "a long string!"

    assert numpy.asarray(lib.doubled(numpy.arange(3, dtype="float32"))).tolist() == [0, 2, 4]
    with pytest.raises(RuntimeError, match="x is not a vector"):
        lib.doubled(numpy.ones((2, 2)))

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

    tally = "Callable[[Array[Any], Map[Any, int]], Map[Any, int]]"
    assert str(schema.from_metadata(tvm_ffi.get_global_func_metadata("release.tally"))) == tally
    if release >= 4:
        assert str(schema.from_metadata(lib.get_function_metadata("tally"))) == tally

    if release >= 9:
        @tvm_ffi.register_object("release.Id")
        class Id(tvm_ffi.Object):
            pass

        for size in (2, 100):
            counts = lib.tally([Id(n) for n in range(size)], {Id(n): n for n in range(size)})
            assert [counts[Id(n)] for n in range(size)] == [n + 1 for n in range(size)]
            assert len(counts) == size
        ids = pickle.loads(pickle.dumps(tvm_ffi.Array([Id(1), Id(2)])))
        assert [each.number for each in ids] == [1, 2]
        shapes = [tvm_ffi.StructuralKey([1, n]) for n in (2, 3, 2)]
        assert list(lib.tally(shapes, {}).values()) == [2, 1]
        assert lib.tally([2**70, 2**70], {}) == {2**70: 2}

    if release >= 11:
        class Level(tvm_ffi.dataclasses.Enum, type_key="release.Level"):
            pass

        assert [(level.name, level.value) for level in Level] == [("low", 0), ("high", 1)]
        assert lib.find_level("high") is Level.high is pickle.loads(pickle.dumps(Level.high))
        assert Level.def_attr("colour")[Level.low] == "green"

    met = []
    tvm_ffi.structural_walk(first, (int, met.append))
    assert met == [3, 9, 2, 0]
    if release >= 13:
        assert lib.walked([first, {5: 6}], abs) == met + ([5, 6] if release == 13 else [6])
        with pytest.raises(ZeroDivisionError):
            tvm_ffi.structural_walk([[1]], (int, lambda _: lib.walked([[2]], lambda n: n / 0)))
        with pytest.raises(ZeroDivisionError):
            lib.walked([[1]], lambda _: tvm_ffi.structural_walk([[2]], (int, lambda n: n / 0)))
    if release >= 14:
        assert lib.negated([1, {2: 3}, "a long string"]) == [-1, {2: -3}, "a long string"]

    first.next.tag = first
    watcher = weakref.ref(first)
    del first
    gc.collect()
    assert watcher() is None
"""


def library(version):
    headers = installed("apache-tvm-ffi", version) / "tvm_ffi"
    flags = [f"-DRELEASE={RELEASES.index(version)}", *(["-std=c++20"] if version == NEWEST else [])]
    return build_library("clients/any_release.cc", str(headers), flags)


@pytest.mark.parametrize("version", RELEASES)
def test_library_of_that_release_runs(version):
    run_python(SCRIPT, library(version), RELEASES.index(version))


@pytest.mark.parametrize("version", [RELEASES[0], RELEASES[9], NEWEST])
def test_library_of_that_release_allocates_from_torch(version):
    code = """
        import sys, torch, tvm_ffi
        doubled = tvm_ffi.load_module(sys.argv[1]).doubled
        assert torch.equal(doubled(torch.arange(3.0)), torch.tensor([0.0, 2, 4]))
    """
    run_python(code, library(version))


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


def test_we_have_every_native_name_of_the_newest_release():
    lacking = native_names(installed("apache-tvm-ffi", NEWEST)) - native_names(PACKAGE.parent)
    assert sorted(lacking) == []
