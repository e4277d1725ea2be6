"""What the binding asks for when it needs a function's names, defaults, signature or docstring.

A keyword call comes here, so the first three functions import next to nothing.
"""

from __future__ import annotations

import keyword

TYPE_CHECKING = False
if TYPE_CHECKING:
    import inspect
    from collections.abc import Container, Iterable, Mapping
    from typing import Any

    from ..core import Signature
    from .prototype import Prototype


def python_name(name: str) -> str:
    """The nearest name that Python source can use: `from_` for "from", `a_b` for "a-b"."""
    if not name.isascii():
        from unicodedata import normalize

        # The parser does this to every identifier.
        name = normalize("NFKC", name)
    if not name.isidentifier():
        name = "".join(c if f"_{c}".isidentifier() else "_" for c in name)
        name = name if name.isidentifier() else f"_{name}"
    return f"{name}_" if keyword.iskeyword(name) or name == "__debug__" else name


def python_names(names: Iterable[str], reserved: Container[str] = ()) -> list[str]:
    """A distinct Python name for each of `names`. Those that need no change get first choice."""
    given = list(names)
    chosen = [python_name(name) for name in given]
    taken: set[str] = set()
    for index in sorted(range(len(given)), key=lambda i: chosen[i] != given[i]):
        while chosen[index] in taken or chosen[index] in reserved:
            chosen[index] += "_"
        taken.add(chosen[index])
    return chosen


def parameter_names(metadata: Mapping[str, Any]) -> list[str]:
    """The Python name of each of the metadata's `arg_names`."""
    return python_names(metadata.get("arg_names") or ())


def defaults(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The default values, by the names in `arg_names`. All are immutable, as calls share them."""
    return {name: _value(literal) for name, literal in metadata.get("arg_defaults", {}).items()}


def _value(literal: Any) -> Any:
    if isinstance(literal, list):
        return tuple(map(_value, literal))
    return bytes.fromhex(literal["bytes"]) if isinstance(literal, dict) else literal


def _prototypes(sig: Signature) -> list[Prototype]:
    from .prototype import Prototype

    records = sig.overloads or [sig.metadata]
    return [Prototype.of(each, is_method=sig.is_method) for each in records]


def signature(sig: Signature) -> inspect.Signature:
    """What `inspect.signature` gives. An overloaded function takes `*args, **kwargs`."""
    from .help import inspect_signature

    return inspect_signature(_prototypes(sig))


def describe(sig: Signature) -> str:
    """One line, such as `add(a: int, b: int = 1) -> int`."""
    return f"{sig.name}{signature(sig)}"


def doc(sig: Signature) -> str:
    """The docstring, after a line for each overload if there are several."""
    if not sig.overloads:
        return sig.doc
    from ..schema import Schema
    from .help import inspect_signature

    owner, _, name = sig.name.rpartition(".")
    overloads = _prototypes(sig)
    if name == "__ffi_init__":
        name = owner.rpartition(".")[2]
        overloads = [each._replace(result=Schema(owner)) for each in overloads]
    lines = [f"{name}{inspect_signature([each])}" for each in overloads]
    return "\n".join([*lines, "", sig.doc or ""]).rstrip()
