"""Names, defaults, docstrings and tensor constraints, as a Python caller meets them."""

import inspect
import math
import pydoc

import numpy as np
import pytest

import tvm_ffi
from support.native import build_library
from support.process import run_python
from support.stubs import copy_plain_library


@pytest.fixture(scope="module")
def lib():
    return tvm_ffi.load_module(build_library("signatures/stub_forms.cc"))


@pytest.fixture(scope="module")
def point(lib):
    @tvm_ffi.register_object("forms.Point")
    class Point(tvm_ffi.Object):
        pass

    return Point


@pytest.fixture
def forms(lib):
    return lambda name: tvm_ffi.get_global_func(f"forms.{name}")


def floats(*values):
    return np.array(values, np.float32)


def test_keywords_and_defaults_fill_their_positions(lib, forms):
    assert [lib.add(5), lib.add(5, 2), lib.add(5, b=3), lib.add(b=4, a=5)] == [6, 7, 8, 9]
    assert lib.add(**{"".join(["a"]): 1}) == 2
    assert forms("apply")(lambda n: n / 2) == 1.5
    assert (forms("first")(), forms("first")(a="x")) == (7, "x")


def test_every_kind_of_default_arrives_as_it_was_written(lib):
    expected = [None, True, math.inf, 'a "b"\n\\é', b"\0\xff", "float16", tvm_ffi.device("cpu")]
    *scalars, axes = lib.defaults()
    assert (scalars, list(axes)) == (expected, [0, -1])
    assert list(lib.defaults(limit=1.5))[1:4] == [True, 1.5, expected[3]]


def test_methods_and_constructors_take_keywords(point):
    p = point(y=2, x=1)
    assert (p.x, p.y, point(3).y, point.on_axis().x, point.on_axis(x=4).x) == (1, 2, 0, 1, 4)
    assert p.dot(other=p) == point.dot(p, other=p) == 5


def test_a_keyword_picks_the_overload_that_has_it(point):
    assert point(name="origin").x == 0
    assert repr([point(2).scale(times=3), point(2).scale(factor=3.0)]) == "[6, 6.0]"


def test_a_parameter_named_like_a_python_keyword_has_both_names(forms):
    assert forms("lambda")(from_=2, in_=5) == forms("lambda")(**{"from": 2, "in": 5}) == 3


@pytest.mark.parametrize(
    ("args", "kwargs", "words"),
    [
        ((), {}, "add.*missing.*'a'"),
        ((), {"b": 1}, "add.*missing.*'a'"),
        ((1,), {"c": 1}, "add.*unexpected.*'c'"),
        ((1,), {"a": 1}, "add.*multiple.*'a'"),
        ((1, 2, 3), {}, "add.*2.*3"),
        (("1",), {}, "add.*'a'.*int.*str"),
        ((1,), {"b": 0.5}, "add.*'b'.*int.*float"),
    ],
)
def test_a_wrong_call_names_the_function_and_the_parameter(lib, args, kwargs, words):
    with pytest.raises(TypeError, match=words):
        lib.add(*args, **kwargs)


def test_a_value_out_of_range_names_the_parameter(lib):
    with pytest.raises(OverflowError, match=r"add.*'b'"):
        lib.add(1, b=2**31)


def test_functions_without_names_work_by_position_only(lib):
    assert (lib.rank(np.ones((1, 1))), lib.bare(1, 2, 3)) == (2, 3)
    for function in (lib.rank, lib.bare):
        with pytest.raises(TypeError, match="keyword"):
            function(arg0=np.ones(1))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("add", "(a: int, b: int = 1) -> int"),
        ("rank", "(arg0: TensorLike, /) -> int"),
        ("bare", "(*args: object) -> Any"),
        ("trace", "(m: Tensor[float64, 2-d, contiguous, cpu]) -> float"),
        ("masked", "(mask: Tensor[bool] | None = None) -> bool"),
        ("forms.table", "(value: Mapping[str, Sequence[int]]) -> Map[str, Array[int]]"),
        ("forms.apply", "(f: Callable[[int], float], n: int = 3) -> float"),
        ("forms.lambda", "(from_: int = 1, in_: int = 10) -> int"),
        ("forms.first", "(a: object = 7) -> Any"),
    ],
)
def test_inspect_shows_names_types_and_defaults(lib, name, text):
    function = tvm_ffi.get_global_func(name) if "." in name else lib[name]
    assert str(inspect.signature(function)) == text


def test_a_signature_binds_and_its_plain_annotations_are_the_types(lib):
    signature = inspect.signature(lib.add)
    assert signature.parameters["a"].annotation is signature.return_annotation is int
    bound = signature.bind(b=3, a=4)
    assert lib.add(*bound.args) == 7


def test_a_method_shows_self_until_it_is_bound(point):
    assert str(inspect.signature(point.dot)) == "(self, /, other: forms.Point) -> float"
    assert str(inspect.signature(point(1).dot)) == "(other: forms.Point) -> float"
    assert str(inspect.signature(point.norm)) == "(self, /) -> float"
    assert str(inspect.signature(point.on_axis)) == "(x: float = 1.0) -> forms.Point"


def test_an_automatic_constructor_shows_its_fields(lib):
    edge = tvm_ffi.register_object("forms.graph.Edge")(type("Edge", (tvm_ffi.Object,), {}))
    assert str(inspect.signature(edge)) == (
        "(from_: int, weight: int = 1, labels: Sequence[str] = Ellipsis, "
        "end: forms.Point | None = None, *, dtype: DTypeLike = 'float32') -> None"
    )


def test_help_shows_the_signature_and_the_docstring(lib, point):
    signature = "(x: Tensor[float32, 1-d], y: Tensor[float32, 1-d, writable], a: float = 2.0)"
    text = pydoc.plain(pydoc.render_doc(lib.axpy))
    assert f"axpy{signature} -> None" in text and "Add a times x to y." in text
    assert f"axpy{signature} -> None" in repr(lib.axpy)
    text = pydoc.plain(pydoc.render_doc(point))
    for part in ("The inner product.", "Across.", "scale(self, /, factor: float) -> float"):
        assert part in text
    assert "Point(name: str) -> forms.Point" in text


def test_a_function_knows_its_name_and_docstring(lib, forms, point):
    assert (lib.axpy.__name__, lib.axpy.__doc__) == ("axpy", "Add a times x to y.")
    assert (point.dot.__name__, forms("apply").__doc__) == ("dot", "Call f with n.")
    assert forms("apply").__name__.endswith("apply")


def test_dir_lists_a_modules_functions_and_not_their_metadata(lib):
    assert {"add", "axpy", "bare", "get_function"} <= set(dir(lib))
    assert [name for name in dir(lib) if name.endswith("axpy")] == ["axpy"]


def test_hold_gil_is_the_only_way_a_function_keeps_the_lock(lib):
    assert (lib.add.release_gil, lib.axpy.release_gil) == (False, True)


def test_a_keyword_call_does_not_import_inspect(lib):
    code = """
        import sys, tvm_ffi
        print(tvm_ffi.load_module(sys.argv[1]).add(a=1), "inspect" in sys.modules)
    """
    assert run_python(code, build_library("signatures/stub_forms.cc")) == "2 False\n"


def test_a_library_with_the_references_headers_shows_its_types(tmp_path):
    code = """
        import inspect, sys, tvm_ffi
        rank = tvm_ffi.load_module(sys.argv[1]).rank
        print(inspect.signature(rank), rank.__doc__)
    """
    printed = run_python(code, copy_plain_library(tmp_path))
    assert printed == "(arg0: TensorLike, /) -> int The number of dimensions.\n"


def test_a_declared_tensor_is_indexed_by_its_strides(lib):
    y = floats(0, 0, 0, 0)
    lib.axpy(floats(1, 2, 3, 4)[::-2], y[::2], a=10)
    assert y.tolist() == [40, 0, 20, 0]


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("trace", np.ones((2, 2), "f4"), "'m' must be .*2-d float64.* got a 2-d float32"),
        ("trace", np.ones(4), "'m' must be .*2-d float64.* got a 1-d float64"),
        ("trace", np.ones((2, 4))[:, ::2], "'m' must be a contiguous.* got a non-contiguous"),
        ("trace", [[1.0]], "'m' must be .*tensor.* got .*list"),
        ("on_device", np.ones(1, "i4"), "'t' must be an int32 tensor on cuda.* on cpu"),
        ("masked", np.ones(1, "u1"), "'mask' must be a bool tensor.* got a 1-d uint8"),
    ],
)
def test_a_tensor_that_breaks_its_declaration_is_refused(lib, name, value, words):
    with pytest.raises(TypeError, match=f"{name}.*{words}"):
        lib[name](value)


def test_the_message_for_a_wrong_tensor_lets_its_reader_fix_the_call(lib):
    with pytest.raises(TypeError) as caught:
        lib.axpy(floats(1), np.ones(1))
    assert str(caught.value) == (
        "axpy(): argument 'y' must be a 1-d float32 tensor, got a 1-d float64 numpy.ndarray"
    )


@pytest.fixture(params=["broadcast", "buffer"])
def read_only(request):
    if request.param == "broadcast":
        return np.broadcast_to(np.float32(1), 2)
    return np.frombuffer(floats(1, 1).tobytes(), "f4")


@pytest.mark.parametrize("wrap", [lambda array: array, tvm_ffi.from_dlpack], ids=["raw", "wrapped"])
def test_a_read_only_array_goes_to_a_const_parameter_and_no_other(lib, read_only, wrap):
    y = floats(0, 0)
    lib.axpy(wrap(read_only), y)
    assert y.tolist() == [2, 2]
    with pytest.raises((TypeError, BufferError), match=r"axpy.*'y'.*read-only"):
        lib.axpy(y, y=wrap(read_only))
    assert read_only.tolist() == [1, 1]


def test_an_optional_const_parameter_takes_a_read_only_array(lib):
    assert lib.masked(mask=np.broadcast_to(True, 2))


def test_an_undeclared_parameter_refuses_a_read_only_array_and_names_the_way_out(lib, read_only):
    with pytest.raises((TypeError, BufferError), match=r"rank.*read-only.*from_dlpack"):
        lib.rank(read_only)
    assert lib.rank(tvm_ffi.from_dlpack(read_only)) == 1


def test_a_read_only_array_stays_so_through_a_container(forms, read_only):
    (tensor,) = forms("tensors")([read_only])
    assert not np.from_dlpack(tensor).flags.writeable
