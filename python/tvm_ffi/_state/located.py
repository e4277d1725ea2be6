"""Names a library in a pickle by the package that ships it, which may be installed anywhere."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from pathlib import Path
from typing import Any


def _folders(module: object) -> list[str]:
    file = getattr(module, "__file__", None)
    folders = getattr(module, "__path__", None) or ([os.path.dirname(file)] if file else [])
    return list(map(os.path.realpath, folders))


def find(name: str, relative: str, earlier: str) -> str:
    """The path in the module `name` here, or else the one it had. Stored pickles name this."""
    with contextlib.suppress(ImportError):
        for folder in _folders(importlib.import_module(name)):
            if os.path.isfile(path := os.path.join(folder, relative)):
                return os.path.normpath(path)
    if not os.path.exists(earlier):
        raise FileNotFoundError(f"cannot unpickle {relative} of {name}; is that package installed?")
    return earlier


class _Located:
    """Pickles as a path."""

    def __init__(self, name: str, folder: str, path: str) -> None:
        self.parts = name, os.path.relpath(path, folder), path

    def __reduce__(self) -> tuple[Any, ...]:
        return find, self.parts


def located(path: str, loader: str | None = None) -> object:
    """What to pickle for `path`. `loader` is the module that loads it, if that is known."""
    if loader not in (None, "__main__") and (folders := _folders(sys.modules.get(str(loader)))):
        return _Located(str(loader), folders[0], path)
    for folder in Path(os.path.realpath(path)).parents:
        package = sys.modules.get(folder.name)
        if hasattr(package, "__path__") and str(folder) in _folders(package):
            return _Located(folder.name, str(folder), os.path.realpath(path))
    return path
