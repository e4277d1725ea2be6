"""Finds what the names in a class's annotations mean, including names that are bound later.

A Scope keeps the frames around a class statement, so it sees the locals of enclosing functions.
It is dropped as soon as the class is complete.
"""

from __future__ import annotations

import bisect
import builtins
import dataclasses as standard
import functools
import inspect
import re
import sys
from collections.abc import Hashable, Iterable
from types import CodeType, FrameType
from typing import Any, ClassVar, ForwardRef, NamedTuple, get_origin

SCRIPTS = ("__main__", "__mp_main__")

# Every dataclass by its bare name, then by its module and qualified name, the newest last.
_by_name: dict[str, dict[tuple[str, str], type]] = {}


class Statement(NamedTuple):
    """A line of running code."""

    frame: FrameType
    line: int


class Unresolved(Exception):
    """An annotation needs a name that is not bound yet.

    `need` is that name, or a class that must be completed. `binder` will bind it, if that is known.
    """

    def __init__(self, reason: str, need: Hashable, binder: Statement | None = None) -> None:
        super().__init__(reason)
        self.need, self.binder = need, binder


def annotations_of(owner: Any) -> dict[str, Any]:
    """The own annotations of a class or function, as text where they cannot be evaluated yet."""
    try:
        return inspect.get_annotations(owner)
    except NameError:
        if sys.version_info >= (3, 14):
            import annotationlib

            return annotationlib.get_annotations(owner, format=annotationlib.Format.STRING)
        raise


def _enclosing_frames(cls: type) -> list[FrameType]:
    """The running frames whose code contains the class statement, innermost first."""
    wanted = ["<module>", *(part for part in cls.__qualname__.split(".")[:-1] if part[:1] != "<")]
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and wanted:
        name = frame.f_code.co_name
        if name in wanted and frame.f_globals.get("__name__", "builtins") == cls.__module__:
            del wanted[wanted.index(name) :]
            frames.append(frame)
        frame = frame.f_back
    return frames


def _may_bind(code: CodeType, name: str) -> bool:
    # Reading a function's f_locals keeps a copy of them alive, so it is best avoided.
    is_function = code.co_flags & inspect.CO_OPTIMIZED
    return not is_function or name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars)


class _Code:
    """Compares by identity: to hash a code object is to hash all the code within it."""

    def __init__(self, code: CodeType) -> None:
        self.code = code

    def __hash__(self) -> int:
        return id(self.code)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Code) and other.code is self.code


@functools.lru_cache(maxsize=16)
def _class_lines(within: _Code) -> dict[str, list[int]]:
    """Where the class statements start, by name and in order."""
    lines: dict[str, list[int]] = {}
    for body in within.code.co_consts:
        if isinstance(body, CodeType) and not body.co_flags & inspect.CO_OPTIMIZED:
            bisect.insort(lines.setdefault(body.co_name, []), body.co_firstlineno)
    return lines


class Scope:
    """The names that the annotations of one class can use. Make it during the class statement."""

    def __init__(self, cls: type) -> None:
        self.cls = cls
        # Set when the class is needed now, and there is no more waiting for a better match.
        self.is_urgent = False
        self._frames = _enclosing_frames(cls)
        self._starts = {frame: frame.f_lineno for frame in self._frames}
        self._newcomer: type | None = None
        module = getattr(sys.modules.get(cls.__module__), "__dict__", {})
        self._globals = self._frames[0].f_globals if self._frames else module
        fields = annotations_of(cls)
        self._nearest = {
            **{each.__name__: each for each in vars(cls).get("__type_params__", ())},
            **{
                name: value
                for name, value in vars(cls).items()
                if name not in fields and (isinstance(value, type) or get_origin(value))
            },
            cls.__name__: cls,
        }

    def publish(self) -> None:
        """Let annotations anywhere find the class by its bare name."""
        namesakes = _by_name.setdefault(self.cls.__name__, {})
        namesakes.pop((self.cls.__module__, self.cls.__qualname__), None)
        namesakes[self.cls.__module__, self.cls.__qualname__] = self.cls

    def precedes(self, statement: Statement | None) -> bool:
        """Whether the class statement is known to run before that one."""
        if statement is None or statement.frame not in self._starts:
            return False
        return self._starts[statement.frame] < statement.line

    def notice(self, other: Scope) -> None:
        """Learn of a class whose statement is still running, and so has not bound its name."""
        is_visible = other._frames and other._frames[0] in self._frames
        self._newcomer = other.cls if is_visible else None

    def evaluate(self, annotation: Any) -> Any:
        """The value of an annotation that is text. Text inside that value stays as it is."""
        seen = set()
        while isinstance(annotation, (str, ForwardRef)):
            text = annotation if isinstance(annotation, str) else annotation.__forward_arg__
            if text in seen:
                raise TypeError(f"{text!r} is defined as itself")
            seen.add(text)
            try:
                annotation = eval(_compiled(text), {}, self)  # type: ignore[arg-type]
            except AttributeError as error:  # as in a module that is still being imported
                raise Unresolved(str(error), error.name) from None
            except SyntaxError:
                raise TypeError(f"{text!r} is not an expression") from None
        return annotation

    def marker(self, annotation: Any, others: Iterable[type] = ()) -> object:
        """ClassVar, KW_ONLY, one of `others` or None. Names in brackets need not be bound."""
        markers: dict[str, object] = {"ClassVar": ClassVar, "KW_ONLY": standard.KW_ONLY}
        markers |= {each.__name__: each for each in others}
        if isinstance(annotation, str):
            head = re.split(r"[^\w.]", annotation.strip("'\" \n"))[0]
            try:
                annotation = self.evaluate(head)
            except (Unresolved, TypeError):
                return markers.get(head.rpartition(".")[2])
        origin = get_origin(annotation) or annotation
        return next((each for each in markers.values() if each is origin), None)

    def __getitem__(self, name: str) -> Any:
        if name in self._nearest:
            return self._nearest[name]
        if self._newcomer is not None and self._newcomer.__name__ == name:
            return self._newcomer
        # What the name means now may be left over from an earlier run of the same code.
        binder = None if self.is_urgent else self._class_statement(name)
        if binder is not None and binder.line > (binder.frame.f_lineno or 0):
            raise Unresolved(f"name {name!r} is not defined", name, binder)
        for frame in self._frames:
            if _may_bind(frame.f_code, name) and name in frame.f_locals:
                return frame.f_locals[name]
        for names in (self._globals, vars(builtins)):
            if name in names:
                return names[name]
        return self._dataclass_named(name)

    def _class_statement(self, name: str) -> Statement | None:
        """The first for that name which follows this class's."""
        for frame, start in reversed(self._starts.items()):
            lines = _class_lines(_Code(frame.f_code)).get(name, [])
            if (position := bisect.bisect(lines, start)) < len(lines):
                return Statement(frame, lines[position])
        return None

    def _dataclass_named(self, name: str) -> type:
        by_module = {module: cls for (module, _), cls in _by_name.get(name, {}).copy().items()}
        if self.cls.__module__ in by_module:
            return by_module[self.cls.__module__]
        if len(by_module) > 1:
            modules = " or of ".join(by_module)
            raise Unresolved(f"name {name!r} may mean a class of {modules}", name)
        # An interactive session is compiled statement by statement, so its classes come unseen.
        if by_module and (self.is_urgent or self.cls.__module__ not in SCRIPTS):
            return by_module.popitem()[1]
        raise Unresolved(f"name {name!r} is not defined", name)


@functools.lru_cache(maxsize=1024)
def _compiled(text: str) -> CodeType:
    return compile(f"({text}\n)", "<annotation>", "eval")
