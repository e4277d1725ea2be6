"""Pickle for wrappers. Stored pickles name the public functions here, so those keep their meaning.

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
import functools
import importlib
import itertools
import os
import pickle
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from . import core
from ._state import attributes as _attributes
from ._state.copying import (
    HAS_WRAPPER,
    as_class,
    blaming,
    copy,
    deepcopy,
    is_empty,
    is_enum_member,
    is_sentinel,
)
from .container import Array, Dict, List, Map
from .core import CObject, Error, Function, Tensor, _new_object, _traverse
from .module import Module, load_module
from .registry import get_global_func

__all__ = ["copy", "deepcopy", "reduce", "setstate"]

_Reduced = tuple[Any, ...]
_TypeName = tuple[str, ...]  # a type key, then the module and name of its class if it has them

# What the core says of a would-be root.
_UNSUPPORTED, _MADE_WHOLE, _FILLED_LATER = range(3)


def _root_kind(value: object) -> int:
    is_graph = isinstance(value, CObject) and not isinstance(value, (Tensor, Function))
    return _traverse("ffi.GraphPartRootKind", value) if is_graph else _UNSUPPORTED


class _Placed:
    """Pickles as `value`. If that fails, the error also says where the value lies."""

    def __init__(self, value: object, place: str) -> None:
        self.value, self.place = value, place

    def __reduce__(self) -> _Reduced:
        # The pickler has no hook for failures, but it drops this tuple while one is in flight.
        no_items = itertools.islice([core._error_label(self.place)], 0)
        return first, (self.value,), None, no_items


class _Order:
    """Pickles some parts ahead of their root. It lives as long as the pickler's memo does."""

    def __init__(self, root: CObject) -> None:
        self.root = root
        self.parts: list[object] = []

    def __reduce__(self) -> _Reduced:
        return len, (self.parts,)


# By thread and wrapper: the roots that a pickler has in hand, and those that it has begun on.
# Both are only hints. Another pickler that heeds them still stores the same graph.
_ordered: weakref.WeakValueDictionary[tuple[int, int], _Order] = weakref.WeakValueDictionary()
_begun: weakref.WeakValueDictionary[tuple[int, int], _Order] = weakref.WeakValueDictionary()


def _hint_key(obj: object) -> tuple[int, int]:
    return threading.get_ident(), id(obj)


class _Part:
    def __init__(self, root: CObject, stops_at_fillable: bool = False) -> None:
        written = _traverse("ffi.GraphPartWrite", root, HAS_WRAPPER, stops_at_fillable)
        self.text, externals, places, self.type_keys = written
        self.externals = [
            (value, place, _root_kind(value) != _UNSUPPORTED)
            for value, place in zip(externals, places, strict=True)
        ]

    def parts_below(self) -> Iterator[tuple[CObject, str]]:
        return ((value, place) for value, place, is_root in self.externals if is_root)

    def stored(self) -> tuple[bytes, list[object], list[_TypeName]]:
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
    return _attributes.overrides(obj, "__reduce__") or _attributes.overrides(obj, "__reduce_ex__")


def _find(module: object, qualified_name: str) -> Any:
    return functools.reduce(
        lambda at, name: getattr(at, name, None), qualified_name.split("."), module
    )


def _type_name(key: str) -> _TypeName:
    cls = core._class_of_key(key)
    if _find(sys.modules.get(cls.__module__), cls.__qualname__) is not cls:
        return (key,)
    return key, cls.__module__, cls.__qualname__


def _key_here(key: str, module: str = "", qualified_name: str = "") -> str:
    """Import a type's class. Its key can differ here, as it does in a spawned `__mp_main__`."""
    with contextlib.suppress(ImportError):
        cls = _find(importlib.import_module(module), qualified_name) if module else object
        if waiting := getattr(cls, "__tvm_ffi_definition__", None):
            waiting.finish_now()  # A py_class with a forward reference has no fields yet.
        info = getattr(cls, "__dict__", {}).get("__tvm_ffi_type_info__")
        return key if info is None else str(info.type_key)
    return key


def _subclass_of(obj: CObject) -> type | None:
    """None for the registered class, which may well have no name that can be imported."""
    return None if type(obj) is core._registered_class(obj) else type(obj)


def _saved_attributes(obj: CObject, keeps: Callable[[str, Any], bool] | None = None) -> object:
    state = _attributes.read(obj)
    if _attributes.overrides(obj, "__getstate__") or state is None:
        return state
    owner = type(obj).__name__
    return {
        name: value
        if type(value) in (str, int, float, bool, bytes)
        else _Placed(value, f"attribute `{name}` of `{owner}`")
        for name, value in state.items()
        if keeps is None or keeps(name, value)
    } or None


def _with_attributes(obj: CObject, make: Any, *args: object) -> _Reduced:
    return make, args, _saved_attributes(obj), None, None, set_attributes


def _reduce_graph(obj: CObject, kind: int) -> _Reduced:
    # A root that is made whole is not in the memo until its externals are, so a cycle comes back
    # here. The second time, every node that can be filled later is external, which ends it.
    is_again = kind == _MADE_WHOLE and _hint_key(obj) in _begun
    part = _Part(obj, stops_at_fillable=is_again)
    order = _order_below(obj, part) if any(True for _ in part.parts_below()) else None
    if kind == _FILLED_LATER:
        made_from = _subclass_of(obj), _type_name(core._type_key(obj))
        return (
            make_empty,
            made_from,
            (order, part.stored(), _saved_attributes(obj)),
            None,
            None,
            fill,
        )
    if part.externals:
        order = _begun[_hint_key(obj)] = order or _Order(obj)
    return _with_attributes(obj, make_whole, _subclass_of(obj), order, part.stored())


def _reduce_tensor(tensor: Tensor, protocol: int) -> _Reduced:
    if tensor.device.type != "cpu":
        raise TypeError(f"cannot pickle a Tensor on {tensor.device}: copy it to the CPU first")
    is_exportable = tensor.is_contiguous() and tensor.__chandle__()
    compact = tensor if is_exportable else _traverse("ffi.TensorCompactCopy", tensor)
    cls = _subclass_of(tensor) if tensor.__chandle__() else None
    memory = core._tensor_memory(compact)
    data = pickle.PickleBuffer(memory) if protocol >= 5 else bytes(memory)
    return _with_attributes(tensor, make_tensor, cls, tensor.shape, str(tensor.dtype), data)


def _reduce_function(function: Function) -> _Reduced:
    callable_ = core._python_callable(function)
    name = function._signature.name if function._signature else ""
    if "_origin" in vars(function):
        state = _saved_attributes(function, lambda name, _: name != "_origin")
        return load_function, vars(function)["_origin"], state, None, None, set_attributes
    if name and function.same_as(get_global_func(name, allow_missing=True)):
        return find_global, (name, getattr(callable_, "__module__", None))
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


def reduce_method(key: str, name: str) -> _Reduced:
    """`__reduce__` of a reflected method."""
    return find_method, (_type_name(key), name)


def _reduce_module(module: Module) -> _Reduced:
    path = module._path()
    if path is None:
        raise TypeError(f"cannot pickle this {module.kind} Module: it was not loaded from a file")
    state = _saved_attributes(module, lambda name, value: not _is_cached(path, name, value))
    if state is None and not module.imports and _subclass_of(module) is None:
        return shared_library, (path,)
    made_from = _subclass_of(module), path, list(module.imports)
    return load_library, made_from, state, None, None, set_attributes


def _is_cached(path: str, name: str, value: object) -> bool:
    """Whether an attribute of a module is one that it gave itself."""
    origin = vars(value).get("_origin", ()) if isinstance(value, Function) else ()
    return name == "_file" or origin == (path, name)


def reduce(obj: CObject, protocol: int) -> str | _Reduced:
    """`__reduce_ex__` of every wrapper."""
    if _attributes.overrides(obj, "__reduce__"):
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
        return _with_attributes(obj, make_error, type(obj), obj.kind, obj.message, obj.backtrace)
    if isinstance(obj, core.OpaquePyObject):
        return first, (obj.pyobject(),)
    if is_sentinel(obj):
        return get_sentinel, (obj.same_as(core.MISSING),)
    if is_enum_member(obj):
        return make_whole, (None, None, _Part(obj).stored())
    if (kind := _root_kind(obj)) != _UNSUPPORTED:
        return _reduce_graph(obj, kind)
    raise TypeError(
        f"cannot pickle a `{core._type_key(obj)}`: its type needs a default constructor and "
        "reflected fields, or `__data_to_json__`, or a `__reduce__` in its Python class"
    )


def setstate(obj: CObject, state: Any) -> None:
    """`__setstate__` of every wrapper. Apache TVM FFI stores `{"handle": graph text or None}`."""
    if obj.__chandle__() or not (isinstance(state, dict) and "handle" in state):
        _attributes.assign(obj, state)
    elif state["handle"] is not None:
        _construct(obj, "ffi.FromJSONGraphString", state["handle"])


def _construct(obj: CObject, name: str, *args: object) -> CObject:
    obj.__init_handle_by_constructor__(get_global_func(name), *args)
    return obj


def _call_as(cls: type | None, name: str, *args: object) -> Any:
    return _traverse(name, *args) if cls is None else _construct(_new_object(cls), name, *args)


def _read(cls: type | None, stored: _Reduced, root: CObject | None) -> Any:
    text, externals, type_names = stored
    renamed = {name[0]: _key_here(*name) for name in type_names}
    return _call_as(cls, "ffi.GraphPartRead", text, externals, renamed, root)


# The rest is what stored pickles call.


def first(value: object) -> object:
    """Return `value`."""
    return value


def set_attributes(obj: CObject, state: object) -> None:
    """Restore the Python side of a wrapper."""
    _attributes.write(obj, state)


def make_empty(cls: type | None, type_name: _TypeName) -> Any:
    """A root for `fill`."""
    return _call_as(cls, "ffi.GraphPartMakeEmpty", _key_here(*type_name))


def fill(obj: CObject, state: _Reduced) -> None:
    """Read a part into its empty root."""
    _, stored, attributes = state
    _read(None, stored, obj)
    _attributes.write(obj, attributes)


def make_whole(cls: type | None, _order: object, stored: _Reduced) -> Any:
    """Read a part whose root cannot be changed once it is made."""
    return _read(cls, stored, None)


def make_tensor(cls: type | None, shape: tuple[int, ...], dtype: str, data: Any) -> Any:
    """A writable CPU tensor with a copy of `data`."""
    tensor = _call_as(cls, "ffi.TensorAllocateOnHost", shape, dtype)
    core._tensor_memory(tensor)[:] = memoryview(data)
    return tensor


def make_error(cls: type, kind: str, message: str, backtrace: str) -> Any:
    """An Error, without running the `__init__` of a subclass."""
    error = _new_object(cls)
    Error.__init__(error, kind, message, backtrace)
    return error


def get_sentinel(is_missing: bool) -> Any:
    """MISSING, or the marker of keyword arguments."""
    return _traverse("ffi.GetInvalidObject" if is_missing else "ffi.GetKwargsObject")


def find_global(name: str, module: str | None) -> Any:
    """A global function. `module` is the Python module that registers it, if any."""
    if module is not None and get_global_func(name, allow_missing=True) is None:
        importlib.import_module(module)
    return get_global_func(name)


def find_method(type_name: _TypeName, name: str) -> Any:
    """A reflected method, whose class may have no name that can be imported."""
    return getattr(core._class_of_key(_key_here(*type_name)), name)


@functools.lru_cache(maxsize=64)
def _load_version(path: str, *_version: int) -> Module:
    return load_module(path)


def shared_library(path: str) -> Module:
    """The module at `path`. A worker that gets it with every task loads it only once."""
    status = os.stat(path)
    return _load_version(path, status.st_ino, status.st_size, status.st_mtime_ns)


def load_library(cls: type | None, path: str, imports: list[Module]) -> Any:
    """A module of its own for `path`, with the imports that the file does not bring itself."""
    module = load_module(path)
    for extra in imports[len(module.imports) :]:
        module.import_module(extra)
    return module if cls is None else as_class(cls, module)


def load_function(path: str, name: str) -> Function:
    """A function of the library at `path`."""
    return shared_library(path).get_function(name, query_imports=True)
