"""Pickle for wrappers. `_pickling.py` has the functions that read it back.

The core writes a graph in *parts*: a root, with the nodes that nothing else holds. Every other
node is an *external* of the part and is pickled as a Python object. The pickler's memo therefore
keeps all sharing, also between separate roots and through Python objects, while a large tree is
still one text. An object, List or Dict is made empty and filled afterwards, so a cycle can lead
back to it.

The pickler recurses from part to part. To keep that shallow, the first root lists the parts below
it, children first, and each is then in the memo before its parent needs it.
"""

from __future__ import annotations

import contextlib
import itertools
import pickle
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from .. import _pickling as stored
from .. import core
from .._pickling import Reduced, TypeName
from .._reflection import is_enum_member
from ..container import Array, Dict, List, Map
from ..core import CObject, Error, Function, Tensor, _call_builtin, _new_object
from ..module import Module
from ..registry import get_global_func
from . import attributes
from .copying import (
    FILLED_LATER,
    HAS_WRAPPER,
    MADE_WHOLE,
    UNSUPPORTED,
    blaming,
    is_empty,
    is_sentinel,
    root_kind,
)
from .located import located


class _Placed:
    """Pickles as `value`. If that fails, the error also says where the value lies."""

    def __init__(self, value: object, place: str) -> None:
        self.value, self.place = value, place

    def __reduce__(self) -> Reduced:
        # The pickler has no hook for failures, but it drops this tuple while one is in flight.
        no_items = itertools.islice([core._error_label(self.place)], 0)
        return stored.first, (self.value,), None, no_items


class _Order:
    """Pickles some parts ahead of their root. It lives as long as the pickler's memo does."""

    def __init__(self, root: CObject) -> None:
        self.root = root
        self.parts: list[object] = []

    def __reduce__(self) -> Reduced:
        return len, (self.parts,)


# By thread and wrapper: the roots that a pickler has in hand, and those that it has begun on.
# Both are only hints. Another pickler that heeds them still stores the same graph.
_ordered: weakref.WeakValueDictionary[tuple[int, int], _Order] = weakref.WeakValueDictionary()
_begun: weakref.WeakValueDictionary[tuple[int, int], _Order] = weakref.WeakValueDictionary()


def _hint_key(obj: object) -> tuple[int, int]:
    return threading.get_ident(), id(obj)


class _Part:
    def __init__(self, root: CObject, stops_at_fillable: bool = False) -> None:
        written = _call_builtin("ffi.GraphPartWrite", root, HAS_WRAPPER, stops_at_fillable)
        self.text, externals, places, self.type_keys = written
        self.externals = [
            (value, place, root_kind(value) != UNSUPPORTED)
            for value, place in zip(externals, places, strict=True)
        ]

    def parts_below(self) -> Iterator[tuple[CObject, str]]:
        return ((value, place) for value, place, is_root in self.externals if is_root)

    def stored(self) -> tuple[bytes, list[object], list[TypeName]]:
        externals = [
            value if is_root else _Placed(value, place) for value, place, is_root in self.externals
        ]
        return self.text, externals, [_type_name(key) for key in self.type_keys]


def _order_below(root: CObject, part: _Part) -> _Order:
    order = _Order(root)
    if _ordered.setdefault(_hint_key(root), order) is not order:
        return order
    stack: list[tuple[object, Iterator[tuple[CObject, str]]]] = [(root, part.parts_below())]
    while stack:
        for child, place in stack[-1][1]:
            if _hint_key(child) not in _ordered and not _reduces_itself(child):
                _ordered[_hint_key(child)] = order
                # A fault in a container is best told by the field that holds the container.
                is_container = isinstance(child, (Array, List, Map, Dict))
                entry = _Placed(child, place) if is_container else child
                with blaming(place if is_container else None):
                    stack.append((entry, _Part(child).parts_below()))
                break
        else:
            order.parts.append(stack.pop()[0])
    order.parts.pop()
    return order


def _reduces_itself(obj: CObject) -> bool:
    return attributes.overrides(obj, "__reduce__") or attributes.overrides(obj, "__reduce_ex__")


class _TypeByValue:
    """Pickles as None, except under cloudpickle, which can send the type and its class."""

    def __init__(self, info: core.TypeInfo) -> None:
        self.info = info
        for name in ("cloudpickle", "joblib.externals.cloudpickle", "ray.cloudpickle"):
            if (module := sys.modules.get(name)) is not None:
                module.CloudPickler.dispatch_table[_TypeByValue] = _TypeByValue.send

    def __reduce__(self) -> Reduced:
        return stored.first, (None,)

    def send(self) -> Reduced:
        return stored.first, (self.info,)


def _type_name(key: str) -> TypeName:
    cls = core._class_of_key(key)
    has_name = stored.resolve(sys.modules.get(cls.__module__), cls.__qualname__) is cls
    name = (key, cls.__module__, cls.__qualname__) if has_name else (key, "", "")
    info = core._lookup_type_info(key)
    return (*name, _TypeByValue(info)) if info.is_host else name


def _subclass_of(obj: CObject) -> type | None:
    """None for the registered class, which may well have no name that can be imported."""
    return None if type(obj) is core._registered_class(obj) else type(obj)


def _saved_attributes(obj: CObject, keeps: Callable[[str, Any], bool] | None = None) -> object:
    state = attributes.read(obj)
    if attributes.overrides(obj, "__getstate__") or state is None:
        return state
    owner = type(obj).__name__
    return {
        name: value
        if type(value) in (str, int, float, bool, bytes)
        else _Placed(value, f"attribute `{name}` of `{owner}`")
        for name, value in state.items()
        if keeps is None or keeps(name, value)
    } or None


def _with_attributes(obj: CObject, make: Any, *args: object) -> Reduced:
    return make, args, _saved_attributes(obj), None, None, stored.set_attributes


def _reduce_graph(obj: CObject, kind: int) -> Reduced:
    # A root that is made whole is not in the memo until its externals are, so a cycle comes back
    # here. The second time, every node that can be filled later is external, which ends it.
    is_again = kind == MADE_WHOLE and _hint_key(obj) in _begun
    part = _Part(obj, stops_at_fillable=is_again)
    order = _order_below(obj, part) if any(True for _ in part.parts_below()) else None
    if kind == FILLED_LATER:
        made_from = _subclass_of(obj), _type_name(core._type_key(obj))
        return (
            stored.make_empty,
            made_from,
            (order, part.stored(), _saved_attributes(obj)),
            None,
            None,
            stored.fill,
        )
    if part.externals:
        order = _begun[_hint_key(obj)] = order or _Order(obj)
    return _with_attributes(obj, stored.make_whole, _subclass_of(obj), order, part.stored())


def _reduce_tensor(tensor: Tensor, protocol: int) -> Reduced:
    if tensor.device.type != "cpu":
        raise TypeError(f"cannot pickle a Tensor on {tensor.device}: copy it to the CPU first")
    is_exportable = tensor.is_contiguous() and tensor.__chandle__()
    compact = tensor if is_exportable else _call_builtin("ffi.TensorCompactCopy", tensor)
    cls = _subclass_of(tensor) if tensor.__chandle__() else None
    memory = core._tensor_memory(compact)
    data = pickle.PickleBuffer(memory) if protocol >= 5 else bytes(memory)
    return _with_attributes(tensor, stored.make_tensor, cls, tensor.shape, str(tensor.dtype), data)


def _reduce_function(function: Function) -> Reduced:
    callable_ = core._python_callable(function)
    name = function._signature.name if function._signature else ""
    loader = vars(function).get("__module__")
    if "_origin" in vars(function):
        state = _saved_attributes(function, lambda name, _: name != "_origin")
        path, export = vars(function)["_origin"]
        made_from = located(path, loader), export
        return stored.load_function, made_from, state, None, None, stored.set_attributes
    if name and function.same_as(get_global_func(name, allow_missing=True)):
        return stored.find_global, (name, getattr(callable_, "__module__", loader))
    if callable_ is not None:
        return _with_attributes(function, core.convert_func, callable_)
    key, _, member = name.rpartition(".")
    with contextlib.suppress(ValueError):
        if function.same_as(getattr(core._class_of_key(key), member, None)):
            return reduce_method(key, member)
    raise TypeError(
        f"cannot pickle the native function {name or function!r}: "
        "only a global function, a method or a function of a loaded file can be found again"
    )


def reduce_method(key: str, name: str) -> Reduced:
    """`__reduce__` of a reflected method."""
    return stored.find_method, (_type_name(key), name)


def _reduce_module(module: Module) -> Reduced:
    path = module._path()
    if path is None:
        raise TypeError(f"cannot pickle this {module.kind} Module: it was not loaded from a file")
    state = _saved_attributes(module, lambda name, value: not _is_cached(path, name, value))
    if state is None and not module.imports and _subclass_of(module) is None:
        return stored.shared_library, (located(path),)
    made_from = _subclass_of(module), located(path), list(module.imports)
    return stored.load_library, made_from, state, None, None, stored.set_attributes


def _is_cached(path: str, name: str, value: object) -> bool:
    """Whether an attribute of a module is one that it gave itself."""
    origin = vars(value).get("_origin", ()) if isinstance(value, Function) else ()
    return name == "_file" or origin == (path, name)


def reduce(obj: CObject, protocol: int) -> str | Reduced:
    """`__reduce_ex__` of every wrapper."""
    if attributes.overrides(obj, "__reduce__"):
        return obj.__reduce__()
    if is_empty(obj):
        return _with_attributes(obj, _new_object, type(obj))
    if isinstance(obj, Tensor):
        return _reduce_tensor(obj, protocol)
    if isinstance(obj, Function):
        return _reduce_function(obj)
    if isinstance(obj, Module):
        return _reduce_module(obj)
    if isinstance(obj, Error):
        return _with_attributes(
            obj, stored.make_error, type(obj), obj.kind, obj.message, obj.backtrace
        )
    if isinstance(obj, core.OpaquePyObject):
        return stored.first, (obj.pyobject(),)
    if is_sentinel(obj):
        return stored.get_sentinel, (obj.same_as(core.MISSING),)
    if is_enum_member(obj):
        return stored.make_whole, (None, None, _Part(obj).stored())
    if (kind := root_kind(obj)) != UNSUPPORTED:
        return _reduce_graph(obj, kind)
    raise TypeError(
        f"cannot pickle a `{core._type_key(obj)}`: its type needs a default constructor and "
        "reflected fields, or `__data_to_json__`, or a `__reduce__` in its Python class"
    )


def setstate(obj: CObject, state: Any) -> None:
    """`__setstate__` of every wrapper. Apache TVM FFI stores `{"handle": graph text or None}`."""
    if obj.__chandle__() or not (isinstance(state, dict) and "handle" in state):
        attributes.assign(obj, state)
    elif state["handle"] is not None:
        stored.construct(obj, "ffi.FromJSONGraphString", state["handle"])
