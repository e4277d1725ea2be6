"""`tvm-ffi-stubgen --library` and `--module`: files, names, failures and growth."""

import ast
import os
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.native import TESTS, build_library
from support.process import run_python
from support.stubs import copy_forms_library, snapshot, stubgen
from tvm_ffi._signature.names import python_names
from tvm_ffi.stub import _files, _render

LIBRARY = ["--library", "libforms.so", "-o", "pkg"]
MODULE = ["--module", "shop", "-o", "out"]
seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)


@pytest.fixture
def folder(tmp_path):
    copy_forms_library(tmp_path)
    return tmp_path


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").write_text("PRICE = 1\n")
    (tmp_path / "shop/till.py").write_text("def ring(n: int) -> None:\n    print(n)\n")
    return tmp_path


def test_changed_names_are_reported_and_callable(folder):
    report = stubgen(*LIBRARY, cwd=folder).stderr
    changes = {"forms.lambda": "lambda_", "forms.two-words": "two_words", "from": "from_"}
    changes |= {"forms.table": "forms_table", "forms.stl.table": "forms_stl_table", "None": "None_"}
    for old, new in changes.items():
        assert any(f"'{old}'" in line and f"'{new}'" in line for line in report.splitlines())
    code = """
        from pkg import forms as f
        print(f.lambda_(from_=4), f.two_words(), f.Edge(3).from_, dict(f.forms_stl_table({"a": 1})))
    """
    assert run_python(code, cwd=folder) == "6 2 3 {'a': 1.0}\n"


def test_output_does_not_depend_on_the_hash_seed(folder):
    stubgen(*LIBRARY, cwd=folder, env={"PYTHONHASHSEED": "1"})
    stubgen(*LIBRARY, "--check", cwd=folder, env={"PYTHONHASHSEED": "2"})


def test_check_names_stale_files_and_writes_nothing(folder):
    assert "pkg/forms.pyi" in stubgen(*LIBRARY, "--check", cwd=folder, status=1).stdout
    stubgen(*LIBRARY, "--dry-run", cwd=folder)
    assert not (folder / "pkg").exists()
    stubgen(*LIBRARY, cwd=folder)
    before = snapshot(folder)
    stale = stubgen(*LIBRARY, "--check", cwd=folder, status=1, env={"FORMS_FILLERS": "1"})
    assert stale.stdout == "stale: pkg/forms.py\nstale: pkg/forms.pyi\n"
    assert snapshot(folder) == before


def test_a_checkout_with_crlf_and_a_bom_is_current_and_stays_so(folder):
    stubgen(*LIBRARY, cwd=folder)
    stub = folder / "pkg/forms.pyi"
    stub.write_bytes(b"\xef\xbb\xbf" + stub.read_bytes().replace(b"\n", b"\r\n"))
    stubgen(*LIBRARY, "--check", cwd=folder)
    stubgen(*LIBRARY, cwd=folder, env={"FORMS_FILLERS": "1"})
    data = stub.read_bytes()
    assert data.startswith(b"\xef\xbb\xbf# Generated") and b"filler1" in data
    assert data.count(b"\n") == data.count(b"\r\n")


def test_the_module_moves_with_its_library_whatever_the_folders_are_called(tmp_path):
    odd = tmp_path / "old" / 'a b"\\é'
    odd.mkdir(parents=True)
    stubgen("--library", copy_forms_library(odd), "--name", "k", "-o", "old", cwd=tmp_path)
    moved = shutil.move(tmp_path / "old", tmp_path / "new")
    assert run_python("import k; print(k.add(1))", cwd=moved) == "2\n"


def test_runtime_path_says_where_the_library_will_be_installed(folder):
    stubgen(*LIBRARY, "--runtime-path", "lib/libk.so", cwd=folder)
    (folder / "pkg/lib").mkdir()
    (folder / "libforms.so").rename(folder / "pkg/lib/libk.so")
    assert run_python("from pkg import forms; print(forms.add(1))", cwd=folder) == "2\n"


def test_exports_without_metadata_are_listed_and_take_anything(tmp_path):
    library = build_library("libs/library.c", flags=["-DVALUE=1"])
    stubgen("--library", library, "--name", "k", "-o", ".", cwd=tmp_path)
    body = ast.parse((tmp_path / "k.pyi").read_text()).body
    functions = [node for node in body if isinstance(node, ast.FunctionDef)]
    assert {ast.unparse(node.args) for node in functions} == {"*args: object"}


def test_a_file_of_the_users_is_not_overwritten_and_nothing_else_is_written(folder):
    (folder / "pkg").mkdir()
    (folder / "pkg/forms.pyi").write_text("mine: int\n")
    before = snapshot(folder)
    assert "pkg/forms.pyi was not generated" in stubgen(*LIBRARY, cwd=folder, status=1).stderr
    assert snapshot(folder) == before


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--library", "libgone.so", "-o", "pkg"], 1, "there is no library libgone.so"),
        (["--library", "libtext.so", "-o", "pkg"], 1, "libtext.so"),
        ([*LIBRARY[:3], "libtext.so/pkg"], 1, "Not a directory"),
        ([*LIBRARY, "--dlls", "./libforms.so", "--imports", "gone"], 1, "No module named 'gone'"),
        (["--module", "gone", "-o", "out"], 1, "cannot import gone"),
        ([*LIBRARY, "--name", "../up"], 2, "cannot be the name of a module"),
        ([*LIBRARY, "--module", "m"], 2, "only one of"),
        (LIBRARY[:2], 2, "-o"),
    ],
)
def test_a_failure_gives_its_cause_and_leaves_no_file(folder, arguments, status, cause):
    (folder / "libtext.so").write_text("not a library")
    before = snapshot(folder)
    report = stubgen(*arguments, cwd=folder, status=status).stderr
    assert cause in report.splitlines()[-1] and "Traceback" not in report
    assert snapshot(folder) == before


def test_a_failed_write_leaves_the_earlier_files_as_they_were(tmp_path):
    (tmp_path / "first.pyi").write_text("old")
    (tmp_path / "blocked").write_text("a file where a folder is needed")
    before = snapshot(tmp_path)
    first = _files.Change(_files.Text.read(tmp_path / "first.pyi"), "new")
    second = _files.Change(_files.Text(tmp_path / "blocked/second.pyi", None), "new")
    with pytest.raises(OSError, match="blocked"):
        _files.apply([first, second])
    assert snapshot(tmp_path) == before


def test_ten_times_the_functions_take_ten_times_the_steps(folder):
    code = """
        import cProfile, pstats, sys
        from tvm_ffi.stub.cli import main
        profile = cProfile.Profile()
        assert profile.runcall(main, sys.argv[1:]) == 0
        print(pstats.Stats(profile).total_calls)
    """

    def steps(count):
        printed = run_python(code, *LIBRARY, cwd=folder, env={"FORMS_FILLERS": str(count)})
        assert (folder / "pkg/forms.pyi").read_text("utf-8").count("def filler") == count
        return int(printed.split()[-1])

    none, thousand, ten_thousand = steps(0), steps(1000), steps(10_000)
    assert 9 < (ten_thousand - none) / (thousand - none) < 11


def test_the_stub_of_a_module_that_has_gone_is_stale_and_is_removed(shop):
    stubgen(*MODULE, cwd=shop)
    (shop / "out/shop/mine.pyi").write_text("kept: int\n")
    (shop / "shop/till.py").unlink()
    assert stubgen(*MODULE, "--check", cwd=shop, status=1).stdout == "stale: out/shop/till.pyi\n"
    stubgen(*MODULE, cwd=shop)
    assert sorted(os.listdir(shop / "out/shop")) == ["__init__.pyi", "mine.pyi"]


def test_a_stub_that_the_package_has_is_copied_and_never_replaced(shop):
    (shop / "shop/till.pyi").write_text("def ring(n: complex) -> None: ...\n")
    stubgen(*MODULE, cwd=shop)
    stubgen("--module", "shop", "-o", ".", cwd=shop)
    assert "n: complex" in (shop / "out/shop/till.pyi").read_text()
    assert (shop / "shop/till.pyi").read_text() == "def ring(n: complex) -> None: ...\n"


def test_a_submodule_that_cannot_be_imported_fails_the_run_unless_it_is_excluded(shop):
    (shop / "shop/gpu.py").write_text("raise SystemExit('no device')\n")
    assert "shop.gpu: SystemExit: no device" in stubgen(*MODULE, cwd=shop, status=1).stderr
    assert not (shop / "out").exists()
    stubgen(*MODULE, "--exclude", "*.gpu", cwd=shop)
    assert sorted(os.listdir(shop / "out/shop")) == ["__init__.pyi", "till.pyi"]


def test_a_packages_program_is_not_run_and_its_library_is_not_taken_for_a_module(shop):
    (shop / "shop/__main__.py").write_text("raise SystemExit('the program ran')\n")
    copy_forms_library(shop / "shop")
    stubgen(*MODULE, cwd=shop)
    assert sorted(os.listdir(shop / "out/shop")) == ["__init__.pyi", "till.pyi"]


def test_a_folder_without_an_init_is_declared_if_it_is_in_use_and_else_reported(shop):
    for name, text in [("parts", "def size() -> int: ...\n"), ("scripts", "raise SystemExit\n")]:
        (shop / "shop" / name).mkdir()
        (shop / "shop" / name / "one.py").write_text(text)
    (shop / "shop/till.py").write_text("from .parts.one import size\n")
    assert "shop.scripts is left out" in stubgen(*MODULE, cwd=shop).stderr
    assert "def size() -> int" in (shop / "out/shop/parts/one.pyi").read_text()


def test_a_module_that_release_0_1_14_generated_runs_and_can_be_replaced(folder):
    shutil.copy(TESTS / "fixtures/tether-0.1.14-forms.py.txt", folder / "forms.py")
    code = """
        import forms
        assert forms.add(1, 2) == 3 and forms.vector([1, None]) == [1, None]
        assert forms.Level.None_ is forms.Level.get("None")
        assert isinstance(forms.Pixel(), forms.Point) and hasattr(forms.Edge, "from_")
    """
    run_python(code, cwd=folder)
    stubgen("--library", "libforms.so", "-o", ".", cwd=folder)
    run_python(code, cwd=folder)


def test_of_two_definitions_the_stub_has_the_one_that_ran(shop):
    (shop / "shop/till.py").write_text(
        "import sys\n"
        "if sys.platform == 'win32':\n    def ring(n: str) -> None: ...\n"
        "else:\n    def ring(n: int) -> None: ...\n"
        "if len(sys.argv) < 0:\n    ABSENT: int = 1\n"
    )
    stubgen(*MODULE, cwd=shop)
    lines = (shop / "out/shop/till.pyi").read_text().splitlines()
    assert lines[1:] == ["", "def ring(n: int) -> None: ..."]


def test_a_module_declares_keywords_by_their_new_names_and_reports_what_it_cannot(folder):
    source = "import tvm_ffi\ntvm_ffi.load_module('./libforms.so')\n"
    (folder / "shop.py").write_text(source + "tvm_ffi.init_ffi_api('forms', __name__)\n")
    assert "'two-words' of shop is left out" in stubgen(*MODULE, cwd=folder).stderr
    stub = (folder / "out/shop.pyi").read_text("utf-8")
    assert stub.count("def lambda_(from_: ") == stub.count("@type_check_only\nclass Handle(") == 1
    assert run_python("import shop; print(shop.lambda_(from_=3))", cwd=folder) == "7\n"


@seeded
@given(st.text(st.sampled_from("\"\\'\0\x0c\x85\u2028\ud800\n é😀a#{"), max_size=12))
def test_any_docstring_stays_text(text):
    (statement,) = ast.parse("\n".join(_render.docstring(f"<{text}>"))).body
    assert statement.value.value.split() == f"<{text}>".split()
    assert len(ast.parse("\n".join([*_render.docstring(text), "end"])).body) <= 2


scalars = st.none() | st.integers() | st.floats(-1e300, 1e300) | st.text() | st.binary()


@seeded
@given(st.recursive(scalars, lambda inner: st.lists(inner, max_size=3).map(tuple), max_leaves=5))
def test_a_default_reads_back_as_itself(value):
    assert ast.literal_eval(_render.literal(value)) == value


@seeded
@given(st.lists(st.text(max_size=3) | st.sampled_from(["in", "in_", "ﬁ", "fi", "None", "1", "_1"])))
def test_any_names_become_distinct_parameters(names):
    usable = python_names(names)
    assert list(eval(f"lambda {', '.join(usable)}: 0").__code__.co_varnames) == usable
    assert all(name in usable for name in names if name in ("in_", "fi", "_1"))
