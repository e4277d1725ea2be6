"""What C++ points to stays valid, or says that it is not, whatever Python does meanwhile."""

import copy
import gc

import pytest

import tvm_ffi
from support.native import build_library
from tvm_ffi.testing import object_use_count


@pytest.fixture(scope="module")
def library():
    return tvm_ffi.load_module(build_library("classes/bags.cc"))


@pytest.fixture
def bags(library):
    loaded = tvm_ffi.get_namespace("bags")
    before = loaded.live()
    yield loaded
    gc.collect()
    assert loaded.live() == before


def is_stale(view):
    try:
        _ = view.weight
    except ReferenceError:
        return True
    return False


@pytest.mark.parametrize("container", [list, tvm_ffi.List])
def test_views_end_before_an_invalidating_call_calls_back(bags, container):
    bag, seen = bags.Bag(), []
    gone, spared = bag.add(), bag.add()

    def observe():
        seen.extend([is_stale(gone), is_stale(spared), is_stale(bag.add())])

    bag.empty(container([spared]), observe)
    assert seen == [True, False, False]
    assert is_stale(gone) and is_stale(spared)


def test_a_stale_view_in_a_list_is_not_revived_and_a_refused_call_ends_none(bags):
    bag = bags.Bag()
    stale = bag.add()
    bag.empty([], lambda: None)
    with pytest.raises(ReferenceError):
        bag.empty([stale], lambda: None)
    view = bag.add()
    with pytest.raises(TypeError):
        bag.empty([], "no function")
    assert not is_stale(view)


def test_the_pointers_in_a_container_are_kept_one_by_one(bags):
    bag, before = bags.Bag(), bags.live()
    items = tvm_ffi.List([bags.Item(5)])
    bag.pointers = items
    with pytest.raises(ValueError, match="cannot be passed as a unique_ptr"):
        bags.destroy(items[0])
    items.clear()
    assert bags.live() == before + 1 and bag.pointers[0].weight == 5


def test_a_patient_may_be_deep_or_a_cycle(bags):
    deep = ring = tvm_ffi.List([bags.Item(1)])
    ring.append(ring)
    for _ in range(20_000):
        deep = tvm_ffi.Array([deep])
    bag = bags.Bag()
    bag.hold(deep)
    with pytest.raises(ValueError, match="cannot be passed as a unique_ptr"):
        bags.destroy(ring[0])
    ring.clear()


@pytest.mark.parametrize(("depth", "width"), [(300_000, 1), (100, 2)])
def test_a_result_with_a_policy_may_be_deep_or_share_its_parts(bags, depth, width):
    nest = bags.Item(1)
    for _ in range(depth):
        nest = tvm_ffi.Array([nest] * width)
    assert bags.Bag().echo(nest) is nest


def through_a_field(bags, label):
    bag = bags.Bag()
    bag.label = label
    return bag.label


def through_a_container(bags, label):
    bag = bags.Bag()
    bag.labels = [label]
    return bag.labels[0]


@pytest.mark.parametrize("way", [lambda _, x: copy.copy(x), through_a_field, through_a_container])
def test_a_copy_keeps_alive_what_its_original_does(bags, way):
    label, before = bags.Label(), bags.live()
    label.item = bags.Item(7)
    label = way(bags, label)
    assert bags.live() == before + 1 and label.item.weight == 7


def test_assigning_the_same_objects_by_turns_keeps_each_once(bags):
    label, items = bags.Label(), [bags.Item(1), bags.Item(2)]
    counts = set()
    for _ in range(5):
        for item in items:
            label.item = item
        counts.add(object_use_count(item))
    assert len(counts) == 1


def test_assigning_a_static_field_ends_its_views_and_no_others(bags):
    other = bags.Bag().add()
    view = bags.Bag.spare.add()
    bags.Bag.spare = bags.Bag()
    assert is_stale(view) and not is_stale(other)


def test_a_returned_array_has_views(bags):
    bag = bags.Bag()
    bag.add()
    first, last = bag.ends()
    bag.empty([], lambda: None)
    assert first is last and is_stale(first)


def test_a_function_that_takes_a_class_holds_the_gil_unless_it_says_otherwise(bags, library):
    functions = [bags.destroy, bags.count, library.weigh, bags.wait, bags.unbound, bags.mode]
    assert [each.release_gil for each in functions] == [False] * 3 + [True] * 3


def test_the_bottom_of_a_diamond_comes_back_as_itself(bags):
    class Mine(bags.Bottom):
        def id(self):
            return 5 + super().id()

    mine = Mine()
    assert bags.pass_on(mine) is mine and mine.id() == 7
    assert type(bags.unbound()) is bags.Bottom


def test_flags_combine_beside_a_member_that_has_every_bit(bags):
    both = bags.Mode.READ | bags.Mode.WRITE
    assert bags.mode(both) is both and bags.mode(bags.Mode.ALL) is bags.Mode.ALL
