"""`make docs` fails on each kind of fault that it promises to find."""

import re
import sys
import types

import pytest

import build_docs

MODULE = '''
"""Has `named` in its own words."""
named = 1
bare_value = 2
#: Has a comment.
commented = 3
def bare_function(): pass
class Box:
    """A class."""
    bare_attribute = 4
    @property
    def bare_property(self): pass
    def described(self):
        """A method."""
'''
PAGE = """
# Front

[a](absent.md) [b](python.rst) [c](#front) [d](#nowhere) [e](examples/gone)

```{toctree}
python
```
"""
REFERENCE = """
Names
=====

.. automodule:: sample
.. autodata:: named
.. autodata:: bare_value
.. autodata:: commented
.. autofunction:: bare_function
.. autoclass:: Box
   :members: bare_attribute, bare_property, described
"""


@pytest.mark.slow
def test_broken_links_and_undocumented_names_fail_the_build(tmp_path, monkeypatch, capfd):
    pytest.importorskip("myst_parser")
    files = {"sample.py": MODULE, "index.md": PAGE, "python.rst": REFERENCE, "stray.md": "# Stray"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert build_docs.build(tmp_path, tmp_path / "html") != 0
    warnings = [line for line in capfd.readouterr().err.splitlines() if "WARNING" in line]
    faults = ["absent", "nowhere", "examples/gone", "stray.md"]
    faults += ["bare_value", "bare_function", "bare_attribute", "bare_property"]
    assert [fault for fault in faults if not any(fault in line for line in warnings)] == []
    assert len(warnings) == len(faults), warnings


def test_names_that_share_a_value_each_need_a_description(monkeypatch):
    """Only a name that another module exports too stands once."""
    for path in ["sample", "sample.inner"]:
        module = types.ModuleType(path)
        module.first = module.second = None
        module.Alias = int
        monkeypatch.setitem(sys.modules, path, module)
    names = ["sample.Alias", "sample.first", "sample.second", "sample.inner.first"]
    monkeypatch.setattr(build_docs, "public_names", lambda: names)
    pages = build_docs.reference_pages()
    assert re.findall(r"autodata:: (\w+)", "".join(pages.values())) == ["Alias", "first", "second"]
