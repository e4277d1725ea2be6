"""The atomic operations that code for aarch64 calls, written in LLVM's assembly language.

GCC and Clang compile an atomic operation to a call such as `__aarch64_ldadd8_acq_rel`, whose name
has the operation, the size in bytes and the memory order. Only their static libraries define those.
"""

from __future__ import annotations

import re

_UPDATES = {"swp": "xchg", "ldadd": "add", "ldclr": "and", "ldeor": "xor", "ldset": "or"}
_NAME = re.compile(
    rf"__aarch64_(cas|{'|'.join(_UPDATES)})(1|2|4|8|16)_(relax|acq|rel|acq_rel|sync)"
)


def outline_atomic(name: str) -> str | None:
    """Return the definition of `name`, or None if it is no such function."""
    match = _NAME.fullmatch(name)
    if match is None:
        return None
    operation, size, order = match.groups()
    word = f"i{8 * int(size)}"
    parameters = f"{word} %value, ptr %place"
    if operation == "cas":
        parameters = f"{word} %expected, {parameters}"
        body = [
            f"%pair = cmpxchg ptr %place, {word} %expected, {word} %value seq_cst seq_cst",
            f"%old = extractvalue {{{word}, i1}} %pair, 0",
        ]
    else:
        # `ldclr` is given the bits to clear.
        body = [
            f"%operand = xor {word} %value, {-1 if operation == 'ldclr' else 0}",
            f"%old = atomicrmw {_UPDATES[operation]} ptr %place, {word} %operand seq_cst",
        ]
    if order == "sync":
        body.append("fence seq_cst")
    head = f"define zeroext {word} @{name}({parameters}) nounwind {{"
    return "\n".join([head, *body, f"ret {word} %old", "}"])
