"""Copy and pickle for a type whose fields are not its state, in the ways that its binding provides.

`reflection/details/instance.h` lists the type attributes. A subclass in C++ does not inherit them,
since they would make an object of its base.
"""

from __future__ import annotations

import copy as standard
from typing import Any

from .. import core
from .._pickling import Reduced, TypeName, _key_here
from ..core import CObject, Function, _new_object
from . import attributes, pickling
from .copying import by_own_reduce, is_empty


def _provided(key: str, name: str, cls: type | None = None) -> Function | None:
    """A function of the type. An instance of `cls`, a subclass, needs the trampoline."""
    index = core._lookup_type_info(key).type_index
    for_subclass = cls and core._lookup_type_attr(index, f"__ffi_subclass_{name}__")
    found: Function | None = for_subclass or core._lookup_type_attr(index, f"__ffi_{name}__")
    return found


def _make(key: str, name: str, cls: type | None, source: object) -> Any:
    make = _provided(key, name, cls)
    if make is None:
        raise TypeError(f"cannot {name} a `{key}`: its binding has no def_pickle")
    made = _new_object(cls or core._class_of_key(key))
    made.__init_handle_by_constructor__(make, source)
    return made


def restore(cls: type | None, type_name: TypeName, state: object) -> Any:
    """An object from what its `def_pickle` saved. Stored pickles name this function."""
    return _make(_key_here(*type_name), "restore", cls, state)


def _reduce(self: CObject) -> Reduced:
    if is_empty(self):
        return pickling._with_attributes(self, _new_object, type(self))
    key = core._type_key(self)
    if (get_state := _provided(key, "state")) is None:
        raise TypeError(f"cannot pickle a `{key}`: its binding has no def_pickle")
    made_from = pickling._subclass_of(self), pickling._type_name(key), get_state(self)
    return pickling._with_attributes(self, restore, *made_from)


def _duplicate(obj: CObject, memo: dict[int, Any] | None) -> Any:
    if type(obj).__reduce__ is not _reduce:
        return by_own_reduce(obj, memo)

    def passed_on(value: object) -> Any:
        return value if memo is None else standard.deepcopy(value, memo)

    if is_empty(obj):
        made = _new_object(type(obj))
    elif _provided(key := core._type_key(obj), "clone"):
        made = _make(key, "clone", pickling._subclass_of(obj), obj)
    elif get_state := _provided(key, "state"):
        made = _make(key, "restore", pickling._subclass_of(obj), passed_on(get_state(obj)))
    else:
        raise TypeError(f"cannot copy a `{key}`: its binding has no def_copy or def_pickle")
    if memo is not None:
        memo[id(obj)] = made
    attributes.write(made, passed_on(attributes.read(obj)))
    return made


def _copy(self: CObject) -> Any:
    return _duplicate(self, None)


def _deepcopy(self: CObject, memo: dict[int, Any] | None = None) -> Any:
    return _duplicate(self, {} if memo is None else memo)


METHODS = {"__reduce__": _reduce, "__copy__": _copy, "__deepcopy__": _deepcopy}
for _method in METHODS.values():
    vars(_method)["__tvm_ffi_default__"] = True
