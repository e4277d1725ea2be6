"""Sphinx's settings. `make docs` builds the site, through tools/build_docs.py."""

from __future__ import annotations

import enum
import inspect
import os
import pkgutil
from typing import Any

from pygments.lexers.python import PythonLexer
from sphinx.application import Sphinx
from sphinx.util import logging

project = html_title = "Tether"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme = "furo"
html_show_copyright = html_copy_source = False
myst_heading_anchors = 3
smartquotes = False  # It would turn --flag into a dash.

default_role = "code"
add_module_names = True
toc_object_entries_show_parents = "hide"
python_maximum_signature_line_length = 90
autodoc_default_options = {"undoc-members": True}
autodoc_preserve_defaults = True
# The extension module has the docstrings, which its stub lacks.
os.environ["SPHINX_AUTODOC_IGNORE_NATIVE_MODULE_TYPE_STUBS"] = "1"


def require_docstring(
    app: Sphinx, what: str, name: str, value: Any, options: Any, lines: list[str]
) -> None:
    """A value may be described by its class or module instead. An enum's members need no words."""
    is_value = what in ("attribute", "data")
    if is_value:
        owner, _, attribute = name.rpartition(".")
        described = f"`{attribute}`" in (inspect.getdoc(pkgutil.resolve_name(owner)) or "")
        if described or isinstance(value, enum.Enum):
            return
    text = "\n".join(lines).strip()
    if not text or (is_value and text == inspect.getdoc(type(value))):
        logging.getLogger(__name__).warning(f"{name} is public, and has no docstring")


def setup(app: Sphinx) -> None:
    app.add_lexer("pyi", PythonLexer)
    app.connect("autodoc-process-docstring", require_docstring)
