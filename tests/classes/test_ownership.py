"""Who owns the C++ object of a Class: values, smart pointers, views and loans."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import tvm_ffi
from support.geometry import square_class
from tvm_ffi.dataclasses import py_class


def test_a_base_method_reaches_an_object_whose_base_is_not_at_its_start(geo):
    circle = geo.Circle(radius=2)
    circle.radius = 3
    assert (circle.area(), circle.name(), circle.tag) == (27, "circle", 42)
    assert isinstance(circle, geo.Shape) and isinstance(circle, tvm_ffi.classes.Instance)


def test_a_result_has_its_most_derived_bound_class(geo):
    results = [geo.unique_circle(1), geo.shared_ring(1), geo.raw_circle()]
    assert [(type(each), each.radius) for each in results] == [(geo.Circle, 1)] * 3


@pytest.mark.parametrize("kind", ["made", "shared", "unique", "factory", "subclass"])
def test_one_cpp_object_has_one_wrapper(geo, kind):
    make = {
        "made": geo.Circle,
        "shared": geo.shared_ring,
        "unique": geo.unique_circle,
        "factory": lambda radius: geo.Circle(str(radius)),
        "subclass": square_class(),
    }[kind]
    scene, shape = geo.Scene(), make(1)
    scene.add(shape)
    assert scene.shared[0] is shape and scene.origin is scene.origin


def test_subclass_keeps_attributes_while_cpp_holds_a_shared_ptr(geo):
    scene, square = geo.Scene(), square_class()(3)
    alive = weakref.ref(square)
    scene.add(square)
    del square
    gc.collect()
    assert scene.total() == 9 and scene.shared[0].side == 3
    assert scene.shared[0].name() == "square shape"
    scene.clear()
    assert alive() is None


def test_a_unique_ptr_takes_the_object_and_its_views(geo):
    scene, circle = geo.Scene(), geo.Circle(1)
    anchor = circle.anchor
    scene.own(circle)
    assert scene.total() == 3
    with pytest.raises(ReferenceError, match=r"`geo.Circle` is gone"):
        circle.area()
    with pytest.raises(ReferenceError, match="owner has changed"):
        _ = anchor.x


def test_a_subclass_that_cpp_has_taken_lives_until_cpp_destroys_it(geo):
    scene, square = geo.Scene(), square_class()(2)
    scene.own(square)
    scene.own(square_class()(3))
    assert scene.total() == 13 and scene.owned(0) is square
    assert scene.release().side == 3
    scene.clear()
    with pytest.raises(ReferenceError, match="is gone"):
        square.name()


def test_a_released_object_goes_to_the_view_that_python_has(geo):
    scene = geo.Scene()
    scene.own(geo.Circle(2))
    view = scene.owned(0)
    assert scene.release() is view and scene.owned(0) is None
    del scene
    assert view.area() == 12


def test_an_override_can_return_a_unique_ptr(geo):
    twin = square_class()(4).cloned()
    assert (type(twin), twin.area()) == (square_class(), 16)


def test_a_refused_call_takes_nothing(geo):
    scene, circle = geo.Scene(), geo.Circle(1)
    with pytest.raises(TypeError, match="layer"):
        scene.own(circle, "top")
    with pytest.raises(ValueError, match="being passed as a unique_ptr"):
        geo.consume(circle, circle)
    scene.add(circle)
    with pytest.raises(ValueError, match="a shared_ptr, another object or a running call"):
        scene.own(circle)
    scene.clear()
    scene.own(circle)
    assert scene.total() == 3


def test_what_another_owns_cannot_be_given_away(geo):
    scene = geo.Scene()
    scene.own(geo.Circle(1))
    with pytest.raises(ValueError, match=r"unique_ptr: C\+\+ owns it already"):
        scene.own(scene.owned(0))
    with pytest.raises(ValueError, match="shared_ptr: it is a view"):
        scene.add(scene.owned(0))
    with pytest.raises(ValueError, match="a shared_ptr owns it"):
        scene.own(geo.shared_ring(1))


def test_none_is_no_pointer_unless_the_parameter_is_optional(geo):
    for method in (geo.Scene().add, geo.Scene().own, geo.Scene().watch):
        with pytest.raises(TypeError, match=r"must be geo\.Shape, got None"):
            method(None)
    assert (geo.maybe(None), geo.maybe(geo.Circle(1))) == ("none", "circle")


def test_a_view_keeps_its_owner_alive_and_writes_through(geo):
    scene = geo.Scene()
    origin, copy = scene.origin, scene.origin_copy()
    origin.x = 5
    assert (scene.origin_copy().x, copy.x) == (5, 0)
    before = geo.live()
    del scene
    assert geo.live() == before and origin.x == 5


def test_a_stale_view_raises_however_it_was_reached(geo):
    scene = geo.Scene()
    scene.own(geo.Circle(1))
    views = [scene.mark(1), scene.owned(0).anchor, scene.all_marks()[0], next(iter(scene))]
    steps = iter(scene)
    scene.clear()
    for use in [*(lambda view=view: view.x for view in views), lambda: next(steps)]:
        with pytest.raises(ReferenceError, match="owner has changed"):
            use()
    with pytest.raises(ReferenceError):
        geo.Point() + views[0]
    assert scene.mark(2).x == 2 and scene.origin.x == 0


def test_a_view_survives_its_own_invalidating_method_unless_that_says_otherwise(geo):
    scene = geo.Scene()
    first, second = scene.mark(1), scene.mark(2)
    first.wipe()
    assert first.x == 1
    with pytest.raises(ReferenceError):
        second.wipe()
    assert first.x == 1
    first.erase()
    with pytest.raises(ReferenceError):
        _ = first.x


def test_a_failed_body_invalidates_but_a_refused_call_does_not(geo):
    scene = geo.Scene()
    _, second = scene.mark(1), scene.mark(2)
    with pytest.raises(TypeError):
        scene.trim("all")
    assert second.x == 2
    with pytest.raises(IndexError):
        scene.trim(5)
    with pytest.raises(ReferenceError):
        _ = second.x


def test_assigning_a_field_keeps_the_object(geo):
    circle = geo.Circle(1)
    circle.anchor = geo.Point(1, 2)
    assert circle.anchor == geo.Point(1, 2)


def test_a_reference_that_cpp_passes_is_lent_for_the_call(geo):
    kept = []

    class Mover(geo.Shape):
        def move(self, where):
            where.x += 1
            kept.append(where)

    start = geo.Point(1, 0)
    assert (Mover().moved(start).x, start.x) == (2, 1)
    with pytest.raises(ReferenceError, match="only lent"):
        _ = kept[0].x
    start.each(kept.append)
    assert kept[1] is start and start.x == 1


def test_a_lent_object_that_is_also_fetched_from_its_owner_stays(geo):
    scene, kept = geo.Scene(), []
    scene.mark(7)
    scene.visit(lambda point: kept.extend([point, next(iter(scene))]))
    assert kept[0] is kept[1] and kept[0].x == 7


def test_invalidating_through_a_lent_object_reaches_its_owners_views(geo):
    scene = geo.Scene()
    scene.mark(1)
    origin = scene.origin
    scene.visit(lambda point: point.wipe())
    with pytest.raises(ReferenceError):
        _ = origin.x


def test_keep_alive_holds_the_argument_as_long_as_self(geo):
    scene, square = geo.Scene(), square_class()(2)
    alive = weakref.ref(square)
    scene.watch(square)
    del square
    gc.collect()
    assert scene.total() == 4
    del scene
    assert alive() is None


def test_what_is_kept_alive_cannot_be_given_away_meanwhile(geo):
    watcher, scene, circle = geo.Scene(), geo.Scene(), geo.Circle(1)
    watcher.watch(circle)
    with pytest.raises(ValueError, match="another object"):
        scene.own(circle)
    del watcher
    scene.own(circle)
    assert scene.total() == 3


def test_cycles_through_views_and_keep_alive_are_collected(geo):
    scene, square = geo.Scene(), square_class()(2)
    scene.cached = scene.origin
    scene.watch(square)
    square.scene = scene
    alive = weakref.ref(scene)
    del scene, square
    gc.collect()
    assert alive() is None


def test_a_static_result_is_never_freed(geo):
    assert geo.pole() is geo.pole() and geo.pole().y == 90


def test_shared_from_this_keeps_a_python_made_object(geo):
    parent, child = geo.graph.Node(), geo.graph.Node()
    child.label = "child"
    child.follow(parent)
    del child
    assert parent.next.label == "child"


def test_a_long_chain_is_freed_without_recursion(geo):
    first = last = geo.graph.Node()
    for _ in range(30_000):
        (child := geo.graph.Node()).follow(last)
        last = child
    before = geo.live()
    del first, last, child
    assert geo.live() == before - 30_001


def test_threads_share_views_and_loans_of_one_owner(geo):
    scene = geo.Scene()
    scene.mark(3)

    def work(_):
        seen = []
        for _ in range(300):
            next(iter(scene)).each(lambda point: seen.append(point.x))
        return sum(seen)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [900] * 4


def test_an_object_can_own_views_and_iterators(geo, obj):
    number = obj.Number(1)
    at, digits = number.at(), iter(number)
    assert next(digits) == 1 and number.at() is at
    number.forget()
    for use in (lambda: at.x, lambda: next(digits)):
        with pytest.raises(ReferenceError):
            use()
    assert list(obj.Number(1)) == [1, 2, 3] and obj.Number(1).at().x == 0


def test_a_py_class_can_add_fields_to_a_class(geo):
    @py_class("classes.test.Labelled")
    class Labelled(geo.Shape):
        label: str

        def __init__(self, label):
            super().__init__()
            self.label = label

        def area(self):
            return len(self.label)

    scene = geo.Scene()
    scene.add(Labelled("four"))
    assert scene.total() == 4 and scene.shared[0].label == "four"


def test_a_class_that_is_declared_but_not_registered_is_named(geo):
    with pytest.raises(TypeError, match=r"`geo.Tagged` is declared, but no Class"):
        geo.unregistered()
