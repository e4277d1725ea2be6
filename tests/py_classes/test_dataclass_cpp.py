"""Dataclasses and C++ classes: c_class, and py_class subclasses that add native fields."""

import copy
import gc
import inspect

import pytest

import tvm_ffi
from support.dataclasses import copies, load_types, native
from support.native import build_library
from tvm_ffi import Array, Object
from tvm_ffi.dataclasses import (
    asdict,
    astuple,
    c_class,
    field,
    fields,
    init_property,
    py_class,
    replace,
)


class ItemFields:
    weight: int
    label: str
    from_: int
    tags: Array[int]
    serial: int


def bind(key, *bases, annotations=(), options=(), **body):
    load_types()
    body["__annotations__"] = dict.fromkeys(annotations, int)
    return c_class(key, **dict(options))(type(key[3:], (*bases, Object), body))


@pytest.fixture
def Item():
    return bind("dc.Item", ItemFields, options={"eq": True, "order": True, "unsafe_hash": True})


@pytest.fixture
def Span():
    return bind("dc.Span", annotations=["begin", "end"])


@pytest.fixture
def Cost():
    return bind("dc.Cost", annotations=["rate"])


def names(cls):
    return list(inspect.signature(cls).parameters)


def test_c_class_takes_defaults_and_flags_from_cpp(Item):
    item = Item("a", from_=3)
    assert asdict(item) == {"weight": 1, "label": "a", "from": 3, "tags": [7], "serial": 42}
    assert names(Item) == ["label", "weight", "tags", "from_"]
    assert Item.__match_args__ == ("weight", "label", "tags")
    assert repr(item) == 'dc.Item(weight=1, label="a", from=3, serial=42)'
    weight, _, origin, tags, serial = fields(Item)
    assert (weight.default, weight.doc, origin.kw_only) == (1, "In grams.", True)
    assert list(tags.default_factory()) == [7] and not tags.compare
    assert serial.frozen and not serial.init


def test_c_class_compares_hashes_and_copies(Item):
    assert Item("a", tags=[1]) == Item("a", tags=[2]) < Item("b")
    assert hash(Item("a", tags=[1])) == hash(Item("a"))
    assert copies(Item("a", 2)) == [Item("a", 2)] * 4
    assert astuple(replace(Item("a"), serial=1, from_=2)) == (1, "a", 2, [7], 1)


def test_a_frozen_c_class_is_frozen_until_it_is_bound_again():
    item = bind("dc.Item", ItemFields, options={"frozen": True})("a")
    for name in ("weight", "from", "from_"):
        with pytest.raises(AttributeError):
            setattr(item, name, 2)
    item = bind("dc.Item", ItemFields)("a")
    item.weight = 2
    assert item.weight == 2


def test_the_body_of_a_c_class_adds_converters_but_no_defaults():
    Item = bind(
        "dc.Item",
        ItemFields,
        weight=field(default=9, frozen=True),
        label=field(converter=str.upper),
        serial=init_property(lambda self: len(self.label)),
    )
    item = Item("abc")
    assert astuple(item) == (1, "ABC", 0, [7], 3)
    item.label = "d"
    assert item.label == "D"
    with pytest.raises(AttributeError):
        item.weight = 2
    Span = bind("dc.Span", annotations=["begin", "end"], begin=field(converter=int))
    assert astuple(Span("2", count=3)) == (2, 5)


def test_c_class_reports_what_does_not_match():
    with pytest.warns(UserWarning, match="does not annotate .*: end"):
        bind("dc.Span", annotations=["begin"])
    with pytest.raises(TypeError, match=r"Span\.stop is not a field"):
        bind("dc.Span", annotations=["begin", "end"], stop=field())
    with pytest.raises(ValueError, match=r"dc\.Absent"):
        bind("dc.Absent")
    with pytest.raises(TypeError, match="init=False"):
        bind("dc.Span", annotations=["begin", "end"], options={"init": False})(1, 2)


def test_a_subclass_takes_the_fields_of_an_automatic_constructor(Item):
    @py_class(eq=True)
    class Parcel(Item):
        address: str

    parcel = Parcel("a", "a street with a long name", 5, from_=2)
    assert astuple(parcel) == (5, "a", 2, [7], 42, "a street with a long name")
    assert copies(parcel) == [parcel] * 4


def test_a_subclass_runs_the_cpp_constructor(Span):
    @py_class
    class Named(Span):
        name: str

    @py_class
    class Coloured(Named):
        colour: int = 3

    assert names(Coloured) == ["begin", "name", "count", "colour"]
    assert astuple(Named(10, "a", count=5)) == (10, 15, "a")
    assert astuple(copy.deepcopy(Coloured(10, "a"))) == (10, 11, "a", 3)
    with pytest.raises(TypeError, match="int"):
        Named("ten", "a")


def test_unnamed_parameters_are_named_after_the_fields():
    @py_class
    class Padded(bind("dc.Unnamed", annotations=["size"])):
        pad: int

    assert astuple(Padded(pad=1, size=2)) == (2, 1)


def test_overloaded_constructors_get_all_arguments_but_the_fields(Cost):
    @py_class
    class Taxed(Cost):
        tax: float = 0.5

    made = [Taxed(), Taxed(3), Taxed(rate=4, tax=1)]
    assert [astuple(each) for each in made] == [(1, 0.5), (3, 0.5), (4, 1.0)]


def test_super_init_runs_the_cpp_constructor(Span):
    @py_class
    class Word(Span):
        text: str

        def __init__(self, at, text):
            super().__init__(at, count=len(text))
            self.text = text

    @py_class
    class Shout(Word):
        def __init__(self, text):
            super().__init__(0, text.upper())

    assert astuple(Word(3, "four")) == (3, 7, "four")
    assert astuple(Array([Shout("hi")])[0]) == (0, 2, "HI")


def test_fields_set_before_an_automatic_super_init_are_kept(Item):
    @py_class
    class Early(Item):
        note: str

        def __init__(self):
            self.note = "first"
            super().__init__("label", weight=2)

    assert astuple(Early()) == (2, "label", 0, [7], 42, "first")


def test_skipping_the_cpp_constructor_raises(Span):
    @py_class
    class Forgetful(Span):
        def __init__(self):
            pass

    with pytest.raises(TypeError, match=r"must call super\(\).__init__"):
        Forgetful()


def test_a_virtual_call_reaches_the_override_from_any_thread_and_in_copies(Cost):
    @py_class
    class Surcharged(Cost):
        extra: float

        def of(self, n):
            if n < 0:
                raise LookupError(n)
            return super().of(n) + self.extra

    held = Array([Surcharged(3, extra=0.5)])
    for cost in (held[0], *copies(held[0])):
        assert native("cost", cost, 2) == native("cost_on_thread", cost, 2) == 6.5
        assert cost.unit() == "a text too long to be stored inline"
    assert native("cost", replace(held[0], extra=1), 2) == 7
    with pytest.raises(LookupError):
        native("cost", held[0], -1)


def test_the_cpp_part_and_the_added_fields_are_freed_together(Cost, Item):
    @py_class
    class Owner(Cost):
        item: Object | None

    gc.collect()
    before = native("live")
    owner = Owner(item=Item("a"))
    assert native("live") == before + 2
    del owner
    assert native("live") == before
    looped = Owner(item=None)
    looped.item = looped
    del looped
    gc.collect()
    assert native("live") == before


def test_a_class_that_cannot_be_extended_says_why():
    for base, reason in ((bind("dc.Sealed"), "final"), (Array, "built in")):
        with pytest.raises(TypeError, match=reason):
            py_class(type("Extended", (base,), {}))


def test_classes_built_with_the_references_headers_are_bound_and_extended_if_safe():
    tvm_ffi.load_module(build_library("py_classes/dataclass_foreign.cc", headers="reference"))

    @c_class("foreign.Record", eq=True)
    class Record(Object):
        count: int
        name: str = field(converter=str)

    @c_class("foreign.Marker")
    class Marker(Object):
        pass

    @py_class(eq=True)
    class Marked(Marker):
        record: Record

    marked = Marked(Record(7))
    assert astuple(marked) == ((3, "7"),) and copies(marked) == [marked] * 4
    with pytest.raises(TypeError, match="Tether's headers"):
        py_class(type("Extended", (Record,), {}))
