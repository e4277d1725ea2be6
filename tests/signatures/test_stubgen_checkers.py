"""The stubs of every mode are the golden ones, and type checkers agree with what runs."""

import ast
import shutil

import pytest

from support.native import TESTS
from support.process import run_python
from support.stubs import (
    assert_golden,
    copy_forms_library,
    copy_plain_library,
    mypy_findings,
    pyright_findings,
    run_module,
    stubgen,
)

SAMPLE_STUBS = ["__init__.pyi", "_native.pyi", "util/__init__.pyi"]
INLINE_FILES = ["__init__.py", "_ffi_api.py", "inner/__init__.py", "inner/_ffi_api.py"]
TARGETS = ["forms.pyi", "plain.pyi", "right_calls.py", "wrong_calls.py"]
TARGETS += [f"sample/{name}" for name in SAMPLE_STUBS]
INIT = ["--init-pypkg", "plain-dist", "--init-lib", "plain", "--init-prefix", "plain."]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(TESTS / "signatures/project", folder, dirs_exist_ok=True)
    stubgen("--library", copy_forms_library(folder), "-o", ".", cwd=folder)
    library = copy_plain_library(folder)
    stubgen("--library", library, "-o", ".", cwd=folder)
    stubgen("--module", "sample", "-o", ".", cwd=folder)
    stubgen("inline", "--dlls", library, *INIT, cwd=folder)
    return folder


@pytest.fixture(scope="module", params=[mypy_findings, pyright_findings])
def findings(request, project):
    return request.param(project, *TARGETS)


def wrong_lines():
    statements = ast.parse((TESTS / "signatures/project/wrong_calls.py").read_text()).body[1:]
    return {node.lineno for node in statements if not isinstance(node, ast.Import)}


@pytest.mark.parametrize(
    "name",
    [
        *["forms.py", "forms.pyi", "plain.pyi"],
        *(f"sample/{name}" for name in SAMPLE_STUBS),
        *(f"inline/plain/{name}" for name in INLINE_FILES),
    ],
)
def test_output_is_the_golden_file(project, name):
    assert_golden(project / name, name)


def test_stubs_and_right_calls_have_no_findings(findings):
    assert [each for each in findings if each[0] != "wrong_calls.py"] == []


def test_each_wrong_call_is_flagged(findings):
    assert {line for file, line, _ in findings if file == "wrong_calls.py"} == wrong_lines()


def test_right_calls_run(project):
    run_module("right_calls", cwd=project)


def test_each_wrong_call_raises(project):
    printed = run_python(
        """
        import ast
        names = {}
        for node in ast.parse(open("wrong_calls.py").read()).body:
            try:
                exec(ast.unparse(node), names)
            except (TypeError, AttributeError):
                print(node.lineno)
        """,
        cwd=project,
    )
    assert set(map(int, printed.split())) == wrong_lines()


def test_inline_blocks_pass_mypy(project):
    stubgen("inline", "--dlls", "./libforms.so", *INIT[:-1], "forms.", cwd=project)
    assert mypy_findings(project / "inline", "--cache-dir=../.mypy_cache", "plain", "forms") == []


@pytest.mark.parametrize("modules", [["forms", "plain"], ["sample"]], ids=["library", "module"])
def test_stubtest_finds_the_stubs_true_of_the_running_modules(project, modules):
    assert "Success" in run_module("mypy.stubtest", *modules, cwd=project).stdout


def test_stubtest_finds_our_own_stubs_true():
    arguments = ["tvm_ffi", "--mypy-config-file", "pyproject.toml"]
    arguments += ["--allowlist", "stubs/allowlist.txt", "--ignore-unused-allowlist"]
    assert "Success" in run_module("mypy.stubtest", *arguments, cwd=TESTS.parent).stdout


@pytest.mark.slow
@pytest.mark.parametrize("checker", [mypy_findings, pyright_findings])
def test_torch_in_gives_torch_out_for_checkers_too(project, checker):
    run_module("torch_calls", cwd=project)
    assert checker(project, "torch_calls.py") == []
