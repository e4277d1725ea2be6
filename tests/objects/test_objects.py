"""Native classes as Python classes: members, registration, subclasses and overrides."""

import abc
import functools
import inspect

import pytest

import tvm_ffi
from support.native import build_library
from support.process import run_python
from support.samples import load_objects


def test_fields_are_attributes(objects):
    pair = objects.Pair(1, 2)
    values = {"a": 2**40, "narrow": -5, "ratio": 1.5, "flag": True, "label": "a longer string"}
    for name, value in values.items():
        setattr(pair, name, value)
        assert getattr(pair, name) == value
        assert type(getattr(pair, name)) is type(value)
    pair.ratio, pair.payload = 2, [1, "x"]
    assert (pair.ratio, pair.payload, pair.next) == (2.0, [1, "x"], None)
    assert repr(pair).startswith(f"{objects.prefix}.Pair(a=1099511627776, b=2,")
    assert objects.Pair.a.__doc__ == "The first number."


def test_a_field_refuses_what_it_cannot_hold(objects):
    pair = objects.Pair(1, 2)
    with pytest.raises(TypeError, match=r"Pair\.a`.*str"):
        pair.a = "one"
    with pytest.raises(OverflowError, match=r"Pair\.a`"):
        pair.a = 2**63
    with pytest.raises(AttributeError, match=r"read-only field .*Pair\.b"):
        pair.b = 3
    with pytest.raises(AttributeError, match="delete"):
        del pair.a
    objects.Pair.b.set(pair, 3)
    assert (pair.a, pair.b) == (1, 3)


def test_a_narrow_field_refuses_a_wide_number():
    with pytest.raises(OverflowError, match=r"Pair\.narrow`"):
        load_objects().Pair(1, 2).narrow = 2**31


def test_a_small_standard_container_is_not_taken_for_a_reference(objects):
    window = objects.library.make_window()
    assert window.extent == [3, 5] and repr(window).endswith("Window(extent=(3, 5))")


def test_a_class_that_constructs_itself_without_end_raises():
    class Endless(tvm_ffi.Object):
        pass

    Endless.__init__ = Endless
    with pytest.raises(RecursionError):
        Endless()


def test_methods_bind_as_pythons_do(objects):
    pair = objects.Pair(1, 2)
    bound = pair.sum
    assert (pair.sum(), bound(), objects.Pair.sum(pair), bound.__name__) == (3, 3, 3, "sum")
    assert type(pair.origin()) is type(objects.Pair.origin()) is objects.Pair
    with pytest.raises(TypeError):
        objects.Pair.sum(5)


def test_a_childs_method_hides_its_parents(objects):
    triple = objects.Triple(1, 2, 3)
    assert (triple.sum(), objects.Pair.sum(triple), triple.a) == (6, 3, 1)


def test_an_empty_wrapper_raises_on_any_use(objects, our_calls):
    class Forgetful(objects.Pair):
        def __init__(self):
            pass

    moved = objects.Pair(1, 2)
    our_calls.consume(moved._move())
    for empty in (Forgetful(), objects.Pair.__new__(objects.Pair), moved):
        uses = [empty.sum, functools.partial(getattr, empty, "label")]
        uses += [functools.partial(use, empty) for use in (our_calls.echo, objects.Pair.a.get)]
        uses += [functools.partial(setattr, empty, "a", 1), lambda e=empty: tvm_ffi.List([e])]
        for use in uses:
            with pytest.raises(ValueError, match="is empty"):
                use()
        assert repr(empty).endswith("(chandle=None)")


def test_a_member_on_the_wrong_class_raises(objects):
    class Thief(tvm_ffi.List):
        a, sum = objects.Pair.a, objects.Pair.sum

    disguised = objects.Pair(1, 2)
    disguised.__class__ = Thief
    for use in (lambda: Thief().a, Thief().sum, lambda: objects.Pair.a.get(1), disguised.pop):
        with pytest.raises(TypeError):
            use()
    with pytest.raises(TypeError, match="cannot make"):
        objects.Pair.__init__(objects.Triple(1, 2, 3), 1, 2)


def test_a_subclass_is_built_by_the_cpp_constructor(objects):
    class Named(objects.Pair):
        def __init__(self, name, *, b=0):
            super().__init__(len(name), b)
            self.name = name

        def __post_init__(self):
            self.a *= 10

        @functools.cached_property
        def double(self):
            return 2 * self.sum()

    named = Named("abc", b=1)
    assert (named.name, named.double, vars(named)["double"]) == ("abc", 62, 62)


def test_a_subclass_can_be_abstract_or_define_equality(objects):
    class Shape(objects.Pair, abc.ABC):
        @abc.abstractmethod
        def area(self): ...

        def __eq__(self, other):
            return self.a == other.a

    class Square(Shape):
        def area(self):
            return self.a**2

    with pytest.raises(TypeError, match=r"abstract class Shape.*area"):
        Shape(1, 2)
    assert Square(3, 0).area() == 9
    assert (Square(3, 0) != Square(3, 1)) is False


def test_an_object_in_use_cannot_be_pulled_from_under_its_call(objects, our_calls):
    pair = objects.Pair(1, 2)

    def meddle():
        with pytest.raises(RuntimeError, match="a running call is using it"):
            pair.__init__(5, 6)
        return our_calls.consume(pair._move())

    pair.callback = meddle
    assert (pair.run(), pair.a) == (2, 1)
    pair.__init__(5, 6)
    assert (pair.a, pair.callback) == (5, None)


def test_cpp_reaches_a_python_override_from_any_thread():
    base = load_objects().Cost

    class Dearer(base):
        def of(self, n):
            return super().of(n) + (self.twice(n - 1) if n > 5 else 100)

    class Plain(base):
        pass

    assert (Dearer(2).twice(1), Dearer(scale=3).on_thread(1), Dearer().of(6)) == (204, 103, 216)
    assert (base.of(Dearer(2), 1), Plain(2).twice(1), base(2).twice(1)) == (2, 4, 4)
    assert tvm_ffi.Array([Dearer()])[0].twice(0) == 200
    assert list(inspect.signature(base).parameters) == ["scale"]


def test_an_overrides_exception_and_wrong_result_come_back():
    exception = LookupError("mine")

    class Failing(load_objects().Cost):
        def of(self, n):
            if n:
                raise exception
            return "free"

    with pytest.raises(LookupError) as caught:
        Failing().twice(1)
    assert caught.value is exception
    with pytest.raises(TypeError, match=r"must return `float`, but .* `ffi\.String`"):
        Failing().twice(0)


def test_a_class_registered_late_replaces_the_fallback(objects):
    old = objects.library.make_later()
    cls = type(old)
    assert (cls.__name__, cls.__module__, old.value) == ("Later", objects.prefix, 7)

    @tvm_ffi.register_object(f"{objects.prefix}.Late")
    class Late(tvm_ffi.Object):
        def doubled(self):
            return 2 * self.value

    assert isinstance(old, Late) and old.doubled() == 14

    @tvm_ffi.register_object(f"{objects.prefix}.Later")
    class Later(tvm_ffi.Object):
        __slots__ = ("__dict__", "__weakref__")

    assert type(old) is type(objects.library.make_later()) is Later
    assert old.value == 7


def test_register_object_refuses_what_it_cannot_bind(monkeypatch):
    class Unknown(tvm_ffi.Object):
        pass

    with pytest.raises(ValueError, match="'Unknown'"):
        tvm_ffi.register_object(Unknown)
    with pytest.raises(TypeError, match=r"derive from tvm_ffi\.Tensor"):
        tvm_ffi.register_object("ffi.Tensor")(Unknown)
    monkeypatch.setattr(tvm_ffi.registry, "_SKIP_UNKNOWN_OBJECTS", True)
    assert tvm_ffi.register_object(Unknown) is Unknown


def test_a_client_can_replace_the_builtin_classes():
    code = """
        import sys, tvm_ffi
        @tvm_ffi.register_object("ffi.Module")
        class Module(tvm_ffi.Module):
            __slots__ = ("__dict__", "extra")
        @tvm_ffi.register_object("ffi.Tensor")
        class Tensor(tvm_ffi.Tensor): ...
        class Device(tvm_ffi.Device): ...
        tvm_ffi.core._set_class_device(Device)
        module = tvm_ffi.load_module(sys.argv[1])
        tensor = module.echo(memoryview(bytearray(3)))
        print(*(type(each).__module__ for each in (module, tensor, tensor.device)))
    """
    assert run_python(code, build_library("libs/calls.cc")).split() == ["__main__"] * 3
