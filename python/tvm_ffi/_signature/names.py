"""From the names that C++ allows to those that Python source can use."""

from __future__ import annotations

import keyword

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Iterable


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
