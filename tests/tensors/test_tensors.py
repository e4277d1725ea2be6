"""Arrays of NumPy, torch and other libraries as arguments, and tensors as results."""

import array
import ctypes
import gc
import io
import weakref

import numpy as np
import pytest

import tvm_ffi
from support.device_arrays import DeviceArray
from tvm_ffi import from_dlpack


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


class Exporter:
    """Has nothing but the DLPack protocol."""

    def __init__(self, source):
        self.source = source

    def __dlpack__(self, **options):
        return self.source.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.source.__dlpack_device__()


class OldExporter(Exporter):
    def __dlpack__(self, stream=None):
        return self.source.__dlpack__()


BASE = np.arange(24, dtype=np.float32).reshape(2, 3, 4) + 1
VIEWS = {
    "whole": BASE,
    "reversed": BASE.ravel()[::-2],
    "transposed": BASE.T,
    "offset": BASE[1, 1:, 2:],
    "0-d": BASE[1, 2, 3, ...],
    "rank 12": BASE.reshape((1,) * 9 + BASE.shape),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("wrap", [np.asarray, Exporter, OldExporter, memoryview, from_dlpack])
def test_element_zero_and_the_strides_are_exact(calls, view, wrap):
    shape, strides, dtype, byte_offset = calls.layout(wrap(view))
    assert (shape, dtype, byte_offset) == (view.shape, "float32", 0)
    assert strides == tuple(stride // 4 for stride in view.strides)
    assert calls.first(wrap(view)) == view.flat[0]
    np.testing.assert_array_equal(np.asarray(calls.echo(wrap(view))), view, strict=True)


def test_an_empty_array_keeps_its_shape(calls):
    assert np.asarray(calls.echo(np.ones((3, 0), "i2"))).shape == (3, 0)


def test_a_byte_offset_is_folded_into_the_pointer(calls):
    capsule = np.arange(4, dtype=np.float32)[:2].__dlpack__()
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    ctypes.c_uint64.from_address(address + 40).value = 8
    assert calls.first(from_dlpack(capsule)) == 2
    with pytest.raises(TypeError, match="has not been used"):
        from_dlpack(capsule)


@pytest.mark.parametrize("code", "?bBhHiIlLqQefdFD")
def test_every_numpy_number_type_keeps_its_dtype(our_calls, code):
    values = np.arange(3).astype(code)
    tensor = our_calls.echo(values)
    assert tensor.dtype == values.dtype.name
    np.testing.assert_array_equal(np.asarray(tensor), values, strict=True)


def test_bfloat16_arrays_go_both_ways(our_calls):
    values = np.arange(6).astype(pytest.importorskip("ml_dtypes").bfloat16)[::2]
    tensor = our_calls.echo(values)
    assert (tensor.dtype, tensor.strides) == ("bfloat16", (2,))
    np.testing.assert_array_equal(np.asarray(tensor), values, strict=True)


@pytest.mark.unsanitized
def test_an_array_inside_a_message_buffer_need_not_be_aligned(calls):
    message = bytearray(b"-" + np.float32([3, 4]).tobytes())
    assert calls.first(np.frombuffer(message, np.float32, offset=1)) == 3


def test_a_buffer_is_a_tensor(calls):
    assert calls.first(array.array("f", [7, 8])) == 7
    assert calls.first((ctypes.c_float * 2)(5, 6)) == 5
    assert from_dlpack(b"abc").dtype == "uint8"


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.ones(2, ">f4"), "byte order, got a numpy.ndarray of dtype >f4"),
        (memoryview(np.ones(2, ">f4")), "byte order, got a memoryview of format '>f'"),
        (np.array([None]), "numpy.ndarray of dtype object"),
        (np.array(["text"]), "dtype <U4"),
        (np.zeros(2, "i1,f4"), "numpy.ndarray of dtype"),
        (np.zeros(2, "M8[s]"), "dtype datetime64"),
        (np.zeros(2, "i1,f4")["f1"], "not whole elements"),
        (np.zeros(2, "c8,f4")["f0"], "not whole elements"),
    ],
    ids=range(8),
)
def test_an_array_that_dlpack_cannot_describe_is_refused(calls, value, cause):
    with pytest.raises(BufferError, match=rf"first\(\): argument #0: .*{cause}"):
        calls.first(value)


READ_ONLY = [np.broadcast_to(np.float32(1), 2), np.frombuffer(np.float32(1).tobytes(), "f4")]


@pytest.mark.parametrize("value", [*READ_ONLY, *map(Exporter, READ_ONLY), memoryview(READ_ONLY[1])])
def test_a_read_only_array_needs_a_parameter_that_declares_it(calls, value):
    with pytest.raises(BufferError, match=r"argument #0: .*read-only.*from_dlpack\(array\)"):
        calls.first(value)
    assert calls.first(from_dlpack(value)) == 1
    tensors = [
        from_dlpack(value),
        calls.echo([value])[0],
        tvm_ffi.convert_func(lambda tensor: tensor)(value),
    ]
    for tensor in tensors:
        assert not np.from_dlpack(tensor).flags.writeable
        assert memoryview(tensor).readonly
        with pytest.raises(BufferError):
            tensor.__dlpack__()
        with pytest.raises(TypeError):
            io.BytesIO(b"....").readinto(tensor)


def test_a_kernel_allocates_its_result_for_a_numpy_caller(calls):
    result = calls.iota(np.empty((2, 3), np.float32))
    assert type(result) is tvm_ffi.Tensor
    view = np.asarray(result)
    assert view.ctypes.data == result.data_ptr()
    del result
    np.testing.assert_array_equal(view, np.arange(6, dtype="f4").reshape(2, 3), strict=True)


def test_a_kept_array_lives_as_long_as_it_is_kept(calls):
    values = np.ones(10**6)
    alive = weakref.ref(values)
    calls.keep(values)
    values.shape = (1000, 1000)
    del values
    for _ in range(100):
        calls.ignore(np.zeros((2, 2)))
    assert calls.kept().shape == (10**6,)
    assert np.asarray(calls.kept()).sum() == 10**6
    calls.drop_on_thread()
    assert alive() is None


def test_tensor_describes_itself():
    tensor = from_dlpack(BASE[:, ::2])
    assert (tensor.shape, tensor.strides, tensor.ndim) == ((2, 2, 4), (12, 8, 1), 3)
    assert (tensor.numel(), tensor.size(-1), tensor.data_ptr()) == (16, 4, BASE.ctypes.data)
    assert (tensor.device, tensor.__dlpack_device__()) == (tvm_ffi.device("cpu"), (1, 0))
    assert repr(tensor) == "float32[2, 2, 4]@cpu:0"
    assert not tensor.is_contiguous()
    assert from_dlpack(BASE[:1, 1:2]).is_contiguous()
    assert bytes(memoryview(tensor)) == BASE[:, ::2].tobytes()
    with pytest.raises(IndexError):
        tensor.size(3)
    with pytest.raises(BufferError, match="not contiguous"):
        io.BytesIO().write(tensor)


@pytest.mark.parametrize("max_version", [None, (0, 8), (1, 0), (2, 0)])
@pytest.mark.parametrize("copy", [None, False, True])
@pytest.mark.parametrize("device", [(1, 0), (3, 0)], ids=["cpu", "pinned"])
def test_export_takes_every_option_of_the_array_api(max_version, copy, device):
    given = BASE[:, ::2]
    tensor = from_dlpack(DeviceArray(given, device))
    options = {"stream": None, "max_version": max_version, "copy": copy}
    exported = from_dlpack(tensor.__dlpack__(dl_device=(1, 0), **options))
    assert (exported.__dlpack_device__(), np.asarray(exported).tolist()) == ((1, 0), given.tolist())
    assert (exported.data_ptr() != given.ctypes.data) == bool(copy)
    assert from_dlpack(tensor.__dlpack__(**options)).shape == given.shape
    with pytest.raises(BufferError, match="cannot copy a Tensor from"):
        tensor.__dlpack__(dl_device=(2, 0), **options)


def test_array_with_masked_elements_is_refused(our_calls):
    assert our_calls.first(np.ma.array([2, 3], "f4")) == 2
    with pytest.raises(BufferError, match="would ignore this array's mask"):
        our_calls.first(np.ma.array([2, 3], "f4", mask=[True, False]))


def test_from_dlpack_checks_what_it_is_asked_to():
    assert from_dlpack(BASE, require_alignment=4, require_contiguous=True).shape == BASE.shape
    with pytest.raises(RuntimeError, match="contiguous"):
        from_dlpack(BASE.T, require_contiguous=True)
    with pytest.raises(RuntimeError, match="aligned"):
        from_dlpack(BASE.ravel()[1:], require_alignment=8)
    with pytest.raises(TypeError, match="got list"):
        from_dlpack([1.0])


def test_a_borrowed_tensor_ends_with_its_callback(calls):
    kept = []

    def look(tensor):
        kept.append(tensor)
        with pytest.raises(BufferError, match="cannot be exported"):
            tensor.__dlpack__()
        with pytest.raises(TypeError, match="cannot be stored"):
            tvm_ffi.List([tensor])
        return calls.first(tensor) + tensor.ndim

    assert calls.apply_to_view(look, BASE) == 4
    with pytest.raises(ValueError, match="empty"):
        calls.first(kept[0])


def test_a_returned_view_keeps_the_arguments_alive(calls):
    view = calls.view_of(np.full((2, 2), 3, np.float32))
    calls.ignore(np.zeros(5))
    assert (view.shape, calls.first(view), view.__chandle__()) == ((2, 2), 3, 0)


def test_torch_in_gives_torch_out(calls, torch):
    given = torch.arange(6.0).reshape(2, 3).T
    back = calls.echo(given)
    assert type(back) is torch.Tensor
    assert (back.data_ptr(), back.stride()) == (given.data_ptr(), given.stride())
    assert calls.iota(torch.empty(3)).tolist() == [0, 1, 2]
    with torch.no_grad():
        assert calls.first(torch.nn.Parameter(torch.ones(2))) == 1
    nested = calls.echo({"k": [given]})
    for found in (nested["k"][0], next(iter(nested.values()))[0], next(iter(nested.get("k")))):
        assert torch.equal(found, given)
    assert type(calls.echo(nested)["k"][0]) is torch.Tensor
    assert type(tvm_ffi.Array([given])[0]) is tvm_ffi.Tensor


def test_a_result_that_torch_cannot_take_stays_a_tensor(our_calls, torch):
    for source in (BASE.ravel()[::-1], READ_ONLY[1]):
        tensor = from_dlpack(source)
        assert our_calls.apply(lambda _, made=tensor: made, torch.ones(1)) is tensor
    odd = tvm_ffi.get_global_func("ffi.TensorAllocateOnHost")((2,), "int24")
    assert our_calls.apply(lambda _: odd, torch.ones(1)) is odd
    assert our_calls.use_count(odd) == 1


def test_a_callback_can_ask_for_torch_tensors(calls, torch):
    doubled = tvm_ffi.convert_func(lambda x, more: x * 2 + more[0], tensor_cls=torch.Tensor)
    assert np.asarray(calls.apply(doubled, np.ones(2), [np.ones(2)])).tolist() == [3, 3]
    with pytest.raises(TypeError, match="tensor_cls"):
        tvm_ffi.convert_func(print, tensor_cls=list)


@pytest.mark.parametrize("nest", [lambda x: x, lambda x: [x]], ids=["plain", "in a list"])
def test_a_kept_torch_tensor_survives_the_swap_of_its_data(calls, torch, nest):
    tensor = torch.ones(10**6)
    calls.keep(nest(tensor))
    tensor.data = torch.zeros(3)
    del tensor
    gc.collect()
    torch.full((10**6,), 5.0)
    kept = calls.kept()
    assert np.asarray(kept if isinstance(kept, tvm_ffi.Tensor) else kept[0]).sum() == 10**6


def test_lazy_torch_tensors_are_refused(calls, torch):
    from torch._subclasses.fake_tensor import FakeTensorMode

    with FakeTensorMode():
        fake = torch.ones(4)[1:]
    cases = [
        (torch.tensor([1 + 2j]).conj(), "resolve_conj"),
        (torch.tensor([1 + 2j]).conj().imag, "resolve_neg"),
        (torch.tensor(1 + 2j).conj().imag, "resolve_neg"),
        (torch.tensor([1 + 2j, 3 + 4j]).conj().imag[:, None], "resolve_neg"),
        (torch.tensor(1 + 2j).conj().imag[None], "resolve_neg"),
        (torch.ones(2, device="meta"), "meta"),
        (torch.ones(2).to_sparse(), "sparse"),
        (fake, "no memory"),
    ]
    for tensor, cause in cases:
        for attempt in (calls.first, from_dlpack, lambda value: calls.echo([value])):
            with pytest.raises(BufferError, match=cause):
                attempt(tensor)
    assert calls.first(torch.tensor([1 + 2j]).imag) == 2
