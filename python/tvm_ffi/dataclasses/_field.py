"""Fields: how a class body declares them, and how their options map to native flags."""

from __future__ import annotations

import dataclasses as standard
from collections.abc import Callable, Container, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .. import schema
from .._signature.names import python_name
from ..core import MISSING, FieldFlag, TypeField, TypeInfo

_T = TypeVar("_T")

# The class attribute that holds all fields of a dataclass, its ancestors' first.
FIELDS = "__tvm_ffi_fields__"

_OFF = {
    "repr": FieldFlag.REPR_OFF,
    "compare": FieldFlag.COMPARE_OFF,
    "hash": FieldFlag.HASH_OFF,
    "init": FieldFlag.INIT_OFF,
}
_STRUCTURAL = {
    None: 0,
    "ignore": FieldFlag.STRUCTURAL_IGNORE,
    "def-recursive": FieldFlag.DEF_RECURSIVE,
    "def": FieldFlag.DEF_RECURSIVE,
    "def-pattern": FieldFlag.DEF_RECURSIVE,
    "def-non-recursive": FieldFlag.DEF_NON_RECURSIVE,
    "def-simple": FieldFlag.DEF_NON_RECURSIVE,
}


def identity(value: Any) -> Any:
    """The converter of a field that has none."""
    return value


@standard.dataclass(eq=False)
class Field:
    """One field of a dataclass. `field` makes it; `fields` gives it with `name` and `type`.

    `frozen`, `init`, `repr`, `hash`, `compare`, `kw_only`, `structural_eq` and `doc` are the
    options that were given to `field`.
    """

    name: str = ""
    type: Any = None
    _: standard.KW_ONLY
    default: Any = standard.field(default_factory=lambda: MISSING)
    default_factory: Any = standard.field(default_factory=lambda: MISSING)
    frozen: bool = False
    init: bool = True
    repr: bool = True
    hash: bool | None = None
    compare: bool = True
    kw_only: bool | None = None
    structural_eq: str | None = None
    doc: str | None = None
    #: Applied to each value that Python gives the field. By default it changes nothing.
    converter: Callable[[Any], Any] = identity
    metadata: Mapping[Any, Any] = standard.field(default_factory=dict)
    # The options that `field` does not know. A field hook must take each of them out.
    extra_kwargs: dict[str, Any] = standard.field(default_factory=dict)
    # The TypeField, once there is one.
    _slot: Any = standard.field(default=None, repr=False)
    # The method of an init property.
    _compute: Callable[[Any], Any] | None = standard.field(default=None, repr=False)
    # False if it is C++ that gives the field its first value.
    _from_python: bool = standard.field(default=True, repr=False)

    def __copy__(self) -> Field:
        return standard.replace(self)

    def __post_init__(self) -> None:
        self.metadata, self.extra_kwargs = dict(self.metadata or {}), dict(self.extra_kwargs)
        if self.default_factory is None:
            self.default_factory = MISSING
        if self.default_factory is not MISSING:
            if self.default is not MISSING:
                raise ValueError("A field cannot have both a default and a default_factory")
            _require_callable("default_factory", self.default_factory)
        _require_callable("converter", self.converter)
        if self.structural_eq not in tuple(_STRUCTURAL):
            choices = ", ".join(map(repr, _STRUCTURAL))
            raise ValueError(
                f"The structural_eq of a field must be one of {choices}, got {self.structural_eq!r}"
            )


def _require_callable(option: str, value: object) -> None:
    if not callable(value):
        raise TypeError(f"The {option} of a field must be callable, got {type(value).__name__}")


def field(
    *,
    default: Any = MISSING,
    default_factory: Any = MISSING,
    frozen: bool = False,
    init: bool = True,
    repr: bool = True,
    hash: bool | None = None,
    compare: bool = True,
    kw_only: bool | None = None,
    structural_eq: str | None = None,
    doc: str | None = None,
    converter: Callable[[Any], Any] = identity,
    metadata: Mapping[Any, Any] | None = None,
    **extra_kwargs: Any,
) -> Any:
    """Give a field options. Those of the standard `dataclasses.field` mean what they do there.

    `frozen` forbids assignment. `converter` is applied to the default and to each value that Python
    gives the field, before its type is checked. `structural_eq` is "ignore", or says that the field
    defines the variables in it: "def-pattern" (or "def") all, "def-simple" the outermost. Any other
    keyword is for a field hook.
    """
    return Field(
        default=default,
        default_factory=default_factory,
        frozen=frozen,
        init=init,
        repr=repr,
        hash=hash,
        compare=compare,
        kw_only=kw_only,
        structural_eq=structural_eq,
        doc=doc,
        converter=converter,
        metadata=metadata or {},
        extra_kwargs=extra_kwargs,
    )


class init_property(Generic[_T]):
    """Turn a method into a stored field, which the generated `__init__` computes once.

    The field has the type of the return annotation. It is left out of the parameters, repr,
    comparison, hash and structure.
    """

    def __init__(self, func: Callable[[Any], _T]) -> None:
        if not callable(func):
            raise TypeError(f"init_property decorates a method, got {type(func).__name__}")
        self.func = func

    if TYPE_CHECKING:

        def __get__(self, obj: object, owner: type | None = None) -> _T: ...


def declared(value: object) -> Field:
    """A new Field for what a class body assigns to a field's name."""
    if isinstance(value, Field):
        return standard.replace(value)
    if isinstance(value, init_property):
        hidden: dict[str, Any] = dict.fromkeys(_OFF, False)
        return Field(**hidden, structural_eq="ignore", doc=value.func.__doc__, _compute=value.func)
    if isinstance(value, standard.Field):
        names = ("default", "default_factory", "kw_only", "doc", "metadata", *_OFF)
        options: dict[str, Any] = {name: getattr(value, name, standard.MISSING) for name in names}
        return Field(**{name: v for name, v in options.items() if v is not standard.MISSING})
    return Field(default=value)


def is_declaration(value: object) -> bool:
    """Whether `value` can only be meant to describe a field."""
    return isinstance(value, (Field, standard.Field, init_property))


def refuse_unknown_options(cls: type, name: str, field: Field) -> None:
    """TypeError if `field` has options that nothing has used."""
    if field.extra_kwargs:
        unknown = ", ".join(field.extra_kwargs)
        raise TypeError(f"{cls.__qualname__}.{name} has unrecognized field options: {unknown}")


def has_default(field: Field) -> bool:
    """Of either kind."""
    return field.default is not MISSING or field.default_factory is not MISSING


def native_default(field: Field) -> tuple[int, Any]:
    """The flags for the field's default, and the value or factory to register with them."""
    if not has_default(field):
        return 0, MISSING
    if field.default_factory is MISSING and field.converter is identity:
        return FieldFlag.HAS_DEFAULT, field.default
    make = (lambda: field.default) if field.default_factory is MISSING else field.default_factory
    return FieldFlag.HAS_DEFAULT | FieldFlag.FROM_FACTORY, lambda: field.converter(make())


def graph_flags(field: Field) -> int:
    """The flags that printing, comparison, hashing and structural operations go by."""
    hashed = field.compare if field.hash is None else field.hash
    on = {"repr": field.repr, "compare": field.compare, "hash": hashed}
    return sum(_OFF[name] for name in on if not on[name]) | _STRUCTURAL[field.structural_eq]


def access_flags(field: Field) -> int:
    """The flags that constructors and assignments go by."""
    return (
        (0 if field.frozen else FieldFlag.WRITABLE)
        | (0 if field.init else _OFF["init"])
        | (FieldFlag.KW_ONLY if field.kw_only else 0)
    )


def _reflected(slot: TypeField) -> Field:
    options: dict[str, Any] = {name: not slot.flags & bit for name, bit in _OFF.items()}
    if slot.has_default:
        options["default_factory" if slot.flags & FieldFlag.FROM_FACTORY else "default"] = (
            slot.default
        )
    return Field(
        slot.name,
        str(schema.from_metadata(slot.metadata) or schema.ANY),
        **options,
        frozen=slot.frozen,
        kw_only=bool(slot.flags & FieldFlag.KW_ONLY),
        structural_eq=next((name for name, bit in _STRUCTURAL.items() if slot.flags & bit), None),
        doc=slot.doc or None,
        _slot=slot,
        _from_python=False,
    )


def fields_by_name(info: TypeInfo | None) -> dict[str, Field]:
    """All fields of a type, as its dataclass has them or else as reflection describes them."""
    if info is None:
        return {}
    if info.type_cls is not None and FIELDS in vars(info.type_cls):
        return {each.name: each for each in vars(info.type_cls)[FIELDS]}
    return reflected_fields(info)


def reflected_fields(info: TypeInfo) -> dict[str, Field]:
    """The fields of the type's parent, and then its own as reflection describes them."""
    own = {slot.name: _reflected(slot) for slot in info.fields}
    return fields_by_name(info.parent_type_info) | own


def install(cls: type, field: Field, kept: Container[str] = ()) -> None:
    """Make the field an attribute of `cls`, under each of its names that is not in `kept`."""
    converter = None if field.converter is identity else field.converter
    if field._slot.frozen != field.frozen or field._slot.convert is not converter:
        field._slot = field._slot.copy()
        field._slot.frozen, field._slot.convert = field.frozen, converter
    for name in {field.name, python_name(field.name)}:
        if name not in kept:
            setattr(cls, name, field._slot)
