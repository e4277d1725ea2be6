"""The manual's snippets run or compile, its links work, and the README matches the demo."""

import os
import re
import sys
import zipfile

import pytest

from support.native import PACKAGE, ROOT, include_flags, run_tool
from support.process import run_python

README, CONTRIBUTING = ROOT / "README.md", ROOT / "CONTRIBUTING.md"
PAGES = [README, CONTRIBUTING, *sorted((ROOT / "docs").glob("*.md"))]
FILE_NAME = re.compile(r"(?:#|//) ([\w/]+\.\w+)\n")


def blocks(page, language):
    return re.finditer(rf"^```(?:{language})\n(.*?)^```$", page.read_text(), re.M | re.S)


def snippets(page, language):
    return [block[1] for block in blocks(page, language)]


def save_files(page, folder):
    """Add each block that begins with a file's name to that file."""
    for code in snippets(page, r"\w+"):
        if named := FILE_NAME.match(code):
            (folder / named[1]).parent.mkdir(parents=True, exist_ok=True)
            with (folder / named[1]).open("a") as file:
                file.write(code)


def check_session(text, folder, env=None):
    (folder / "session.txt").write_text(text)
    check = "import doctest; print(doctest.testfile('session.txt', module_relative=False).failed)"
    assert run_python(check, cwd=folder, env=env) == "0\n"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return {"TVM_FFI_CACHE_DIR": str(tmp_path_factory.mktemp("cache"))}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if snippets(page, "python")], ids=lambda page: page.stem
)
def test_a_pages_snippets_run_in_order(page, tmp_path, environment):
    code = "\n".join(each for each in snippets(page, "python") if not FILE_NAME.match(each))
    for package in re.findall(r"^import (torch|jax)$", code, re.MULTILINE):
        pytest.importorskip(package)
    save_files(page, tmp_path)
    (tmp_path / "snippets.py").write_text(f"{code}\nprint('finished')")
    runner = "import runpy; runpy.run_path('snippets.py', run_name='__main__')"
    assert run_python(runner, cwd=tmp_path, env=environment, timeout=300).endswith("finished\n")


@pytest.mark.parametrize(
    ("language", "variable", "compiler", "standard"),
    [("cpp", "CXX", "c++", "c++17"), ("c", "CC", "cc", "c11")],
)
def test_native_snippets_compile(language, variable, compiler, standard, tmp_path):
    """They share one file, so the headers are read once. The demo builds the README's."""
    parts = []
    for page in PAGES[1:]:
        for block in blocks(page, language):
            line = block.string.count("\n", 0, block.start(1)) + 1
            parts.append(f'#line {line} "{page.name}"\n{block[1]}')
    assert parts
    source = tmp_path / f"snippets.{language}"
    source.write_text("".join(parts))
    flags = [f"-std={standard}", "-fsyntax-only", "-Wall", *include_flags("tether")]
    run_tool([*os.environ.get(variable, compiler).split(), *flags, source])


def test_cuda_snippets_are_passages_of_the_examples():
    examples = [file.read_text() for file in ROOT.glob("examples/cuda*/*.c[cu]")]
    passages = [code for page in PAGES for code in snippets(page, "cuda")]
    assert passages
    assert [code for code in passages if not any(code in text for text in examples)] == []


@pytest.mark.slow
def test_the_tutorials_files_build_into_a_wheel(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE.parent))
    page, project, site = ROOT / "docs/tutorial.md", tmp_path / "project", tmp_path / "site"
    save_files(page, project)
    options = ["--no-deps", "--no-build-isolation", "--no-index", "-w", tmp_path]
    run_tool([sys.executable, "-m", "pip", "wheel", *options, project])
    (wheel,) = tmp_path.glob("activations-0.1.0-py3-none-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    check_session(snippets(page, "pycon")[0], site)


def test_contributing_names_every_make_target():
    rules = [ROOT / "Makefile", *ROOT.glob("tests/*/*.mk"), *ROOT.glob("benchmarks/*.mk")]
    text = "".join(file.read_text() for file in rules)
    targets = set(re.findall(r"^([a-z][a-z-]*):(?!=)", text, re.MULTILINE))
    assert "test" in targets
    assert targets - set(re.findall(r"`make ([a-z-]+)", CONTRIBUTING.read_text())) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{path}#{anchor}"


def test_the_demo_runs_the_readmes_kernel_and_writes_its_stub(tmp_path, environment):
    demo = ROOT / "examples/quickstart/demo.py"
    runner = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    output = run_python(runner, demo, tmp_path, env=environment, timeout=300)
    assert re.search(r"One call .*: \d+ ns", output)
    (source,) = snippets(README, "cpp")
    assert source == demo.with_name("kernels.cc").read_text()
    (tmp_path / "kernels.cc").write_text(source)
    assert snippets(ROOT / "docs/stubs.md", "pyi")[1] in (tmp_path / "kernels.pyi").read_text()
    check_session(snippets(README, "pycon")[0], tmp_path, environment)
    on_a_gpu = """
        import kernels, numpy as np, pytest
        from support.device_arrays import DeviceArray
        x = DeviceArray(np.ones((1, 4)))
        with pytest.raises(TypeError, match="'x' must be .* on cpu, got .* on cuda:0"):
            kernels.rms_norm(x, DeviceArray(np.ones(4)), y=x)
    """
    run_python(on_a_gpu, cwd=tmp_path)
