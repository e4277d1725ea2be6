"""Modules: shared libraries and other sets of named functions."""

from __future__ import annotations

import os
from enum import IntEnum

from . import core
from .core import Function, Object, _call_builtin
from .registry import register_object

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

# The libraries that have a module which is kept alive. Their code stays mapped, so one is enough.
_kept_files: set[str] = set()


class ModulePropertyMask(IntEnum):
    """The bits of `Module.get_property_mask()`."""

    BINARY_SERIALIZABLE = 1
    RUNNABLE = 2
    COMPILATION_EXPORTABLE = 4


@register_object("ffi.Module")
class Module(core.CModule, Object):
    """A set of native functions, which are its attributes. `load_module` makes one."""

    #: The function that calling the module calls.
    entry_name = "main"
    #: The field behind `imports`.
    imports_: Sequence[Module]

    @property
    def kind(self) -> str:
        """The kind of module, which is "library" for a shared library."""
        return str(_call_builtin("ffi.ModuleGetKind", self))

    @property
    def imports(self) -> Sequence[Module]:
        """The modules that this one has imported."""
        return self.imports_

    def get_function(self, name: str, query_imports: bool = False) -> Function:
        """The function `name`, of this module or optionally its imports; else AttributeError."""
        function = self._look_up(name, query_imports)
        if function is None:
            raise AttributeError(f"the module has no function {name!r}", name=name, obj=self)
        if (attribute := core._attribute_function(self, name)) is not None:
            function.release_gil = attribute.release_gil
        return function

    def _look_up(self, name: str, query_imports: bool = False) -> Function | None:
        # A module may give functions that it does not claim to implement, as TVM's do `main`.
        function: Function | None = _call_builtin(
            "ffi.ModuleGetFunction", self, name, query_imports
        )
        if function is None:
            return None
        metadata = _call_builtin("ffi.ModuleGetFunctionMetadata", self, name, query_imports)
        doc = self.get_function_doc(name, query_imports)
        core._describe_function(function, str(name), metadata or "", doc or "")
        path = self._path()
        if path is not None and self.implements_function(name):
            vars(function)["_origin"] = (path, name)
        return function

    def _path(self) -> str | None:
        """The file that a pickle of this module or of its functions names."""
        path: str | None = _call_builtin("ffi.ModuleGetPath", self) or vars(self).get("_file")
        return path

    def _find_function(self, name: str) -> Function | None:
        """What attribute access falls back on. `lambda_` finds the function `lambda`."""
        if not self.__chandle__():
            return None
        function = self._look_up(name)
        if function is not None or name.startswith("__") or "_" not in name:
            return function
        original = self._function_names().get(name)
        return None if original is None else self._look_up(original)

    def _function_names(self) -> dict[str, str]:
        from ._signature.names import python_names

        names = list(_call_builtin("ffi.ModuleListFunctions", self) or ())
        return dict(zip(python_names(names), names, strict=True))

    def __dir__(self) -> list[str]:
        functions = self._function_names() if self.__chandle__() else {}
        return sorted({*super().__dir__(), *functions})

    def __getitem__(self, name: str) -> Function:
        if not isinstance(name, str):
            raise ValueError(f"a module is indexed by a function's name, got {name!r}")
        return self.get_function(name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the function `main`."""
        return getattr(self, self.entry_name)(*args, **kwargs)

    def implements_function(self, name: str, query_imports: bool = False) -> bool:
        """Whether `get_function` would find `name`."""
        return bool(_call_builtin("ffi.ModuleImplementsFunction", self, name, query_imports))

    def get_function_metadata(
        self, name: str, query_imports: bool = False
    ) -> dict[str, Any] | None:
        """The function's metadata, or None if it has none."""
        from ._signature.metadata import parse

        text = _call_builtin("ffi.ModuleGetFunctionMetadata", self, name, query_imports)
        return parse(text) if text else None

    def get_function_doc(self, name: str, query_imports: bool = False) -> str | None:
        """The function's documentation, or None if it has none."""
        doc: str | None = _call_builtin("ffi.ModuleGetFunctionDoc", self, name, query_imports)
        return doc

    def import_module(self, module: Module) -> None:
        """Let this module's code call that module's functions. A cycle raises RuntimeError."""
        _call_builtin("ffi.ModuleImportModule", self, module)

    def clear_imports(self) -> None:
        """Drop all imports."""
        _call_builtin("ffi.ModuleClearImports", self)

    def inspect_source(self, fmt: str = "") -> str:
        """The module's source in some format, or "" if it keeps none."""
        return str(_call_builtin("ffi.ModuleInspectSource", self, fmt))

    def get_write_formats(self) -> Sequence[str]:
        """The formats that `write_to_file` takes."""
        formats: Sequence[str] = _call_builtin("ffi.ModuleGetWriteFormats", self)
        return formats

    def write_to_file(self, file_name: str | os.PathLike[str], fmt: str = "") -> None:
        """Save the module. A shared library cannot be saved, and raises RuntimeError."""
        _call_builtin("ffi.ModuleWriteToFile", self, file_name, fmt)

    def get_property_mask(self) -> int:
        """A combination of ModulePropertyMask values."""
        return int(_call_builtin("ffi.ModuleGetPropertyMask", self))

    def is_binary_serializable(self) -> bool:
        """Whether it can be embedded in a library."""
        return bool(self.get_property_mask() & ModulePropertyMask.BINARY_SERIALIZABLE)

    def is_runnable(self) -> bool:
        """Whether its functions can be called."""
        return bool(self.get_property_mask() & ModulePropertyMask.RUNNABLE)

    def is_compilation_exportable(self) -> bool:
        """Whether it can be written out for a compiler or a linker."""
        return bool(self.get_property_mask() & ModulePropertyMask.COMPILATION_EXPORTABLE)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Function: ...


def load_module(path: str | os.PathLike[str], keep_module_alive: bool = True) -> Module:
    """Load a shared library, or an object file if the `orcjit` extra is installed.

    With `keep_module_alive` the first Module of a library lives as long as the process. The code
    of an object file lives only as long as something uses it.
    """
    name = os.fsdecode(path)
    if name.endswith(".o") and core._get_global_func("ffi.Module.load_from_file.o") is None:
        from . import orcjit

        linked = orcjit.load(name)
        vars(linked)["_file"] = os.path.abspath(name)
        return linked
    module: Module = _call_builtin("ffi.ModuleLoadFromFile", name)
    if keep_module_alive and (file := module._path()) not in _kept_files:
        if file is not None:
            _kept_files.add(file)
        _call_builtin("ffi.ModuleGlobalsAdd", module)
    return module


def system_lib(symbol_prefix: str = "") -> Module:
    """The module of the functions that linked-in code has registered under a prefix."""
    module: Module = _call_builtin("ffi.SystemLib", symbol_prefix)
    return module
