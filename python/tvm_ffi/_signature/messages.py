"""Puts the core's error texts in Python's terms: its type names, and the parameter's name."""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..core import Signature

_CALLEE = r" when calling: `(?P<name>[^(`]*)\((?P<parameters>[^`]*)`\. Expected "
_WRONG_COUNT = re.compile(
    rf"Mismatched number of arguments{_CALLEE}(?P<expected>\d+) but got (?P<got>\d+) arguments"
)
_WRONG_VALUE = re.compile(
    rf"(?P<problem>Mismatched type|Value out of range) on argument #(?P<index>\d+){_CALLEE}"
    r"`(?P<expected>.*)` but got `(?P<got>.*)`",
    re.DOTALL,
)
_WRONG_CAST = re.compile(r"Cannot convert from type `(?P<got>.*)` to `(?P<expected>.*)`")
_PYTHON_NAMES = {
    "ffi.String": "str",
    "ffi.SmallStr": "str",
    "const char*": "str",
    "std::string": "str",
    "ffi.Bytes": "bytes",
    "ffi.SmallBytes": "bytes",
    "TVMFFIByteArray*": "bytes",
    "DLTensor*": "Tensor",
    "DataType": "dtype",
    "void*": "c_void_p",
    "ffi.Function": "Callable",
    "ffi.OpaquePyObject": "object",
    "ffi.": "",
    "<": "[",
    ">": "]",
}
_NATIVE_NAME = re.compile(
    "|".join(
        re.escape(name) if name in "<>" else rf"(?<![\w.]){re.escape(name)}"
        for name in _PYTHON_NAMES
    ).replace("|>", "|(?<!-)>")
)


def _in_python(native: str) -> str:
    return _NATIVE_NAME.sub(lambda found: _PYTHON_NAMES[found[0]], native)


def _type_name(value: object) -> str:
    cls = type(value)
    if cls.__module__ == "builtins" or cls.__module__.startswith("tvm_ffi"):
        return "None" if value is None else cls.__name__
    return f"{cls.__module__}.{cls.__name__}"


def _names(signature: Signature | None) -> Sequence[str]:
    if signature is None or signature.overloads:
        return ()
    names: Sequence[str] = signature.metadata.get("arg_names", ())
    return names


def _parameter(signature: Signature | None, index: int) -> str:
    names = _names(signature)
    return f"argument {names[index]!r}" if index < len(names) else f"argument #{index}"


def argument(signature: Signature | None, index: int) -> str:
    """Such as "axpy(): argument 'x'"."""
    parameter = _parameter(signature, index)
    return parameter if signature is None else f"{signature.name}(): {parameter}"


def placed(message: str, place: str) -> str:
    """Say where a value was going when it was refused."""
    if found := _WRONG_CAST.fullmatch(message):
        message = f"expected {_in_python(found['expected'])}, got {_in_python(found['got'])}"
    return f"{place}: {message}"


def restate(message: str, signature: Signature | None, args: Sequence[object]) -> str:
    """Reword an error about the arguments of this very call. Any other is returned as it is."""
    found = _WRONG_VALUE.fullmatch(message) or _WRONG_COUNT.fullmatch(message)
    if found is None or signature is None or not _is_same(found["name"], signature.name):
        return message
    if found.re is _WRONG_COUNT:
        return _restate_count(found, signature) if int(found["got"]) == len(args) else message
    index = int(found["index"])
    if index >= len(args):
        return message
    place, expected = argument(signature, index), _in_python(found["expected"])
    got = _in_python(found["got"])
    if found["problem"] == "Value out of range":
        return f"{place} must fit in {expected}, got {got}"
    if got.startswith(("a ", "an ")):
        got = got.replace("tensor", _type_name(args[index]), 1)
    elif "[" in got:
        got = f"{_type_name(args[index])}{got[got.index('[') :]}"
    else:
        got = _type_name(args[index])
    return f"{place} must be {expected}, got {got}"


def _is_same(native: str, ours: str) -> bool:
    return bool(native) and (f".{ours}".endswith(f".{native}") or native.endswith(f".{ours}"))


def _restate_count(found: re.Match[str], signature: Signature) -> str:
    expected, got = int(found["expected"]), int(found["got"])
    absent = [repr(name) for name in _names(signature)[got:]]
    if absent:
        return f"{signature.name}() is missing the argument{'s' * (len(absent) > 1)} " + ", ".join(
            absent
        )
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
