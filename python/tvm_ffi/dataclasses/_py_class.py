"""`py_class`, and the two phases in which it defines a native type.

Phase 1 gives the class its type index, so that annotations can name it. Phase 2 registers its
fields, methods and hooks. It runs at once if it can. Otherwise it is tried again as later classes
appear, and at the latest when the class is used.

Native registrations are for good, so whatever can fail is done before them: a definition that
raises leaves the one before it in force, unless it is a field hook that raises.
"""

from __future__ import annotations

import abc
import os
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar, overload

from .. import core
from .._reflection import find_type, own_info
from ..core import StructuralKind, TypeInfo, _call_builtin
from . import _field, _init, _layout, _members
from ._body import Body, Resolved
from ._field import Field, field
from ._layout import Layout
from ._members import Options
from ._scope import SCRIPTS, Scope, Statement, Unresolved
from ._transform import dataclass_transform
from ._waiting import WaitingList

_C = TypeVar("_C", bound=type)

_STRUCTURAL_KINDS = {
    None: StructuralKind.UNSUPPORTED,
    "tree": StructuralKind.TREE,
    "var": StructuralKind.VAR,
    "dag": StructuralKind.DAG,
    "const-tree": StructuralKind.CONST_TREE,
    "singleton": StructuralKind.SINGLETON,
}
# The class attribute that holds a Definition between the phases.
WAITING = "__tvm_ffi_definition__"

_waiting: WaitingList[Definition] = WaitingList()
# Held while a phase registers, but not while annotations are evaluated.
lock = threading.RLock()
os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


def _structural_kind(name: str | None) -> int:
    if name not in list(_STRUCTURAL_KINDS):
        choices = ", ".join(f"{kind!r}" for kind in _STRUCTURAL_KINDS)
        raise ValueError(f"structural_eq must be one of {choices}, got {name!r}")
    return _STRUCTURAL_KINDS[name]


def _registered_parent(cls: type) -> type:
    bases = {base: info for base in cls.__mro__[1:] if (info := own_info(base)) is not None}
    if not bases:
        raise TypeError(f"{cls.__qualname__} must derive from Object or from a registered class")
    parent = max(bases, key=lambda base: len(bases[base].lineage))
    for base in bases:
        if not issubclass(parent, base):
            raise TypeError(
                f"{cls.__qualname__} cannot derive from both {parent.__qualname__} and "
                f"{base.__qualname__}: a native type has one parent"
            )
    return parent


def check_replaceable(key: str, cls: type) -> TypeInfo | None:
    """The type of an earlier run of the same definition. ValueError if another has the key."""
    info = find_type(key)
    if info is None:
        return None
    old = info.type_cls
    if not info.is_host or old is None:
        raise ValueError(f"The type key {key!r} belongs to a C++ type; bind that with c_class")
    modules = {old.__module__, cls.__module__}
    is_same = old.__name__ == cls.__name__ and (len(modules) == 1 or modules & set(SCRIPTS))
    if not is_same and not (WAITING in vars(old) and vars(old)[WAITING].has_failed):
        raise ValueError(f"The type key {key!r} belongs to {old.__module__}.{old.__qualname__}")
    return info


class Definition:
    """One run of a class statement."""

    def __init__(
        self,
        scope: Scope,
        key: str,
        options: Options,
        structural_eq: str | None,
        kw_only: bool = False,
        skipped: Collection[str] = (),
        variant: object = None,
    ) -> None:
        """An earlier type of the same layout is kept only if it has an equal `variant` too."""
        self._variant = variant
        self.cls: type[Any] = scope.cls
        self.has_failed = False
        self._binder: Statement | None = None
        if own_info(self.cls) is not None:
            raise ValueError(f"{self.cls.__qualname__} is registered already")
        self._scope, self._key, self._options = scope, key, options
        self._kind = _structural_kind(structural_eq)
        self._arguments = {**options._asdict(), "kw_only": kw_only, "structural_eq": structural_eq}
        self._parent: type[Any] = _registered_parent(self.cls)
        self._body = Body(scope, self._parent, options.frozen, kw_only, skipped)
        self._written_init = vars(self.cls).get("__init__")

    def __reduce__(self) -> str:
        raise TypeError(f"cannot pickle {self.cls.__qualname__} while its annotations miss a name")

    def begin(self) -> None:
        """Phase 1, and phase 2 of this and other classes as far as their names allow."""
        native = self._parent.__tvm_ffi_type_info__.native_base
        _call_builtin("ffi._HostFieldsOffset", native.type_index)  # Says why it cannot be extended.
        check_replaceable(self._key, self.cls)
        try:
            resolved = self._resolve(is_urgent=False)
        except Unresolved as unresolved:
            with lock:
                self._allocate()
                self._wait(unresolved)
        else:
            with lock:
                self._allocate()
                self._finish(resolved)
        announce(self._scope)

    def try_to_finish(self) -> None:
        """A fault is left for the class's first use to report: this is some other class's turn."""
        try:
            self._finish(self._resolve(is_urgent=False))
        except Unresolved as unresolved:
            self._wait(unresolved)
        except Exception:  # A field hook can raise anything.
            self.has_failed = True

    def _wait(self, unresolved: Unresolved) -> None:
        with lock:
            self._binder = unresolved.binder
            if WAITING in vars(self.cls):
                _waiting.put(self, unresolved.need)

    def finish_now(self) -> None:
        """Raises TypeError if a name is still missing. The class can then be tried again later."""
        complete(self._parent)
        self.has_failed = True
        try:
            self._finish(self._resolve(is_urgent=True))
        except Unresolved as error:
            raise TypeError(f"Cannot resolve the annotation of {error}") from None
        _retry(_needing(self.cls), None)

    def notice(self, scope: Scope | None) -> None:
        """Try again, now that there may be one more class."""
        if scope is not None:
            if scope.precedes(self._binder):
                return
            for each in self._body.scopes:
                each.notice(scope)
        self.try_to_finish()

    def _resolve(self, is_urgent: bool) -> Resolved:
        if WAITING in vars(self._parent):
            parent: type = self._parent
            raise Unresolved(f"the parent of {self.cls.__qualname__}", parent)
        for scope in self._body.scopes:
            scope.is_urgent = is_urgent
        return self._body.resolve(self._key)

    def _may_keep(self, earlier: TypeInfo) -> bool:
        return (
            _layout.layout_of(earlier) is not None
            and earlier.parent_type_info is self._parent.__tvm_ffi_type_info__
            and not self._body.field_hooks
            and vars(earlier).get("variant") == self._variant
        )

    def _allocate(self) -> None:
        cls = self.cls
        earlier = check_replaceable(self._key, cls)
        if earlier is not None:
            core._note_redefinition()
            _init.supersede(self._key, core._class_of(earlier.type_index))
            _waiting.discard(vars(earlier).pop("redefinition", self))
            _waiting.discard(vars(earlier.type_cls).get(WAITING, self))
        if earlier is not None and self._may_keep(earlier):
            # Whether the layout is the same shows only in phase 2.
            cls.__tvm_ffi_type_info__, vars(earlier)["redefinition"] = earlier, self
        else:
            _layout.bind(_layout.new_type(self._key, self._parent.__tvm_ffi_type_info__), cls)
        setattr(cls, WAITING, self)

        def init(obj: Any, /, *args: Any, **kwargs: Any) -> None:
            complete(cls)
            cls.__init__(obj, *args, **kwargs)

        cls.__init__ = init
        # A field can be what implements an abstract property.
        for name, each in self._body.fields.items():
            setattr(cls, name, each)
        if not self._body.field_hooks:
            _members.add_operators(cls, self._options)
        abc.update_abstractmethods(cls)

    def _finish(self, resolved: Resolved) -> None:
        with lock:
            if WAITING not in vars(self.cls):
                return
            self.has_failed = True
            arguments = {**self._arguments, "field_markers": self._body.markers()}
            vars(self.cls.__tvm_ffi_type_info__).pop("redefinition", None)
            if self._body.field_hooks:
                resolved = self._run_field_hooks(arguments, resolved)
            info = self._register(resolved)
            vars(info).update(_decorator_args=arguments, variant=self._variant)
            self._install(info, resolved)
            delattr(self.cls, WAITING)
            _waiting.discard(self)

    def _run_field_hooks(self, arguments: dict[str, Any], resolved: Resolved) -> Resolved:
        info = self.cls.__tvm_ffi_type_info__
        info._decorator_args = arguments
        resolved = self._body.run_field_hooks(info, resolved)
        self._kind = _structural_kind(arguments["structural_eq"])
        options = Options(*(arguments[name] for name in Options._fields))
        if options.frozen and not self._options.frozen:
            for each in resolved.fields():
                each.frozen = True
        self._options = options
        _members.add_operators(self.cls, options)
        return resolved

    def _register(self, resolved: Resolved) -> TypeInfo:
        info: TypeInfo = self.cls.__tvm_ffi_type_info__
        layout = Layout.of(self.cls, resolved, self._kind)
        parent = self._parent.__tvm_ffi_type_info__
        earlier = _layout.layout_of(info)
        is_kept = earlier is not None and earlier.essence() == layout.essence()
        if info.parent_type_info is not parent or (earlier is not None and not is_kept):
            info = _layout.new_type(self._key, parent)
        _layout.bind(info, self.cls)
        if _layout.layout_of(info) is None:
            _layout.register(info, layout)
        for (each, _), slot in zip(resolved.added, info.fields, strict=True):
            each._slot = slot.copy()
        return info

    def _install(self, info: TypeInfo, resolved: Resolved) -> None:
        cls = self.cls
        own = {each.name: each for each in resolved.fields()}
        for name in self._body.fields.keys() - own.keys():
            delattr(cls, name)  # It only repeats an ancestor's annotation.
        taken = {*vars(cls), *own}
        for name, each in own.items():
            _field.install(cls, each, kept=taken - {name})
        core._install_members(info, cls, init=False)
        fields = list((_field.fields_by_name(info.parent_type_info) | own).values())
        _members.set_fields(cls, fields, self._options)
        constructor = _init.explicit_constructor(info)
        info.construct_base = _init.base_constructor(info, constructor)
        if self._written_init is not None:
            for ancestor in cls.__mro__[1:]:
                _init.allow_bare_super_call(ancestor)
            cls.__init__ = _init.around_written(self._written_init, constructor)
        elif self._options.init:
            cls.__init__ = _init.InitPlan(fields, constructor).function(cls)
        else:
            cls.__init__ = _init.refusing(cls)


def _needing(parent: type) -> list[Definition]:
    with lock:
        return _waiting.needing(parent)


def _retry(definitions: Iterable[Definition], newcomer: Scope | None) -> None:
    """Each that is completed gives its children their turn."""
    queue = deque(definitions)
    while queue:
        definition = queue.popleft()
        if WAITING in vars(definition.cls):
            definition.notice(newcomer)
            if WAITING not in vars(definition.cls):
                queue += _needing(definition.cls)


def announce(scope: Scope) -> None:
    """Make a newly registered class known to annotations, and finish those that waited for it."""
    scope.publish()
    with lock:
        woken = dict.fromkeys(_waiting.needing(scope.cls.__name__) + _waiting.next_in_turn())
    _retry(woken, scope)


def complete(cls: type) -> None:
    """Run phase 2 of `cls`, or of its registered base, if that is still to do."""
    definition = getattr(cls, WAITING, None)
    if definition is not None:
        definition.finish_now()


def complete_all() -> None:
    """Run phase 2 wherever it can be done, before native code makes objects by their type keys."""
    with lock:
        everyone = list(_waiting)
    _retry(everyone, None)


@overload
def py_class(cls_or_type_key: _C, /) -> _C: ...


@overload
def py_class(
    cls_or_type_key: str | None = None,
    /,
    *,
    type_key: str | None = None,
    frozen: bool = False,
    init: bool = True,
    repr: bool = True,
    eq: bool = False,
    order: bool = False,
    unsafe_hash: bool = False,
    match_args: bool = True,
    kw_only: bool = False,
    structural_eq: str | None = "tree",
    slots: bool = True,
) -> Callable[[_C], _C]: ...


@dataclass_transform(eq_default=False, field_specifiers=(field, Field))
def py_class(
    cls_or_type_key: type | str | None = None,
    /,
    *,
    type_key: str | None = None,
    frozen: bool = False,
    init: bool = True,
    repr: bool = True,
    eq: bool = False,
    order: bool = False,
    unsafe_hash: bool = False,
    match_args: bool = True,
    kw_only: bool = False,
    structural_eq: str | None = "tree",
    slots: bool = True,
) -> Any:
    """Define a native type whose fields are the annotations of the decorated class.

    The type key defaults to `<module>.<qualname>`. Running the definition again replaces it.
    `structural_eq` is "tree", "var", "dag", "const-tree", "singleton" or None. `slots` has no
    effect: fields always live in the native object.
    """
    given = cls_or_type_key if isinstance(cls_or_type_key, str) else type_key
    if type_key is not None and given != type_key:
        raise ValueError(f"py_class got two type keys, {given!r} and {type_key!r}")
    if order and not eq:
        raise ValueError("order=True needs eq=True")
    _structural_kind(structural_eq)
    options = Options(frozen, init, repr, eq, order, unsafe_hash, match_args)

    def define(cls: Any) -> Any:
        if not isinstance(cls, type):
            raise TypeError(f"py_class takes a class or a type key, got {type(cls).__name__}")
        key = given or f"{cls.__module__}.{cls.__qualname__}"
        Definition(Scope(cls), key, options, structural_eq, kw_only).begin()
        return cls

    is_bare = cls_or_type_key is not None and not isinstance(cls_or_type_key, str)
    return define(cls_or_type_key) if is_bare else define
