"""Enums whose members are native objects, shared with C++ through the type's EnumState."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from types import DynamicClassAttribute
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar, get_args

from .. import core
from .._reflection import enum_payload, find_type, is_enum, own_info
from ..container import Dict, List
from ..core import MISSING, Object, ObjectMeta, TypeInfo, _initialize, _new_object
from ..registry import register_object
from . import _c_class, _init
from ._field import init_property
from ._members import Options
from ._py_class import Definition, complete
from ._scope import Scope, Unresolved, annotations_of
from ._valued import LikeAnInt, LikeItsValue

_E = TypeVar("_E")

_STATE = "__ffi_enum__"
# The class attribute that holds the members by the names in the body, aliases included.
_MEMBERS = "__tvm_ffi_members__"
_INDEX_FIELDS = tuple(core._lookup_type_info("ffi.Enum").fields)
# The members that Python has added, by handle. A definition that runs again owns them.
_added: set[int] = set()


@register_object("ffi.EnumState")
class EnumState(Object):
    """One enum's members: `entries` in order, `indexes` by name or number, and their `attrs`."""

    entries: List[Any]
    indexes: Dict[int | str, Any]
    attrs: Dict[str, Dict[Any, Any]]

    if TYPE_CHECKING:

        def __init__(self, entries: Any, indexes: Any, attrs: Any) -> None: ...


class _Entry(NamedTuple):
    args: tuple[Any, ...]
    fields: dict[str, Any]


def entry(*args: Any, **fields: Any) -> Any:
    """Declare a member with values for its fields. That of an IntEnum or StrEnum takes `value`."""
    return _Entry(args, fields)


def auto() -> Any:
    """Declare a member that needs no values."""
    return _Entry((), {})


def _state_of(cls: EnumMeta) -> EnumState:
    info = own_info(cls)
    state: EnumState | None = core._lookup_type_attr(info.type_index, _STATE) if info else None
    older = _older_entries(info) if info and not info.is_host else None
    if state is None:
        state = EnumState(List(), Dict(), Dict())
        if info and older is not None:
            core._register_attr(info.type_index, _STATE, state)
    if info and older is not None and len(older) != len(state.entries):
        _take_older_members(info, older, state)
    return state


def _older_entries(info: TypeInfo) -> Dict[str, Any] | None:
    """The members by name, where a library built with the headers of 0.1.11 or 0.1.12 has them."""
    entries: Dict[str, Any] | None = core._lookup_type_attr(info.type_index, "__ffi_enum_entries__")
    return entries


def _take_older_members(info: TypeInfo, older: Dict[str, Any], state: EnumState) -> None:
    columns = core._lookup_type_attr(info.type_index, "__ffi_enum_attrs__") or {}
    for name, member in older.items():
        if name not in state.indexes:
            _enter(state, member)
            for attribute, values in columns.items():
                if member._int_index < len(values) and values[member._int_index] is not None:
                    state.attrs.setdefault(attribute, Dict())[member] = values[member._int_index]


def _enter(state: EnumState, member: Any) -> None:
    state.entries.append(member)
    state.indexes[member._int_index] = state.indexes[member._str_index] = member


def _lasting_state_of(cls: EnumMeta) -> EnumState:
    info = own_info(cls)
    if info is None:
        raise TypeError(f"{cls.__qualname__} has no type_key, so it can only be a base of enums")
    if core._lookup_type_attr(info.type_index, _STATE) is None:
        core._register_attr(info.type_index, _STATE, _state_of(cls))
    return _state_of(cls)


def _new_member(cls: EnumMeta, number: int, text: str) -> Any:
    member = _new_object(cls)
    _initialize(member, _INDEX_FIELDS, number, text)
    return member


def blank_member(cls: EnumMeta, number: int, text: str) -> Any:
    """Add a member whose fields are still to be set."""
    _enter(_lasting_state_of(cls), member := _new_member(cls, number, text))
    return member


def _find(cls: EnumMeta, index: Any) -> Any:
    """The member, or None."""
    if isinstance(index, cls):
        return index
    return _state_of(cls).indexes.get(index)


class EnumAttrMap:
    """One attribute of an enum's members, kept where C++ sees it too."""

    def __init__(self, enum_cls: EnumMeta, name: str, *, default: Any = MISSING) -> None:
        self._cls, self._default, self.name = enum_cls, default, name
        columns = _lasting_state_of(enum_cls).attrs
        if name not in columns:
            columns[name] = Dict()
        self._column = columns[name]

    def _checked(self, member: object) -> object:
        if not isinstance(member, self._cls):
            raise TypeError(
                f"The attribute {self.name!r} belongs to members of {self._cls.__qualname__}, "
                f"got {type(member).__name__}"
            )
        return member

    def __getitem__(self, member: object) -> Any:
        value = self._column.get(self._checked(member), self._default)
        if value is MISSING:
            raise KeyError(f"{member!r} has no attribute {self.name!r}")
        return value

    def __setitem__(self, member: object, value: Any) -> None:
        self._column[self._checked(member)] = value

    def __contains__(self, member: object) -> bool:
        return isinstance(member, self._cls) and member in self._column

    def get(self, variant: object, default: Any = None) -> Any:
        """The value that was set for the member, or else `default`."""
        return self._column.get(variant, default) if isinstance(variant, self._cls) else default


class EnumMeta(ObjectMeta):
    """Defines an enum from its class statement, and makes the class a collection of members."""

    def __new__(
        mcs,
        name: str,
        bases: tuple[type, ...],
        namespace: dict[str, Any],
        *,
        type_key: str | None = None,
        frozen: bool = True,
        init: bool = True,
        repr: bool = True,
        **others: Any,
    ) -> EnumMeta:
        cls: EnumMeta = super().__new__(mcs, name, bases, namespace, **others)
        if type_key is not None:
            _define(cls, type_key, Options(frozen, init, None if repr else False))
        elif any(isinstance(value, _Entry) for value in namespace.values()):
            raise TypeError(f"{name} has members, so its class statement needs a type_key")
        return cls

    def __init__(cls, name: str, bases: tuple[type, ...], namespace: Any, **_options: Any) -> None:
        super().__init__(name, bases, namespace)

    def __call__(cls: type[_E], index: object) -> _E:
        """The member with that number or name."""
        member: _E | None = _find(cls, index)  # type: ignore[arg-type]
        if member is None:
            raise ValueError(f"{index!r} is not a member of {cls.__qualname__}")
        return member

    def get(cls: type[_E], index: object) -> _E:
        """The member with that number or name. KeyError if there is none."""
        member: _E | None = _find(cls, index)  # type: ignore[arg-type]
        if member is None:
            raise KeyError(f"{index!r} is not a member of {cls.__qualname__}")
        return member

    __getitem__ = get

    def __iter__(cls: type[_E]) -> Iterator[_E]:
        """The members in the order of their registration."""
        return iter(list(_state_of(cls).entries))  # type: ignore[arg-type]

    all_entries = __iter__

    def __reversed__(cls: type[_E]) -> Iterator[_E]:
        return reversed(list(_state_of(cls).entries))  # type: ignore[arg-type]

    def __len__(cls) -> int:
        return len(_state_of(cls).entries)

    def __bool__(cls) -> bool:
        return True

    def __contains__(cls, index: object) -> bool:
        return _find(cls, index) is not None

    # A checker that saw this would accept any name as a member.
    if not TYPE_CHECKING:

        def __getattr__(cls, name: str) -> Any:
            # C++ can have members that the body does not mention, and can add more at any time.
            member = None
            if not name.startswith("_"):
                declared = vars(cls).get(_MEMBERS, {})
                member = declared[name] if name in declared else _find(cls, name)
            if member is None:
                raise AttributeError(f"{cls.__qualname__} has no member or attribute {name!r}")
            return member

    def __setattr__(cls, name: str, value: Any) -> None:
        if vars(cls).get(_MEMBERS, {}).get(name, value) is not value:
            raise AttributeError(f"{cls.__qualname__}.{name} is a member, and cannot be assigned")
        super().__setattr__(name, value)

    def def_attr(cls, name: str, *, default: Any = MISSING) -> EnumAttrMap:
        """The attribute of that name, which is created if need be."""
        return EnumAttrMap(cls, name, default=default)

    @property
    def attr_dict(cls) -> Dict[str, Dict[Any, Any]]:
        """Every attribute by its name, then by member."""
        return _lasting_state_of(cls).attrs


@register_object("ffi.Enum", init=False)
class Enum(Object, metaclass=EnumMeta):
    """`class E(Enum, type_key=...)` binds the C++ enum with that key, or else defines one.

    Annotations are fields of each member. Members are declared with `entry(...)`, `auto()` or a
    bare `ClassVar[E]` annotation.
    """

    _int_index: int
    _str_index: str
    if TYPE_CHECKING:
        __match_args__: ClassVar[tuple[str, ...]]

        def __replace__(self, /, **changes: object) -> Enum: ...

    # These give way on the class to members that are called "name" and "value".
    @DynamicClassAttribute
    def name(self) -> str:
        """The string by which the member is found."""
        return self._str_index

    @DynamicClassAttribute
    def value(self) -> Any:
        """The number by which the member is found."""
        return self._int_index


@register_object("ffi.IntEnum", init=False)
class IntEnum(LikeAnInt, Enum):
    """An enum whose members are declared by an integer `value`, and behave as that does."""

    value: int


@register_object("ffi.StrEnum", init=False)
class StrEnum(LikeItsValue, Enum):
    """An enum whose members are declared by a string `value`, and compare as that does."""

    value: str


def _names_an_enum(scope: Scope, class_var: Any) -> bool:
    try:
        args = get_args(scope.evaluate(class_var))
        return not args or isinstance(scope.evaluate(args[0]), EnumMeta)
    except (Unresolved, TypeError):
        return False


def _declarations(scope: Scope, payload: type | None) -> dict[str, _Entry | None]:
    """The members that the body declares. The bare ones, which are None, come first."""
    body, annotations = vars(scope.cls), annotations_of(scope.cls)
    if payload and ("value" in annotations or "value" in body):
        raise TypeError(f"{scope.cls.__qualname__} cannot declare `value`: every member has one")
    class_vars = [name for name, each in annotations.items() if scope.marker(each) is ClassVar]
    found: dict[str, _Entry | None] = {
        name: None
        for name in class_vars
        if name not in body and _names_an_enum(scope, annotations[name])
    }
    for name, value in body.items():
        if isinstance(value, _Entry):
            found[name] = value
        elif payload is None or callable(value) or hasattr(value, "__get__"):
            continue
        elif name in annotations:
            if name in class_vars and type(value) is payload:
                found[name] = _Entry((), {"value": value})
        elif not isinstance(value, init_property):
            found[name] = _Entry((), {"value": value})
    found = {name: each for name, each in found.items() if not name.startswith("_")}
    for name, each in found.items():
        if payload and each is not None and type(each.fields.get("value")) is not payload:
            raise TypeError(
                f"{scope.cls.__qualname__}.{name} needs a value of type {payload.__name__}: "
                "assign one, or entry(value=...)"
            )
    return found


class _Builder:
    """Adds the members of one class statement."""

    def __init__(self, cls: EnumMeta, info: TypeInfo, init: _init.Init | None) -> None:
        self._cls, self._info, self._init = cls, info, init
        self._payload, self._state = enum_payload(info), _lasting_state_of(cls)
        self._declared: set[int] = set()

    def bare(self, name: str) -> Any:
        if name in self._state.indexes:
            return self._state.indexes[name]
        if not self._info.is_host:
            raise RuntimeError(f"The C++ enum {self._info.type_key} has no member {name!r}")
        if self._payload is int:
            raise TypeError(f"{self._cls.__qualname__}.{name} needs a value of type int")
        return self._add(name, len(self._state.entries), name, _Entry((), {}))

    def declared(self, name: str, given: _Entry) -> Any:
        fields = dict(given.fields)
        number = fields.pop("value") if self._payload is int else len(self._state.entries)
        text = fields.pop("value") if self._payload is str else name
        given = _Entry(given.args, fields)
        member = self._state.indexes.get(number if self._payload is int else text)
        if member is None:
            return self._add(name, number, text, given)
        if self._state.indexes.get(name, member) is not member and self._payload is int:
            raise self._clash(name, name)
        is_alias = member._str_index != text or member.__chandle__() in self._declared
        if member.__chandle__() in _added and not is_alias:
            self._fill(name, member, given)
        elif given.args or given.fields:
            raise self._clash(name, number if self._payload is int else text)
        return member

    def _clash(self, name: str, index: int | str) -> ValueError:
        return ValueError(
            f"{self._cls.__qualname__}.{name} clashes with {self._state.indexes[index]!r}, "
            f"which has the index {index!r}"
        )

    def _add(self, name: str, number: int, text: str, given: _Entry) -> Any:
        for index in (number, text):
            if index in self._state.indexes:
                raise self._clash(name, index)
        member = _new_member(self._cls, number, text)
        self._fill(name, member, given)
        _enter(self._state, member)
        if (older := _older_entries(self._info)) is not None:
            older[text] = member
        _added.add(member.__chandle__())
        return member

    def _fill(self, name: str, member: Any, given: _Entry) -> None:
        self._declared.add(member.__chandle__())
        try:
            if self._init is not None:
                self._init(member, *given.args, **given.fields)
            elif given.args or given.fields:
                raise TypeError("an enum with init=False takes no values for fields")
        except TypeError as error:
            raise TypeError(f"{self._cls.__qualname__}.{name}: {error}") from error


def _define(cls: Any, key: str, options: Options) -> None:
    scope, native = Scope(cls), find_type(key)
    payload = enum_payload(cls.__tvm_ffi_type_info__)
    declarations = _declarations(scope, payload)
    for name in declarations.keys() & vars(cls).keys():
        delattr(cls, name)
    init = vars(cls).get("__init__")
    if native is None or native.is_host:
        indices = [
            (name, each and (payload and each.fields["value"], len(each.args), [*each.fields]))
            for name, each in declarations.items()
        ]
        Definition(scope, key, options, "singleton", skipped=declarations, variant=indices).begin()
        if declarations:
            complete(cls)
        init = cls.__init__ if options.init or init else None
    else:
        if not is_enum(native) or enum_payload(native) is not payload:
            parents = " < ".join(each.type_key for each in native.lineage)
            raise TypeError(f"The bases of {cls.__qualname__} do not match {parents}")
        fields = _c_class.bind(scope, native, options._replace(init=False))
        if options.init and init is None:
            init = _init.InitPlan(fields, None).function(cls)
    for member in cls:
        member.__class__ = cls  # An earlier run of the definition may have wrapped it.

    builder = _Builder(cls, cls.__tvm_ffi_type_info__, init)
    members = {}
    for name, given in declarations.items():
        shadowed = inspect.getattr_static(cls, name, None)
        if isinstance(shadowed, core.TypeField):
            raise TypeError(f"{cls.__qualname__}.{name} cannot be both a member and a field")
        members[name] = builder.bare(name) if given is None else builder.declared(name, given)
        if not isinstance(shadowed, DynamicClassAttribute):
            setattr(cls, name, members[name])
    setattr(cls, _MEMBERS, members)
