"""The manual's Python snippets run, its links lead somewhere, and the README matches the demo."""

import re

import pytest

from support.native import ROOT
from support.process import run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return {"TVM_FFI_CACHE_DIR": str(tmp_path_factory.mktemp("cache"))}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if snippets(page, "python")], ids=lambda page: page.stem
)
def test_a_pages_snippets_run_in_order(page, tmp_path, environment):
    code = "\n".join(snippets(page, "python"))
    for package in re.findall(r"^import (torch)$", code, re.MULTILINE):
        pytest.importorskip(package)
    (tmp_path / "snippets.py").write_text(f"{code}\nprint('finished')")
    runner = "import runpy; runpy.run_path('snippets.py', run_name='__main__')"
    assert run_python(runner, cwd=tmp_path, env=environment, timeout=300).endswith("finished\n")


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
    assert snippets(PAGES[0], "cpp")[0] in demo.with_name("kernels.cc").read_text()
    assert snippets(PAGES[0], "pyi")[0] in (tmp_path / "kernels.pyi").read_text()
    call = snippets(PAGES[0], "pycon")[0]
    (tmp_path / "call.txt").write_text(call)
    check = "import doctest; print(doctest.testfile('call.txt', module_relative=False).failed)"
    assert run_python(check, cwd=tmp_path) == "0\n"
    on_a_gpu = """
        import kernels, numpy as np, pytest
        from support.device_arrays import DeviceArray
        x = DeviceArray(np.ones((1, 4)))
        with pytest.raises(TypeError, match="'x' must be .* on cpu, got .* on cuda:0"):
            kernels.rms_norm(x, DeviceArray(np.ones(4)), y=x)
    """
    run_python(on_a_gpu, cwd=tmp_path)
