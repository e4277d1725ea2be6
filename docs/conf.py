"""Sphinx's settings. `make docs` builds the site, through tools/build_docs.py."""

from __future__ import annotations

import enum
import inspect
import os
import pkgutil
from typing import Any

from docutils import nodes
from pygments.lexers.python import PythonLexer
from sphinx.application import Sphinx
from sphinx.util import logging

project = html_title = "Tether"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme = "furo"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_show_copyright = html_copy_source = False
myst_heading_anchors = 3
smartquotes = False  # It would turn --flag into a dash.

default_role = "code"
toc_object_entries_show_parents = "hide"
python_maximum_signature_line_length = 90
autodoc_default_options = {"undoc-members": True}
autodoc_preserve_defaults = True
# The extension module has the docstrings, which its stub lacks.
os.environ["SPHINX_AUTODOC_IGNORE_NATIVE_MODULE_TYPE_STUBS"] = "1"


def drop_docstring_of_type(
    app: Sphinx, what: str, name: str, value: Any, options: Any, lines: list[str]
) -> None:
    """Autodoc would describe a constant by its class's docstring, which says nothing of it."""
    if what in ("attribute", "data") and "\n".join(lines).strip() == inspect.getdoc(type(value)):
        lines.clear()


def require_description(app: Sphinx, domain: str, kind: str, content: nodes.Element) -> None:
    """A value may be described by its class or module instead. An enum's members need no words."""
    paragraphs = [each.astext() for each in content.children if isinstance(each, nodes.paragraph)]
    # Autodoc and namedtuple add those.
    if any(not text.startswith(("alias of ", "Alias for field ")) for text in paragraphs):
        return
    signature = content.parent[0]
    name = f"{signature['module']}.{signature['fullname']}"
    if kind in ("attribute", "data"):
        path, _, last = name.rpartition(".")
        owner = pkgutil.resolve_name(path)
        is_member = isinstance(owner, enum.EnumMeta) and last in owner.__members__
        if is_member or f"`{last}`" in (inspect.getdoc(owner) or ""):
            return
    logging.getLogger(__name__).warning(f"{name} is public, and has no docstring")


def setup(app: Sphinx) -> None:
    app.add_lexer("pyi", PythonLexer)
    app.connect("autodoc-process-docstring", drop_docstring_of_type)
    app.connect("object-description-transform", require_description)
