"""The stub generator's inline mode: markers, directives and `--init-*`."""

import os

import pytest

from support.process import run_python
from support.stubs import copy_forms_library, copy_plain_library, snapshot, stubgen

BEGIN, END = "# tvm-ffi-stubgen(begin): ", "# tvm-ffi-stubgen(end)"
MARKED = f"""\
'''Mine. A marker in a string is only text:
{BEGIN}global/plain
'''
{BEGIN}import-section
{END}
import tvm_ffi
{BEGIN}global/plain
stale = 1
{END}

@tvm_ffi.register_object("plain.Node")
class Vertex(tvm_ffi.Object):
    {BEGIN}object/plain.Node
    {END}
    mine = "é"

__all__ = [
    {BEGIN}__all__
    {END}
]"""
DLLS = ["--dlls", "./libplain.so"]


def init(prefix):
    return ["--init-pypkg", "dist", "--init-lib", prefix, "--init-prefix", f"{prefix}."]


@pytest.fixture
def folder(tmp_path):
    copy_plain_library(tmp_path)
    (tmp_path / "api.py").write_text(MARKED, "utf-8")
    return tmp_path


def fill(folder, *options, status=0):
    done = stubgen(".", *DLLS, *options, cwd=folder, status=status)
    return (folder / "api.py").read_text("utf-8"), done


def test_blocks_are_filled_and_the_file_runs(folder):
    text, _ = fill(folder)
    assert "    def id_of(_0: Vertex, /) -> int: ...\n" in text
    assert (
        "    def push(_0: Sequence[int], _1: DTypeLike | None, /) -> MutableSequence[int]:" in text
    )
    assert "    id: int\n    tags: Sequence[str]\n" in text
    assert "stale" not in text and text.startswith(MARKED[: MARKED.index(END)])
    code = """
        import tvm_ffi
        tvm_ffi.load_module("./libplain.so")
        from api import *
        print(id_of(Vertex(5)))
    """
    assert run_python(code, cwd=folder) == "5\n"


def test_a_second_run_changes_nothing(folder):
    assert fill(folder, "--check", status=1)[0] == MARKED
    first, _ = fill(folder)
    text, done = fill(folder, "--check")
    assert (text, done.stdout) == (first, "")


def test_dry_run_shows_the_change_and_writes_nothing(folder):
    before = snapshot(folder)
    _, done = fill(folder, "--dry-run", "--verbose", *init("plain"))
    assert "-stale = 1\n" in done.stdout and "plain/inner/_ffi_api.py" in done.stdout
    assert snapshot(folder) == before and not (folder / "plain").exists()


@pytest.mark.parametrize(
    ("first", "end", "encoding"),
    [("", "\r\n", "utf-8-sig"), ("# coding: latin-1\n", "\n", "latin-1")],
)
def test_a_file_keeps_its_line_ends_encoding_mode_and_links(folder, first, end, encoding):
    clean, _ = fill(folder)
    real = folder / "real.txt"
    real.write_bytes((first + MARKED).replace("\n", end).encode(encoding))
    real.chmod(0o750)
    (folder / "link.py").symlink_to(real)
    fill(folder)
    assert real.read_bytes() == (first + clean).replace("\n", end).encode(encoding)
    assert real.stat().st_mode & 0o777 == 0o750 and (folder / "link.py").is_symlink()


def test_a_reader_of_the_old_file_never_sees_a_part_of_the_new(folder):
    with open(folder / "api.py", encoding="utf-8") as reader:
        assert fill(folder)[0] != MARKED
        assert reader.read() == MARKED


def test_directives_rename_import_and_skip(folder):
    skipped = f"# tvm-ffi-stubgen(skip-file)\n{BEGIN}unfinished\n"
    (folder / "skipped.py").write_text(skipped)
    (folder / "other.pyi").write_text("# tvm-ffi-stubgen(ty-map): plain.inner.Box -> my.Crate\n")
    directives = "# tvm-ffi-stubgen(import-object): ffi.Tensor;True;T\n"
    directives += "# tvm-ffi-stubgen(import-object): os.getcwd\n"
    marked = MARKED.replace("global/plain\nstale", "global/plain@my.registry\nstale")
    (folder / "api.py").write_text(directives + marked, "utf-8")
    text, _ = fill(folder, "--indent", "2")
    assert "\n  def holds(_0: Crate, /)" in text and "\n  from my import Crate\n" in text
    assert "\n  from tvm_ffi import Tensor as T\n" in text and "\nfrom os import getcwd\n" in text
    assert "\nfrom my.registry import init_ffi_api as _FFI_INIT_FUNC\n" in text
    assert (folder / "skipped.py").read_text() == skipped


def test_a_file_that_another_library_filled_is_reported_and_left_whole(folder):
    filled, _ = fill(folder)
    assert "api.py is left as it is" in stubgen(".", cwd=folder).stderr
    assert (folder / "api.py").read_text("utf-8") == filled


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (f"x = 1\n{BEGIN}__all__\nmine = 2\n", "bad.py:2: this block has no"),
        (f"{BEGIN}__all__\n{BEGIN}__all__\n{END}\n", "bad.py:2: the block of line 1 has not ended"),
        (f"{END}\n", "bad.py:1: no block has begun"),
        (f"{BEGIN}nonsense\n{END}\n", "bad.py:1: cannot understand"),
        ("# tvm-ffi-stubgen(ty-map): a => b\n", "bad.py:1: cannot understand"),
        (f"{BEGIN}object/plain.Gone\n{END}\n", "bad.py:1: the type plain.Gone is not registered"),
        (f"{BEGIN}export/a;b\n{END}\n", "bad.py:1: 'a;b' is not the name of a module"),
        (f"{BEGIN}__all__\n{END}\n'''", "bad.py: this is not valid Python"),
    ],
)
def test_a_bad_marker_fails_the_run_and_no_file_changes(folder, source, cause):
    (folder / "bad.py").write_text(source)
    before = snapshot(folder)
    assert cause in fill(folder, status=1)[1].stderr
    assert snapshot(folder) == before


def test_usage_errors_have_the_statuses_that_builds_expect(tmp_path):
    assert "usage:" in stubgen(cwd=tmp_path, status=1).stdout
    assert "go together" in stubgen(".", "--init-lib", "k", cwd=tmp_path, status=2).stderr
    assert "no file or folder gone" in stubgen("gone", cwd=tmp_path, status=1).stderr


def test_init_lays_out_a_package_that_loads_the_library_and_runs(tmp_path):
    copy_forms_library(tmp_path)
    arguments = ["src", "--dlls", "./libforms.so", *init("forms")]
    stubgen(*arguments, cwd=tmp_path)
    stubgen(*arguments, "--check", cwd=tmp_path)
    code = """
        import forms, forms.graph, forms.stl
        print(forms.Pixel(3).import_(), forms.graph.Edge(from_=2).from_, forms.stl.vector([1])[0])
        print(forms.code(forms.Status.ok), forms.lambda_(), "LIB" in forms.__all__)
    """
    printed = run_python(code, cwd=tmp_path / "src", env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert printed == "3 2 1\n200 9 True\n"


def test_init_adds_only_what_is_undeclared_and_keeps_what_is_there(tmp_path):
    copy_plain_library(tmp_path)
    (tmp_path / "plain").mkdir()
    (tmp_path / "plain/__init__.py").write_text('__all__ = ("MINE",)\nMINE = 1')
    (tmp_path / "plain/_ffi_api.py").write_text('#!/bin/python\n"""Doc."""\nimport os\n')
    blocks = f"{BEGIN}import-section\n{END}\n{BEGIN}global/plain.inner\n{END}\n"
    (tmp_path / "boxes.py").write_text(blocks)
    stubgen(".", *DLLS, *init("plain"), cwd=tmp_path)
    assert "def apply" in (tmp_path / "boxes.py").read_text()
    code = "import plain as p; print(p._ffi_api.__doc__, p._ffi_api.os.sep, p.__all__[:2])"
    printed = run_python(code, cwd=tmp_path, env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert printed == "Doc. / ['MINE', 'LIB']\n"


def test_files_that_the_reference_laid_out_are_taken_over_and_run_on_both(tmp_path):
    copy_plain_library(tmp_path)
    arguments = [".", "--dlls", tmp_path / "libplain.so", *init("plain")]
    # The reference would spend most of the test importing torch.
    quick = "import sys; sys.modules['torch'] = None; "
    code = quick + "import runpy; runpy.run_module('tvm_ffi.stub.cli', run_name='__main__')"
    run_python(code, *arguments, reference=True, cwd=tmp_path)
    files = sorted(snapshot(tmp_path))
    use = quick + "import plain, plain.inner; print(plain.__all__, plain.inner.apply(len))"
    options = {"cwd": tmp_path, "env": {"LD_LIBRARY_PATH": os.fspath(tmp_path)}}
    expected = run_python(use, **options)
    stubgen(*arguments, cwd=tmp_path)
    assert sorted(snapshot(tmp_path)) == files
    assert "TensorLike" in (tmp_path / "plain/_ffi_api.py").read_text()
    assert run_python(use, **options) == run_python(use, reference=True, **options) == expected
