"""Builds the manual as a site in build/docs/html. Any warning fails the build.

The Markdown pages are written to be read in the repository, so this lays out a copy for Sphinx with
what a site needs besides: a menu from the README's tables, a page for each example, which links to
its folder then reach, and a reference for the names that tests/api/python.txt promises.
"""

from __future__ import annotations

import inspect
import pkgutil
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from api_snapshot import ROOT, public_names

LANGUAGES = {".py": "python", ".c": "c", ".cc": "cpp", ".h": "cpp", ".cu": "cuda", ".rs": "rust"}
LANGUAGES |= {".toml": "toml", ".txt": "cmake", "": "make"}


def fenced(head: str, body: str) -> str:
    return f"\n````{head}\n{body}\n````\n"


def menu(entries: list[str], *options: str) -> str:
    return fenced("{toctree}", "\n".join([*options, "", *entries]))


def front_page() -> str:
    """The README, with a section of the menu for each of its tables of pages."""
    page = (ROOT / "README.md").read_text()
    for caption, rows in re.findall(r"^\| (.+?) \| Covers \|\n((?:\|.*\n)+)", page, re.MULTILINE):
        links = re.findall(r"^\| \[(.+?)\]\((.+?)\.md\)", rows, re.MULTILINE)
        entries = [f"{title} <{path}>" for title, path in links]
        page += menu(entries, ":hidden:", f":caption: {caption}")
    return page + menu(["python/index", "examples/index"], ":hidden:", ":caption: Look up")


def example_pages() -> dict[str, str]:
    pages: dict[str, str] = {}
    listed = subprocess.check_output(["git", "ls-files", "examples"], cwd=ROOT, text=True)
    for file in map(Path, listed.splitlines()):
        if file.suffix in LANGUAGES and not file.name.startswith("."):
            folder = Path(*file.parts[:2])
            code = fenced(LANGUAGES[file.suffix], (ROOT / file).read_text())
            page = pages.get(f"{folder}.md", f"# {folder}\n")
            pages[f"{folder}.md"] = f"{page}\n## `{file.relative_to(folder)}`\n{code}"
    return pages | {"examples/index.md": "# Examples\n" + menu(["*"], ":glob:", ":maxdepth: 1")}


def reference_pages() -> dict[str, str]:
    """A page for each module. What several modules export stands once, under its shortest name."""
    names: dict[str, list[str]] = defaultdict(list)
    for name in public_names():
        owner, _, last = name.rpartition(".")
        if not last.startswith("__"):
            names[owner].append(last)
    pages: dict[str, str] = {}
    homes: dict[tuple[str, int], str] = {}
    # The extension module comes after those that export its names for users.
    for path in sorted(names, key=lambda path: (path.count("."), path == "tvm_ffi.core", path)):
        if not inspect.ismodule(module := pkgutil.resolve_name(path)):
            continue
        entries, elsewhere = [], []
        for last in sorted(names[path], key=str.lower):
            name, value = f"{path}.{last}", getattr(module, last)
            if inspect.ismodule(value):
                continue
            if (home := homes.setdefault((last, id(value)), name)) != name:
                elsewhere.append(f":py:obj:`{last} <{home}>`")
            elif inspect.isclass(value) and value.__name__ == last:
                owners = [owner for owner in names if pkgutil.resolve_name(owner) is value]
                members = sorted({member for owner in owners for member in names[owner]})
                options = f"\n   :members: {', '.join(members)}" if members else ""
                entries.append(f".. autoclass:: {last}{options}")
            else:
                entries.append(
                    f".. auto{'function' if inspect.isroutine(value) else 'data'}:: {last}"
                )
        if entries:
            also = [f"It also has {', '.join(elsewhere)}."] if elsewhere else []
            parts = [f"{path}\n{'=' * len(path)}", f".. automodule:: {path}", *also, *entries]
            pages[f"python/{path}.rst"] = "\n\n".join(parts) + "\n"
    index = "# Python reference\n" + menu(["*"], ":glob:", ":maxdepth: 1")
    return pages | {"python/index.md": index}


def lay_out(source: Path) -> None:
    shutil.rmtree(source, ignore_errors=True)
    shutil.copytree(ROOT / "docs", source / "docs")
    shutil.copy(ROOT / "CONTRIBUTING.md", source)
    for name, text in {"index.md": front_page(), **example_pages(), **reference_pages()}.items():
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text(text)


def build(source: Path, site: Path) -> int:
    shutil.rmtree(site, ignore_errors=True)
    options = ["--quiet", "--fail-on-warning", "--conf-dir", str(ROOT / "docs")]
    return subprocess.call([sys.executable, "-m", "sphinx", *options, str(source), str(site)])


if __name__ == "__main__":
    work = ROOT / "build/docs"
    lay_out(work / "source")
    if status := build(work / "source", work / "html"):
        sys.exit(status)
    print(f"The manual is at {work / 'html/index.html'}")
