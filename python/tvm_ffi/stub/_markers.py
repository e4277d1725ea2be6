"""Finds the blocks and directives that inline mode works from.

A block runs from `# tvm-ffi-stubgen(begin): <kind>` to `# tvm-ffi-stubgen(end)`. A marker is a
comment on a line of its own, so one that is quoted in a docstring is only text.
"""

from __future__ import annotations

import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ._files import StubError, Text

PREFIX = "# tvm-ffi-stubgen("
_MARKER = re.compile(re.escape(PREFIX) + r"([\w-]*)\)(?::\s*(.*?))?\s*")
_KIND = re.compile(r"(global|object|export)/(.+)|(import-section|__all__)()")
_DOTTED = r"\w+(?:\.\w+)*"
_TYPE_MAP = re.compile(rf"(\S+)\s*->\s*({_DOTTED})")
_IMPORT = re.compile(rf"({_DOTTED})\s*(?:;\s*(\w*)\s*(?:;\s*(\w*))?)?")


class Block(NamedTuple):
    kind: str
    subject: str
    indent: str
    # The class whose body it is in, if any.
    owner: str | None
    # The indices of the two markers' lines.
    begin: int
    end: int = -1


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
    skipped: bool = False

    def subjects(self, kind: str) -> list[str]:
        return [block.subject for block in self.blocks if block.kind == kind]


def begin(kind: str) -> str:
    return f"{PREFIX}begin): {kind}"


END = f"{PREFIX}end)"


def _marker_lines(text: Text) -> Iterator[tuple[int, str, str, str | None]]:
    """Each marker's line index, indentation and comment, and the class that it stands in."""
    lines = (line.rstrip("\r\n") + "\n" for line in text.lines())
    classes: list[tuple[int, str]] = []
    previous = None
    try:
        for token in tokenize.generate_tokens(lambda: next(lines, "")):
            indent = token.line[: token.start[1]]
            if previous and previous.string == "class" and token.type == tokenize.NAME:
                column = previous.start[1]
                classes = [*(each for each in classes if each[0] < column), (column, token.string)]
            elif token.string.startswith(PREFIX) and not indent.strip():
                owner = ".".join(name for column, name in classes if column < len(indent))
                yield token.start[0] - 1, indent, token.string, owner or None
            previous = token
    except (tokenize.TokenError, SyntaxError) as error:
        raise StubError(f"{text.path}: this is not valid Python: {error}") from None


def parse(text: Text) -> MarkedFile:
    file = MarkedFile(text)
    if PREFIX not in (text.content or ""):
        return file
    markers = list(_marker_lines(text))
    if any(comment.rstrip() == f"{PREFIX}skip-file)" for _, _, comment, _ in markers):
        return MarkedFile(text, skipped=True)
    opened = None
    for index, indent, comment, owner in markers:
        place = f"{text.path}:{index + 1}"
        marker = _MARKER.fullmatch(comment)
        word, argument = (marker[1], marker[2] or "") if marker else ("", "")
        if word == "end" and opened:
            file.blocks.append(opened._replace(end=index))
            opened = None
        elif opened:
            raise StubError(f"{place}: the block of line {opened.begin + 1} has not ended")
        elif word == "end":
            raise StubError(f"{place}: no block has begun")
        elif word == "begin" and (kind := _KIND.fullmatch(argument)):
            opened = Block(kind[1] or kind[3], kind[2] or "", indent, owner, index)
        elif word == "ty-map" and (mapping := _TYPE_MAP.fullmatch(argument)):
            file.type_map[mapping[1]] = mapping[2]
        elif word == "import-object" and (parts := _IMPORT.fullmatch(argument)):
            dotted, flag, alias = parts.groups("")
            file.imports.append(Import(dotted, flag.lower() == "true", alias))
        else:
            raise StubError(f"{place}: cannot understand the marker `{comment}`")
    if opened:
        raise StubError(f"{text.path}:{opened.begin + 1}: this block has no `{END}`")
    return file
