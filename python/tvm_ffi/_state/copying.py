"""`copy.copy` and `copy.deepcopy` for wrappers.

The core copies a whole graph on its own stack. It calls back here only for a node that has a
wrapper, whose class and attributes the copy gets, and for one that it cannot copy, such as a Python
object. One native copier lives in each `memo`, so that separate roots share their copies.
"""

from __future__ import annotations

import contextlib
import copy as standard
from collections.abc import Iterator
from typing import Any

from .. import core
from .._reflection import is_enum_member
from .._signature.messages import add_place
from ..core import CObject, Error, Function, Tensor, _call_builtin, _new_object
from ..module import Module
from . import attributes

HAS_WRAPPER = core._wrapper_test()
# What the core says of a would-be root of a stored part.
UNSUPPORTED, MADE_WHOLE, FILLED_LATER = range(3)


def root_kind(value: object) -> int:
    is_graph = isinstance(value, CObject) and not isinstance(value, (Tensor, Function))
    return _call_builtin("ffi.GraphPartRootKind", value) if is_graph else UNSUPPORTED


def is_sentinel(obj: CObject) -> bool:
    return bool(core._type_key(obj) == "ffi.Object")


def is_empty(obj: CObject) -> bool:
    """A Tensor that views a `DLTensor*` has no native object either, but it is not empty."""
    if isinstance(obj, Tensor):
        with contextlib.suppress(ValueError):
            obj.numel()
            return False
    return not obj.__chandle__()


@contextlib.contextmanager
def blaming(place: str | None) -> Iterator[None]:
    """Add to an error where in the graph it happened."""
    try:
        yield
    except Exception as error:
        if place is not None:
            add_place(error, place)
        raise


def _is_singleton(obj: CObject) -> bool:
    return bool(obj.__chandle__()) and (
        isinstance(obj, (Function, Module)) or is_enum_member(obj) or is_sentinel(obj)
    )


def as_class(cls: type, made: CObject) -> Any:
    """A new object, in a wrapper of that class."""
    if type(made) is cls:
        return made
    wrapper = _new_object(cls)
    wrapper.__move_handle_from__(made)
    return wrapper


def _copy_native_side(obj: CObject) -> Any:
    if is_empty(obj):
        return _new_object(type(obj))
    if isinstance(obj, Tensor):
        if obj.device.type != "cpu":
            raise TypeError(f"cannot copy a Tensor on {obj.device}: copy it with its framework")
        return as_class(type(obj), _call_builtin("ffi.TensorCompactCopy", obj))
    if isinstance(obj, Error):
        return as_class(type(obj), Error(obj.kind, obj.message, obj.backtrace))
    if not _core_copies(obj) and root_kind(obj) == MADE_WHOLE:
        # It has `__data_to_json__`, which says all there is to it.
        graph = _call_builtin("ffi.ToJSONGraph", obj, None)
        return as_class(type(obj), _call_builtin("ffi.FromJSONGraph", graph))
    return as_class(type(obj), _call_builtin("ffi.ShallowCopy", obj))


def _core_copies(obj: CObject) -> bool:
    return bool(obj.__chandle__() and _call_builtin("ffi.CanCopy", obj))


def by_own_reduce(obj: CObject, memo: dict[Any, Any] | None) -> Any:
    return standard._reconstruct(obj, memo, *obj.__reduce__())  # type: ignore[attr-defined]


def copy(obj: CObject) -> Any:
    """`__copy__` of every wrapper: a new object with the same children, or a tensor's copy."""
    if _is_singleton(obj):
        return obj
    if attributes.overrides(obj, "__reduce__"):
        return by_own_reduce(obj, None)
    made = _copy_native_side(obj)
    attributes.write(made, attributes.read(obj))
    return made


def deepcopy(obj: CObject, memo: dict[Any, Any] | None) -> Any:
    """`__deepcopy__` of every wrapper."""
    memo = {} if memo is None else memo
    if _is_singleton(obj):
        # A callback can be a bound method, whose object is part of the graph.
        callable_ = core._python_callable(obj) if isinstance(obj, Function) else None
        copied: Any = standard.deepcopy(callable_, memo)
        return obj if copied is callable_ else core.convert_func(copied)
    if attributes.overrides(obj, "__reduce__"):
        return by_own_reduce(obj, memo)
    if isinstance(obj, core.OpaquePyObject):
        return standard.deepcopy(obj.pyobject(), memo)
    copies: list[tuple[CObject, CObject]] = []

    def note_copy(original: CObject, made: CObject) -> None:
        memo[id(original)] = as_class(type(original), made)
        copies.append((original, memo[id(original)]))

    def substitute(node: Any, place: str | None) -> Any:
        is_ordinary = (
            isinstance(node, CObject)
            and id(node) not in memo
            and _core_copies(node)
            and not attributes.overrides(node, "__deepcopy__")
            and not attributes.overrides(node, "__reduce__")
        )
        if is_ordinary:
            return None
        with blaming(place):
            return standard.deepcopy(node, memo)

    # The memo goes by address, so it has to keep the originals alive.
    memo.setdefault(id(memo), []).append(copies)
    if _core_copies(obj):
        if __name__ not in memo:
            memo[__name__] = _call_builtin("ffi.MakeDeepCopier")
        result = _call_builtin(memo[__name__], obj, HAS_WRAPPER, substitute, note_copy)
    else:
        note_copy(obj, _copy_native_side(obj))
        result = memo[id(obj)]
    for original, made in copies:
        if made.__chandle__():
            core._note_cycle(made)
        attributes.write(made, standard.deepcopy(attributes.read(original), memo))
    return result
