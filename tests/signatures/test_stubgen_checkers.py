"""The stubs of every mode are the golden ones, and type checkers agree with what runs."""

import ast
import re
import shutil

import pytest

from support.native import TESTS
from support.process import run_python
from support.stubs import (
    assert_golden,
    copy_forms_library,
    copy_geometry_library,
    copy_kernels_library,
    copy_plain_library,
    mypy_findings,
    pyright_findings,
    run_module,
    stubgen,
)

SAMPLE_STUBS = ["__init__.pyi", "_native.pyi", "util/__init__.pyi"]
INLINE_FILES = ["__init__.py", "_ffi_api.py", "inner/__init__.py", "inner/_ffi_api.py"]
TARGETS = ["forms.pyi", "plain.pyi", "right_calls.py", "wrong_calls.py"]
TARGETS += ["geom.pyi", "class_calls.py", "kernels.pyi", "kernel_calls.py", "unfinished.py"]
TARGETS += ["nested", "nested_calls.py", "drawing/__init__.pyi", "drawing/kinds.pyi"]
TARGETS += ["everyday.pyi", "everyday_calls.py"]
TARGETS += [f"sample/{name}" for name in SAMPLE_STUBS]
PRIVATE = re.compile(r"[\w.]+\._[a-z]\w* is inconsistent")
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
    stubgen("--library", copy_kernels_library(folder), "-o", ".", cwd=folder)
    geometry = ["--library", copy_geometry_library(folder), "-o", "."]
    stubgen(*geometry, cwd=folder)
    stubgen(*geometry, "--name", "nested", "--submodules", cwd=folder)
    stubgen("--module", "drawing", "-o", ".", cwd=folder)
    stubgen("--module", "everyday", "-o", ".", cwd=folder)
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
    assert [each for each in findings if each[0] not in ("wrong_calls.py", "unfinished.py")] == []


def test_each_wrong_call_is_flagged(findings):
    assert {line for file, line, _ in findings if file == "wrong_calls.py"} == wrong_lines()


@pytest.mark.parametrize("topic", ["right", "class", "kernel", "nested", "everyday"])
def test_right_calls_run(project, topic):
    run_module(f"{topic}_calls", cwd=project)


def test_a_checker_sees_a_missing_override_and_a_missing_case(findings):
    source = (TESTS / "signatures/project/unfinished.py").read_text().splitlines()
    marked = {number for number, line in enumerate(source, 1) if line.endswith("# flagged")}
    assert {line for file, line, _ in findings if file == "unfinished.py"} == marked != set()


def test_a_kernels_stub_shows_its_dtypes_and_shapes(project):
    stub = (project / "kernels.pyi").read_text()
    assert 'w: Annotated[TensorLike, "float32|float64|complex128, [d]"]' in stub
    assert 'pairs: Annotated[TensorLike | None, "float32, [n/2, 2], writable"] = None' in stub


def test_a_module_declares_the_classes_that_it_gets_from_the_runtime(project):
    stub = (project / "drawing/kinds.pyi").read_text()
    assert "\n\nclass Fill(Enum):" in stub and "\n\nclass ParseError(ValueError):" in stub
    assert "\n\nclass Point(Instance):" in stub and "\nPlace = Point\n" in stub
    assert "@abstractmethod\n    def area(" in (project / "drawing/__init__.pyi").read_text()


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
    unregistered = "# tvm-ffi-stubgen(object): geo.Tagged (ty_map = typing.Any)\n"
    (project / "inline/settings.py").write_text(unregistered)
    stubgen("inline", "--dlls", "./libgeom.so", *INIT[:3], "geom", INIT[4], "geo.", cwd=project)
    packages = ["plain", "forms", "geo"]
    assert mypy_findings(project / "inline", "--cache-dir=../.mypy_cache", *packages) == []
    code = "import geo; print(geo.fill_of(1), geo.sides(geo.Side.TOP), (2 * geo.Point(1)).x)"
    printed = run_python(code, cwd=project / "inline", env={"LD_LIBRARY_PATH": str(project)})
    assert printed == "Fill.SOLID Side.TOP 2.0\n"


@pytest.mark.parametrize(
    "modules",
    [["forms", "plain", "geom", "kernels"], ["sample", "drawing", "everyday"]],
    ids=["library", "module"],
)
def test_stubtest_finds_the_stubs_true_of_the_running_modules(project, modules):
    assert "Success" in run_module("mypy.stubtest", *modules, cwd=project).stdout


@pytest.mark.slow
def test_the_stubs_of_real_packages_have_no_fault_that_their_sources_lack(tmp_path):
    """The test tools need these, so they are installed anyway."""
    packages = ["click", "iniconfig", "jinja2", "markdown_it", "packaging", "sortedcontainers"]
    for package in packages:
        stubgen("--module", package, "--exclude", "*._winconsole", "-o", "stubs", cwd=tmp_path)
    assert len(list((tmp_path / "stubs").rglob("*.pyi"))) > 100

    def faults(settings):
        (tmp_path / "mypy.ini").write_text(f"[mypy]\n{settings}\n")
        arguments = ["--concise", "--mypy-config-file", "mypy.ini", *packages]
        printed = run_module("mypy.stubtest", *arguments, cwd=tmp_path, status=None).stdout
        assert "not checking stubs" not in printed, printed
        # stubtest misreads a private function under functools.cache, in a stub alone.
        return {line.split()[0] for line in printed.splitlines() if not PRIVATE.match(line)}

    sources = faults("ignore_errors = True\nfollow_untyped_imports = True")
    assert faults("mypy_path = stubs\nignore_missing_imports = True") - sources == set()


def test_stubtest_finds_our_own_stubs_true():
    arguments = ["tvm_ffi", "--mypy-config-file", "pyproject.toml"]
    arguments += ["--allowlist", "stubs/allowlist.txt", "--ignore-unused-allowlist"]
    assert "Success" in run_module("mypy.stubtest", *arguments, cwd=TESTS.parent).stdout


@pytest.mark.slow
@pytest.mark.parametrize("checker", [mypy_findings, pyright_findings])
def test_a_frameworks_array_in_gives_one_out_for_checkers_too(project, checker):
    run_module("framework_calls", cwd=project)
    assert checker(project, "framework_calls.py") == []
