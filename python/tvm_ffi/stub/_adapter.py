"""Gives a generated module its keywords, defaults and outputs when it runs on Apache TVM FFI.

`tvm-ffi-stubgen --portable` copies this file beside the module, and fills its tables. It uses only
what both runtimes have. Tether never imports it.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import operator
from collections.abc import Callable
from typing import Any

import tvm_ffi

# The fields of both are those that `_portable.py` writes.
Member = dict[str, Any]
Overload = dict[str, Any]
# By name in the module: the functions, and the methods of each class.
FUNCTIONS: dict[str, Member] = {}
METHODS: dict[str, dict[str, Member]] = {}

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_FRAMEWORKS = {"torch": "torch", "cupy": "cupy", "jax": "jax", "jaxlib": "jax", "numpy": "numpy"}
_MARKER = tvm_ffi.get_global_func("ffi.GetKwargsObject")()
# Apache TVM FFI gives no other sign that arguments were refused before the function ran.
_NO_OVERLOAD, _WRONG_TYPE = "No matching overload found", "Mismatched type on argument"


def _bind(overload: Overload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """The value of each parameter, in the native order."""
    names, positional = overload["names"], overload["positional"]
    if names is None:
        if kwargs:
            raise TypeError("takes no keyword arguments: its parameters have no names")
        return list(args)
    if len(args) > len(positional):
        raise TypeError(f"takes at most {len(positional)} positional arguments, got {len(args)}")
    given = dict(zip(positional, args, strict=False))
    for spelling, value in kwargs.items():
        name = overload["renamed"].get(spelling, spelling)
        if name not in names:
            raise TypeError(f"got an unexpected keyword argument {spelling!r}")
        if name in given:
            raise TypeError(f"got multiple values for argument {name!r}")
        given[name] = value
    given = {**overload["defaults"], **given}
    if absent := [repr(name) for name in names if name not in given]:
        raise TypeError(f"is missing the argument{'s' * (len(absent) > 1)} {', '.join(absent)}")
    return [given[name] for name in names]


def _signature(overloads: list[Overload]) -> inspect.Signature:
    if len(overloads) > 1 or overloads[0]["names"] is None:
        return inspect.signature(lambda *args, **kwargs: None)
    (only,), make = overloads, inspect.Parameter
    kinds = dict.fromkeys(only["positional"], make.POSITIONAL_OR_KEYWORD)
    kinds |= {name: make.KEYWORD_ONLY for name in only["names"] if name not in kinds}
    return inspect.Signature(
        [make(k, kind, default=only["defaults"].get(k, make.empty)) for k, kind in kinds.items()]
    )


@functools.cache
def _framework_of_class(cls: type) -> str | None:
    packages = (each.__module__.partition(".")[0] for each in cls.__mro__)
    return next((_FRAMEWORKS[name] for name in packages if name in _FRAMEWORKS), None)


def _framework(value: Any) -> str | None:
    return _framework_of_class(value.__class__)


def _readable(value: Any) -> Any:
    """For a const parameter. Apache TVM FFI asks for a capsule that cannot be read-only."""
    if _framework(value) == "numpy" and hasattr(value, "__dlpack__"):
        is_writable = value.flags.writeable
        return value if is_writable else tvm_ffi.from_dlpack(value.__dlpack__(max_version=(1, 0)))
    return value


def _layout(array: Any) -> tuple[tuple[int, ...], str]:
    """A framework is asked itself, since Apache TVM FFI has no names for the complex dtypes."""
    known = array if _framework(array) else tvm_ffi.from_dlpack(array)
    return tuple(known.shape), str(known.dtype).removeprefix("torch.")


def _extent(dim: Any, known: dict[str, Any]) -> int:
    if not isinstance(dim, list):
        return operator.index(known[dim]) if isinstance(dim, str) else int(dim)
    apply = _ARITHMETIC.get(dim[0], operator.floordiv)
    return int(apply(_extent(dim[1], known), _extent(dim[2], known)))


def _shape(spec: dict[str, Any], known: dict[str, Any]) -> tuple[int, ...]:
    """If the inputs are wrong any shape will do, for the kernel checks them and names the fault."""
    extents = [0] * len(spec["dims"])
    with contextlib.suppress(KeyError, TypeError, ZeroDivisionError):
        extents = [max(_extent(dim, known), 0) for dim in spec["dims"]]
    return (*(known.get("...", ()) if spec["shape"].startswith("...") else ()), *extents)


def _empty(like: Any, shape: tuple[int, ...], dtype: str) -> Any:
    """An array that the kernel can fill, for a caller who passed `like`, which may be None."""
    framework = _framework(like)
    if framework == "torch":
        return like.new_empty(shape, dtype=getattr(importlib.import_module("torch"), dtype))
    if framework == "cupy":
        with like.device:
            return importlib.import_module("cupy").empty(shape, dtype)
    if like is not None and like.__dlpack_device__()[0] != tvm_ffi.DLDeviceType.kDLCPU:
        raise TypeError("on Apache TVM FFI, only torch's and CuPy's GPU outputs can be left out")
    numpy = importlib.import_module("numpy")
    if hasattr(numpy, dtype):
        return numpy.empty(shape, dtype)
    if framework != "jax":
        raise TypeError(f"on Apache TVM FFI, only torch's and JAX's outputs can be {dtype}")
    # NumPy exports only its own dtypes. Nothing else has seen this array, so it may be written.
    return like.__array_namespace__().asarray(numpy.empty(shape, dtype), device=like.device)


def _as_callers(made: Any, like: Any) -> Any:
    """JAX's arrays are immutable, so its outputs are NumPy's until the kernel has filled them."""
    framework = _framework(like)
    if framework == "jax":
        return like.__array_namespace__().asarray(made, device=like.device)
    return made if framework else tvm_ffi.from_dlpack(made)


def _run_kernel(run: Any, title: str, specs: dict[str, Any], values: dict[str, Any]) -> Any:
    """`specs` and `values` go by the native names, as the shapes do."""
    # The kernel itself refuses what is no array.
    given = {name: values[name] for name in specs if hasattr(values[name], "__dlpack__")}
    for name, array in given.items():
        if getattr(array, "requires_grad", False):
            if importlib.import_module("torch").is_grad_enabled():
                raise RuntimeError(f"{title}() cannot give the gradient that {name!r} requires")
            given[name] = array.detach()
    layouts = {name: _layout(array) for name, array in given.items()}
    known = {name: value for name, value in values.items() if name not in specs}
    variants = set(range(max(len(spec["dtypes"]) for spec in specs.values())))
    for name, (shape, dtype) in layouts.items():
        dims, dtypes = specs[name].get("dims"), specs[name]["dtypes"]
        variants = {i for i in variants if not dtypes or dtypes[i] == dtype}
        if dims is not None and (leading := len(shape) - len(dims)) >= 0:
            named = zip(dims, shape[leading:], strict=True)
            known = {dim: extent for dim, extent in named if isinstance(dim, str)} | known
            if specs[name]["shape"].startswith("..."):
                known.setdefault("...", shape[:leading])
    outputs = [name for name, spec in specs.items() if spec.get("output")]
    required = (layouts[k][1] for k in given if k not in outputs and not specs[k].get("optional"))
    first = next(required, "float32")
    ranks = {"numpy": 1, None: 2}
    like = min(given.values(), key=lambda each: ranks.get(_framework(each), 0), default=None)
    made = {}
    for name in (name for name in outputs if values[name] is None):
        dtype = specs[name]["dtypes"][min(variants, default=0)] if specs[name]["dtypes"] else first
        made[name] = _empty(like, _shape(specs[name], known), dtype)
    result = run(*{**values, **given, **made}.values())
    results = [_as_callers(made[k], like) if k in made else values[k] for k in outputs]
    return tuple(results) if len(results) > 1 else results[0] if results else result


def _with_read_only(native: Any, positions: list[int]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        return native(*[_readable(v) if i in positions else v for i, v in enumerate(args)])

    return call if positions else native


def _is_refusal(error: TypeError, member: Member, *openings: str) -> bool:
    return str(error).startswith(openings) and f"`{member['title']}" in str(error)


def _selected(fitting: dict[int, list[Any]]) -> list[list[Any]]:
    """With the selectors of `tvm/ffi/reflection/details/overload_set.h`: with rivals, then not."""
    calls: dict[tuple[int, ...], list[Any]] = {}
    for index, values in fitting.items():
        calls.setdefault(tuple(map(id, values)), [*values, _MARKER, 0])[-1] |= 1 << index
    everyone = sum(1 << index for index in fitting)
    return [[*call, rivals] for rivals in (everyone, 0) for call in calls.values()]


def _call(native: Any, member: Member, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """As on Tether, the first arrangement that the library accepts; one without defaults leads."""
    title, overloads = member["title"], member["overloads"]
    if not kwargs and len(args) == member["complete"]:
        return native(*args)
    fitting, problems = {}, []
    for index, overload in enumerate(overloads):
        try:
            fitting[index] = _bind(overload, args, kwargs)
        except TypeError as problem:
            problems.append(f"{title}() {problem}")
    if not fitting:
        raise TypeError("; or ".join(dict.fromkeys(problems)))
    order = sorted(fitting, key=lambda i: len(fitting[i]) != len(args) + len(kwargs))
    calls = [fitting[i] for i in order]
    if member["is_selectable"]:
        calls = _selected({i: fitting[i] for i in order})
    *earlier, last = calls
    if kernel := overloads[0]["kernel"]:
        specs = {name: spec for name, spec in kernel.items() if spec}
        return _run_kernel(native, title, specs, dict(zip(kernel, last, strict=True)))
    for values in earlier:
        try:
            return native(*values)
        except TypeError as error:
            if not _is_refusal(error, member, _NO_OVERLOAD):
                raise
    return native(*last)


class _Function(tvm_ffi.Function):
    """Still the native function to C++. It pickles by its name in the module."""

    def __get__(self, instance: object, owner: type | None = None) -> _Function:
        # With this `help` lists it among the functions.
        return self

    def __reduce__(self) -> Any:
        return vars(self)["__name__"]


class _ArrangingFunction(_Function):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        native, member = vars(self)["_target"]
        return _call(native, member, args, kwargs)


def _function(native: Any, name: str, member: Member) -> Any:
    is_plain = not member["read_only"] and all(e["names"] is None for e in member["overloads"])
    cls = _Function if is_plain else _ArrangingFunction
    made: Any = cls.__new__(cls)
    made.__move_handle_from__(native)
    made.release_gil = member["release_gil"]
    direct = tvm_ffi.Function.__call__.__get__(made)
    made._target = _with_read_only(direct, member["read_only"]), member
    made.__name__ = made.__qualname__ = name
    made.__doc__, made.__signature__ = member["doc"], _signature(member["overloads"])
    return made


def _constructor(cls: Any, member: Member) -> Any:
    native = cls.__init__

    def __init__(self: Any, /, *args: Any, **kwargs: Any) -> None:
        bound = _with_read_only(functools.partial(native, self), member["read_only"])
        _call(bound, member, args, kwargs)

    return __init__


def _method(cls: Any, name: str, member: Member) -> Any:
    """From reflection, since Apache TVM FFI leaves out a method whose name the class inherits."""
    found = [each for each in cls.__tvm_ffi_type_info__.methods if each.name == member["name"]][-1]
    found.func.release_gil = member["release_gil"]
    native = _with_read_only(found.func, member["read_only"])

    def method(*args: Any, **kwargs: Any) -> Any:
        try:
            result = _call(native, member, args, kwargs)
        except TypeError as error:
            if member["is_operator"] and _is_refusal(error, member, _NO_OVERLOAD, _WRONG_TYPE):
                return NotImplemented
            raise
        return args[0] if member["is_in_place"] and result is None else result

    method.__name__, method.__qualname__ = name, f"{cls.__name__}.{name}"
    method.__module__, method.__doc__ = cls.__module__, member["doc"]
    vars(method)["__signature__"] = _signature(member["overloads"])
    return staticmethod(method) if found.is_static else method


def adapt(module: dict[str, Any]) -> None:
    """Replace the functions and methods in the namespace of the generated module."""
    for name, member in FUNCTIONS.items():
        module[name] = _function(module[name], name, member)
        module[name].__module__ = module["__name__"]
    for owner, methods in METHODS.items():
        cls = module[owner]
        for name, member in methods.items():
            made = _constructor(cls, member) if name == "__init__" else _method(cls, name, member)
            setattr(cls, name, made)
        if "__eq__" in methods and "__ne__" not in methods:
            cls.__ne__ = object.__ne__
