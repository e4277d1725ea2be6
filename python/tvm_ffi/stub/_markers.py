"""Finds the blocks and directives that inline mode works from.

A block runs from `# tvm-ffi-stubgen(begin): <kind>` to `# tvm-ffi-stubgen(end)`. A marker is a
comment, so one that is quoted in a docstring is only text. A comment that is meant as a marker is
either understood or an error.
"""

from __future__ import annotations

import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ._files import StubError, Text

PREFIX = "# tvm-ffi-stubgen("
END = f"{PREFIX}end)"
# The tool's name, as people type it.
NAME = r"(?i:tvm[-_ ]?ffi[-_ ]?stub[-_ ]?\w*)"
_WORDS = r"(?i:begin|end|skip.file|ty.map|import|object|file)\b"
_MEANT = re.compile(rf"#+\s*{NAME}(?:\(|\s*[(\[:]\s*{_WORDS}|[\s.-]+(?i:begin|end)\b)")
_MARKER = re.compile(rf"#+\s*{NAME}\s*\(\s*([\w-]*)\s*\)\s*:?\s*(.*?)\s*(?:(?<=\s)#.*)?")
_KIND = re.compile(r"(global|object|export)\s*/\s*(.+)|(import-section|__all__)()")
_DOTTED = r"\w+(?:\.\w+)*"
_TYPE_MAP = re.compile(rf"(\S+?)\s*->\s*({_DOTTED})")
_IMPORT = re.compile(rf"({_DOTTED})\s*(?:;\s*(\w*)\s*(?:;\s*(\w*))?)?")
_DIRECTIVE = re.compile(r"([^\s(]+)\s*(?:\((.*)\))?")
_OPTION = re.compile(r"\s*(\w+)\s*(?:=\s*(.*?)\s*)?")
# For each subject, what its target looks like and what the value of each key does. None is a flag.
_SUBJECTS: dict[str, tuple[str, dict[str, str | None]]] = {
    "object": (r".+", {"ty_map": _DOTTED, "skip": None}),
    "import": (_DOTTED, {"alias": r"\w+", "type_checking_only": None}),
    "file": ("mod", {"prefix": rf"{_DOTTED}\.?"}),
}


class Block(NamedTuple):
    kind: str
    subject: str
    indent: str
    # The indices of the two markers' lines.
    begin: int
    end: int = -1

    @property
    def is_filled(self) -> bool:
        return self.end > self.begin + 1


class Import(NamedTuple):
    dotted: str
    for_annotations: bool
    alias: str


@dataclass
class MarkedFile:
    text: Text
    blocks: list[Block] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)
    type_map: dict[str, str] = field(default_factory=dict)
    # The types that get no new class.
    left_out: set[str] = field(default_factory=set)
    # The namespace whose types this file has a class for, if it asks for that.
    prefix: str | None = None
    skipped: bool = False

    def subjects(self, kind: str) -> list[str]:
        return [block.subject for block in self.blocks if block.kind == kind]

    def error(self, index: int, message: str) -> StubError:
        return StubError(f"{self.text.path}:{index + 1}: {message}")


class _Marker(NamedTuple):
    line: int
    before: str
    comment: str
    word: str
    argument: str


def begin(kind: str) -> str:
    return f"{PREFIX}begin): {kind}"


def _markers(text: Text) -> Iterator[_Marker]:
    # Indentation is left out, since whatever a block holds now need not be valid.
    lines = text.lines()
    stripped = (line.strip() + "\n" for line in lines)
    try:
        for token in tokenize.generate_tokens(lambda: next(stripped, "")):
            if token.type == tokenize.COMMENT and _MEANT.match(token.string):
                index, comment = token.start[0] - 1, token.string
                before = lines[index][: lines[index].rindex(comment)]
                parts = _MARKER.fullmatch(comment)
                word, argument = parts.groups() if parts else ("", "")
                yield _Marker(index, before, comment, word.lower().replace("_", "-"), argument)
    except (tokenize.TokenError, SyntaxError) as error:
        raise StubError(f"{text.path}: this is not valid Python: {error}") from None


def _add_options(file: MarkedFile, marker: _Marker, merged: dict[str, str], listed: str) -> None:
    keys = _SUBJECTS[marker.word][1]
    for option in filter(str.strip, listed.split(",")):
        parts = _OPTION.fullmatch(option)
        if parts is None or parts[1] not in keys:
            message = f"({marker.word}) takes {' and '.join(keys)}, but not `{option.strip()}`"
            raise file.error(marker.line, message)
        key, value, pattern = parts[1], parts[2] or "", keys[parts[1]]
        if not re.fullmatch(pattern or "", value):
            wanted = "a name as its value" if pattern else "no value"
            raise file.error(marker.line, f"{key} takes {wanted}, got `{option.strip()}`")
        if merged.setdefault(key, value) != value:
            raise file.error(marker.line, f"{key} is {value} here, but {merged[key]} above")


def _apply(file: MarkedFile, subject: str, target: str, options: dict[str, str]) -> None:
    if subject == "import":
        file.imports.append(
            Import(target, "type_checking_only" in options, options.get("alias", ""))
        )
    if "ty_map" in options:
        file.type_map[target] = options["ty_map"]
    if "skip" in options:
        file.left_out.add(target)
    if "prefix" in options:
        file.prefix = options["prefix"].rstrip(".")


def parse(text: Text) -> MarkedFile:
    file = MarkedFile(text)
    if not re.search(NAME, text.content or ""):
        return file
    markers = list(_markers(text))
    if any(marker.word == "skip-file" for marker in markers):
        return MarkedFile(text, skipped=True)
    opened = None
    directives: dict[tuple[str, str], dict[str, str]] = {}
    for marker in markers:
        index, before, comment, word, argument = marker
        if before.strip():
            raise file.error(index, "a marker must be on a line of its own")
        if word == "end" and opened:
            file.blocks.append(opened._replace(end=index))
            opened = None
        elif opened:
            raise file.error(index, f"the block of line {opened.begin + 1} has not ended")
        elif word == "end":
            raise file.error(index, "no block has begun")
        elif word == "begin" and (kind := _KIND.fullmatch(argument)):
            opened = Block(kind[1] or kind[3], kind[2] or "", before, index)
        elif word == "ty-map" and (mapping := _TYPE_MAP.fullmatch(argument)):
            file.type_map[mapping[1]] = mapping[2]
        elif word == "import-object" and (parts := _IMPORT.fullmatch(argument)):
            dotted, flag, alias = parts.groups("")
            file.imports.append(Import(dotted, flag.lower() == "true", alias))
        elif (
            word in _SUBJECTS
            and (parts := _DIRECTIVE.fullmatch(argument))
            and re.fullmatch(_SUBJECTS[word][0], parts[1])
        ):
            _add_options(file, marker, directives.setdefault((word, parts[1]), {}), parts[2] or "")
        else:
            raise file.error(index, f"cannot understand the marker `{comment}`")
    if opened:
        raise file.error(opened.begin, f"this block has no `{END}`")
    for (subject, target), options in directives.items():
        _apply(file, subject, target, options)
    return file
