"""A generated module as a product: one wheel for two runtimes, its help and its pickles."""

import shutil
import subprocess
import sys

import pytest

from support.native import build_library
from support.process import run_python
from support.stubs import (
    copy_forms_library,
    copy_geometry_library,
    copy_kernels_library,
    run_module,
    snapshot,
    stubgen,
)

PROJECT = """
[project]
name = "shipped"
version = "1"
[tool.setuptools]
packages = ["shipped"]
package-data.shipped = ["*.so", "*.pyi"]
"""
# Apache TVM FFI would spend most of a test importing torch.
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None"
CALLS = {
    "f.add(1), f.add(b=5, a=2), f.lambda_(in_=4), f.first()": "(2, 7, 3, 7)",
    "f.lambda_(**{'from': 3})": "7",
    "[str(each) for each in f.defaults()[1:4]]": str(["True", "inf", 'a "b"\n\\é']),
    "list(f.defaults(axes=[4])[7]), f.add.__module__": "([4], 'shipped.forms')",
    "f.Point(3).x, f.Point(y=2, x=1).y": "(3.0, 2.0)",
    "f.Point('a').x, f.Point(name='a').y": "(0.0, 0.0)",
    "f.Point(3).scale(times=2), f.Point(3).scale(factor=0.5)": "(6, 1.5)",
    "f.Point.on_axis().dot(other=f.Point(2)), f.Pixel().import_()": "(2.0, 255)",
    "f.code(status=f.Status.missing), f.Edge(4, weight=2).weight": "(404, 2)",
    "k.affine(x.reshape(2, 2), x[:2], gain=2)": "array([[0., 2.], [0., 6.]], dtype=float32)",
    "k.affine(np.ones((1, 1)), np.ones(1), bias=np.ones(1))": "array([[2.]])",
    "k.windows(x, 2, step=2), k.pairs(x).shape": "(array([1., 5.], dtype=float32), (2, 2))",
    "k.copy(np.ones((1, 2, 1), 'int8')).dtype.name, k.pick(x, 3).shape": "('int8', ())",
    "k.pairs(x, pairs=out) is out, k.dot(x, b=x)": "(True, 14.0)",
    "np.from_dlpack(k.iota(3)).tolist(), type(k.iota(0)).__name__": "([0, 1, 2], 'Tensor')",
    "type(k.pairs(tvm_ffi.from_dlpack(x))).__name__": "'Tensor'",
    "k.up_to(lambda_=2).shape[0], k.copy(x * 1j).dtype.name": "(2, 'complex64')",
    "k.affine(np.array([[2j]]), np.array([1j]))": "array([[-2.+0.j]])",
    "k.pairs(frozen).tolist(), f.axpy(frozen, out[0])": "([[7.0, 7.0]], None)",
    "f.Point(2).norm(), f.Pixel().norm('own')": "(4.0, 'own')",
    "d.size(len), d.size(d.Tally(1)), d.Tally('ab').count": "(1, 2, 20)",
    "d.width(diameter=3.0), d.Tally(1).plus(tens=2), d.Tally(1).plus(2)": "(3.0, 21, 3)",
    "d.digits(5), d.digits(x=5.0), d.digits(5, n=3), d.crossed()": "(0, 6, 3, 1.0)",
    "d.Tally(1) == d.Tally(1), d.Tally(1) != d.Tally(1)": "(True, False)",
    "d.Tally(1) == 'a', d.Tally(1) != 'a', operator.iadd(d.Tally(1), 2)": "(False, True, 3)",
    "type('Layer', (), {'kernel': f.add})().kernel(1)": "2",
    "f.add.release_gil, f.axpy.release_gil, f.apply(f.real)": "(False, True, 3.0)",
    "list(inspect.signature(k.windows).parameters)": "['x', 'width', 'step', 'sums']",
    "f.Point.dot.__doc__.endswith('The inner product.')": "True",
    "[pickle.loads(pickle.dumps(each))(x) for each in (f.rank, f.count)]": "[1, 1]",
    "k.pairs([1.0, 2.0])": "TypeError: pairs(): argument 'x' must be a tensor",
    "f.add()": "TypeError: add() is missing the argument 'a'",
    "f.add(1, c=2)": "TypeError: add() got an unexpected keyword argument 'c'",
    "f.add(1, a=2)": "TypeError: add() got multiple values for argument 'a'",
    "k.pairs(x, out)": "TypeError: pairs() takes at most 1 positional arguments, got 2",
    "k.pairs(x[:3])": "ValueError: pairs(): ",
    "k.windows(x, 9)": "ValueError: windows(): ",
    "k.affine(x.reshape(2, 2), x)": "ValueError: affine(): argument 'w' has 4 elements",
    "k.affine(x.reshape(2, 2), np.ones(2))": "TypeError: affine(): argument 'w' must be float32",
}


def copy_dispatch_library(folder):
    return shutil.copy(build_library("signatures/dispatch.cc"), folder / "libdispatch.so")


@pytest.fixture(scope="module", autouse=True)
def portable_forms():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORMS_PORTABLE", "1")
        yield


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The folder that the wheel is installed in. Its sources are gone."""
    root = tmp_path_factory.mktemp("shipped")
    package = root / "source/shipped"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (root / "source/pyproject.toml").write_text(PROJECT)
    for copy in (copy_dispatch_library, copy_forms_library, copy_kernels_library):
        stubgen("--library", copy(package), "--portable", "-o", package, cwd=root)
    pip = [sys.executable, "-m", "pip", "-q"]
    subprocess.run(
        [*pip, "wheel", "--no-index", "--no-build-isolation", "./source"], cwd=root, check=True
    )
    (wheel,) = root.glob("*.whl")
    subprocess.run([*pip, "install", "--no-index", "--target", root / "site", wheel], check=True)
    shutil.rmtree(root / "source")
    return root / "site"


@pytest.mark.parametrize("reference", [False, True], ids=["tether", "reference"])
def test_one_wheel_has_keywords_defaults_and_outputs_on_both_runtimes(site, reference):
    code = f"""
        {WITHOUT_TORCH}
        import inspect, operator, pickle, numpy as np, tvm_ffi
        from shipped import dispatch as d, forms as f, kernels as k
        frozen = np.broadcast_to(np.float32(7), 2)
        x, out = np.arange(4, dtype="f4"), np.zeros((2, 2), "f4")
        for call in sys.argv[1:]:
            try:
                print(" ".join(repr(eval(call)).split()))
            except (TypeError, ValueError) as error:
                print(type(error).__name__, str(error).splitlines()[0], sep=": ")
        print(type(f.add) is tvm_ffi.Function, "shipped._forms_portable" in sys.modules)
    """
    *printed, last = run_python(code, *CALLS, cwd=site, reference=reference).splitlines()
    for (call, expected), line in zip(CALLS.items(), printed, strict=True):
        assert line == expected or ("Error" in expected and line.startswith(expected)), call
    # On Tether no Python stands between the caller and the function.
    assert last == ("False True" if reference else "True False")


def test_on_the_reference_a_kernel_cannot_write_to_a_read_only_array(site):
    code = f"""
        {WITHOUT_TORCH}
        import numpy as np
        from shipped import forms, kernels
        x, frozen = np.ones(2, "f4"), np.frombuffer(bytes(8), "f4")
        for call in (lambda: forms.axpy(x, frozen), lambda: kernels.copy(x, y=frozen)):
            try:
                call()
            except BufferError:
                print(frozen.sum())
    """
    assert run_python(code, cwd=site, reference=True) == "0.0\n0.0\n"


@pytest.mark.slow
def test_on_the_reference_outputs_are_arrays_of_torch_and_jax(site):
    code = """
        import jax, jax.numpy as jnp, torch
        from shipped import kernels
        print([each.dtype for each in kernels.narrow(torch.ones(2))])
        made = kernels.pairs(jnp.arange(2.0))
        print(isinstance(made, jax.Array), made.tolist())
        print(*(f"{each.dtype} {each.sum()}" for each in kernels.narrow(jnp.ones(2))))
        weight = torch.ones(2, requires_grad=True)
        with torch.no_grad():
            print(kernels.pairs(weight))
        try:
            kernels.pairs(weight)
        except RuntimeError as error:
            print("gradient" in str(error))
    """
    printed = run_python(code, cwd=site, reference=True)
    assert printed.splitlines() == [
        "[torch.float16, torch.bfloat16]",
        "True [[0.0, 1.0]]",
        "float16 2.0 bfloat16 2.0",
        "tensor([[1., 1.]])",
        "True",
    ]


def test_what_only_tether_can_run_is_refused_as_portable(tmp_path):
    arguments = ["--library", copy_geometry_library(tmp_path), "--portable", "-o", "out"]
    assert "so it needs Tether" in stubgen(*arguments, cwd=tmp_path, status=1).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("copy", "extra", "reason"),
    [
        (copy_dispatch_library, "constant", "Tally.LIMIT is a property, static field or constant"),
        (copy_dispatch_library, "iterator", "dispatch.Tally gives an iterator"),
        (copy_forms_library, "", "forms.Cost has a trampoline"),
    ],
)
def test_a_refusal_names_the_member_that_needs_tether(tmp_path, monkeypatch, copy, extra, reason):
    monkeypatch.delenv("FORMS_PORTABLE")
    monkeypatch.setenv("DISPATCH_EXTRA", extra)
    arguments = ["--library", copy(tmp_path), "--portable", "-o", "out"]
    assert reason in stubgen(*arguments, cwd=tmp_path, status=1).stderr


def test_changing_the_options_leaves_no_file_of_the_earlier_ones(tmp_path):
    arguments = ["--library", copy_forms_library(tmp_path), "-o", "."]
    stubgen(*arguments, cwd=tmp_path)
    plain = snapshot(tmp_path)
    stubgen(*arguments, "--portable", "--submodules", cwd=tmp_path)
    assert not (tmp_path / "forms.py").exists()
    code = f"""
        {WITHOUT_TORCH}
        import forms
        print(forms.add(1), forms.table({{"a": [1]}})["a"][0], end=" ")
        print(forms.stl.table(value={{"a": 1}})["a"])
    """
    assert run_python(code, cwd=tmp_path) == "2 1 1.0\n"
    assert run_python(code, cwd=tmp_path, reference=True) == "2 1 1.0\n"
    stubgen(*arguments, cwd=tmp_path)
    assert snapshot(tmp_path) == plain


def test_help_shows_the_functions_and_the_signatures_of_methods(site):
    text = run_module("pydoc", "shipped.forms", cwd=site).stdout
    functions = text[text.index("\nFUNCTIONS") : text.index("\nDATA")]
    assert "add(a: int, b: int = 1) -> int" in functions and "Add a times x to y." in functions
    assert "dot(self, /, other: forms.Point) -> float" in text and "Across." in text


def test_sphinx_shows_the_functions_and_the_signatures_of_methods(site, tmp_path):
    copy_geometry_library(tmp_path)
    stubgen("--library", "libgeom.so", "-o", ".", cwd=tmp_path)
    settings = f"import sys\nsys.path[:0] = {[str(site), str(tmp_path)]}\n"
    (tmp_path / "conf.py").write_text(settings + "extensions = ['sphinx.ext.autodoc']\n")
    page = ".. automodule:: {}\n   :members:\n   :undoc-members:\n\n"
    modules = ("shipped.forms", "shipped.kernels", "geom")
    (tmp_path / "index.rst").write_text("".join(map(page.format, modules)))
    run_module("sphinx", "-q", "-b", "text", ".", "out", cwd=tmp_path)
    text = (tmp_path / "out/index.txt").read_text("utf-8")
    for line in (
        "shipped.forms.add(a: int, b: int = 1) -> int",
        "shipped.kernels.dot(a: Tensor[float32, [n]], b: Tensor[float32, [n]]) -> float",
        "Add a times x to y.",
        "class shipped.forms.Pixel(color: int = 255)",
        "dot(other: forms.Point) -> float",
        "static on_axis(x: float = 1.0) -> forms.Point",
        "Across.",
        "low = forms.Level.low",
        "class geom.Point(x: float = 0.0, y: float = 0.0)",
        "own(shape: geo.Shape, layer: int = 0) -> None",
        "exception geom.ParseError",
    ):
        assert line in text


@pytest.mark.parametrize(
    ("value", "use"),
    [
        ("forms.add", "value(1, b=2)"),
        ("forms.either", "value(3)"),
        ("forms.LIB", "value.add(2)"),
        ("tvm_ffi.load_module(forms.LIB._path())['add']", "value(2)"),
    ],
)
def test_a_pickle_finds_its_package_wherever_that_is_installed(site, tmp_path, value, use):
    first = shutil.copytree(site, tmp_path / "first")
    code = "import pickle, tvm_ffi; from shipped import forms; "
    data = run_python(code + f"print(pickle.dumps({value}).hex())", cwd=first)
    second = shutil.move(first, tmp_path / "second")
    load = "import pickle, sys; value = pickle.loads(bytes.fromhex(sys.argv[1])); "
    assert run_python(load + f"print({use})", data, cwd=second) == "3\n"


def test_without_its_package_a_pickle_tries_the_path_and_then_names_the_package(site, tmp_path):
    first = shutil.copytree(site, tmp_path / "first")
    code = "import pickle; from shipped import forms; print(pickle.dumps(forms.add).hex())"
    data = run_python(code, cwd=first)
    load = """
        import pickle, sys
        try:
            print(pickle.loads(bytes.fromhex(sys.argv[1]))(2))
        except FileNotFoundError as error:
            print(error)
    """
    assert run_python(load, data, cwd=tmp_path) == "3\n"
    shutil.rmtree(first)
    assert "libforms.so of shipped.forms; is that package" in run_python(load, data, cwd=tmp_path)
