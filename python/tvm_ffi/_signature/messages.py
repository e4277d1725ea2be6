"""Words the core's errors in Python's terms: its type names, and the parameter's name.

A *misfit* is the record of why a call or a cast was refused; see `tvm/ffi/details/misfit.h`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..schema import parse
from .type_names import ORIGINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ..core import Signature

# The words of libraries whose headers attach no record.
_CALLEE = r" when calling: `(?P<name>[^(`]*)\([^`]*`\. Expected "
_VALUE = rf" on argument #(?P<index>\d+){_CALLEE}`(?P<expected>.*)` but got `(?P<got>.*)`"
_WORDS = {
    "count": rf"Mismatched number of arguments{_CALLEE}(?P<index>\d+) but got (?P<count>\d+) \w+",
    "type": rf"Mismatched type{_VALUE}",
    "range": rf"Value out of range{_VALUE}",
    "overloads": r"No matching overload found when calling: `(?P<name>[^`]*)`.*",
}
_CAST_WORDS = r"Cannot convert from type `(?P<got>.*)` to `(?P<expected>.*)`"

# An origin, except where a message reads better with another word.
_WORD_FOR_ORIGIN = {"Any": "object", "ctypes.c_void_p": "c_void_p"}
_PYTHON_NAMES = {
    **{
        name: _WORD_FOR_ORIGIN.get(origin, origin)
        for name, origin in sorted(ORIGINS.items(), key=lambda entry: -len(entry[0]))
        if name == "DataType" or not name.isidentifier()
    },
    "ffi.": "",
}
_NATIVE_NAME = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, _PYTHON_NAMES))})|<|(?<!-)>")


def _in_python(native: str) -> str:
    words = {**_PYTHON_NAMES, "<": "[", ">": "]"}
    return _NATIVE_NAME.sub(lambda found: words[found[0]], native)


def _type_name(value: object) -> str:
    cls = type(value)
    if isinstance(value, tuple):
        cls = getattr(value, "__stands_for__", cls)
    if cls.__module__ == "builtins" or cls.__module__.startswith("tvm_ffi"):
        return "None" if value is None else cls.__name__
    return f"{cls.__module__}.{cls.__name__}"


def _names(signature: Signature | None) -> Sequence[str]:
    declared = [] if signature is None else signature.declarations
    return declared[0].names if len(declared) == 1 else ()


def _parameter(signature: Signature | None, index: int) -> str:
    names = _names(signature)
    return f"argument {names[index]!r}" if index < len(names) else f"argument #{index}"


def argument(signature: Signature | None, index: int) -> str:
    """Such as "axpy(): argument 'x'"."""
    parameter = _parameter(signature, index)
    return parameter if signature is None else f"{signature.name}(): {parameter}"


def placed(exception: BaseException, place: str) -> str:
    """Say where a value was going when it was refused."""
    record = getattr(vars(exception).get("__tvm_ffi_error__"), "extra_context", None)
    if isinstance(record, Mapping):
        is_cast = record.get("misfit") == "type" and not record.get("arguments")
        misfit: Any = record if is_cast else None
    else:
        misfit = re.fullmatch(_CAST_WORDS, str(exception))
    if misfit is None:
        return f"{place}: {exception}"
    return f"{place}: expected {_in_python(misfit['expected'])}, got {_in_python(misfit['got'])}"


def misfit_from_words(
    message: str, signature: Signature | None, count: int
) -> Mapping[str, Any] | None:
    """For an error without a record, if its words are about a call of this function."""
    for problem, words in _WORDS.items():
        if (found := re.fullmatch(words, message, re.DOTALL)) is None:
            continue
        parts = found.groupdict()
        if signature and _is_same(parts["name"], signature.name):
            misfit = {**parts, "misfit": problem, "index": int(parts.get("index", 0))}
            return misfit if int(parts.get("count", count)) == count else None
    return None


def is_typed(signature: Signature) -> bool:
    """Whether it declares its parameters, and so cannot have passed its arguments on unread.

    A refusal of them is then its own, whichever name native code knows it by.
    """
    return any(
        each.schema and parse(each.schema, fallback=False).args for each in signature.declarations
    )


def _is_same(native: str, ours: str) -> bool:
    return bool(native) and (f".{ours}".endswith(f".{native}") or native.endswith(f".{ours}"))


def restate(
    misfit: Mapping[str, Any], signature: Signature | None, args: Sequence[object]
) -> str | None:
    """The message for a refused call, or None to keep the native one."""
    problem, index = misfit["misfit"], misfit["index"]
    if signature is None or problem == "overloads":
        return None
    if problem == "count":
        return _restate_count(signature, index, len(args))
    if index >= len(args):
        return None
    place, expected = argument(signature, index), _in_python(misfit["expected"])
    got = _in_python(misfit["got"])
    if problem == "range":
        return f"{place} must fit in {expected}, got {got}"
    if got.startswith(("a ", "an ")):
        got = got.replace("tensor", _type_name(args[index]), 1)
    elif "[" in got:
        got = f"{_type_name(args[index])}{got[got.index('[') :]}"
    else:
        got = _type_name(args[index])
    return f"{place} must be {expected}, got {got}"


def _restate_count(signature: Signature, expected: int, got: int) -> str:
    if absent := [repr(name) for name in _names(signature)[got:]]:
        plural = "s" * (len(absent) > 1)
        return f"{signature.name}() is missing the argument{plural} {', '.join(absent)}"
    return f"{signature.name}() takes {expected} argument{'s' * (expected != 1)}, got {got}"


def parse_backtrace(text: bytes) -> list[tuple[bytes, int, bytes]]:
    """The file, line and function of each frame, innermost first, as valid UTF-8."""
    clean = text.decode(errors="replace").replace("\0", " ").encode()
    frames = re.findall(rb'^\s*File "(.*)", line (\d{1,9}), in (.*)$', clean, re.MULTILINE)
    return [(path, int(line), function) for path, line, function in frames]


def add_place(exception: BaseException, place: str) -> None:
    """Say where in a graph the value lies that could not be pickled or copied."""
    if isinstance(exception, RecursionError):
        return  # It passes through hundreds of places.
    if len(exception.args) == 1 and isinstance(exception.args[0], str):
        exception.args = (f"{exception.args[0]} (in {place})",)
