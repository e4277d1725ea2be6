"""Binds tinyxml2, unchanged, and runs the same checks on Tether's binding or on nanobind's.

Run it with `python run.py` or `python run.py nanobind`. It needs a C++17 compiler and tinyxml2,
which Debian calls libtinyxml2-dev.
"""

import enum
import gc
import importlib
import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
TEXT = """<shelf>
  <book id="1" lang="en">Middle   march</book>
  <book id="2"><![CDATA[a < b]]></book>
</shelf>"""


def load_with_tether():
    import tvm_ffi.cpp

    tvm_ffi.cpp.load("tinyxml", sources=[HERE / "with_tether.cc"], extra_ldflags=["-ltinyxml2"])
    return tvm_ffi.get_namespace("tinyxml")


def load_with_nanobind():
    import nanobind

    home = Path(nanobind.source_dir()).parent
    includes = [sysconfig.get_path("include"), home / "include", home / "ext/robin_map/include"]
    command = [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++17", "-fPIC", "-shared"]
    command += [HERE / "with_nanobind.cc", home / "src/nb_combined.cpp", "-ltinyxml2"]
    command += ["-fvisibility=hidden", *(f"-I{folder}" for folder in includes)]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*command, "-o", Path(folder, "tinyxml.so")], check=True)
        sys.path.insert(0, folder)
        return importlib.import_module("tinyxml")


def parsed(xml, **options):
    document = xml.Document(**options)
    document.parse(TEXT)
    return document


def check_elements_are_views(xml):
    document = parsed(xml)
    book = document.root.find("book")
    assert book is document.root.first_child and book.parent.parent is document
    assert (book.value, book.line, book.get("id"), book.get("year")) == ("book", 2, "1", None)
    assert type(book.first_child) is xml.Text and book.next_sibling.first_child.is_cdata
    assert document.root.find("film") is None
    del document
    gc.collect()
    assert book.text == "Middle   march"


def check_editing(xml):
    document = parsed(xml)
    shelf = document.root
    shelf.remove(shelf.first_child)
    shelf.remove(shelf.first_child)
    book = shelf.append("book")
    book.text = "Emma"
    for name, value in {"by": "Austen", "year": 1815, "read": True}.items():
        book.set(name, value)
    assert (
        document.print() == '<shelf><book by="Austen" year="1815" read="true">Emma</book></shelf>'
    )
    assert document.print(compact=False).count("\n") == 3


def check_the_enum(xml):
    document = parsed(xml, whitespace=xml.Whitespace.COLLAPSE)
    assert document.whitespace is xml.Whitespace.COLLAPSE and issubclass(xml.Whitespace, enum.Enum)
    assert document.root.first_child.text == "Middle march"
    assert xml.Document().whitespace is xml.Whitespace.PRESERVE


def check_errors(xml):
    try:
        xml.Document().parse("<a>\n<b></a>")
    except xml.ParseError as error:
        assert isinstance(error, ValueError) and error.line == 2 and "MISMATCHED" in str(error)
    else:
        raise AssertionError("the text is not well formed")


def check_a_visitor_in_python(xml):
    class Outline(xml.Visitor):
        def __init__(self):
            super().__init__()
            self.seen = []

        def enter(self, element, attribute):
            self.seen.append(element.value)
            while attribute is not None:
                self.seen.append(f"{attribute.name}={attribute.value}")
                attribute = attribute.next
            return element.get("id") != "2"

        def text(self, text):
            self.seen.append(text.value)
            return True

    parsed(xml).accept(outline := Outline())
    assert outline.seen == ["shelf", "book", "id=1", "lang=en", "Middle   march", "book", "id=2"]


def show_a_stale_view(xml):
    """With nanobind this would read freed memory."""
    document = parsed(xml)
    book = document.root.first_child
    document.clear()
    try:
        print(book.text)
    except ReferenceError as error:
        print(f"ReferenceError: {error}")


if __name__ == "__main__":
    with_nanobind = sys.argv[1:] == ["nanobind"]
    module = load_with_nanobind() if with_nanobind else load_with_tether()
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            check(module)
            print("ok:", name.removeprefix("check_").replace("_", " "))
    if not with_nanobind:
        show_a_stale_view(module)
