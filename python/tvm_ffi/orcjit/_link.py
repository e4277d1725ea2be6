"""Has LLVM's ORC link object files into this process, through llvmlite.

Every load gets an engine of its own, as a shared one keeps a few kilobytes for each library that it
has ever held. Imports are looked up here rather than by LLVM, so that all that are missing can be
named, and so that those in `_HOOKS` go through the core's hooks (core/src/module/object_code.cc).
"""

from __future__ import annotations

import ctypes
import functools
import importlib
from collections.abc import Iterator, Sequence
from typing import Any

from ..registry import get_global_func
from ._atomics import outline_atomic
from ._elf import THREAD_STATE_GETTERS, Calls, ObjectFile

# Result and parameters, as LLVM types.
_HOOKS = {
    "malloc": "ptr i64",
    "calloc": "ptr i64 i64",
    "aligned_alloc": "ptr i64 i64",
    "posix_memalign": "i32 ptr i64 i64",
    "realloc": "ptr ptr i64",
    "free": "void ptr",
    # The array forms of operator new and delete.
    "_Znam": "ptr i64",
    "_ZdaPv": "void ptr",
    "_ZdaPvm": "void ptr i64",
    "__cxa_atexit": "i32 ptr ptr ptr",
    "atexit": "i32 ptr",
    **dict.fromkeys(THREAD_STATE_GETTERS, "ptr"),
    "TVMFFIFunctionCreate": "i32 ptr ptr ptr ptr",
    "TVMFFIObjectCreateOpaque": "i32 ptr i32 ptr ptr",
    "TVMFFITensorFromDLPack": "i32 ptr i32 i32 ptr",
    "TVMFFITensorFromDLPackVersioned": "i32 ptr i32 i32 ptr",
}
_OWNER = "tether.owner"
# Each file keeps its own copy of these variables. Code reaches them by 32-bit offsets, and another
# file may be mapped too far away for that.
_PRIVATE = ("DW.ref.", *get_global_func("ffi._ObjectCodePrivateData")())
# What `c++ -shared` would link.
_SYSTEM_LIBRARIES = ("libstdc++.so.6", "libm.so.6", "libgcc_s.so.1")


@functools.cache
def _llvm() -> Any:
    try:
        llvm = importlib.import_module("llvmlite.binding")
    except ImportError as error:
        raise ImportError(
            "Loading object files needs llvmlite; run `pip install 'tether-ffi[orcjit]'`"
        ) from error
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


def _thunk(name: str) -> str:
    result, *types = _HOOKS[name].split()
    parameters = [f"{type_} %p{i}" for i, type_ in enumerate(types)]
    arguments = ", ".join([f"ptr @{_OWNER}", *parameters])
    hook = get_global_func("ffi.ObjectCodeHook")(name)
    call = f"tail call {result} inttoptr (i64 {hook} to ptr)({arguments})"
    body = f"{call}\n ret void" if result == "void" else f"%r = {call}\n ret {result} %r"
    return f"define {result} @tether.{name}({', '.join(parameters)}) nounwind {{\n {body}\n}}\n"


@functools.cache
def _compile(assembly: str) -> bytes:
    llvm = _llvm()
    machine = llvm.Target.from_default_triple().create_target_machine(
        reloc="pic", codemodel="small"
    )
    return bytes(machine.emit_object(llvm.parse_assembly(assembly)))


@functools.cache
def _thunks() -> bytes:
    """An object that calls each hook with the address of a variable of its own as the owner."""
    return _compile(f"@{_OWNER} = dso_local global i64 0\n" + "".join(map(_thunk, _HOOKS)))


@functools.cache
def _system_scope() -> list[ctypes.CDLL]:
    return [ctypes.CDLL(None), *map(ctypes.CDLL, _SYSTEM_LIBRARIES)]


def _addresses(name: str, scope: Sequence[ctypes.CDLL]) -> Iterator[int]:
    for library in scope:
        try:
            yield ctypes.addressof(ctypes.c_char.in_dll(library, name))
        except ValueError:
            continue


def _definitions(objects: Sequence[ObjectFile]) -> set[str]:
    return {name for file in objects for name, symbol in file.symbols.items() if symbol.defined}


class Image:
    """Object files that are linked and mapped, but not initialised."""

    def __init__(self, objects: Sequence[ObjectFile], libraries: Sequence[ctypes.CDLL]) -> None:
        self._builder = _llvm().JITLibraryBuilder()
        self._initializers: list[Calls] = []
        self._finalizers: list[Calls] = []
        self.imports: set[str] = set()
        defined = _definitions(objects)
        scope = [*libraries, *_system_scope()]
        for number, file in enumerate(objects):
            self._add(file, f"tether.{number}", defined, scope)
        # Mangled names are many, and the module never asks for one.
        self.exports = {
            name
            for file in objects
            for name, symbol in file.symbols.items()
            if symbol.defined and not symbol.hidden and not name.startswith("_Z")
        }
        for name in (*self.exports, _OWNER):
            self._builder.export_symbol(name)
        self._builder.add_object_img(_thunks())
        self._engine = _llvm().create_lljit_compiler(use_jit_link=True)
        try:
            self._library = self._builder.link(self._engine, "objects")
        except RuntimeError as error:
            self._engine.close()
            raise _diagnose(objects, error) from None
        self._builder = None
        self.owner = ctypes.c_void_p(self._library[_OWNER])

    def _add(
        self, file: ObjectFile, prefix: str, defined: set[str], scope: Sequence[ctypes.CDLL]
    ) -> None:
        if not file.add_anchor(prefix):
            return
        missing = []
        for name, symbol in file.symbols.items():
            if name.startswith(_PRIVATE):
                file.rename(name, f"{prefix}.{name}")
            elif name in defined or name in self.imports or name == "_GLOBAL_OFFSET_TABLE_":
                continue
            elif name in _HOOKS:
                file.rename(name, f"tether.{name}")
            elif address := next(_addresses(name, scope), None):
                self._builder.import_symbol(name, address)
                self.imports.add(name)
            elif helper := outline_atomic(name):
                self._builder.add_object_img(_compile(helper))
                defined.add(name)
            elif not symbol.weak:
                missing.append(name)
        if missing:
            raise file.refusal(
                f"has unresolved symbols: {', '.join(missing)}. Pass tvm_ffi.orcjit.load the "
                "objects, or with `libraries` the shared libraries, that define them"
            )
        initializers = file.mark_calls(".init_array", prefix)
        finalizers = file.mark_calls(".fini_array", prefix)
        self._initializers += initializers
        self._finalizers += finalizers
        for name in (prefix, *(calls.symbol for calls in initializers + finalizers)):
            self._builder.export_symbol(name)
        self._builder.add_object_img(file.edited())

    def lookup(self, name: str) -> ctypes.c_void_p:
        """Return the address of an exported symbol, or a null pointer."""
        return ctypes.c_void_p(self._library[name] if name in self.exports else None)

    def _functions(self, arrays: list[Calls]) -> list[ctypes.c_void_p]:
        return [
            ctypes.c_void_p(address)
            for calls in sorted(arrays, key=lambda calls: calls.priority)
            for address in (ctypes.c_void_p * calls.length).from_address(
                self._library[calls.symbol]
            )
        ]

    def initializers(self) -> list[ctypes.c_void_p]:
        """Return the static initialisers, in the order in which they must run."""
        return self._functions(self._initializers)

    def finalizers(self) -> list[ctypes.c_void_p]:
        """Return the functions marked as destructors, which must run in the reverse order."""
        return self._functions(self._finalizers)

    def unmap(self) -> None:
        """Give the memory back. Nothing may refer to the code any more."""
        self._library.close()
        self._engine.close()

    def abandon(self) -> None:
        """Leave the code mapped for the rest of the process."""
        self._library.detach()
        self._engine.detach()


def _diagnose(objects: Sequence[ObjectFile], error: RuntimeError) -> RuntimeError:
    definer: dict[str, ObjectFile] = {}
    for file in objects:
        for name, symbol in file.symbols.items():
            if symbol.defined and not symbol.weak and definer.setdefault(name, file) is not file:
                return file.refusal(f"defines {name}, and so does {definer[name].label}")
    for file in objects:
        if file.has_absolute_addresses():
            return file.refusal("is not position-independent; compile it with -fPIC")
    labels = ", ".join(file.label for file in objects)
    if "Failed to materialize" not in str(error):
        return RuntimeError(f"Cannot load {labels}: {error}")
    return RuntimeError(
        f"Cannot load {labels}: LLVM could not apply a relocation, and has printed which to "
        "stderr. Compile with -fPIC, or link a shared library"
    )
