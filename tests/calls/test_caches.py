"""The short ways through a call give what the long ones give, also after things have changed."""

import math
import random
import sys

import pytest

import tvm_ffi
from support.process import run_python
from support.samples import load_objects


@pytest.fixture
def module(our_calls):
    return tvm_ffi.load_module(our_calls._path(), keep_module_alive=False)


def test_a_module_gives_each_name_its_own_function_every_time(module):
    names = [name for name in dir(module) if module.implements_function(name)]
    assert len(names) > 16
    first = {name: getattr(module, name) for name in names}
    assert all(function.__name__ == name for name, function in first.items())
    for name in random.Random(0).choices(names, k=500):
        assert getattr(module, sys.intern(name)) is first[name]
        assert getattr(module, "".join(list(name))) is first[name]


def test_an_attribute_hides_a_function_that_has_been_used(module):
    echo = module.echo
    module.note = "another name"
    assert module.echo is echo
    module.echo = 1
    assert module.echo == 1
    del module.echo
    assert module.echo is echo


def test_a_module_that_only_native_code_held_finds_its_functions_again(our_calls):
    module = tvm_ffi.load_module(our_calls._path(), keep_module_alive=False)
    assert module.echo(1) == 1
    module.note = "keeps the wrapper"
    held = tvm_ffi.List([module])
    del module
    del held[0].note
    assert held[0].echo(2) == 2


def test_a_class_that_has_made_instances_follows_its_later_edits(monkeypatch):
    Pair, seen = load_objects().Pair, []
    assert [Pair(n, 1).a for n in range(3)] == [0, 1, 2]
    with pytest.raises(TypeError, match="must be int"):
        Pair("a", 1)
    monkeypatch.setattr(Pair, "__post_init__", lambda self: seen.append(self.a), raising=False)
    Pair(7, 1)
    monkeypatch.setattr(Pair, "__init__", lambda self, *args: seen.append(args))
    Pair(8, 1)
    assert seen == [7, (8, 1)]


@pytest.mark.parametrize("seed", range(20))
def test_a_dict_arrives_as_its_pairs_would(our_calls, seed):
    rng = random.Random(seed)
    plain = [None, True, 0, -3, 2**40, "", "short", "a long key", "another long key", *range(2, 40)]
    other = [1.5, "é", b"short", b"a long key"] if seed % 2 else []
    keys = rng.sample(plain + other, rng.choice([0, 1, 3, 4, 5, 30]))
    given = {key: rng.choice([0.5, *plain, *other]) for key in keys}
    arrived = our_calls.echo(given)
    assert list(arrived.items()) == list(given.items())
    assert all(arrived[key] == value for key, value in given.items())
    assert "absent from it" not in arrived


def test_keys_that_differ_only_in_python_become_one(our_calls):
    assert len(our_calls.echo({math.nan: 1, float("nan"): 2})) == 1
    assert dict(our_calls.echo({"é": 1, "\udcc3\udca9": 2})) == {"é": 2}


@pytest.mark.parametrize("number", [-1, 0, 255, 256, 2**62])
def test_an_int_is_returned_and_called_back_with(our_calls, number):
    assert our_calls.echo(number) == our_calls.apply(lambda given: given, number) == number


def test_a_value_keeps_its_kind_after_the_type_cache_is_cleared(our_calls):
    code = """
        import sys, warnings, tvm_ffi
        warnings.simplefilter("ignore")
        echo = tvm_ffi.load_module(sys.argv[1]).echo
        for base, value in [(float, 1.5), (tuple, (1, 2))] * 2:
            sys._clear_type_cache()
            for _ in range(300):
                cls = type("Sub", (base,), {})
                cls.__doc__, cls.mro, hasattr(cls, "x")
                got = echo(cls(value))
                assert (got if base is float else tuple(got)) == value
    """
    run_python(code, our_calls._path())
