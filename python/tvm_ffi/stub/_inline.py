"""Inline mode: fills the marked blocks of Python files with declarations for a type checker."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..registry import get_global_func
from . import _markers, _reflect, _scaffold
from ._blocks import Filler
from ._files import Change, StubError, Text, for_each, note
from ._markers import MarkedFile
from ._render import INDENT, indented
from ._scope import import_lines


def _rewrite(filler: Filler, indent: int) -> str:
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
    return _checked(file, "".join(lines + old[position:]))


def _checked(file: MarkedFile, content: str) -> str:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(content, file.text.path, "exec", dont_inherit=True)
    except SyntaxError as error:
        line = file.text._replace(content=content).lines()[(error.lineno or 1) - 1].strip()
        message = f"with its blocks filled, this would not compile: {error.msg}, at `{line}`"
        raise StubError(f"{file.text.path}: {message}") from None
    return content


def _reindented(lines: list[str], width: int) -> Iterable[str]:
    for line in lines:
        levels = (len(line) - len(line.lstrip(" "))) // len(INDENT)
        yield " " * width * levels + line[len(INDENT) * levels :]


def _can_refill(file: MarkedFile, functions: Mapping[str, list[str]]) -> bool:
    """Not if a filled block declares what is not loaded, or what has a schema of a later form.

    The whole file then stays, since a rewrite would drop the imports of that block.
    """
    for block in (each for each in file.blocks if each.is_filled):
        subject = block.subject.partition("@")[0]
        if block.kind == "global":
            found = [get_global_func(f"{subject}.{name}") for name in functions.get(subject, ())]
            is_loaded, is_read = bool(found), all(map(_reflect.understands_function, found))
        elif block.kind == "object":
            is_loaded = bool(_reflect.lineage(subject))
            is_read = is_loaded and _reflect.understands_type(subject)
        else:
            continue
        if not is_loaded or not is_read:
            cause = "a schema is of an unknown form in" if is_loaded else "no library in --dlls has"
            note(f"{file.text.path} is left as it is: {cause} {subject}")
            return False
    return True


def _check_exports(file: MarkedFile, files: Mapping[Path, MarkedFile]) -> None:
    """An export block fails when the file runs, unless its module is there and has `__all__`."""
    for block in (each for each in file.blocks if each.kind == "export"):
        stem = file.text.path.parent.joinpath(*block.subject.split("."))
        places = [stem / "__init__.py", *(Path(f"{stem}{suffix}") for suffix in (".py", ".pyi"))]
        texts = (files[p.resolve()].text if p.resolve() in files else Text.read(p) for p in places)
        is_compiled = any(stem.parent.glob(f"{stem.name}.*so"))
        if not is_compiled and not any(_can_export(text) for text in texts):
            raise file.error(block.begin, f"there is no module {block.subject} with an `__all__`")


def _can_export(text: Text) -> bool:
    return "__all__" in (text.content or "") or bool(_markers.parse(text).subjects("export"))


def _sources(paths: Iterable[Path]) -> Iterable[Path]:
    """Each file that names the tool, once. Other files may be in any encoding."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise StubError(f"there is no file or folder {path}")
        inside = (each for each in path.rglob("*") if each.suffix in (".py", ".pyi"))
        for file in filter(Path.is_file, sorted(inside) if path.is_dir() else [path]):
            # Without its zero bytes, UTF-16 is found too, and can be refused by name.
            if re.search(_markers.NAME.encode(), file.read_bytes().replace(b"\0", b"")):
                found.setdefault(file.resolve(), file)
    return found.values()


def _type_map(files: Iterable[MarkedFile]) -> dict[str, str]:
    merged: dict[str, str] = {}
    for file in files:
        for key, path in file.type_map.items():
            if merged.setdefault(key, path) != path:
                note(f"{key} is mapped to both {merged[key]} and {path}; the latter is used")
                merged[key] = path
    return merged


def plan(paths: list[Path], indent: int, init: _scaffold.Options | None) -> list[Change]:
    """Every marked file with its blocks filled, and with `init` any new files that are due."""
    functions: dict[str, list[str]] = {}
    for name in sorted(filter(_reflect.has_schema, _reflect.global_names())):
        prefix, _, last = name.rpartition(".")
        functions.setdefault(prefix, []).append(last)
    # Init mode makes its folder.
    present = [path for path in paths if not init or path != paths[0] or path.exists()]
    parsed = for_each(_sources(present), lambda path: _markers.parse(Text.read(path)))
    files = {file.text.path.resolve(): file for file in parsed}
    originals = {path: file.text for path, file in files.items()}

    def extend(changes: Iterable[Change]) -> None:
        for old, content in changes:
            originals.setdefault(old.path.resolve(), old)
            files[old.path.resolve()] = _markers.parse(old._replace(content=content))

    extend(_scaffold.plan_prefixes(list(files.values())))
    if init:
        extend(_scaffold.plan(paths[0], init, list(files.values()), functions))
    marked = [path for path, file in files.items() if file.blocks]
    if not marked:
        note(f"there is no block to fill in {', '.join(map(str, paths))}")
    type_map = _type_map(files.values())

    def fill(path: Path) -> Change:
        content = _rewrite(Filler(files[path], functions, type_map), indent)
        _check_exports(files[path], files)
        return Change(originals[path], content)

    return for_each((path for path in marked if _can_refill(files[path], functions)), fill)
