"""The five promises of lifetime tying, for classes built with either set of headers."""

import gc
import random
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import tvm_ffi
from support.samples import load_calls, resident_bytes
from tvm_ffi import Array, Dict, List
from tvm_ffi.dataclasses import py_class


@pytest.fixture(autouse=True)
def _no_automatic_collection():
    # Also keeps the explicit collections short: they need not visit what other tests imported.
    gc.disable()
    gc.freeze()
    yield
    gc.unfreeze()
    gc.enable()


@pytest.fixture
def Sub(objects):
    class Sub(objects.Pair):
        __slots__ = ("slot",)
        deaths = 0

        def method(self):
            return self.a

        def __del__(self):
            type(self).deaths += self.b

    return Sub


def test_an_object_has_one_wrapper(objects, our_calls):
    pair = objects.Pair(1, 2)
    pair.next, pair.callback = objects.Pair(3, 4), print
    assert our_calls.echo(pair) is our_calls.apply(lambda x: x, pair) is Array([pair])[0] is pair
    assert pair.next is pair.next
    assert pair.callback is pair.callback


def test_subclass_keeps_attributes_while_cpp_holds_it(Sub):
    sub = Sub(1, 1)
    sub.tag, sub.slot = 7, 8
    alive, identity, holder = weakref.ref(sub), id(sub), Array([sub])
    del sub
    gc.collect()
    assert (type(holder[0]), holder[0].tag, holder[0].slot, id(holder[0])) == (Sub, 7, 8, identity)
    assert alive() is holder[0]
    assert Sub.deaths == 0
    del holder
    assert (alive(), Sub.deaths) == (None, 1)


def test_a_wrapper_reached_through_a_weak_reference_keeps_its_object(Sub):
    holder = List([Sub(5, 1)])
    sub = weakref.ref(holder[0])
    sub = sub()
    holder.clear()
    assert (sub.a, Sub.deaths) == (5, 0)
    del sub
    assert Sub.deaths == 1


def test_garbage_that_refers_to_a_held_wrapper_does_not_end_it(Sub):
    holder = List([Sub(1, 1)])
    alive = weakref.ref(holder[0])
    for generation in (0, 1, 2):
        garbage = [holder[0]]
        garbage.append(garbage)
        del garbage
        gc.collect(generation)
    assert (alive(), Sub.deaths) == (holder[0], 0)


def test_del_runs_once_even_if_it_stores_self(objects):
    holder, deaths = List(), []

    class Phoenix(objects.Pair):
        def __del__(self):
            deaths.append(self.a)
            holder.append(self)

    Phoenix(1, 2).tag = "kept"
    assert holder.pop().tag == "kept"
    assert (deaths, len(holder)) == ([1], 0)


def test_the_last_reference_can_go_on_a_native_thread(Sub, our_calls):
    our_calls.keep(Sub(1, 1))
    our_calls.drop_on_thread()
    assert Sub.deaths == 1


def test_the_native_count_is_truthful(Sub, our_calls):
    sub = Sub(1, 1)
    assert our_calls.use_count(sub) == 1
    holder = Array([sub])
    assert our_calls.use_count(sub) == 2
    del sub
    assert our_calls.use_count(holder[0]) == 2


def test_move_empties_the_wrapper_only_if_the_callee_takes_the_object(objects, calls):
    pair = objects.Pair(1, 2)
    calls.ignore(pair._move())
    assert calls.echo(pair) is pair
    fresh = calls.echo(pair._move())
    assert (pair.__chandle__(), fresh.a, fresh is pair) == (0, 1, False)
    assert calls.consume(fresh._move()) == 1
    assert fresh.__chandle__() == 0


@pytest.mark.parametrize("inside", [lambda offer: offer, lambda offer: [offer]])
def test_moving_what_came_back_leaves_the_other_variable_whole(objects, calls, inside):
    def with_attr(self, copy_of):
        copy = copy_of(self)
        return calls.echo(inside(copy._move()))

    for copy_of in (calls.echo, lambda value: Array([value])[0]):
        pair = objects.Pair(1, 2)
        assert with_attr(pair, copy_of) in (pair, [pair], (pair,))
        assert pair.a == 1
        # Now one variable names it again.
        count = calls.consume(pair._move())
        assert (count, pair.__chandle__()) == (1, 0)


def test_moving_what_came_back_spares_the_result_of_a_weak_reference(objects, calls):
    pair = objects.Pair(1, 2)
    reference, box = weakref.ref(pair), List([pair])
    del pair
    original = reference()
    copy = box[0]
    calls.consume(copy._move())
    assert original.a == 1


def test_a_function_can_move_its_callers_object(objects, calls):
    def consume(pair):
        return calls.consume(pair._move())

    # A wrapper's memory is used again, and must remember nothing.
    calls.echo(objects.Pair(1, 2))
    pair = objects.Pair(1, 2)
    assert (consume(pair), pair.__chandle__()) == (1, 0)


def through_callback(sub, other):
    sub.callback = sub.method


def through_one_function_held_twice(sub, other):
    sub.callback = sub.payload = tvm_ffi.convert_func(sub.method)


def through_attribute(sub, other):
    sub.me = sub.slot = sub


def through_payload(sub, other):
    sub.payload = {"box": Dict({1: List([{sub}])})}


def through_a_second_object(sub, other):
    sub.next, other.owner = other, sub


def through_shared_containers(sub, other):
    sub.payload = other.payload = sub.same = List([other, lambda: sub][1:])
    sub.next = other


CYCLES = [value for name, value in globals().items() if name.startswith("through_")]


@pytest.mark.parametrize("close", CYCLES)
def test_a_cycle_is_freed_but_only_once_nothing_holds_it(objects, Sub, our_calls, close):
    before = objects.live()
    sub = Sub(9, 1)
    close(sub, objects.Pair(0, 0))
    sub.tag, alive, description = 7, weakref.ref(sub), repr(sub)
    our_calls.keep(sub)
    del sub
    gc.collect()
    assert (alive().tag, repr(alive()), Sub.deaths) == (7, description, 0)
    assert alive().callback is None or alive().run() == 9
    our_calls.keep(None)
    gc.collect()
    assert (alive(), Sub.deaths, objects.live()) == (None, 1, before)


def test_a_cycle_without_any_subclass_is_freed(objects):
    before, pair = objects.live(), objects.Pair(1, 2)
    pair.callback = pair.sum
    del pair
    gc.collect()
    assert objects.live() == before


def test_a_cycle_that_del_hands_to_cpp_stays_whole(objects, our_calls):
    class Escaping(objects.Pair):
        def __del__(self):
            our_calls.keep(self.callback)

    escaping = Escaping(4, 2)
    escaping.tag, escaping.callback = 1, lambda me=escaping: me.sum() + me.tag
    del escaping
    gc.collect()
    assert our_calls.kept()() == 7
    our_calls.keep(None)


@pytest.mark.parametrize("hold", [Array, List, tvm_ffi.convert, lambda items: Dict({0: items[0]})])
def test_a_cycle_that_del_puts_in_a_new_container_stays_whole(objects, hold):
    saved = []

    class Escaping(objects.Pair):
        def __del__(self):
            saved.append(hold([self]))

    escaping = Escaping(4, 2)
    escaping.tag, escaping.callback = 1, escaping.sum
    del escaping
    gc.collect()
    escaped = saved.pop()[0]
    assert (type(escaped), escaped.tag, escaped.run()) == (Escaping, 1, 6)


def test_a_destructor_can_call_back_at_any_time(objects):
    rung = []
    with pytest.raises(ZeroDivisionError):
        [objects.Alarm(lambda: rung.append("unwinding")), 1 / 0]
    alarm = objects.Alarm(print)
    alarm.on_death = lambda me=alarm: rung.append("in a cycle")
    del alarm
    gc.collect()
    assert rung == ["unwinding"]


def test_a_collection_leaves_alone_what_a_running_call_uses(objects):
    pair = objects.Pair(1, 2)
    pair.callback = lambda me=pair: (gc.collect(), me.sum())[1]
    assert [pair.run(), pair.run()] == [3, 3]


def test_cycles_between_python_defined_objects_are_freed():
    @py_class
    class Node(tvm_ffi.Object):
        parent: "Node | None"
        children: "list[Node]"

    root = Node(None, [])
    root.children.extend([Node(root, []), Node(root, [])])
    alive, leaf = weakref.ref(root), root.children[1]
    del root
    gc.collect()
    assert leaf.parent.children[1] is leaf
    del leaf
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("link", ["next", "slot", "attribute", "callback"])
def test_a_long_chain_is_freed_on_a_small_stack(objects, Sub, link):
    def build_and_drop():
        head = None
        for _ in range(20_000):
            head, previous = Sub(0, 1), head
            setattr(head, link, (lambda p=previous: p) if link == "callback" else previous)

    size = threading.stack_size(1 << 20)
    thread = threading.Thread(target=build_and_drop)
    thread.start()
    threading.stack_size(size)
    thread.join()
    assert Sub.deaths == 20_000


class Model:
    """Objects by number: which are held by a variable, and which refer to which."""

    def __init__(self, objects, Sub, rng):
        self.rng, self.classes, self.calls = rng, [Sub, objects.Pair], load_calls()
        self.variables, self.store = {}, Dict()
        self.edges, self.tags, self.count = {}, {}, 0
        self.weak, self.on_thread = {}, None

    def reachable(self):
        found, pending = set(), [*self.variables, *self.store, *filter(None, [self.on_thread])]
        while pending:
            if (number := pending.pop()) not in found:
                found.add(number)
                pending += self.edges[number].values()
        return found

    def create(self):
        self.count += 1
        made = self.variables[self.count] = self.rng.choice(self.classes)(self.count, 1)
        self.edges[self.count] = {}
        if self.rng.random() < 0.7:
            made.tag = self.tags[self.count] = type(made)

    def hold(self, fetched, number):
        assert self.variables.setdefault(number, fetched) is fetched
        assert fetched.a == number
        assert self.tags.get(number, type(fetched)) is type(fetched)
        assert getattr(fetched, "tag", None) is self.tags.get(number)

    def link(self, source, target):
        how = self.rng.choice(["attribute", "callback", "next"])
        value = self.variables[target]
        setattr(self.variables[source], how, (lambda: value) if how == "callback" else value)
        self.edges[source][how] = target

    def follow(self, source):
        for how, target in self.edges[source].items():
            value = getattr(self.variables[source], how)
            self.hold(value() if how == "callback" else value, target)

    def move(self, number):
        # The wrapper is given up, so nothing else in Python may refer to it.
        is_linked = any(number in edges.values() for edges in self.edges.values())
        if not is_linked and type(self.variables[number]) is self.classes[1]:
            self.weak.pop(number, None)
            self.variables[number] = self.calls.echo(self.variables[number]._move())
            self.tags.pop(number, None)
            self.edges[number].pop("attribute", None)

    def watch(self, number):
        self.weak[number] = weakref.ref(self.variables[number])

    def revive(self, _number):
        for number in self.reachable() & self.weak.keys():
            self.hold(self.weak[number](), number)
            return

    def hand_over(self, number):
        """A native thread drops what was handed over before, and calls back with this."""
        self.calls.drop_on_thread()
        self.calls.keep(self.variables[number])
        self.on_thread = number
        self.hold(self.calls.apply_on_thread(lambda it: it, self.calls.kept()), number)

    def step(self):
        action = self.rng.choice(
            [
                *("create", "store", "fetch", "forget", "link", "link", "follow", "move"),
                *("drop", "drop", "watch", "revive", "hand_over"),
            ]
        )
        if action == "create" or not self.variables:
            return self.create()
        one, other = self.rng.choices(list(self.variables), k=2)
        if action == "store":
            self.store[one] = self.variables[one]
        elif action in ("fetch", "forget") and self.store:
            number = self.rng.choice(list(self.store))
            self.hold(self.store[number], number) if action == "fetch" else self.store.pop(number)
        elif action == "link":
            self.link(one, other)
        elif action in ("follow", "move", "watch", "revive", "hand_over"):
            getattr(self, action)(one)
        elif action == "drop":
            del self.variables[one]


@pytest.fixture(params=[0, 7], ids=["explicit", "automatic"])
def threshold(request):
    earlier = gc.get_threshold()
    gc.set_threshold(request.param, 2, 2)
    gc.enable()
    yield
    gc.set_threshold(*earlier)


@pytest.mark.parametrize("seed", range(10))
def test_live_objects_are_exactly_the_reachable_ones(objects, threshold, seed):
    finalized = []

    class Sub(objects.Pair):
        def __del__(self):
            finalized.append(self.a)

    before, model = objects.live(), Model(objects, Sub, random.Random(seed))
    for _ in range(40):
        for _ in range(model.rng.randrange(30)):
            model.step()
        gc.collect()
        reachable = model.reachable()
        assert objects.live() - before == len(reachable)
        assert len(finalized) == len(set(finalized) - reachable)
        assert all((alive() is None) != (n in reachable) for n, alive in model.weak.items())
    model.calls.keep(None)
    del model
    gc.collect()
    assert objects.live() == before


@pytest.mark.unsanitized
@pytest.mark.parametrize("count", [30_000, pytest.param(200_000, marks=pytest.mark.slow)])
def test_fresh_argument_classes_are_not_kept(our_calls, count):
    def churn(count):
        for number in range(count):
            our_calls.ignore(type("Fresh", (), {})())
            if number % 2000 == 0:
                gc.collect()

    churn(10_000)
    before = resident_bytes()
    churn(count)
    assert resident_bytes() - before < 2 << 20


def test_threads_can_fetch_an_object_while_others_drop_and_replace_it(objects):
    items, holder = List([objects.Pair(1, 2)]), objects.Pair(0, 0)
    holder.next, steady = objects.Pair(1, 2), List([objects.Pair(1, 2)])
    end = time.monotonic() + (0.05 if getattr(sys, "_is_gil_enabled", lambda: True)() else 2)

    def work(replaces):
        while time.monotonic() < end:
            if replaces:
                items[0], holder.next = objects.Pair(1, 2), objects.Pair(1, 2)
            assert items[0].a == holder.next.a == 1
            assert steady[0] is steady[0]

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(work, [False, False, False, True, True]))
