"""What inline mode writes into each kind of block."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from inspect import Parameter
from typing import ClassVar

from .._signature.names import python_name
from .._signature.prototype import Prototype
from ..schema import ANY
from . import _reflect
from ._classes import Method, class_definition, class_variable, is_unhashable, methods, static_field
from ._files import note
from ._layout import Layout
from ._markers import Block, MarkedFile
from ._names import class_name, offered_members, offered_names
from ._render import INDENT, function, indented, quoted
from ._scope import Scope, import_lines

_INIT_FUNCTION = "_FFI_INIT_FUNC"
_GET_CLASS = "_FFI_GET_CLASS"
_GUARD = "if TYPE_CHECKING:"
_PACKAGES = {"ffi": "tvm_ffi", "testing": "tvm_ffi.testing"}


def _import_path(key: str) -> str:
    first, dot, rest = key.partition(".")
    return _PACKAGES.get(first, first) + dot + rest


class _InlineScope(Scope):
    """The package is not imported, so a type key stands for the path of its class."""

    RETURNED: ClassVar[dict[str, str]] = {
        **Scope.RETURNED,
        "Array": "collections.abc.Sequence",
        "List": "collections.abc.MutableSequence",
        "Map": "collections.abc.Mapping",
        "Dict": "collections.abc.MutableMapping",
        "tuple": "builtins.tuple",
    }

    def __init__(
        self,
        defined: Iterable[str],
        classes: Mapping[str, str],
        type_map: Mapping[str, str],
        quotes: bool,
    ) -> None:
        super().__init__(defined, classes)
        self.type_map, self.quotes = type_map, quotes

    def annotation(self, text: str) -> str:
        return quoted(text) if self.quotes else text

    def name(self, dotted: str) -> str:
        keys = (dotted, dotted.replace("tvm_ffi.", "ffi.", 1), dotted.removeprefix("builtins."))
        mapped = next((self.type_map[key] for key in keys if key in self.type_map), None)
        return super().name(_import_path(mapped) if mapped else dotted)

    def class_name(self, type_key: str) -> str:
        if type_key in self.type_map:
            return self.name(type_key)
        has_path = "." in type_key and all(python_name(p) == p for p in type_key.split("."))
        if type_key in self.classes or not has_path or _reflect.python_class(type_key):
            return super().class_name(type_key)
        return self.name(_import_path(f"{_reflect.namespace(type_key)}.{class_name(type_key)}"))


class Filler:
    """Works out the content of each block of one file."""

    def __init__(
        self, file: MarkedFile, functions: Mapping[str, list[str]], type_map: Mapping[str, str]
    ) -> None:
        self.file, self.layout = file, Layout(file)
        self.functions = {
            prefix: offered_names(functions.get(prefix, ()), prefix)
            for prefix in (subject.partition("@")[0] for subject in file.subjects("global"))
        }
        classes = {block.subject: name for block, (name, _) in self.layout.classes.items()}
        loose = (b for b in file.blocks if b.kind == "object" and b not in self.layout.classes)
        classes |= {b.subject: class_name(b.subject) for b in loose if _reflect.declared(b.subject)}
        self.public = {name for names in self.functions.values() for name in names.values()}
        self.public.update(name.partition(".")[0] for name in classes.values())
        top_level = {key: name for key, name in classes.items() if "." not in name}
        taken = self.public | self.layout.defined - {"TYPE_CHECKING"}
        self.scope = _InlineScope(taken, top_level, type_map, self.layout.evaluates_annotations)
        # A name that the user imports is theirs. A package may offer one thing in several places.
        self.scope.reserved = {
            local: dotted.partition(".")[0] for local, dotted in self.layout.imported.items()
        }
        # What the file needs when it runs, by local name. The scope has the rest.
        self.needed = {"TYPE_CHECKING": "typing.TYPE_CHECKING"}
        self.plain_imports = set()
        for dotted, for_annotations, alias in file.imports:
            path = _import_path(dotted)
            if "." not in path:
                self.plain_imports.add(f"import {path}" + (f" as {alias}" if alias else ""))
                continue
            local = alias or path.rpartition(".")[2]
            self.scope.imported[local] = path
            if not for_annotations:
                self.needed[local] = path

    def fill(self, block: Block) -> list[str] | None:
        """None leaves the block as it is."""
        if block.kind == "__all__":
            names = self.public | self.layout.defined & {"LIB"}
            return [f"{quoted(name)}," for name in sorted(names)]
        if block.kind == "global":
            lines = self._globals(block)
        elif block.kind == "object":
            lines = self._object(block)
        else:
            imports = self._export(block) if block.kind == "export" else self._imports(block)
            lines = ["# isort: off", *imports, "# isort: on"]
        if lines is None:
            return None
        self._check_imports(block, lines)
        return ["# fmt: off", *lines, "# fmt: on"] * bool(lines)

    def _check_imports(self, block: Block, lines: list[str]) -> None:
        """What a block needs when the file runs must have been imported by then."""
        used = {"TYPE_CHECKING"} if _GUARD in lines else set()
        used |= {_INIT_FUNCTION} if block.kind == "global" else set()
        sections = (each for each in self.file.blocks if each.kind == "import-section")
        if used - self.layout.names and not any(each.begin <= block.begin for each in sections):
            raise self.file.error(block.begin, "this block needs an import-section block above it")

    def _declare(self, block: Block, method: Method) -> list[str]:
        name, overloads, decorator = method
        numbered = [_numbered(each, name) for each in overloads]
        margin = len(block.indent + INDENT)
        lines = function(self.scope, name, numbered, wide=False, decorator=decorator, margin=margin)
        is_overloaded = sum(line.startswith("def ") for line in lines) > 1
        is_member = block.kind == "object" and name != "__init__"
        if is_member and name in _reflect.inherited_names(block.subject):
            # The rest of the file is the user's, so this check stays on for its other lines.
            for index in {0, next(i for i, line in enumerate(lines) if line.startswith("def "))}:
                lines[index] += "  # type: ignore[override, unused-ignore]"
        if is_overloaded and self.file.text.path.suffix != ".pyi":
            anything = self.scope.returned(ANY)
            receiver = "self, " * overloads[0].is_method
            lines += [f"@{self.scope.name(decorator)}"] if decorator else []
            result = "None" if name == "__init__" else anything
            lines += [f"def {name}({receiver}*_: {anything}, **__: {anything}) -> {result}: ..."]
        return lines

    def _globals(self, block: Block) -> list[str] | None:
        prefix, _, module = block.subject.partition("@")
        if not self.functions[prefix]:
            if not _reflect.is_namespace(prefix):
                place = f"{self.file.text.path}:{block.begin + 1}"
                note(f"{place}: nothing is registered under {prefix}; name its library in --dlls")
            return None
        self.needed[_INIT_FUNCTION] = f"{module or 'tvm_ffi'}.init_ffi_api"
        lines = []
        for name, usable in self.functions[prefix].items():
            if usable not in self.layout.defined:
                overloads = _reflect.global_prototype(f"{prefix}.{name}")
                lines += self._declare(block, Method(usable, overloads, None))
        return [f"{_INIT_FUNCTION}({quoted(prefix)}, __name__)", *_for_checkers(lines)]

    def _object(self, block: Block) -> list[str]:
        if not _reflect.lineage(block.subject):
            message = f"the type {block.subject} is not registered; name its library in --dlls"
            raise self.file.error(block.begin, message)
        lineage = _reflect.lineage(self.layout.registered_key(block) or block.subject)
        if lineage and block.subject not in lineage:
            message = f"this block is for {block.subject}, but its class is {lineage[0]}"
            raise self.file.error(block.begin, message)
        cls = _reflect.describe_class(block.subject)
        if cls.declared:
            return self._declared(block, cls)
        written = self.layout.neighbours(block) if block in self.layout.classes else set()
        offered = offered_members(cls, cls.names())
        names = {name: usable for name, usable in offered.items() if usable not in written}
        with self.scope.within_class([*names.values(), *written]):
            fields = [
                f"{names.pop(field.name)}: "
                + self.scope.annotation(self.scope.returned(field.schema))
                for field in cls.fields
                if field.name in names and not field.is_static
            ]
            lines = [
                f"{names.pop(member)}: {class_variable(self.scope, self.scope.class_name(cls.key))}"
                for member in cls.members or ()
                if member in names
            ]
            for field in (each for each in cls.fields if each.name in names):
                # Outside a stub, a Final needs a value.
                annotation = static_field(self.scope, field._replace(writable=True))
                lines.append(f"{names.pop(field.name)}: {annotation}")
            inits = ("__init__", _reflect.INIT) if cls.constructors else ()
            found = [Method(name, cls.constructors, None) for name in inits if name not in written]
            for method in (*found, *methods(cls, names, written)):
                lines += self._declare(block, method)
            if is_unhashable(cls, names, written):
                annotation = class_variable(self.scope, "None")
                lines.append(f"__hash__: {annotation}  # type: ignore[assignment, unused-ignore]")
        if (fields or lines) and block not in self.layout.classes:
            raise self.file.error(block.begin, "this block must be indented as its class's body")
        return fields + _for_checkers(lines) or ["pass"] * self.layout.is_whole_body(block)

    def _declared(self, block: Block, cls: _reflect.Class) -> list[str]:
        """The runtime makes a declared enum or exception, so the block is its whole class."""
        if block in self.layout.classes:
            raise self.file.error(block.begin, f"the block of {cls.key} must be in no class")
        self.needed[_GET_CLASS] = "tvm_ffi.get_class"
        name = class_name(cls.key)
        lines = class_definition(self.scope, name, cls, offered_members(cls, cls.names()))
        made = f"{name} = {_GET_CLASS}({quoted(cls.key)}, __name__)"
        return [*_for_checkers(lines), "else:", INDENT + made]

    def _export(self, block: Block) -> list[str]:
        if not all(part.isidentifier() for part in block.subject.split(".")):
            raise self.file.error(block.begin, f"{block.subject!r} is not the name of a module")
        names = f"_{block.subject.replace('.', '_').lstrip('_')}_names"
        # A checker that saw this `__all__` would take it for the whole, and hide the rest.
        return [
            f"from .{block.subject} import *  # noqa: F403",
            f"from .{block.subject} import __all__ as {names}",
            f'globals()["__all__"] = [*globals().get("__all__", ()), *{names}]',
        ]

    def _imports(self, block: Block) -> list[str]:
        aliases = self.scope.aliases()
        rest = {k: v for k, v in self.scope.imported.items() if self.needed.get(k) != v}
        return [
            *self.scope.directives(),
            *["from __future__ import annotations"] * (block == self.layout.opening),
            *sorted(self.plain_imports),
            *import_lines(self.needed),
            *_for_checkers(import_lines(rest) + [_deferred(alias) for alias in aliases]),
        ]


def _deferred(alias: str) -> str:
    """The class is defined further down, so its name is quoted."""
    left, _, name = alias.rpartition(" ")
    return f"{left} {quoted(name)}"


def _for_checkers(lines: list[str]) -> list[str]:
    return [_GUARD, *indented(lines)] if lines else []


def _numbered(prototype: Prototype, name: str) -> Prototype:
    """A parameter without a name is called after its position, in which a method counts self."""
    first = prototype.is_method and name not in ("__init__", _reflect.INIT)
    parameters = (
        each._replace(name=f"_{index}") if each.kind == Parameter.POSITIONAL_ONLY else each
        for index, each in enumerate(prototype.parameters, first)
    )
    return prototype._replace(parameters=tuple(parameters))
