"""Inline mode on files as people write them, the directives of 0.1.16, and `--coverage-out`."""

import json

import pytest

from support.process import run_python
from support.stubs import copy_forms_library, copy_plain_library, mypy_findings, snapshot, stubgen

TOOL = "# tvm-ffi-stubgen"
BEGIN, END = f"{TOOL}(begin): ", f"{TOOL}(end)"
IMPORTS, GLOBALS = f"{BEGIN}import-section\n{END}\n", f"{BEGIN}global/plain\n{END}\n"
NODE = f"""
@tvm_ffi.register_object("plain.Node")
class Node(tvm_ffi.Object):
    {BEGIN}object/plain.Node
    {END}
"""
LOAD = "import tvm_ffi; tvm_ffi.load_module('./libplain.so'); import api; "


@pytest.fixture
def folder(tmp_path):
    copy_plain_library(tmp_path)
    return tmp_path


def fill(folder, source, status=0):
    (folder / "api.py").write_text(source)
    done = stubgen(".", "--dlls", "./libplain.so", cwd=folder, status=status)
    return (folder / "api.py").read_text(), done.stderr


def test_code_above_the_import_section_leaves_a_file_that_runs(folder):
    box = f"{TOOL}(object): plain.inner.Box (ty_map = typing.Any)\n"
    fill(folder, f"import os\nimport tvm_ffi\n{box}{IMPORTS}{GLOBALS}{NODE}")
    assert run_python(LOAD + "print(api.id_of(api.Node(5)), api.os.sep)", cwd=folder) == "5 /\n"
    assert mypy_findings(folder, "api.py") == []


@pytest.mark.parametrize(
    ("begin", "end"),
    [
        ("#tvm-ffi-stubgen(begin):global/plain", "#tvm-ffi-stubgen(end)"),
        ("#  TVM-FFI-Stubgen (Begin) : global / plain  ", "## tvm_ffi_stubgen( end ):"),
        (f"{BEGIN}global/plain  # the functions", f"{END}  # of the functions"),
    ],
)
def test_a_marker_is_understood_however_it_is_spaced(folder, begin, end):
    clean, _ = fill(folder, IMPORTS + GLOBALS)
    typed, _ = fill(folder, f"{IMPORTS}{begin}\n{end}\n")
    assert typed.replace(begin, f"{BEGIN}global/plain").replace(end, END) == clean
    assert "def id_of" in typed


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (f"{TOOL} begin: global/plain\n", ":1: cannot understand"),
        (f"{TOOL}(begin: global/plain\n", ":1: cannot understand"),
        (f"{BEGIN}globals/plain\n{END}\n", ":1: cannot understand"),
        (f"x = 1  {GLOBALS}", ":1: a marker must be on a line of its own"),
        (GLOBALS + IMPORTS, ":1: this block needs an import-section block above it"),
        (f"{BEGIN}__all__\n{END}\n", ":1: this block must be between the brackets"),
        (f"{IMPORTS}{BEGIN}object/plain.Node\n{END}\n", ":3: this block must be indented"),
        (IMPORTS + NODE.replace("/plain.Node", "/plain.Leaf"), ":6: this block is for plain.Leaf"),
        (f"{BEGIN}export/gone\n{END}\n", ":1: there is no module gone"),
        (f"{TOOL}(object): a.B (colour = red)\n", ":1: (object) takes ty_map and skip"),
        (f"{TOOL}(object): a.B (ty_map = c.D<int, int>)\n", ":1: ty_map takes a name"),
        (f"{TOOL}(import): a.b (alias)\n", ":1: alias takes a name"),
        (f"{TOOL}(import): a.b (alias = c)\n{TOOL}(import): a.b (alias = d)\n", ":2: alias is d"),
        (f"{TOOL}(file): lib (prefix = plain)\n", ":1: cannot understand"),
    ],
)
def test_what_would_stay_unfilled_or_break_the_file_is_an_error(folder, source, cause):
    text, report = fill(folder, source, status=1)
    assert f"api.py{cause}" in report and text == source


def test_a_block_for_a_namespace_that_nothing_registers_is_reported(folder):
    assert "nothing is registered under plian" in fill(folder, GLOBALS.replace("ai", "ia"))[1]


def test_the_lines_of_one_directive_merge(folder):
    directives = f"""\
{TOOL}(object): plain.inner.Box (ty_map = my.Crate)
{TOOL}(import): ffi.Tensor (alias = T)
{TOOL}(import): ffi.Tensor (type_checking_only)
{TOOL}(import): os.getcwd
"""
    text, _ = fill(folder, directives + IMPORTS + GLOBALS)
    assert "    def holds(_0: Crate, /)" in text and "\n    from my import Crate\n" in text
    assert "\n    from tvm_ffi import Tensor as T\n" in text and "\nfrom os import getcwd\n" in text


def test_a_prefix_gives_its_file_the_classes_that_are_registered_now(folder):
    gone = f"\nclass Gone:\n    {BEGIN}object/plain.Gone\n    {END}\n"
    text, _ = fill(folder, f"{TOOL}(file): mod (prefix = plain)\n{gone}")
    assert text.index("class Node(") < text.index("class Leaf(Node)")
    assert "Gone" not in text and "class Box" not in text
    assert run_python(LOAD + "print(api.Leaf('abc').scaled(2))", cwd=folder) == "6.0\n"
    assert fill(folder, text)[0] == text


def test_a_skipped_type_gets_no_class_and_a_prefix_has_one_file(folder):
    prefix = f"{TOOL}(file): mod (prefix = plain)\n"
    text, _ = fill(folder, f"{prefix}{TOOL}(object): plain.Leaf (skip)\n")
    assert "class Node(" in text and "class Leaf(" not in text
    (folder / "other.py").write_text(prefix)
    assert "have one prefix, plain" in fill(folder, prefix, status=1)[1]


def test_a_schema_of_an_unknown_form_is_reported_and_replaces_no_types(tmp_path):
    def with_schema(**keys):
        schema = json.dumps({"type": "ffi.Function", **keys})
        return {"cwd": tmp_path, "env": {"FORMS_LATER": json.dumps({"type_schema": schema})}}

    number = {"type": "int"}
    library = copy_forms_library(tmp_path)
    (tmp_path / "api.py").write_text(f"{IMPORTS}{BEGIN}global/later\n{END}\n")
    known = with_schema(named_args={"return": [number], "params": [number, number]})
    assert stubgen(".", "--dlls", library, **known).stderr == ""
    assert "def add(_0: int, _1: int, /) -> int" in (tmp_path / "api.py").read_text()
    before, unknown = snapshot(tmp_path), with_schema(prototype=[number])
    report = stubgen(".", "--dlls", library, **unknown).stderr
    assert "later.add has the unknown keys ['prototype']" in report
    assert "api.py is left as it is" in report and snapshot(tmp_path) == before
    assert "['prototype']" in stubgen("--library", library, "-o", "out", **unknown).stderr


def test_the_coverage_report_is_the_references(tmp_path):
    arguments = ["--dlls", copy_plain_library(tmp_path), "--coverage-out"]
    stubgen(*arguments, "ours.json", cwd=tmp_path)
    code = "import runpy, sys; sys.modules['torch'] = None; "
    code += "runpy.run_module('tvm_ffi.stub.cli', run_name='__main__')"
    run_python(code, *arguments, "theirs.json", reference=True, cwd=tmp_path)
    ours, theirs = (json.loads((tmp_path / f"{n}.json").read_text()) for n in ("ours", "theirs"))
    for key in ("ffi.Object", "plain.Node", "plain.Leaf", "plain.inner.Box"):
        assert {**ours[key], "detail": None} == {**theirs[key], "detail": None}
    assert ours["plain.Node"]["verdict"] == "complete"


def test_the_coverage_report_finds_bytes_that_no_field_has(tmp_path):
    stubgen("--dlls", copy_forms_library(tmp_path), "--coverage-out", "out.json", cwd=tmp_path)
    cost = json.loads((tmp_path / "out.json").read_text())["forms.Cost"]
    # Its pointer to the virtual methods.
    assert (cost["verdict"], cost["reason"]) == ("opaque", "uncovered-bytes")
    assert cost["uncovered"] == [[24, 32]]
