"""However a torch tensor is read, the kernel sees what torch itself says of it."""

import ctypes
import random

import numpy as np
import pytest

import tvm_ffi
from support.kernels import declared
from support.native import build_library
from support.process import run_python

torch = pytest.importorskip("torch")
DTYPES = """bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 bfloat16 float16 float32 float64
    complex64 complex128 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz""".split()  # noqa: SIM905
COUNT = 1500
reads_fields = tvm_ffi.core._reads_torch_fields


@pytest.fixture(scope="module")
def probe():
    probe = tvm_ffi.load_module(build_library("tensors/context_probe.cc"))
    yield probe
    probe.keep(None)


def test_lazy_sign_is_refused_whatever_the_strides():
    with pytest.raises(BufferError, match="resolve_neg"):
        declared().copy(torch.ones(2, 2, dtype=torch.complex64).conj().imag.as_strided([2], [1]))


def some_view(tensor, rng):
    if tensor.ndim == 0:
        return tensor[None]
    axis = rng.randrange(tensor.ndim)
    extent, before = tensor.shape[axis], (slice(None),) * axis
    return rng.choice(
        [
            lambda: tensor.permute(rng.sample(range(tensor.ndim), tensor.ndim)),
            lambda: tensor[(*before, slice(rng.randint(0, extent), None, rng.randint(1, 3)))],
            lambda: tensor[(*before, slice(extent // 2, None, rng.randint(1, 3)))],
            lambda: tensor.select(axis, extent // 2) if extent else tensor,
            lambda: tensor.unsqueeze(axis),
            lambda: tensor.expand(2, *tensor.shape),
            lambda: tensor.unfold(axis, min(extent, 2), 1),
            lambda: tensor.diagonal() if tensor.ndim > 1 else tensor,
            lambda: tensor.imag if tensor.is_complex() else tensor.detach(),
            lambda: torch.nn.Parameter(tensor, requires_grad=False),
        ]
    )()


def generated():
    """Tensors of every dtype, up to ten axes and views of views. Some are made for inference."""
    rng = random.Random(0)
    for number in range(COUNT):
        dtype = getattr(torch, DTYPES[number % len(DTYPES)])
        shape = [rng.randint(1, 4) for _ in range(rng.randint(0, 7))]
        formats = {4: torch.channels_last, 5: torch.channels_last_3d}
        layout = rng.choice([torch.contiguous_format, formats.get(len(shape))])
        with torch.inference_mode(number % 7 == 0):
            tensor = torch.empty(shape, dtype=dtype, memory_format=layout)
            for _ in range(rng.randint(0, 3)):
                tensor = some_view(tensor, rng)
        yield tensor


def layout_of(tensor):
    return tensor.data_ptr(), tensor.shape, tensor.strides, str(tensor.dtype), str(tensor.device)


def misread(probe):
    wrong = []
    for given in generated():
        probe.keep(given)
        name = str(given.dtype).removeprefix("torch.")
        told = given.data_ptr(), tuple(given.shape), given.stride(), name, "cpu:0"
        wrong += [told] * (layout_of(probe.kept()) != told)
    probe.keep(None)
    return wrong


def test_generated_tensors_arrive_as_torch_describes_them(probe):
    assert misread(probe) == []
    for given in generated():
        assert reads_fields(given) == (given.ndim <= 5 and given.numel() != 0)
    assert COUNT / 2 < sum(map(reads_fields, generated())) < COUNT * 0.9


def exported_by_table(tensor):
    """Through `managed_tensor_from_py_object_no_sync`, the table's second function."""
    api = ctypes.pythonapi
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    table = pointer(("PyCapsule_GetPointer", api))(
        torch.Tensor.__dlpack_c_exchange_api__, b"dlpack_exchange_api"
    )
    export = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
        ctypes.c_void_p.from_address(table + 24).value
    )
    managed = ctypes.c_void_p()
    assert export(tensor, ctypes.byref(managed)) == 0
    return tvm_ffi.from_dlpack(capsule(("PyCapsule_New", api))(managed, b"dltensor_versioned", 0))


needs_table = pytest.mark.skipif(
    not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"),
    reason="this torch has no exchange table",
)


@needs_table
def test_generated_tensors_arrive_as_the_exchange_table_describes_them(probe):
    for given in generated():
        probe.keep(given)
        assert layout_of(probe.kept()) == layout_of(exported_by_table(given))


@needs_table
@pytest.mark.slow
def test_dlpack_can_be_chosen_and_describes_them_alike():
    code = """
        import runpy, sys, torch, tvm_ffi
        wrong = runpy.run_path(sys.argv[1])["misread"](tvm_ffi.load_module(sys.argv[2]))
        print(tvm_ffi.core._reads_torch_directly(), wrong)
    """
    probe = build_library("tensors/context_probe.cc")
    printed = run_python(code, __file__, probe, env={"TVM_FFI_TORCH_THROUGH_DLPACK": "1"})
    assert printed == "False []\n"


def test_write_to_a_lazy_copy_leaves_the_original_alone():
    original = torch.zeros(2)
    lazy = torch._lazy_clone(original)
    assert not reads_fields(lazy)
    declared().windows(torch.ones(2), 1, sums=lazy)
    assert (lazy.tolist(), original.tolist()) == ([1, 1], [0, 0])


def test_tensor_changed_in_place_is_read_afresh(probe):
    x = torch.zeros(2, 3)
    for change in [
        lambda: x.resize_(40, 50),
        lambda: x.t_(),
        lambda: x.set_(torch.zeros(9).untyped_storage(), 2, (3,), (2,)),
        lambda: x.share_memory_(),
        lambda: torch.utils.swap_tensors(x, torch.zeros([2] * 6)),
        lambda: setattr(x, "data", torch.from_numpy(np.zeros(4, "f4"))[1:]),
    ]:
        probe.has_allocator(x)
        change()
        probe.keep(x)
        assert layout_of(probe.kept())[:3] == (x.data_ptr(), tuple(x.shape), x.stride())


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tensor_whose_memory_is_not_its_values_is_never_read_from_there(probe):
    z, x = torch.ones(2, 2, dtype=torch.complex64), torch.ones(2, 2)
    shrunk = torch.ones(4)
    shrunk.untyped_storage().resize_(15)
    for given in [
        *(z.conj(), z.conj().imag, x.to_sparse(), x.to_sparse_csr(), x.to("meta"), shrunk),
        *(torch.quantize_per_tensor(x, 1, 0, torch.qint8), torch._efficientzerotensor(2)),
        torch.nested.nested_tensor([x, x]),
    ]:
        assert not reads_fields(given)
        with pytest.raises(BufferError):
            probe.has_allocator(given)
