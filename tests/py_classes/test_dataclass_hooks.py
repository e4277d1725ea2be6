"""Type attributes, field hooks and markers, and the names that later clients use."""

import copy
import importlib
from typing import Any

import pytest

import tvm_ffi
from tvm_ffi import Object, core
from tvm_ffi.dataclasses import KW_ONLY, field, fields, gen_abi_cpp, py_class
from tvm_ffi.structural import structural_equal


def attribute(cls, name):
    return core._lookup_type_attr(cls.__tvm_ffi_type_info__.type_index, name)


def on_fields(function):
    function.__ffi_on_fields_resolved__ = True
    return function


def test_listed_names_become_type_attributes_and_are_inherited_on_request():
    @py_class
    class Base(Object):
        __ffi_type_attr_names__ = ("own",)
        __ffi_inherit_type_attrs__ = ("handed_down", "__s_hash__")
        own, handed_down = 1, "base"

        def __s_hash__(self, seed, fn):
            return 7

    @py_class
    class Child(Base):
        pass

    @py_class
    class Stop(Child):
        own, handed_down = 2, None

    @py_class
    class Beyond(Stop):
        pass

    classes = (Base, Child, Stop, Beyond)
    assert [attribute(cls, "own") for cls in classes] == [1, None, 2, None]
    assert [attribute(cls, "handed_down") for cls in classes] == ["base", "base", None, None]
    assert attribute(Beyond, "__s_hash__")(Beyond(), 0, None) == 7
    assert attribute(Base, "__ffi_type_final__") is False


@pytest.mark.parametrize("setting", ["type_attr_names", "inherit_type_attrs", "field_markers"])
def test_a_setting_must_be_a_tuple_or_list(setting):
    with pytest.raises(TypeError, match=f"__ffi_{setting}__ must be a tuple or list"):
        py_class(type("Wrong", (Object,), {f"__ffi_{setting}__": "name"}))


def test_hooks_edit_fields_options_and_the_class_bases_first():
    seen = []

    class Dialect:
        @on_fields
        def first(info, own):
            seen.append(("first", info.type_cls.__name__, [each.name for each in own]))
            for each in own:
                if each.extra_kwargs.pop("loose", False):
                    each.structural_eq, each.default = "ignore", 5

    @py_class
    class Node(Dialect, Object):
        a: int
        b: int = field(loose=True)

        @on_fields
        def second(info, own):
            seen.append("second")
            info._decorator_args.update(eq=True, frozen=True)
            info.type_cls.__ffi_repr__ = lambda self, fn: "hooked"

    assert seen == [("first", "Node", ["a", "b"]), "second"]
    assert Node(1).b == 5 and structural_equal(Node(1, 2), Node(1, 3)) and Node(1) == Node(1)
    assert repr(Node(1)) == "hooked"
    with pytest.raises(AttributeError):
        Node(1).a = 2


def test_a_static_method_is_a_hook_wherever_its_mark_is():
    seen = []

    @py_class
    class Node(Object):
        inner = staticmethod(on_fields(lambda info, own: seen.append("inner")))
        outer = on_fields(staticmethod(lambda info, own: seen.append("outer")))

    assert seen == ["inner", "outer"]


@pytest.mark.parametrize("number", [2**63, 2**64 - 1, 3**90, -(3**90)])
def test_only_the_low_64_bits_of_a_hooks_hash_count(number):
    @py_class(unsafe_hash=True)
    class Node(Object):
        number: Any

        def __any_hash__(self):
            return self.number

        def __any_equal__(self, other):
            return (self.number - other.number) % 2**64 == 0

        def __ffi_hash__(self, fn):
            return self.number

        def __s_hash__(self, seed, fold):
            return fold(1, self.number, 0) + 2**64

    low = (number + 2**63) % 2**64 - 2**63
    assert tvm_ffi.Map({Node(number + n): n for n in range(20)})[Node(low)] == 0
    assert hash(Node(number)) == hash(Node(low)) != hash(Node(number + 1))
    hashes = [tvm_ffi.structural_hash(Node(each)) for each in (number, low, number + 1)]
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_hook_waits_for_names_and_can_change_the_structural_kind():
    seen = []

    @py_class
    class Early(Object):
        other: "Late | None" = None

        @on_fields
        def hook(info, own):
            seen.append(own[0].type)
            info._decorator_args["structural_eq"] = "singleton"

    assert not seen

    @py_class
    class Late(Object):
        pass

    assert seen == [Late | None] and not structural_equal(Early(), Early())


def test_markers_give_their_positions():
    class Operands:
        pass

    @py_class
    class Base(Object):
        __ffi_field_markers__ = (Operands,)
        a: int
        _here: Operands
        b: int

    @py_class
    class Child(Base):
        c: int
        _there: "Operands"

    assert [each.name for each in fields(Child)] == ["a", "b", "c"]
    assert Child.__tvm_ffi_type_info__._decorator_args["field_markers"] == (
        (Operands, Base, "_here", 1),
        (Operands, Child, "_there", 3),
    )


@pytest.mark.parametrize("hooks", [{}, {"hook": on_fields(lambda info, own: None)}])
def test_an_option_that_no_hook_takes_is_refused(hooks):
    body = {"__annotations__": {"a": int}, "a": field(colour=1), **hooks}
    with pytest.raises(TypeError, match=r"Odd\.a has unrecognized field options: colour"):
        py_class(type("Odd", (Object,), body))


def test_a_mixin_lends_its_marker_and_copies_of_its_fields():
    class Mixin:
        a: int = field(default=0, metadata={"unit": "m"})
        _: KW_ONLY

    @py_class
    class One(Mixin, Object):
        b: int = 1

    @py_class
    class Two(Mixin, Object):
        pass

    assert [each.kw_only for each in fields(One)] == [False, True]
    fields(One)[0].metadata["unit"] = "km"
    copy.copy(fields(Two)[0]).metadata.clear()
    assert fields(Two)[0].metadata == {"unit": "m"}


@pytest.mark.parametrize(
    ("new", "old"), [("def-pattern", "def"), ("def-simple", "def-non-recursive")]
)
def test_regions_have_two_names(new, old):
    @py_class
    class Let(Object):
        a: Object = field(structural_eq=new)
        b: Object = field(structural_eq=old)

    assert Let.a.flags == Let.b.flags != core.FieldFlag.WRITABLE


@pytest.mark.parametrize("name", ["py_class", "c_class", "field", "gen_abi_cpp"])
def test_a_function_can_be_imported_from_its_namesake_module(name):
    module = importlib.import_module(f"tvm_ffi.dataclasses.{name}")
    assert getattr(module, name) is getattr(tvm_ffi.dataclasses, name)
    assert getattr(tvm_ffi.dataclasses, name).__name__ == name


def test_a_built_in_type_needs_no_mirror():
    assert "struct" not in gen_abi_cpp("ffi.Function")
    with pytest.raises(ValueError, match="No registered object type"):
        gen_abi_cpp("int")
