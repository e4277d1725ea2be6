"""The options of py_class and field, and the functions that go with them."""

import abc
import copy
import dataclasses
import functools
import gc
import inspect
import json
import weakref
from collections.abc import Callable
from typing import Any, ClassVar, Optional, get_type_hints

import pytest

import tvm_ffi
from support.dataclasses import copies, native
from support.process import run_python
from tvm_ffi import Array, Map, Object
from tvm_ffi.dataclasses import (
    KW_ONLY,
    MISSING,
    asdict,
    astuple,
    field,
    fields,
    init_property,
    is_dataclass,
    method,
    py_class,
    replace,
)
from tvm_ffi.structural import structural_equal, structural_hash


@py_class("dataclass.Point", eq=True, order=True, unsafe_hash=True)
class Point(Object):
    x: int
    y: int = 0


@py_class("dataclass.Route", eq=True)
class Route(Object):
    name: str
    stops: list[Point] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)


def parameters(cls):
    return ", ".join(
        "*" * (p.kind == p.KEYWORD_ONLY) + p.name + "=" * (p.default is not p.empty)
        for p in inspect.signature(cls).parameters.values()
    )


def test_fields_live_in_the_native_object():
    point = Point(1, y=2)
    point.x += 4
    assert (point.x, point.y, vars(point)) == (5, 2, {})
    made = tvm_ffi.get_global_func("ffi.MakeObjectFromPackedArgs")("dataclass.Point", "x", 3)
    assert type(made) is Point and (made.x, made.y) == (3, 0)


def test_the_default_key_is_the_qualified_name():
    @py_class
    class Bare(Object):
        pass

    assert Bare().__tvm_ffi_type_info__.type_key == f"{__name__}.{Bare.__qualname__}"


def test_parameters_are_required_then_defaulted_then_keyword_only():
    @py_class
    class Child(Point):
        early: int = field(kw_only=True)
        z: int
        _: KW_ONLY
        late: int = 2
        hidden: int = field(init=False, default=9)
        limit: ClassVar[int] = 5

    assert parameters(Child) == "x, z, y=, *early, *late="
    assert astuple(Child(1, 2, 3, early=4)) == (1, 3, 4, 2, 2, 9)
    assert Child.__match_args__ == ("x", "y", "z") and Child.limit == 5


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {}, "missing 1 required positional argument: 'x'"),
        ((1, 2, 3), {}, "positional arguments but 4 were given"),
        ((1,), {"x": 1}, "multiple values for argument 'x'"),
        ((1,), {"w": 1}, "unexpected keyword argument 'w'"),
        (("1",), {}, "Point.x must be int, got str"),
    ],
)
def test_wrong_arguments_are_named(args, kwargs, message):
    with pytest.raises(TypeError, match=message):
        Point(*args, **kwargs)


def test_any_text_can_name_a_field_or_be_its_default():
    names = {"self": int, "from": int, "args": int, "_0": int, "a b): exit(": str}
    Odd = py_class(type("Odd", (Object,), {"__annotations__": names, "a b): exit(": "'''\n"}))
    assert asdict(Odd(self=1, from_=2, args=3, _0=4)) == dict(
        zip(names, (1, 2, 3, 4, "'''\n"), strict=True)
    )


def test_type_hints_of_init_resolve_in_the_module():
    @py_class
    class Path(Object):
        start: Optional["Point"]

    assert get_type_hints(Path.__init__) == {"start": Point | None, "return": type(None)}


def test_a_default_list_is_not_shared_unless_it_is_native():
    @py_class
    class Bag(Object):
        own: list[int] = [1]  # noqa: RUF012
        shared: list[int] = tvm_ffi.List()

    first, second = Bag(), Bag()
    first.own.append(2)
    first.shared.append(2)
    assert asdict(second) == {"own": [1], "shared": [2]}


def test_a_subclass_can_change_a_default():
    @py_class
    class Raised(Point):
        y: int = 5

    @py_class
    class Shifted(Raised):
        x = 7

    assert astuple(Raised(1)) == (1, 5) and astuple(Shifted()) == (7, 5) and Point(1).y == 0
    assert Shifted(x=2).x == 2
    with pytest.raises(TypeError, match="is inherited"):

        @py_class
        class Quiet(Point):
            y: int = field(repr=False)


def test_mixins_bring_their_fields():
    class Named:
        name: str = "anonymous"

    @dataclasses.dataclass
    class Tagged:
        tags: list[str] = dataclasses.field(default_factory=lambda: ["new"])

    @py_class
    class Place(Named, Tagged, Point):
        pass

    assert asdict(Place(1)) == {"x": 1, "y": 0, "tags": ["new"], "name": "anonymous"}
    assert vars(Place(1)) == {}


def test_comparison_and_hash_go_by_the_fields():
    assert Point(1, 2) == Point(1, 2) != Point(1, 3)
    assert Point(1, 2) < Point(1, 3) <= Point(1, 3) < Point(2, 0)
    assert Point(2) > Point(1) and Point(1) >= Point(1)
    assert len({Point(1), Point(1), Point(2)}) == 2
    assert Route("a", [Point(1)]) == Route("a", [Point(1)]) != Route("a", [Point(2)])
    for other in (object(), (1, 0), Route("a"), None):
        assert Point(1).__eq__(other) is NotImplemented
        with pytest.raises(TypeError):
            assert Point(1) < other


def test_without_eq_objects_compare_by_identity():
    @py_class
    class Plain(Object):
        n: int

    one = Plain(1)
    assert one == Array([one])[0] and one != Plain(1) and len({one, Plain(1)}) == 2


def test_a_field_can_be_left_out():
    @py_class("dataclass.Partial", eq=True, unsafe_hash=True)
    class Partial(Object):
        shown: str
        secret: int = field(repr=False, hash=False)
        note: int = field(compare=False)

    assert repr(Partial("a", 1, 2)) == 'dataclass.Partial(shown="a", note=2)'
    assert Partial("a", 1, 2) == Partial("a", 1, 3) != Partial("a", 2, 3)
    assert hash(Partial("a", 1, 2)) == hash(Partial("a", 5, 6)) != hash(Partial("b", 1, 2))


def test_members_of_the_body_are_kept_and_options_can_be_off():
    @py_class(eq=True, repr=False, match_args=False, unsafe_hash=True)
    class Own(Object):
        n: int

        def __eq__(self, other):
            return "mine"

    assert (Own(1) == Own(2)) == "mine" and hash(Own(1)) == hash(Own(1))
    assert "Own object at 0x" in repr(Own(1)) and not hasattr(Own, "__match_args__")


def test_frozen_forbids_assignment_but_not_replace():
    @py_class(frozen=True, eq=True)
    class Fixed(Object):
        n: int

    @py_class
    class Half(Object):
        a: int = field(frozen=True)
        b: int = 0

    fixed, half = Fixed(1), Half(1)
    half.b = 2
    with pytest.raises(AttributeError):
        fixed.n = 2
    with pytest.raises(AttributeError):
        half.a = 2
    assert {fixed: "found"}[Fixed(1)] == "found"
    assert replace(fixed, n=3).n == 3 and fixed.n == 1
    Half.a.set(half, 4)
    assert astuple(half) == (4, 2)


@py_class("dataclass.Hex")
class Hex(Object):
    n: int = field(default="ff", converter=lambda text: int(text, 16))


def test_a_converter_runs_once_on_each_value_from_python():
    value = Hex("10")
    assert (Hex().n, value.n, replace(value, n="20").n) == (255, 16, 32)
    value.n = "a"
    assert [each.n for each in copies(value)] == [10] * 4
    assert tvm_ffi.get_global_func("ffi.MakeObjectFromPackedArgs")("dataclass.Hex").n == 255
    with pytest.raises(ValueError, match="invalid literal"):
        value.n = "xyz"
    assert value.n == 10


def test_the_standard_field_works():
    @py_class("dataclass.Standard", eq=True)
    class Standard(Object):
        a: list[int] = dataclasses.field(default_factory=lambda: [1], metadata={"unit": "m"})
        b: int = dataclasses.field(default=2, kw_only=True, compare=False, repr=False)

    assert parameters(Standard) == "a=, *b=" and Standard(b=3) == Standard()
    assert repr(Standard()) == "dataclass.Standard(a=[1])"
    assert fields(Standard)[0].metadata == {"unit": "m"}


def test_init_properties_are_computed_before_post_init():
    @py_class("dataclass.Square", eq=True)
    class Square(Object):
        side: int

        @init_property
        def area(self) -> float:
            return self.side**2

        def __post_init__(self):
            self.seen = self.area

    square = Square(3)
    assert square.seen == 9 and type(square.area) is float
    square.area = 1
    assert square == Square(3) and repr(square) == "dataclass.Square(side=3)"
    assert parameters(Square) == "side"


def test_a_written_init_gets_a_blank_object():
    @py_class
    class Polar(Point):
        radius: float
        label: str

        def __init__(self, radius, with_point):
            assert (self.x, self.radius, self.label) == (0, 0.0, None)
            self.radius = radius
            super().__init__(*[radius, 1][: 2 * with_point])

    assert astuple(Polar(3, True)) == (3, 1, 3.0, None)
    assert astuple(Polar(3, False)) == (0, 0, 3.0, None)
    assert parameters(Polar) == "radius, with_point" and parameters(Point) == "x, y="
    assert [each.label for each in copies(Polar(3, True))] == [None] * 4
    with pytest.raises(TypeError, match="missing"):
        Point()


def test_init_false_refuses_only_the_class_itself():
    @py_class(init=False)
    class Base(Object):
        n: int

    @py_class
    class Generated(Base):
        pass

    @py_class
    class Written(Base):
        def __init__(self):
            super().__init__()
            self.n = 2

    assert (Generated(1).n, Written().n) == (1, 2)
    with pytest.raises(TypeError, match="init=False"):
        Base(1)


def test_match_takes_fields_by_position_and_name():
    match Route("a", [Point(1, 2), Point(3)]):
        case Route("a", [Point(x, y), Point(x=last)]):
            assert (x, y, last) == (1, 2, 3)
        case _:
            pytest.fail("no match")


def test_abstract_members_are_enforced_and_a_field_implements_one():
    @py_class
    class Shape(Object, abc.ABC):
        @property
        @abc.abstractmethod
        def area(self): ...

    @py_class
    class Known(Shape):
        area: float

    assert Known(2).area == 2
    with pytest.raises(TypeError, match="abstract"):
        Shape()


def test_a_cached_property_survives_in_cpp_but_not_in_replace():
    @py_class(frozen=True)
    class Lazy(Object):
        n: int

        @functools.cached_property
        def boxed(self):
            return [self.n]

    held = Array([Lazy(1)])
    first = held[0].boxed
    assert held[0].boxed is first and replace(held[0], n=2).boxed == [2]


def test_copies_are_shallow_or_deep_and_keep_sharing():
    point = Point(1)
    route = Route("a", [point, point], {"start": point})
    shallow, *deep = copies(route)
    assert shallow is not route and shallow.stops is route.stops
    for each in deep:
        assert each == route and each.stops[0] is not point
        assert each.stops[0] is each.stops[1] is each.notes["start"]
    route.notes["self"] = route
    again = copy.deepcopy(route)
    assert again.notes["self"] is again


def test_the_functions_describe_and_unpack():
    route = Route("a", [Point(1)], {"k": (Point(2), {3})})
    assert asdict(route) == {
        "name": "a",
        "stops": [{"x": 1, "y": 0}],
        "notes": {"k": [{"x": 2, "y": 0}, {3}]},
    }
    assert asdict(route)["notes"]["k"][1] is not route.notes["k"][1]
    assert asdict(Point(1), dict_factory=list) == [("x", 1), ("y", 0)]
    assert astuple(Route("a", [Point(1)]), tuple_factory=list) == ["a", [[1, 0]], {}]
    assert [(f.name, f.type, f.default) for f in fields(Point(1))] == [
        ("x", int, MISSING),
        ("y", int, 0),
    ]
    assert is_dataclass(Point) and is_dataclass(route) and not is_dataclass(Array([]))
    route.tag = 7
    assert replace(route, name="b").tag == 7
    assert route.__replace__(name="b").stops is route.stops
    with pytest.raises(AttributeError, match="no field 'z'"):
        replace(route, z=1)
    for function in (asdict, astuple, replace, fields):
        with pytest.raises(TypeError, match="got int"):
            function(1)
    with pytest.raises(TypeError, match="the class Point"):
        asdict(Point)


def test_structural_options_bind_variables():
    @py_class(structural_eq="var")
    class Var(Object):
        name: str = field(structural_eq="ignore")

    @py_class
    class Lambda(Object):
        params: tuple[Var, ...] = field(structural_eq="def")
        body: Object

    @py_class(structural_eq=None)
    class Unsupported(Object):
        pass

    x, y = Var("x"), Var("y")
    assert structural_equal(Lambda([x, y], x), Lambda([y, x], y))
    assert structural_hash(Lambda([x, y], x)) == structural_hash(Lambda([y, x], y))
    assert not structural_equal(Lambda([x, y], x), Lambda([x, y], y))
    with pytest.raises(TypeError, match="structural kind"):
        structural_hash(Unsupported())


def test_hooks_take_over_from_the_fields():
    @py_class(eq=True, unsafe_hash=True)
    class Word(Object):
        text: str

        def __ffi_repr__(self, show):
            return f"<{show(self.text)}>"

        def __ffi_eq__(self, other, equal):
            return equal(self.text.lower(), other.text.lower())

        def __ffi_hash__(self, hash_of):
            return hash_of(self.text.lower())

        def __any_hash__(self):
            return len(self.text)

        def __any_equal__(self, other):
            return self.text == other.text

        def __data_to_json__(self):
            return self.text[::-1]

        @staticmethod
        def __data_from_json__(data):
            return Word(data[::-1])

    assert repr(Array([Word("a")])) == '(<"a">,)'
    assert Word("a") == Word("A") and hash(Word("a")) == hash(Word("A"))
    assert Map({Word("a"): 1})[Word("a")] == 1
    assert '"cba"' in tvm_ffi.serialization.to_json_graph_str(Word("abc"))
    assert [each.text for each in copies(Word("abc"))] == ["abc"] * 4


def test_cpp_calls_a_published_method_and_its_override():
    @py_class("dataclass.Scale")
    class Scale(Object):
        factor: int

        @method
        def apply(self, n: int, unit: "NotImported" = None) -> int:  # noqa: F821
            """Multiplies."""
            return self.factor * n

        @tvm_ffi.method
        @staticmethod
        def unit() -> "Scale":
            return Scale(1)

        def private(self): ...

    class Negating(Scale):
        def apply(self, n):
            return -n

    apply = native("method", "dataclass.Scale", "apply")
    assert (apply(Scale(2), 3), apply(Negating(2), 3), Scale(2).apply(n=4)) == (6, -3, 8)
    assert native("method", "dataclass.Scale", "unit")().factor == 1
    first, second = Scale.__tvm_ffi_type_info__.methods
    assert (first.doc, first.is_static, second.is_static) == ("Multiplies.", False, True)
    types = [arg["type"] for arg in json.loads(first.metadata["type_schema"])["args"]]
    assert types == ["int", "dataclass.Scale", "int", "Any"]


def define(body, *bases, **options):
    return py_class(**options)(type("Faulty", bases or (Object,), body))


@pytest.mark.parametrize(
    ("error", "message", "attempt"),
    [
        (ValueError, "needs eq=True", lambda: define({}, order=True)),
        (ValueError, "'graph'", lambda: define({}, structural_eq="graph")),
        (ValueError, "'use'", lambda: field(structural_eq="use")),
        (ValueError, "both", lambda: field(default=1, default_factory=int)),
        (ValueError, "registered already", lambda: py_class("dataclass.Again")(Point)),
        (TypeError, "default_factory .* callable", lambda: field(default_factory=1)),
        (TypeError, "converter .* callable", lambda: field(converter=1)),
        (TypeError, "derive from Object", lambda: define({}, object)),
        (TypeError, "one parent", lambda: define({}, Point, Route)),
        (TypeError, "without an annotation", lambda: define({"x": field()})),
        (TypeError, "__ffi_repr__ must be a function", lambda: define({"__ffi_repr__": 1})),
        (TypeError, "classmethod", lambda: method(classmethod(len))),
        (TypeError, "got a int", lambda: method(1)),
        (TypeError, "got int", lambda: py_class(1)),
    ],
)
def test_a_faulty_definition_says_why(error, message, attempt):
    with pytest.raises(error, match=message):
        attempt()


def test_a_cycle_through_fields_is_collected():
    @py_class
    class Looped(Object):
        callback: Callable | None = None
        items: list[Any] = field(default_factory=list)

        def run(self): ...

    looped = Looped()
    looped.callback = looped.run
    looped.items.append(looped)
    watch = weakref.ref(looped)
    del looped
    gc.collect()
    assert watch() is None


@pytest.mark.unsanitized
def test_memory_stays_flat_over_200_000_objects_with_string_fields():
    grown = run_python(
        """
        import os
        from tvm_ffi import Array
        from tvm_ffi.dataclasses import Object, py_class

        @py_class
        class Record(Object):
            name: str
            alias: str | None

        def resident_after(count):
            for i in range(count):
                record = Record("n" * 200 + str(i), "a" * 200)
                record.name = record.alias
                Array([record])
            with open("/proc/self/statm") as pages:
                return int(pages.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

        before = resident_after(5_000)
        print(resident_after(200_000) - before)
        """
    )
    assert int(grown) < 8 * 200_000
