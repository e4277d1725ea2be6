"""The four containers behave as Python's own do."""

import collections.abc
import random
import threading

import pytest

import tvm_ffi
from support.samples import load_objects
from tvm_ffi import Array, Dict, List, Map


def outcome(operation, target):
    try:
        return operation(target)
    except (IndexError, KeyError, ValueError) as error:
        return type(error)


def list_operation(rng):
    index, value = rng.randint(-12, 12), rng.choice([None, 7, 0.5, "a", "a longer string"])
    span = slice(
        *(rng.choice([None, rng.randint(-12, 12)]) for _ in "ab"), rng.choice([1, 1, 2, -3])
    )
    values = [value] * rng.randint(0, 4)
    name, *args = rng.choice(
        [
            *[("__getitem__", where) for where in (index, span)],
            *[("__delitem__", where) for where in (index, span)],
            *[(name, value) for name in ("append", "remove", "index", "count", "__contains__")],
            *[("__setitem__", index, value), ("__setitem__", span, values)],
            *[("insert", index, value), ("extend", values), ("extend", values)],
            *[("pop", index), ("pop",), ("reverse",)],
        ]
    )
    return lambda target: getattr(target, name)(*args)


def dict_operation(rng):
    key, value = rng.choice([rng.randrange(30), "key" * rng.randrange(6)]), rng.randrange(9)
    name, *args = rng.choice(
        [
            *[(name, key) for name in ("__getitem__", "__delitem__", "__contains__", "get", "pop")],
            *[(name, key, value) for name in ("__setitem__", "__setitem__", "setdefault", "pop")],
            ("update", {key: value, value: None}),
            ("update", [(key, value)]),
        ]
    )
    return lambda target: getattr(target, name)(*args)


@pytest.mark.parametrize("seed", range(4))
def test_a_list_follows_list(seed):
    rng, ours, model = random.Random(seed), List(), []
    for _ in range(1000):
        operation = list_operation(rng)
        assert outcome(operation, ours) == outcome(operation, model)
        assert list(ours) == model


@pytest.mark.parametrize("seed", range(4))
def test_a_dict_follows_dict(seed):
    rng, ours, model = random.Random(seed), Dict(), {}
    for _ in range(1000):
        operation = dict_operation(rng)
        assert outcome(operation, ours) == outcome(operation, model)
        assert list(ours.items()) == list(model.items())
    assert (list(ours), list(ours.values())) == (list(model), list(model.values()))


def test_containers_are_their_abcs_and_match_patterns():
    abcs = collections.abc
    assert isinstance(List(), abcs.MutableSequence) and not isinstance(
        Array([]), abcs.MutableSequence
    )
    assert isinstance(Dict(), abcs.MutableMapping) and not isinstance(Map({}), abcs.MutableMapping)
    assert not any([Array([]), List(), Map({}), Dict()])
    match Map[str, Array[int]]({"k": Array[int](iter([1, 2]))}):
        case {"k": [first, second]}:
            assert (first, second) == (1, 2)
        case _:
            pytest.fail("no match")


def test_equality_is_by_content_and_agrees_with_hash():
    assert Array([1, [2]]) == [1, (2,)] == [1, Array([2])] and List([1]) == Array([1]) == range(
        1, 2
    )
    assert Map({"a": [1]}) == {"a": [1]} == Dict({"a": List([1])}) and Map({1: 2}) == Dict({1: 2})
    assert Array([1]) != [1.0] and Array(["a"]) != "a" and Array([1]) != [2**70]
    assert Map({"a": 1}) != {"a": 2} and Map({"a": 1}) != {"b": 1} and Map({}) != []
    assert List([List([1]), Dict({"k": List()})]) == [[1], {"k": []}]
    assert List([List([1]), 1]) != [[1], 1.0] and List([List([1])]) != [[2]]
    assert hash(Array([1, "a"])) == hash(List([1, "a"]))
    assert hash(Map({1: 2})) == hash(Dict({1: 2}))
    with pytest.raises(TypeError):
        Array([1]) < Array([2])  # noqa: B015


def test_membership_finds_sequences_and_python_objects():
    payload = object()
    assert [1, 2] in Array([[1, 2]]) and payload in List([payload]) and 2**70 not in List([1])


@pytest.mark.parametrize("value", [(), (1, "a", None), (0.5, (True, b"b", (2**70,)))], ids=repr)
def test_a_returned_tuple_hashes_as_the_tuple(calls, value):
    returned = calls.echo(value)
    assert hash(returned) == hash(value) and {value: "found"}[returned] == "found"


def test_membership_uses_a_subclasses_own_equality():
    class Caseless(load_objects().Pair):
        def __eq__(self, other):
            return abs(self.a) == abs(other.a)

        __hash__ = None

    items = List([Caseless(1, 2), Caseless(3, 4)])
    assert Caseless(-3, 0) in items and Caseless(5, 2) not in items
    assert (items.index(Caseless(-3, 0)), items.count(Caseless(-1, 0))) == (1, 1)
    items.remove(Caseless(-1, 0))
    assert [each.a for each in items] == [3]


def test_membership_finds_shapes():
    shapes = Array([tvm_ffi.Shape([1, 2])])
    assert shapes[0] in shapes and [1, 2] in shapes and (2, 1) not in shapes


@pytest.mark.parametrize("size", [1, 20])
def test_a_python_object_is_one_key_however_often_it_is_passed(calls, size):
    plain = {object(): number for number in range(size)}
    assert dict(calls.echo(plain)) == plain and object() not in Map(plain)
    mapping = Dict(plain)
    mapping.update(plain)
    assert [mapping.popitem() for _ in range(len(mapping))] == list(plain.items())


def test_containers_of_the_same_python_object_are_equal():
    payload = object()
    first, second = Array([payload]), Array([payload])
    assert first == second == [payload] != Array([object()]) and hash(first) == hash(second)
    assert Map({payload: payload}) == Map({payload: payload}) != Map({payload: object()})


def test_a_stored_missing_does_not_equal_an_absent_key():
    assert Map({1: tvm_ffi.core.MISSING}) != {2: 3}


def test_adding_keeps_the_class():
    assert type(Array([1]) + [2]) is Array and type((0,) + List([1])) is List  # noqa: RUF005
    assert [0] + Array([1]) + range(2, 3) == [0, 1, 2]  # noqa: RUF005


def test_a_bad_index_says_why():
    with pytest.raises(IndexError, match="index 3 is out of range for length 1"):
        Array([1])[3]
    with pytest.raises(IndexError):
        Array([1])[2**80]
    with pytest.raises(TypeError, match="str"):
        Array([1])["0"]


def test_missing_can_be_stored_like_any_value():
    missing = tvm_ffi.core.MISSING
    assert Map({1: missing})[1] is missing is Dict({1: missing}).get(1)


def test_edits_are_shared_with_native_code(calls):
    shared = List([1])
    calls.keep(Dict({"list": shared}))
    calls.kept()["list"].append(2)
    assert shared == [1, 2]


def test_changing_a_dict_while_iterating_raises():
    for edit in (lambda d, key: d.pop(key), lambda d, key: d.update({key + 100: 0})):
        mapping = Dict({n: n for n in range(20)})
        with pytest.raises(RuntimeError, match="changed"):
            for key in mapping:
                edit(mapping, key)


def test_four_threads_can_edit_and_read_at_once():
    mapping, items, failures = Dict(), List(), []

    def work(number):
        try:
            for step in range(2000):
                mapping[f"thread {number} step {step}"] = [step]
                items.append("a longer string")
                if step % 2:
                    del mapping[f"thread {number} step {step - 1}"]
                    items.extend([step])
                if step % 200 == 0:
                    try:
                        assert all(len(value) == 1 for value in mapping.values())
                    except RuntimeError as error:
                        assert "changed" in str(error)
        except BaseException as error:
            failures.append(error)

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (failures, len(mapping), len(items)) == ([], 4000, 12000)
