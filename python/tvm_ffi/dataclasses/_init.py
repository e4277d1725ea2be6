"""Makes the `__init__` of a dataclass.

The generated one is a real function, so Python itself matches arguments to parameters. Its source
has only identifiers in it: fields, defaults and converters reach it as values.
"""

from __future__ import annotations

import functools
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from types import FunctionType, MethodType
from typing import Any, NamedTuple
from weakref import WeakSet

from .. import core, schema
from .._reflection import is_enum, own_info
from .._signature.metadata import Declaration
from .._signature.names import python_names
from ..core import MISSING, TypeInfo, _call_builtin, _initialize
from ..registry import get_global_func
from ._field import Field, fields_by_name, has_default, identity

Init = Callable[..., None]

_CONSTRUCT = get_global_func("ffi._ConstructHostObject")


class _Factory:
    def __repr__(self) -> str:
        return "<factory>"


_FACTORY = _Factory()


class Constructor(NamedTuple):
    """A C++ constructor that has to run first. `parameters` is None if it is overloaded."""

    info: TypeInfo
    parameters: list[Field] | None


def explicit_constructor(info: TypeInfo) -> Constructor | None:
    """That of the type, or of its nearest C++ ancestor. None if it is enough to set fields."""
    native = info.native_base
    overloads = [
        each.declaration
        for each in native.methods
        if each.name == "__ffi_init__" and not each.declaration.is_automatic_init
    ]
    if info.is_host and core._lookup_type_attr(native.type_index, "__ffi_subclass_init__") is None:
        return None
    if not overloads or is_enum(native):
        return None
    return Constructor(native, _parameters(native, overloads[0]) if len(overloads) == 1 else None)


def _parameters(native: TypeInfo, declared: Declaration) -> list[Field] | None:
    prototype = schema.parse(declared.schema) if declared.schema else None
    if prototype is None or not prototype.args:
        return None
    types = list(prototype.args[1:])
    names = list(declared.names)
    if not names:
        fields = [each for each in fields_by_name(native).values() if each.init]
        takes_fields = types == [schema.from_metadata(each._slot.metadata) for each in fields]
        names = [fields[i].name if takes_fields else f"arg{i}" for i in range(len(types))]
    return [
        Field(name, str(each), default=declared.defaults.get(name, MISSING), kw_only=False)
        for name, each in zip(names, types, strict=True)
    ]


class InitPlan:
    """What a generated `__init__` takes, what it hands to C++ and what it stores."""

    def __init__(self, fields: Sequence[Field], constructor: Constructor | None) -> None:
        self._fields, self._constructor = fields, constructor
        self._is_variadic = constructor is not None and constructor.parameters is None
        by_name = {each.name: each for each in fields}
        self._passed = [
            _as_passed(each, by_name.get(each.name))
            for each in (constructor.parameters or () if constructor else ())
        ]
        self._stored = [
            each
            for each in fields
            if (each.init or has_default(each)) and (constructor is None or each._from_python)
        ]
        self._values = {each.name: each for each in (*self._passed, *self._stored)}
        names = python_names([*self._values, "self", "args", "kwargs"])
        *own, self._self, self._args, self._kwargs = names
        self._local = dict(zip(self._values, own, strict=True))

    def signature(self) -> Signature:
        """Required parameters, then those with a default, then the keyword-only ones."""
        parameters = [self._parameter(each) for each in self._values.values() if each.init]
        if self._is_variadic:
            parameters.append(Parameter(self._args, Parameter.VAR_POSITIONAL))
            parameters.append(Parameter(self._kwargs, Parameter.VAR_KEYWORD))
        parameters.sort(
            key=lambda p: (p.kind, p.kind == p.POSITIONAL_OR_KEYWORD and p.default is not p.empty)
        )
        receiver = Parameter(self._self, Parameter.POSITIONAL_OR_KEYWORD)
        return Signature([receiver, *parameters], return_annotation=None)

    def _parameter(self, field: Field) -> Parameter:
        is_keyword = field.kw_only or self._is_variadic
        default = _FACTORY if field.default_factory is not MISSING else field.default
        return Parameter(
            self._local[field.name],
            Parameter.KEYWORD_ONLY if is_keyword else Parameter.POSITIONAL_OR_KEYWORD,
            default=Parameter.empty if default is MISSING else default,
            annotation=field.type if field.converter is identity else Any,
        )

    def function(self, cls: type) -> Init:
        """The `__init__` of `cls`."""
        helpers: dict[str, object] = {}
        prefix = "_"
        while any(name.startswith(prefix) for name in self._local.values()):
            prefix += "_"

        def refer(value: object) -> str:
            name = f"{prefix}{len(helpers)}"
            helpers[name] = value
            return name

        body = [line for each in self._values.values() for line in self._prepare(each, refer)]
        body += self._store(refer)
        if hasattr(cls, "__post_init__"):
            body.append(f"{self._self}.__post_init__()")
        parameters = list(self.signature().parameters.values())
        bare = Signature([p.replace(default=p.empty, annotation=p.empty) for p in parameters])
        source = "\n  ".join([f"def make({', '.join(helpers)}):\n def __init__{bare}:", *body])
        # The module's globals are where `typing.get_type_hints` looks names up.
        module, made = getattr(sys.modules.get(cls.__module__), "__dict__", {}), dict[str, Any]()
        exec(compile(f"{source}\n return __init__", "<generated __init__>", "exec"), module, made)

        init: Init = _named(made["make"](**helpers), cls)
        defaulted = [p for p in parameters if p.default is not p.empty]
        init.__defaults__ = tuple(p.default for p in defaulted if p.kind != p.KEYWORD_ONLY)
        init.__kwdefaults__ = {p.name: p.default for p in defaulted if p.kind == p.KEYWORD_ONLY}
        init.__annotations__ = {
            **{p.name: p.annotation for p in parameters if p.annotation is not p.empty},
            "return": None,
        }
        vars(init)["_needs_arguments"] = (
            len(defaulted) < len(parameters) - 1 and not self._constructor
        )
        return init

    def _prepare(self, field: Field, refer: Callable[[object], str]) -> list[str]:
        name = self._local[field.name]
        if field.default_factory is not MISSING:
            condition = f"if {name} is {refer(_FACTORY)}: " if field.init else ""
            return [f"{condition}{name} = {refer(field.default_factory)}()"]
        return [] if field.init else [f"{name} = {refer(field.default)}"]

    def _store(self, refer: Callable[[object], str]) -> list[str]:
        def call(function: object, *args: str) -> str:
            return f"{refer(function)}({', '.join([self._self, *args])})"

        def converted(field: Field) -> str:
            name = self._local[field.name]
            return name if field.converter is identity else f"{refer(field.converter)}({name})"

        lines = []
        if self._constructor is not None:
            passed = list(map(converted, self._passed))
            passed += [f"*{self._args}", f"**{self._kwargs}"] if self._is_variadic else []
            lines.append(
                call(core._class_of(self._constructor.info.type_index).__ffi_init__, *passed)
            )
        slots = refer(tuple(each._slot for each in self._stored))
        lines.append(call(_initialize, slots, *(self._local[each.name] for each in self._stored)))
        lines += [call(f._slot.set, call(f._compute)) for f in self._fields if f._compute]
        return lines


def _as_passed(parameter: Field, namesake: Field | None) -> Field:
    """A constructor's parameter has the converter of the field that has its name."""
    if namesake is not None:
        parameter = Field(**{**vars(parameter), "converter": namesake.converter})
    return parameter


def _named(init: Init, cls: type) -> Init:
    init.__name__, init.__qualname__ = "__init__", f"{cls.__qualname__}.__init__"
    return init


def refusing(cls: type[Any]) -> Init:
    """The `__init__` for `init=False`. A registered subclass can still pass through it."""

    def init(self: Any, /, *args: Any, **kwargs: Any) -> None:
        info = type(self).__tvm_ffi_type_info__
        if info is own_info(cls) or not info.is_host:
            raise TypeError(f"{cls.__qualname__} cannot be constructed: it has init=False")
        if args or kwargs or not self.__chandle__():
            super(cls, self).__init__(*args, **kwargs)

    return _named(init, cls)


def around_written(written: Init, constructor: Constructor | None) -> Init:
    """Give a class's own `__init__` a blank object, unless only a C++ constructor can make it."""

    @functools.wraps(written)
    def on_blank(self: Any, /, *args: Any, **kwargs: Any) -> None:
        _initialize(self, ())
        written(self, *args, **kwargs)

    @functools.wraps(written)
    def on_empty(self: Any, /, *args: Any, **kwargs: Any) -> None:
        written(self, *args, **kwargs)
        if not self.__chandle__():
            raise TypeError(
                f"{written.__qualname__}() must call super().__init__(...), "
                "which runs the C++ constructor"
            )

    return on_blank if constructor is None else on_empty


def allow_bare_super_call(cls: type[Any]) -> None:
    """Let a subclass that assigns the fields itself call `super().__init__()` with no arguments."""
    generated = vars(cls).get("__init__")
    if not getattr(generated, "_needs_arguments", False):
        return
    assert generated is not None

    @functools.wraps(generated, updated=())
    def init(self: Any, /, *args: Any, **kwargs: Any) -> None:
        if args or kwargs or type(self) is cls or not self.__chandle__():
            generated(self, *args, **kwargs)

    cls.__init__ = init


class _Superseded:
    """Behaves as the function. A reloader would give a function new code but leave its closure."""

    def __init__(self, init: Init) -> None:
        self._init = init
        functools.update_wrapper(self, init)

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        self._init(*args, **kwargs)

    def __get__(self, obj: Any, owner: type | None = None) -> Any:
        return self if obj is None else MethodType(self._init, obj)


_superseded: defaultdict[str, WeakSet[type[Any]]] = defaultdict(WeakSet)


def supersede(key: str, cls: type) -> None:
    """`cls` has been defined again. Have a reloader replace its `__init__` whole."""
    _superseded[key].add(cls)
    # The last reload has given its predecessors a plain function again.
    for each in _superseded[key]:
        if isinstance(init := vars(each).get("__init__"), FunctionType):
            each.__init__ = _Superseded(init)


def base_constructor(info: TypeInfo, constructor: Constructor | None) -> Init:
    """What the `__init__` of a C++ ancestor does to an instance of the type."""
    index = info.type_index

    def attempt(obj: Any, args: tuple[Any, ...]) -> None:
        if constructor is None and obj.__chandle__():
            _call_builtin("ffi._InitHostBase", obj, *args)
        else:
            obj.__init_handle_by_constructor__(_CONSTRUCT, index, *args)

    def construct(obj: Any, arrangements: list[tuple[Any, ...]]) -> None:
        """With the first of the arrangements that some overload accepts."""
        for args in arrangements[:-1]:
            try:
                return attempt(obj, args)
            except TypeError as error:
                record = getattr(vars(error).get("__tvm_ffi_error__"), "extra_context", None) or {}
                callee = f"{info.native_base.type_key}.__ffi_init__"
                if (record.get("misfit"), record.get("callee")) != ("overloads", callee):
                    raise
        return attempt(obj, arrangements[-1])

    return construct
