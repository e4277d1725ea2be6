"""Writes a C++ header whose structs have the layout of registered types.

Padding stands for whatever reflection does not show. Every offset and size is asserted, so a
compiler that would lay a struct out otherwise refuses the header.
"""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Iterator

from .. import core, schema
from .._reflection import find_type
from ..core import Storage, TypeField, TypeIndex, TypeInfo
from ..registry import get_registered_type_keys
from ..schema import ANY, Schema
from ..utils._cubin import quote_c
from ._py_class import complete

_FFI = "::tvm::ffi::"
# The bases that the headers define, and their sizes.
_BASES = {
    "ffi.Object": ("Object", 24),
    **{f"ffi.{name}": (f"{name}Obj", 48) for name in ("Enum", "IntEnum", "StrEnum")},
}
# By origin and size.
_VALUES = {
    **{("int", size): f"int{8 * size}_t" for size in (1, 2, 4, 8)},
    ("float", 4): "float",
    ("float", 8): "double",
    ("bool", 1): "bool",
    ("ctypes.c_void_p", 8): "void*",
    ("dtype", 4): "DLDataType",
    ("Device", 8): "DLDevice",
    ("str", 16): f"{_FFI}String",
    ("bytes", 16): f"{_FFI}Bytes",
    ("Any", 16): f"{_FFI}Any",
    ("None", 16): f"{_FFI}Any",
}
# The widest of each origin, as a container holds it.
_ELEMENTS = {origin: spelled for (origin, _), spelled in _VALUES.items()}
_REFERENCES = {
    **{name: name for name in ("Tensor", "Array", "List", "Map", "Dict")},
    **{f"ffi.{name}": name for name in ("Shape", "Error")},
    "Callable": "Function",
    "tuple": "Tuple",
}
_RESERVED = frozenset(
    """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires return
    short signed sizeof static static_assert static_cast struct switch template this thread_local
    throw true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t
    while xor xor_eq NULL EOF errno linux unix int8_t int16_t int32_t int64_t DLDataType DLDevice
    RuntimeTypeIndex _GetOrAllocRuntimeTypeIndex _type_key _type_depth _type_mutable
    """.split()  # noqa: SIM905
)


def _identifier(name: str, suffix: str = "") -> str:
    is_usable = name.isascii() and name.isidentifier() and name + suffix not in _RESERVED
    return (name if is_usable else f"__ffi_escape_{name.encode().hex()}") + suffix


def _split(key: str) -> tuple[str, str]:
    """The namespace and the name of a type's struct."""
    *spaces, name = key.split(".")
    return "::".join(map(_identifier, spaces)), _identifier(name, "Obj")


def _struct(key: str) -> str:
    return _FFI + _BASES[key][0] if key in _BASES else "::" + "::".join(filter(None, _split(key)))


def _in_namespace(key: str, lines: list[str]) -> list[str]:
    space = _split(key)[0]
    return [f"namespace {space} {{", *lines, f"}}  // namespace {space}"] if space else lines


def _parent_key(info: TypeInfo) -> str:
    return info.lineage[1].type_key


def _mirrored(info: TypeInfo) -> list[TypeInfo]:
    """The type and those of its ancestors that need a struct."""
    return [each for each in info.lineage if each.type_key not in _BASES]


def _select(patterns: Iterable[str]) -> Iterator[TypeInfo]:
    keys = list(get_registered_type_keys())
    for pattern in patterns:
        matching = (key for key in keys if key == pattern or fnmatch.fnmatchcase(key, pattern))
        found = list(map(core._lookup_type_info, matching))
        if not any(info.type_index >= TypeIndex.OBJECT for info in found):
            raise ValueError(f"No registered object type matches {pattern!r}")
        # The headers have the built-in types already.
        yield from (info for info in found if info.type_index >= TypeIndex.FIRST_DYNAMIC)


class _Header:
    def __init__(self, selected: Iterable[TypeInfo]) -> None:
        self._full: dict[str, TypeInfo] = {}
        # Those that fields only refer to.
        self._named: dict[str, TypeInfo] = {}
        for info in selected:
            if info.type_cls is not None:
                complete(info.type_cls)
            self._full |= {each.type_key: each for each in _mirrored(info)}
        # Where the members of a struct end, and the first offset that a descendant uses.
        self._end = {key: size for key, (_, size) in _BASES.items()}
        self._limit: dict[str, int] = {}
        for info in self._full.values():
            for slot in info.fields:
                for key in (each.type_key for each in _mirrored(info)[1:]):
                    self._limit[key] = min(slot.offset, self._limit.get(key, slot.offset))

    def text(self) -> str:
        bodies = {info.type_key: self._members(info) for info in _parents_first(self._full)}
        infos = _parents_first(self._named | self._full)
        lines = ["// Generated by tvm_ffi.dataclasses.gen_abi_cpp.", "#pragma once", ""]
        lines += ["#include <tvm/ffi/enum.h>", "#include <tvm/ffi/tvm_ffi.h>", ""]
        for key in (info.type_key for info in infos):
            lines += _in_namespace(key, [f"struct {_split(key)[1]};"])
            lines += ["template <>", f"inline constexpr bool {_FFI[2:]}is_object_subclass_v<"]
            lines[-1] += f"{_struct(key)}> = true;"
        lines += ["", "#pragma GCC diagnostic push"]
        lines += ['#pragma GCC diagnostic ignored "-Winvalid-offsetof"', ""]
        for info in infos:
            lines += [*self._define(info, *bodies.get(info.type_key, ([], []))), ""]
        return "\n".join([*lines, "#pragma GCC diagnostic pop", ""])

    def _define(self, info: TypeInfo, members: list[str], checks: list[str]) -> list[str]:
        key, depth = info.type_key, len(info.lineage) - 1
        lines = [
            f"struct {_split(key)[1]} : public {_struct(_parent_key(info))} {{",
            f"  TVM_FFI_DECLARE_OBJECT_INFO_LOOKUP({quote_c(key.encode())}, {depth});",
            *(f"  {member};" for member in members),
            "};",
            *(f"static_assert({check});" for check in checks),
        ]
        return _in_namespace(key, lines)

    def _members(self, info: TypeInfo) -> tuple[list[str], list[str]]:
        key, name = info.type_key, _split(info.type_key)[1]
        if not info.total_size:
            raise ValueError(f"Cannot mirror {key}: its size is not registered")
        members, checks = [], []
        end = self._end[_parent_key(info)]
        for slot in sorted(info.fields, key=lambda slot: slot.offset):
            if slot.offset < end:
                raise ValueError(f"Cannot mirror {key}.{slot.name}: it overlaps another field")
            if slot.offset - end >= slot.alignment:
                members.append(f"char _hidden_{end}[{slot.offset - end}]")
            member, end = _identifier(slot.name), slot.offset + slot.size
            members.append(f"{self._member_type(info, slot)} {member}")
            checks.append(f"offsetof({name}, {member}) == {slot.offset}")
            checks.append(f"sizeof({name}::{member}) == {slot.size}")
            checks.append(f"alignof(decltype({name}::{member})) == {slot.alignment}")
        # Offsets count from the header, but a polymorphic class's size includes what is before it.
        beyond = core._lookup_type_attr(info.type_index, "__ffi_subclass_size__")
        size = min(info.total_size, beyond or info.total_size)
        # The last word is only begun, since a child may continue in it.
        wanted = min(size - 7, self._limit.get(key, size))
        if wanted > end:
            members.append(f"char _hidden_{end}[{wanted - end}]")
        self._end[key] = end = max(end, wanted)
        return members, [
            f"sizeof({name}) == {(end + 7) // 8 * 8}",
            f"alignof({name}) == 8",
            *checks,
        ]

    def _member_type(self, info: TypeInfo, slot: TypeField) -> str:
        described = schema.from_metadata(slot.metadata)
        spelled = None if described is None else self._stored(described, slot, info)
        if spelled is None:
            raise ValueError(
                f"Cannot mirror {info.type_key}.{slot.name}: {slot.size} bytes of "
                f"{described or 'an unknown type'} are not a value or an owning reference "
                "whose layout the ABI defines"
            )
        return spelled

    def _stored(self, described: Schema, slot: TypeField, info: TypeInfo) -> str | None:
        index = slot.static_type_index
        if slot.storage == Storage.CONVERTED:
            return None
        if described.origin in _ELEMENTS:
            return _VALUES.get((described.origin, slot.size))
        if index != TypeIndex.ANY and index < TypeIndex.OBJECT:
            return None
        is_choice = described.origin in ("Optional", "Union")
        if slot.size == 8:
            return self._reference(described) or self._reference(_NULLABLE_OBJECT)
        # Under other headers, an optional number of this size can be a std::optional.
        is_sure = (
            slot.storage == Storage.IN_ANY
            or core._lookup_type_attr(info.type_index, "__ffi_subclass_size__") is not None
            or not any(each.origin in _SCALARS for each in described.alternatives())
        )
        return f"{_FFI}Any" if is_choice and slot.size == 16 and is_sure else None

    def _element(self, described: Schema) -> str:
        return _ELEMENTS.get(described.origin) or self._reference(described) or f"{_FFI}Any"

    def _reference(self, described: Schema, pointer: str = "Arc") -> str | None:
        """None if the schema is not that of one handle."""
        origin, args = described
        if origin == "Optional":
            inner = self._reference(args[0], "ObjectPtr")
            is_class = inner is not None and args[0].origin in _REFERENCES
            return f"{_FFI}Optional<{inner}>" if is_class else inner
        if origin == "Union" or origin in _ELEMENTS:
            return None
        if origin == "tuple" and not args:
            return self._reference(Schema("Array", (ANY,)))
        if origin in _REFERENCES:
            inside = ", ".join(map(self._element, args)) if origin != "Callable" else ""
            return _FFI + _REFERENCES[origin] + (f"<{inside}>" if inside else "")
        info = find_type(origin)
        if info is None or any(e.type_index < TypeIndex.FIRST_DYNAMIC for e in _mirrored(info)):
            return f"{_FFI}{pointer}<{_FFI}Object>"
        self._named |= {each.type_key: each for each in _mirrored(info)}
        return f"{_FFI}{pointer}<{_struct(origin)}>"


_NULLABLE_OBJECT = Schema("Optional", (Schema("Object"),))
_SCALARS = ("int", "float", "bool", "ctypes.c_void_p", "dtype", "Device")


def _parents_first(infos: dict[str, TypeInfo]) -> list[TypeInfo]:
    return sorted(infos.values(), key=lambda info: (len(info.lineage), info.type_key))


def gen_abi_cpp(type_keys: str | Iterable[str]) -> str:
    """A C++ header that mirrors the types whose keys match some glob patterns, and their ancestors.

    The key `a.b.C` becomes `struct a::b::CObj`. ValueError if a pattern matches no type, or if the
    layout of a type is not known.
    """
    return _Header(_select([type_keys] if isinstance(type_keys, str) else type_keys)).text()
