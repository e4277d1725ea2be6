"""A declared kernel checks its tensors, chooses its instantiation and allocates its outputs."""

import functools
import inspect
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import tvm_ffi
import tvm_ffi.cpp
from support.cuda import toolkit_home
from support.device_arrays import DeviceArray
from support.frameworks import make_cupy
from support.kernels import declared, layers, path_of_declared
from support.native import PACKAGE, ROOT, build_library
from support.process import run_python


@pytest.fixture(scope="module")
def lib():
    return declared()


def ones(*shape, dtype="f4"):
    return np.ones(shape, dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
def test_output_is_an_ordinary_array_of_the_inputs_dtype(dtype, lib):
    x, w = np.arange(6, dtype=dtype).reshape(3, 2).T, np.arange(3, dtype=dtype)
    y = lib.affine(x, w)
    assert (type(y), y.dtype, y.flags.owndata, y.flags.writeable) == (np.ndarray, dtype, True, True)
    assert y.tolist() == (x * w).tolist()
    assert lib.affine(x, w, w, 2).tolist() == lib.affine(gain=2, w=w, bias=w, x=x).tolist()
    assert sys.getrefcount(y) <= 2


def test_given_output_is_filled_and_returned(lib):
    y = np.zeros((2, 3), "f4")
    assert lib.affine(ones(2, 3), ones(3), y=y) is y
    assert y.tolist() == [[1] * 3] * 2
    assert functools.partial(lib.affine, ones(1, 1), y=None)(ones(1)).tolist() == [[1]]
    assert lib.affine.__call__(ones(1, 1), ones(1), gain=3).tolist() == [[3]]
    assert lib.copy(**{"in_": ones(2)}).tolist() == [1, 1]
    with pytest.raises(TypeError, match="pass outputs by keyword, as y="):
        lib.affine(ones(2, 3), ones(3), None, 1.0, y)


def test_op_with_too_many_arguments_does_not_advise_passing_an_output(lib):
    x = ones(2)
    for kernel, args, words in [
        (lib.pairs, (x, x), "1 positional argument, got 2; an op allocates its outputs"),
        (lib.windows, (x, 1, 1, x), "3 positional arguments, got 4; an op allocates its outputs"),
        (lib.add_product, (x, x, x, x), "3 arguments, got 4"),
    ]:
        with pytest.raises(TypeError, match=f"takes at most {words}$"):
            tvm_ffi.op(kernel)(*args)


def test_several_outputs_are_a_real_tuple():
    x, places = np.array([[3, 9, 5]], "f4"), np.zeros((1, 2), "i4")
    result = layers().top_k(x, 2, places=places)
    assert type(result) is tuple
    assert (result[0].tolist(), result[1] is places, places.tolist()) == ([[9, 5]], True, [[1, 2]])


def test_shapes_follow_arithmetic_integers_and_leading_dimensions(lib):
    x = np.arange(8, dtype="f4")
    assert lib.windows(x, 3, 2).tolist() == [3, 9, 15]
    assert lib.windows(x, np.int64(9)).shape == (0,)
    assert lib.pairs(x).shape == (4, 2)
    assert (lib.pick(x, 5).shape, lib.pick(x, 5)) == ((), 5)
    assert lib.dot(x, x) == 140
    assert np.asarray(lib.iota(3)).tolist() == [0, 1, 2]
    for shape in [(), (0, 3), (2, 1, 3), (1,) * 20]:
        for dtype in (bool, "u2", "c8", ml_dtypes.bfloat16):
            made = lib.copy(np.ones(shape, dtype))
            assert (made.shape, made.dtype, bool(np.all(made == 1))) == (shape, dtype, True)


WRONG = [
    (lambda k: k.affine(ones(2, 768), ones(512)), ValueError,
     "affine(): argument 'w' has 512 elements, but d is 768 in argument 'x'"),
    (lambda k: k.affine(ones(2, 3), ones(3), y=ones(1, 3)), ValueError,
     "argument 'y' has 1 element on axis 0, but n is 2 in argument 'x'"),
    (lambda k: k.affine(ones(2, 3), ones(3), ones(2)), ValueError, "'bias' has 2 elements"),
    (lambda k: k.affine(ones(2, 3), ones(3, dtype="f8")), TypeError,
     "argument 'w' must be float32, as argument 'x' is float32, but is float64"),
    (lambda k: k.affine(ones(2, 3, dtype="i4"), ones(3)), TypeError,
     "argument 'x' must be float32, float64 or complex128, got int32"),
    (lambda k: k.affine(ones(3), ones(3)), TypeError, "'x' must have the shape [n, d], got a 1-d"),
    (lambda k: k.affine(ones(2, 3), 7), TypeError, "argument 'w' must be a tensor, got int"),
    (lambda k: k.affine(ones(2, 3), None), TypeError, "argument 'w' must be a tensor, got None"),
    (lambda k: k.affine(ones(2, 3), ones(3), gain="x"), TypeError, "'gain' must be float, got str"),
    (lambda k: k.affine(ones(2, 3)), TypeError, "is missing the argument 'w'"),
    (lambda k: k.affine(ones(1, 1), ones(1), y=np.broadcast_to(ones(1), (1, 1))), TypeError,
     "'y' must be a writable"),
    (lambda k: k.affine(ones(2, 3), DeviceArray(ones(3))), ValueError,
     "argument 'w' is on cuda:0, but argument 'x' is on cpu:0"),
    (lambda k: k.pairs(ones(5)), ValueError, "n/2 in its shape, which is no whole number"),
    (lambda k: k.pairs(ones(4), pairs=ones(2, 3)), ValueError, "its shape [n/2, 2] needs 2"),
    (lambda k: k.windows(ones(4), 9), ValueError, "negative: argument 'width' is 9"),
    (lambda k: k.windows(ones(4), 1, 0), ValueError, "argument 'step' is 0"),
    (lambda k: k.windows(ones(4), -(2**63)), ValueError, "no whole number of 64 bits"),
    (lambda k: k.windows(ones(4), 1.5), TypeError, "argument 'width' must be int, got float"),
    (lambda k: k.copy(ones(2, 3), y=ones(3, 2)), ValueError,
     "has the leading dimensions [3, 2], but they are [2, 3] in argument 'in'"),
    (lambda k: k.copy(ones(2), y=ones(2, dtype="f8")), TypeError, "as argument 'in' is float32"),
    (lambda k: k.dot(ones(2), ones(3)), ValueError, "'b' has 3 elements, but n is 2"),
    (lambda k: k.pick(ones(2), 2), IndexError, "Index 2 is out of bounds for axis 0"),
    (lambda k: k.pick(ones(2), -1), IndexError, "Index -1 is out of bounds"),
    (lambda k: k.iota(2**60), MemoryError, "overflows"),
]  # fmt: skip


@pytest.mark.parametrize(("call", "error", "words"), WRONG)
def test_wrong_call_names_the_parameters(call, error, words, lib):
    with pytest.raises(error) as caught:
        call(lib)
    assert words in str(caught.value)


def test_any_one_tensor_that_disagrees_fails_the_call():
    shapes = {"x": (2, 3, 4), "w": (4,), "scale": (2, 3), "grad_y": (2, 3, 4), "grad_scale": (2, 3)}
    right = {name: ones(*shape) for name, shape in shapes.items()}
    right.update(grad_x=ones(2, 3, 4), grad_w=ones(4))
    layers().rms_norm_grad(**right)
    for name, x in right.items():
        shorter = [np.delete(x, 0, axis) for axis in range(x.ndim)]
        for wrong in [*shorter, x[None], x[0, ...], x.astype("f8"), DeviceArray(x)]:
            with pytest.raises((TypeError, ValueError), match=f"argument '{name}'"):
                layers().rms_norm_grad(**{**right, name: wrong})


def test_export_checks_callers_that_know_nothing_of_kernels():
    code = """
        import sys, numpy as np, tvm_ffi
        affine = tvm_ffi.load_module(sys.argv[1]).affine
        x, y = np.ones((2, 3)), np.zeros((2, 3))
        affine(x, x[0], y, None, 4.0)
        print(y.sum())
        try:
            affine(x, x[0], y[:1], None, 1.0)
        except ValueError as error:
            print(error)
    """
    printed = run_python(code, path_of_declared(), reference=True)
    assert printed.startswith("24.0\naffine(): argument 'y' has 1 element on axis 0")


def test_half_types_round_as_numpys_do(lib):
    every = np.arange(2**16, dtype="u2")
    for half in (np.float16, ml_dtypes.bfloat16):
        np.testing.assert_array_equal(lib.widen(every.view(half)), every.view(half).astype("f4"))
    # Each float16 and bfloat16, the ties between them, and the neighbours of all those.
    exact = [every.view("f2").astype("f4").view("u4"), every.astype("u4") << 16]
    ties = [
        exact[0] + 0x1000,
        exact[1] + 0x8000,
        ((np.arange(1025, dtype="f4") + 0.5) / 2**24).view("u4"),
    ]
    bits = np.concatenate(exact + ties)
    x = np.concatenate([bits, bits + 1, bits - 1]).view("f4")
    with np.errstate(all="ignore"):
        for made, half in zip(lib.narrow(x), (np.float16, ml_dtypes.bfloat16), strict=True):
            np.testing.assert_array_equal(made.astype("f4"), x.astype(half).astype("f4"))


def test_help_shows_shapes_and_keyword_only_outputs(lib):
    text = str(inspect.signature(lib.affine))
    assert text.startswith("(x: Tensor[float32|float64|complex128, [n, d]], w: ")
    assert "gain: float = 1.0, *, y: Tensor[" in text
    assert text.endswith("| None = None) -> Tensor")
    assert lib.affine.__doc__ == "Scale and shift."


def test_cupy_allocates_the_output_and_gives_its_stream(lib, monkeypatch):
    cupy = make_cupy()
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    streams = []
    y = lib.stream(cupy.ndarray(ones(2, 3, dtype="f2"), 1), streams.append)
    assert (cupy.allocated, y.shape, y.dtype, y.data.device_id) == ([y], (2, 3), "f2", 1)
    assert (streams, y.streams) == ([301], [])


def test_declaration_that_cannot_work_fails_the_load():
    with pytest.raises(Exception, match="'y' has `m` in its shape, which must be an integer"):
        tvm_ffi.load_module(build_library("ops/undeclarable.cc"))


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        ("n", None, "needs a shape"),
        ("n", "n +", "needs a name or a number"),
        ("n", "(n", "lacks a `)`"),
        ("n ...", "n", "only at its start"),
        ("n", "2n", "neither a name nor a number"),
        ("2*n", "n", "stand alone in the shape of a required input"),
        ("n", "... n", "no required input has"),
        (" ".join(f"n{i}" for i in range(33)), "", "limit of 32 names"),
    ],
)
def test_malformed_shape_says_why(x, y, words):
    plan = tvm_ffi.get_global_func("ffi._OutputInference")
    with pytest.raises(ValueError) as caught:
        plan("f", [("x", "input", x, ["float32"]), ("y", "output", y, ["float32"])])
    assert words in str(caught.value)


def test_misuse_is_a_compile_error_that_says_why(tmp_path):
    misuses = {
        'a, F, out("x").shape("n"), arg("y"), arg("k")': "whose T is not const",
        'b, F, arg("x"), arg("y"), arg("k").shape("n")': "must be a TensorOf, or an Optional",
        'c, F, arg("x").shape("n")': "one arg() or out() for each parameter",
        'd, G, out("y").shape("1")': "must return void",
    }
    source = tmp_path / "misuse.cc"
    source.write_text(
        "#include <tvm/ffi/kernel.h>\n"
        "using namespace tvm::ffi; using reflection::arg, reflection::out;\n"
        "void F(TensorOf<const float>, TensorOf<float>, int); int G(TensorOf<float>);\n"
        + "".join(f"TVM_FFI_DLL_EXPORT_TYPED_FUNC({each});\n" for each in misuses)
    )
    command = ["c++", "-std=c++17", f"-I{PACKAGE / 'include'}", "-fsyntax-only", source]
    errors = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert [reason for reason in misuses.values() if reason not in errors] == []


@pytest.mark.slow
def test_only_a_debug_build_checks_indices(monkeypatch, tmp_path):
    monkeypatch.setenv("TVM_FFI_CACHE_DIR", str(tmp_path))
    source = "float at(tvm::ffi::TensorOf<const float, 2> x, int i, int j) { return x(i, j); }"
    plain, checked = (
        tvm_ffi.cpp.load_inline("k", cpp_sources=source, functions="at", debug=debug).at
        for debug in (False, True)
    )
    x = np.arange(6, dtype="f4").reshape(2, 3)
    assert (plain(x, 0, 3), checked(x, 1, 2)) == (3, 5)
    with pytest.raises(IndexError, match="Index 3 is out of bounds for axis 1, which has 3"):
        checked(x, 0, 3)


@pytest.mark.slow
def test_example_compiles_for_cuda_and_still_serves_the_cpu(monkeypatch, tmp_path):
    toolkit_home()
    monkeypatch.setenv("TVM_FFI_CUDA_ARCH_LIST", "8.0")
    source = ROOT / "examples/ops/layers.cu"
    built = tvm_ffi.cpp.load("layers", sources=source, build_directory=str(tmp_path))
    x = np.array([[3, 9, 5]], ml_dtypes.bfloat16)
    assert built.top_k(x, 1)[0].tolist() == [[9]]


@pytest.mark.slow
def test_example_script_trains(tmp_path):
    pytest.importorskip("torch")
    pytest.importorskip("jax")
    code = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"
    env = {"TVM_FFI_CACHE_DIR": str(tmp_path)}
    printed = run_python(code, ROOT / "examples/ops/train.py", env=env, timeout=600)
    losses = [[float(word) for word in line.split()[1:]] for line in printed.splitlines()]
    assert [last < first / 2 for first, *_, last in losses] == [True, True]
