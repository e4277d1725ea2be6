"""`tvm-ffi-stubgen`: writes type stubs from what native libraries register.

Each mode only plans its changes. They are made together at the end, so a failure changes nothing.
"""

from __future__ import annotations

import argparse
import importlib
import os
import re
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from .._signature.names import python_name
from ..module import load_module
from . import _coverage, _files, _inline, _library, _package, _reflect, _scaffold


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(";") if part.strip()]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tvm-ffi-stubgen",
        description="Write type stubs for a library, a package, or the marked blocks of files.",
    )
    group = parser.add_argument_group("a module and its stub for a library")
    group.add_argument("--library", type=Path, help="the shared library")
    group.add_argument("--name", help="the module's name (default: k for libk.so)")
    group.add_argument(
        "--runtime-path",
        metavar="PATH",
        help="where the module will find the library, from its own folder (default: where it is)",
    )
    group.add_argument(
        "--submodules",
        action="store_true",
        help="write a package, with a module for each namespace",
    )
    group.add_argument(
        "--portable", action="store_true", help="make it run on Apache TVM FFI 0.1.16 too"
    )
    group = parser.add_argument_group("a tree of stubs for a package")
    group.add_argument("--module", help="the name of an importable package or module")
    group.add_argument(
        "--exclude", action="append", metavar="GLOB", help="submodules to leave out; may repeat"
    )
    group = parser.add_argument_group("marked blocks within files")
    group.add_argument("paths", nargs="*", type=Path, help="Python files, or folders of them")
    group.add_argument("--indent", type=int, default=4, help="spaces for each level (default: 4)")
    group.add_argument("--target", choices=["python"], default="python")
    group.add_argument("--init-pypkg", metavar="NAME", help="the distribution with the library")
    group.add_argument("--init-lib", metavar="NAME", help="the library: k for libk.so")
    group.add_argument("--init-prefix", metavar="PREFIX", help="lay out packages for these names")
    group = parser.add_argument_group("common options")
    group.add_argument("-o", "--output", type=Path, help="the folder for --library and --module")
    for option, about in ("--dlls", "libraries to load"), ("--imports", "modules to import"):
        group.add_argument(
            option, type=_split, action="extend", default=[], metavar="A;B", help=f"{about} first"
        )
    group.add_argument(
        "--coverage-out",
        type=Path,
        metavar="FILE",
        help="also write, as JSON, how much of each type's layout is reflected",
    )
    group.add_argument("--check", action="store_true", help="write nothing; exit 1 if stale")
    group.add_argument("--dry-run", action="store_true", help="write nothing")
    group.add_argument("--verbose", action="store_true", help="show each change as a diff")
    return parser


def _validate(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    init = [args.init_pypkg, args.init_lib, args.init_prefix]
    if sum(map(bool, (args.library, args.module, args.paths))) > 1:
        parser.error("give only one of --library, --module and paths")
    if any(init) and not (all(init) and args.paths):
        parser.error("--init-pypkg, --init-lib and --init-prefix go together, and with a path")
    if (args.name or args.runtime_path or args.submodules or args.portable) and not args.library:
        parser.error("--name, --runtime-path, --submodules and --portable need --library")
    if args.exclude and not args.module:
        parser.error("--exclude needs --module")
    if bool(args.output) != bool(args.library or args.module):
        parser.error("-o goes with --library or --module, and they need it")
    if args.name and python_name(args.name) != args.name:
        parser.error(f"--name {args.name!r} cannot be the name of a module")
    if args.indent < 1:
        parser.error("--indent must be at least 1")


def _plan(args: argparse.Namespace) -> list[_files.Change]:
    if args.module or args.imports:
        # As under `python -m`, so that the command and that form find the same modules.
        sys.path.insert(0, os.getcwd())
    _reflect.import_builtin_classes()
    for name in args.imports:
        importlib.import_module(name)
    for library in args.dlls:
        load_module(library)
    changes = _stubs(args)
    return [*changes, _coverage.plan(args.coverage_out)] if args.coverage_out else changes


def _stubs(args: argparse.Namespace) -> list[_files.Change]:
    if args.library:
        name = args.name or python_name(re.sub(r"^lib(?=\w)|\..*", "", args.library.name))
        options = _library.Options(args.runtime_path, args.submodules, args.portable)
        return _library.plan(args.library, name, args.output, options)
    if args.module:
        return _package.plan(args.module, args.output, args.exclude or [])
    if not args.paths:
        return []
    init = _scaffold.Options(args.init_pypkg, args.init_lib, args.init_prefix)
    return _inline.plan(args.paths, args.indent, init if args.init_prefix else None)


def _run(args: argparse.Namespace) -> int:
    changes = [change for change in _plan(args) if change.content != change.old.content]
    if not args.check and not args.dry_run:
        _files.apply(changes)
    for change in changes:
        done = "removed" if change.content is None else "wrote"
        verb = "stale:" if args.check else "would change" if args.dry_run else done
        print(verb, change.old.path)
        if args.verbose:
            print(change.diff())
    return int(args.check and bool(changes))


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command. The exit status is 1 on failure, or if `--check` finds a stale file."""
    parser = _parser()
    args = parser.parse_args(argv)
    _validate(parser, args)
    if not (args.library or args.module or args.paths or args.coverage_out):
        parser.print_help()
        return 1
    _files.note.cache_clear()
    try:
        return _run(args)
    except (Exception, SystemExit) as error:  # An imported package may raise anything.
        if args.verbose:
            traceback.print_exc()
        kind = "" if isinstance(error, _files.StubError) else f"{type(error).__name__}: "
        print(f"{parser.prog}: error: {kind}{error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
