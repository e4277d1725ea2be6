"""Generates the assembly that carries a cubin, keeping names and paths as text."""

from __future__ import annotations

import os
from pathlib import Path


def check_identifier(name: str, what: str) -> None:
    """Refuse a name that would be more than one token in generated C++ or assembly."""
    if not (isinstance(name, str) and name.isidentifier()):
        raise ValueError(f"{what} must be a C++ identifier, got {name!r}")


def quote_c(text: bytes) -> str:
    """Return a string literal, valid in C, C++ and assembly, that holds exactly these bytes."""
    # An octal escape ends after three digits whatever follows, and "?" could begin a trigraph.
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in text)
    return f'"{"".join(plain)}"'


def cubin_symbols(name: str) -> tuple[str, str]:
    """Return the symbols of the first byte and the end, as `TVM_FFI_EMBED_CUBIN` declares them."""
    check_identifier(name, "A cubin's name")
    return f"__tvm_ffi__cubin_{name}", f"__tvm_ffi__cubin_{name}_end"


def cubin_assembly(name: str, cubin: Path) -> str:
    """Return assembly that puts the file `cubin`, read-only, between the symbols of `name`."""
    start, end = cubin_symbols(name)
    # The driver reads ELF headers in place, hence the alignment, and PTX up to a NUL.
    return f"""\
.section .rodata
.globl {start}, {end}
.hidden {start}, {end}
.balign 64
{start}:
.incbin {quote_c(os.fsencode(cubin))}
{end}:
.byte 0
.section .note.GNU-stack,"",%progbits
"""
