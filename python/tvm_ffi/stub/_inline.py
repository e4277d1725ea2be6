"""Inline mode: fills the marked blocks of Python files with declarations for a type checker."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from inspect import Parameter
from pathlib import Path
from typing import ClassVar

from .._signature.names import python_name
from .._signature.prototype import Prototype
from ..schema import ANY
from . import _markers, _reflect, _scaffold
from ._files import Change, StubError, Text, note
from ._markers import Block, MarkedFile
from ._names import offered_members, offered_names
from ._render import INDENT, function, indented, quoted
from ._scope import Scope, import_lines

_INIT_FUNCTION = "_FFI_INIT_FUNC"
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
        self, defined: Iterable[str], classes: Mapping[str, str], type_map: Mapping[str, str]
    ) -> None:
        super().__init__(defined, classes)
        self.type_map = type_map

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
        return self.name(_import_path(type_key))


class _Filler:
    """Works out the content of each block of one file."""

    def __init__(
        self, file: MarkedFile, functions: Mapping[str, list[str]], type_map: Mapping[str, str]
    ) -> None:
        self.file = file
        self.functions = {
            prefix: offered_names(functions.get(prefix, ()), prefix)
            for prefix in (subject.partition("@")[0] for subject in file.subjects("global"))
        }
        objects = (block for block in file.blocks if block.kind == "object")
        classes = {block.subject: block.owner for block in objects if block.owner}
        self.public = {name for names in self.functions.values() for name in names.values()}
        self.public.update(name.partition(".")[0] for name in classes.values())
        top_level = {key: name for key, name in classes.items() if "." not in name}
        self.scope = _InlineScope(self.public, top_level, type_map)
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
            has_library = re.search(r"(?m)^LIB\s*[:=]", self.file.text.content or "")
            return [f"{quoted(n)}," for n in sorted({*self.public, *["LIB"] * bool(has_library)})]
        if block.kind == "global":
            lines = self._globals(block)
        elif block.kind == "object":
            lines = self._object(block)
        else:
            imports = self._export(block) if block.kind == "export" else self._imports()
            lines = ["# isort: off", *imports, "# isort: on"]
        return None if lines is None else ["# fmt: off", *lines, "# fmt: on"] * bool(lines)

    def _fail(self, block: Block, message: str) -> StubError:
        return StubError(f"{self.file.text.path}:{block.begin + 1}: {message}")

    def _declare(self, block: Block, name: str, overloads: list[Prototype]) -> list[str]:
        static = block.kind == "object" and not overloads[0].is_method
        numbered = [_numbered(each, name) for each in overloads]
        margin = len(block.indent + INDENT)
        lines = function(self.scope, name, numbered, wide=False, static=static, margin=margin)
        is_overloaded = sum(line.startswith("def ") for line in lines) > 1
        is_member = block.kind == "object" and name != "__init__"
        if is_member and name in _reflect.inherited_names(block.subject):
            # The rest of the file is the user's, so this check stays on for its other lines.
            for index in {0, next(i for i, line in enumerate(lines) if line.startswith("def "))}:
                lines[index] += "  # type: ignore[override, unused-ignore]"
        if is_overloaded and self.file.text.path.suffix != ".pyi":
            anything = self.scope.returned(ANY)
            receiver = "self, " * overloads[0].is_method
            lines += [f"@{self.scope.name('builtins.staticmethod')}"] * static
            result = "None" if name == "__init__" else anything
            lines += [f"def {name}({receiver}*_: {anything}, **__: {anything}) -> {result}: ..."]
        return lines

    def _globals(self, block: Block) -> list[str] | None:
        prefix, _, module = block.subject.partition("@")
        if not self.functions[prefix]:
            return None
        self.needed[_INIT_FUNCTION] = f"{module or 'tvm_ffi'}.init_ffi_api"
        lines = []
        for name, usable in self.functions[prefix].items():
            lines += self._declare(block, usable, _reflect.global_prototype(f"{prefix}.{name}"))
        return [f"{_INIT_FUNCTION}({quoted(prefix)}, __name__)", *_for_checkers(lines)]

    def _object(self, block: Block) -> list[str]:
        if not _reflect.lineage(block.subject):
            message = f"the type {block.subject} is not registered; name its library in --dlls"
            raise self._fail(block, message)
        cls = _reflect.describe_class(block.subject)
        names = offered_members(cls, cls.names())
        with self.scope.within_class(names.values()):
            fields = [
                f"{names.pop(field.name)}: {self.scope.returned(field.schema)}"
                for field in cls.fields
                if field.name in names
            ]
            lines = [
                f"{names.pop(member)}: {self.scope.name('typing.ClassVar')}"
                f"[{self.scope.class_name(cls.key)}]"
                for member in cls.members or ()
                if member in names
            ]
            for name in ("__init__", _reflect.INIT) if cls.constructors else ():
                lines += self._declare(block, name, cls.constructors)
            for name, overloads in cls.methods.items():
                lines += self._declare(block, names[name], overloads) if name in names else ()
        return fields + _for_checkers(lines)

    def _export(self, block: Block) -> list[str]:
        if not all(part.isidentifier() for part in block.subject.split(".")):
            raise self._fail(block, f"{block.subject!r} is not the name of a module")
        names = f"_{block.subject.replace('.', '_').lstrip('_')}_names"
        # A checker that saw this `__all__` would take it for the whole, and hide the rest.
        return [
            f"from .{block.subject} import *  # noqa: F403",
            f"from .{block.subject} import __all__ as {names}",
            f'globals()["__all__"] = [*globals().get("__all__", ()), *{names}]',
        ]

    def _imports(self) -> list[str]:
        aliases = self.scope.aliases()
        rest = {k: v for k, v in self.scope.imported.items() if self.needed.get(k) != v}
        return [
            *self.scope.directives(),
            "from __future__ import annotations",
            *sorted(self.plain_imports),
            *import_lines(self.needed),
            *_for_checkers(import_lines(rest) + [_deferred(alias) for alias in aliases]),
        ]


def _deferred(alias: str) -> str:
    """The class is defined further down, so its name is quoted."""
    left, _, name = alias.rpartition(" ")
    return f"{left} {quoted(name)}"


def _for_checkers(lines: list[str]) -> list[str]:
    return ["if TYPE_CHECKING:", *indented(lines)] if lines else []


def _numbered(prototype: Prototype, name: str) -> Prototype:
    """A parameter without a name is called after its position, in which a method counts self."""
    first = prototype.is_method and name not in ("__init__", _reflect.INIT)
    parameters = (
        each._replace(name=f"_{index}") if each.kind == Parameter.POSITIONAL_ONLY else each
        for index, each in enumerate(prototype.parameters, first)
    )
    return prototype._replace(parameters=tuple(parameters))


def _rewrite(filler: _Filler, indent: int) -> str:
    file = filler.file
    # The imports are known only when every other block has been filled.
    order = sorted(file.blocks, key=lambda block: block.kind == "import-section")
    contents = {block: filler.fill(block) for block in order}
    if not file.subjects("import-section") and (missing := import_lines(filler.scope.imported)):
        note(f"{file.text.path} has no import-section, and needs: {' '.join(missing)}")
    old, lines, position = file.text.lines(), [], 0
    for block in file.blocks:
        if (content := contents[block]) is not None:
            lines += old[position : block.begin + 1]
            lines += file.text.ended(indented(_reindented(content, indent), block.indent))
            position = block.end
    return "".join(lines + old[position:])


def _reindented(lines: list[str], width: int) -> Iterable[str]:
    for line in lines:
        levels = (len(line) - len(line.lstrip(" "))) // len(INDENT)
        yield " " * width * levels + line[len(INDENT) * levels :]


def _is_of_another_library(file: MarkedFile, functions: Mapping[str, list[str]]) -> bool:
    """Whether a filled block declares what is not loaded. A rewrite would drop its imports."""
    for block in (each for each in file.blocks if each.end > each.begin + 1):
        subject = block.subject.partition("@")[0]
        is_loaded = {"global": subject in functions, "object": bool(_reflect.lineage(subject))}
        if not is_loaded.get(block.kind, True):
            note(f"{file.text.path} is left as it is: no library in --dlls has {subject}")
            return True
    return False


def _sources(paths: Iterable[Path]) -> Iterable[Path]:
    """Each file that has a marker, once. Other files may be in any encoding."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise StubError(f"there is no file or folder {path}")
        inside = (each for each in path.rglob("*") if each.suffix in (".py", ".pyi"))
        for file in sorted(inside) if path.is_dir() else [path]:
            if file.is_file() and _markers.PREFIX.encode() in file.read_bytes():
                found.setdefault(file.resolve(), file)
    return found.values()


def plan(paths: list[Path], indent: int, init: _scaffold.Options | None) -> list[Change]:
    """Every marked file with its blocks filled, and with `init` any new files that are due."""
    functions: dict[str, list[str]] = {}
    for name in sorted(filter(_reflect.has_schema, _reflect.global_names())):
        prefix, _, last = name.rpartition(".")
        functions.setdefault(prefix, []).append(last)
    # Init mode makes its folder.
    present = [path for path in paths if not init or path != paths[0] or path.exists()]
    originals = {path.resolve(): Text.read(path) for path in _sources(present)}
    files = {path: _markers.parse(text) for path, text in originals.items()}
    if init:
        for old, content in _scaffold.plan(paths[0], init, list(files.values()), functions):
            originals[old.path.resolve()] = old
            files[old.path.resolve()] = _markers.parse(old._replace(content=content))
    type_map = {key: value for file in files.values() for key, value in file.type_map.items()}
    return [
        Change(originals[path], _rewrite(_Filler(file, functions, type_map), indent))
        for path, file in files.items()
        if not _is_of_another_library(file, functions)
    ]
