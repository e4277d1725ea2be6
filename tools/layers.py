"""Checks that each folder of cython/ uses only those before it, but for the names in upward.txt."""

import re
import sys
from pathlib import Path

BINDING = Path(__file__).resolve().parent.parent / "cython"
# At the start of a line: a function, a class, a struct or a variable; or a member of an enum.
DEFINITION = re.compile(
    r"^(?:class|def|cdef (?:class|struct|enum)) (\w+)"
    r"|^(?:cdef|ctypedef) [^(\n=\"]*?[ *](?:\(\*)?(\w+)(?:\)?\(| =|\[\w+\]$|$)"
    r"|^    ([A-Z][A-Z_]+)(?: = \d+)? *$",
    re.MULTILINE,
)
NOT_CODE = re.compile(r'""".*?"""|"[^"\n]*"|#[^\n]*', re.DOTALL)


def _placeholders(text: re.Match[str]) -> str:
    """The code within an f-string."""
    is_formatted = text.string[text.start() - 1] == "f"
    return " ".join(["", *re.findall(r"\{(.*?)\}", text[0])]) if is_formatted else ""


def code_by_folder() -> dict[str, str]:
    """Without comments and plain strings, in the order in which core.pyx includes it."""
    folders: dict[str, str] = {}
    for path in re.findall(r'^include "(.*)"', (BINDING / "core.pyx").read_text(), re.MULTILINE):
        code = NOT_CODE.sub(_placeholders, (BINDING / path).read_text())
        folder = path.partition("/")[0]
        folders[folder] = folders.get(folder, "") + re.sub(r" +\((?!\*)", "(", code)
    return folders


def upward_uses() -> set[str]:
    """A line for each name that is used above its own folder, as in upward.txt."""
    uses: set[str] = set()
    above: dict[str, set[str]] = {}
    for folder, code in code_by_folder().items():
        defined = {"".join(found) for found in DEFINITION.findall(code)}
        uses |= {f"{user} {name}" for user, names in above.items() for name in names & defined}
        # A keyword argument or a local variable is no use of the name.
        local = set(re.findall(r"(?m)^ +cdef \S+ (\w+)|^ +(\w+) =|(\w+)=", code))
        above[folder] = set(re.findall(r"(?<![\w.])\w+", code)) - set(map("".join, local)) - defined
    return uses


def main() -> int:
    listed = set()
    for line in (BINDING / "upward.txt").read_text().splitlines():
        folder, _, names = line.partition("#")[0].partition(":")
        listed |= {f"{folder} {name}" for name in names.split()}
    found = upward_uses()
    for use in sorted(found ^ listed):
        print(f"{use}: {'is listed but not used' if use in listed else 'points upward'}")
    return found != listed


if __name__ == "__main__":
    sys.exit(main())
