"""Compares, hashes, walks and rewrites object graphs by their structure. The core does the work."""

from __future__ import annotations

import ctypes
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import IntEnum
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

from . import core
from ._reflection import is_tensor_class, own_info
from .access_path import AccessPath
from .container import Array, Dict, List
from .core import Object, _call_builtin
from .registry import get_global_func, register_object

__all__ = [
    "DefRegionKind",
    "InplaceMode",
    "StructuralKey",
    "StructuralMutator",
    "StructuralVisitor",
    "VisitInterrupt",
    "WalkOrder",
    "WalkResult",
    "get_first_structural_mismatch",
    "structural_equal",
    "structural_hash",
    "structural_map",
    "structural_mutate",
    "structural_visit",
    "structural_walk",
]

_MAKE_INTERRUPT = get_global_func("ffi.VisitInterrupt")
_T = TypeVar("_T")
_Entry = tuple[Any, Callable[..., Any]]
_Callbacks = Callable[..., Any] | _Entry | Sequence[_Entry]


class WalkOrder(IntEnum):
    """Whether a walk meets a value before or after its children."""

    PREORDER = 0
    POSTORDER = 1


class WalkResult(IntEnum):
    """What a walk's callback wants next. SKIP leaves out the value's children."""

    ADVANCE = 0
    SKIP = 1


class DefRegionKind(IntEnum):
    """Whether variables are being defined here, and if so whether those in their fields are too."""

    NONE = 0
    DEF_RECURSIVE = 1
    DEF_NON_RECURSIVE = 2
    DEF_PATTERN = DEF_RECURSIVE
    DEF_SIMPLE = DEF_NON_RECURSIVE


class InplaceMode(IntEnum):
    """Whether a rewrite is the only owner of a value, and may so edit it in place."""

    DISALLOW = 0
    ALLOW = 1


def structural_equal(
    lhs: Any, rhs: Any, map_free_vars: bool = False, skip_tensor_content: bool = False
) -> bool:
    """Whether two values are the same up to the naming of the variables that they define.

    With `map_free_vars`, variables that they only use may differ too. Raises TypeError on meeting
    a type that has no structural kind.
    """
    equal: bool = _call_builtin("ffi.StructuralEqual", lhs, rhs, map_free_vars, skip_tensor_content)
    return equal


def structural_hash(
    value: Any, map_free_vars: bool = False, skip_tensor_content: bool = False
) -> int:
    """An unsigned 64-bit hash that agrees with `structural_equal` under the same options."""
    signed: int = _call_builtin("ffi.StructuralHash", value, map_free_vars, skip_tensor_content)
    return signed % 2**64


def get_first_structural_mismatch(
    lhs: Any, rhs: Any, map_free_vars: bool = False, skip_tensor_content: bool = False
) -> Sequence[AccessPath] | None:
    """The paths to the first difference in `lhs` and in `rhs`, or None if they are equal."""
    paths: Sequence[AccessPath] | None = _call_builtin(
        "ffi.GetFirstStructuralMismatch", lhs, rhs, map_free_vars, skip_tensor_content
    )
    return paths


@register_object("ffi.StructuralKey")
class StructuralKey(Object):
    """Makes a value match by structure as the key of a dict, a Map or a Dict."""

    #: The value.
    key: Any
    #: Its structural hash, as a signed integer.
    hash_i64: int

    def __init__(self, key: Any) -> None:
        self.__ffi_init__(key)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, StructuralKey):
            return NotImplemented
        equal: bool = _call_builtin("ffi.StructuralKeyEqual", self, other)
        return equal

    def __hash__(self) -> int:
        return self.hash_i64 % 2**64


@register_object("ffi.VisitInterrupt")
class VisitInterrupt(Object):
    """Returned by a callback or a hook, it ends the walk and is its result. It carries `value`."""

    value: Any

    def __init__(self, value: Any = None) -> None:
        self.__init_handle_by_constructor__(_MAKE_INTERRUPT, value)


def _in_region(name: str, driver: Object, kind: int, callback: Callable[[], _T]) -> _T:
    results: list[_T] = []  # kept on this side, where they need no conversion
    _call_builtin(name, driver, kind, lambda: results.append(callback()))
    return results[0]


@register_object("ffi.StructuralVisitor")
class StructuralVisitor(Object):
    """What a `__s_visit__` hook or a visit's callback gets, to pass its value's children to."""

    def visit(self, value: Any) -> VisitInterrupt | None:
        """Visit `value` and all under it. The hook should return an interrupt that it gets."""
        interrupt: VisitInterrupt | None = _call_builtin("ffi.StructuralVisitorVisit", self, value)
        return interrupt

    def default_visit(self, value: Any) -> VisitInterrupt | None:
        """Visit the children of `value`, without offering `value` itself to the callbacks."""
        name = "ffi.StructuralVisitorDefaultVisit"
        interrupt: VisitInterrupt | None = _call_builtin(name, self, value)
        return interrupt

    def def_region_kind(self) -> DefRegionKind:
        """The region that the visit is in."""
        return DefRegionKind(_call_builtin("ffi.StructuralVisitorDefRegionKind", self))

    def with_def_region_kind(self, kind: int, callback: Callable[[], _T]) -> _T:
        """Run `callback` with the visit in that region, unless it is in a pattern."""
        return _in_region("ffi.StructuralVisitorWithDefRegionKind", self, kind, callback)


@register_object("ffi.StructuralMutator")
class StructuralMutator(Object):
    """What a `__s_mutate__` hook or a mutation's callback gets, to rewrite children with."""

    def mutate(self, value: Any) -> Any:
        """What becomes of `value`, which is not edited."""
        return _call_builtin("ffi.StructuralMutatorMutate", self, value)

    def default_mutate(self, value: Any) -> Any:
        """`value` with its children rewritten. It is not itself offered to the callbacks."""
        return _call_builtin("ffi.StructuralMutatorDefaultMutate", self, value)

    def var_remap_get(self, var: Object) -> Any:
        """What this rewrite has made of a variable or a DAG node, or None if it has not met it."""
        return _call_builtin("ffi.StructuralMutatorVarRemapGet", self, var)

    def var_remap_set(self, var: Object, mapped_value: Any) -> None:
        """Have the default descent give `mapped_value` wherever it meets `var`."""
        _call_builtin("ffi.StructuralMutatorVarRemapSet", self, var, mapped_value)

    def def_region_kind(self) -> DefRegionKind:
        """The region that the rewrite is in."""
        return DefRegionKind(_call_builtin("ffi.StructuralMutatorDefRegionKind", self))

    def with_def_region_kind(self, kind: int, callback: Callable[[], _T]) -> _T:
        """Run `callback` with the rewrite in that region, unless it is in a pattern."""
        return _in_region("ffi.StructuralMutatorWithDefRegionKind", self, kind, callback)


_ORDERS = {"pre": WalkOrder.PREORDER, "post": WalkOrder.POSTORDER}
_CLASS_OF_BUILTIN: dict[object, type] = {tuple: Array, list: List, dict: Dict}
_STATIC_INDEX: dict[object, int] = {
    Any: -1,
    object: -1,
    None: 0,
    type(None): 0,
    int: 1,
    bool: 2,
    float: 3,
    ctypes.c_void_p: 4,
    core.dtype: 5,
    core.Device: 6,
    str: 65,
    core.String: 65,
    bytes: 66,
    core.Bytes: 66,
    Callable: 68,
    core.Shape: 69,
}


def _type_index(annotation: Any) -> int:
    cls = get_origin(annotation) or annotation
    cls = _CLASS_OF_BUILTIN.get(cls, cls)
    if cls in _STATIC_INDEX:
        return _STATIC_INDEX[cls]
    if is_tensor_class(cls):
        cls = core.Tensor
    info = own_info(cls)
    if info is None:
        raise TypeError(
            f"cannot select values by {annotation!r}: "
            "give a registered class, a plain type, or a tuple of them"
        )
    index: int = info.type_index
    return index


def _alternatives(types: Any) -> Any:
    if get_origin(types) in (Union, UnionType):
        return get_args(types)
    return types if isinstance(types, tuple) else (types,)


def _is_entry(entry: object) -> bool:
    return isinstance(entry, (tuple, list)) and len(entry) == 2 and callable(entry[1])


def _by_type_index(callbacks: Any) -> list[tuple[int, Callable[..., Any]]]:
    if callable(callbacks):
        return [(-1, callbacks)]
    entries = [callbacks] if _is_entry(callbacks) else callbacks
    if not (isinstance(entries, Sequence) and all(map(_is_entry, entries))):
        raise TypeError(
            "callbacks are a callable, a (type, callable) pair or a sequence of pairs, "
            f"not {callbacks!r}"
        )
    return [
        (_type_index(each), callback)
        for types, callback in entries
        for each in _alternatives(types)
    ]


def _with_named_region(callback: Callable[..., Any]) -> Callable[[Any, int], Any]:
    return lambda value, region: callback(value, DefRegionKind(region))


def _with_regions(callbacks: Any) -> list[tuple[int, Callable[..., Any]]]:
    return [(index, _with_named_region(callback)) for index, callback in _by_type_index(callbacks)]


def _read_order(order: str | WalkOrder) -> WalkOrder:
    chosen = _ORDERS.get(order) if isinstance(order, str) else order
    if chosen is None or chosen not in _ORDERS.values():
        raise ValueError(f"order must be 'pre', 'post' or a WalkOrder, not {order!r}")
    return chosen


def _takes_mode(callback: Callable[..., Any]) -> bool:
    try:
        signature = inspect.signature(callback)
    except (TypeError, ValueError):
        return False
    # A native function whose parameters are unknown shows *args, which promises nothing.
    kinds = {each.kind for each in signature.parameters.values()}
    if isinstance(callback, core.Function) and inspect.Parameter.VAR_POSITIONAL in kinds:
        return False
    for count in (3, 2):
        with suppress(TypeError):
            signature.bind(*range(count))
            return count == 3
    raise TypeError(
        "a callback of structural_mutate() must accept (value, mutator) or "
        f"(value, mutator, inplace_mode), not {signature}"
    )


def structural_walk(
    root: Any,
    callbacks: _Callbacks = (),
    with_def_region_kind: _Callbacks = (),
    order: str | WalkOrder = "pre",
    *,
    map_keys: bool = True,
) -> VisitInterrupt | None:
    """Visit every value but None, depth first and once for each path that leads to it.

    Both kinds of callbacks are given as one callable, a `(type or types, callable)` pair, or a
    sequence of pairs. For each value the first that matches runs; those of `with_def_region_kind`
    come last, and get the DefRegionKind too. A callback returns None, a WalkResult or a
    VisitInterrupt. Without `map_keys`, only the values of a Map or a Dict are met.
    """
    plain, regional = _by_type_index(callbacks), _with_regions(with_def_region_kind)
    interrupt: VisitInterrupt | None = _call_builtin(
        "ffi._StructuralWalk", root, plain, regional, _read_order(order), map_keys
    )
    return interrupt


def structural_visit(root: Any, callbacks: _Callbacks = ()) -> VisitInterrupt | None:
    """A walk in which a matching callback `f(value, visitor)` visits what children it wants.

    It returns None or a VisitInterrupt. Keys are left out.
    """
    entries = _by_type_index(callbacks)
    interrupt: VisitInterrupt | None = _call_builtin("ffi._StructuralVisit", root, entries)
    return interrupt


def structural_map(
    root: Any,
    callbacks: _Callbacks = (),
    with_def_region_kind: _Callbacks = (),
    order: str | WalkOrder = "post",
) -> Any:
    """`root` with each value replaced by what its callback returns, which may be None.

    Callbacks are given as for `structural_walk`. In post-order one gets a value whose children are
    rewritten; in pre-order the children of its result come next. Keys stay, and whatever did not
    change is shared with `root`, which is edited only if it is passed as `root._move()`.
    """
    plain, regional = _by_type_index(callbacks), _with_regions(with_def_region_kind)
    return _call_builtin("ffi._StructuralMap", root, plain, regional, _read_order(order))


def structural_mutate(root: Any, callbacks: _Callbacks = ()) -> Any:
    """A map in which a matching callback `f(value, mutator)` rewrites what children it wants.

    Its result is final. A callback with a third parameter also gets the InplaceMode, as an int.
    """
    entries = [(index, each, _takes_mode(each)) for index, each in _by_type_index(callbacks)]
    return _call_builtin("ffi._StructuralMutate", root, entries)
