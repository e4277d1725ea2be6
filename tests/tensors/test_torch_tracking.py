"""A bare call is never lost silently by autograd or a tracer, and keeps torch's memory alive."""

import gc
import warnings
import weakref

import numpy as np
import pytest

import tvm_ffi
from support.kernels import declared
from support.native import build_library

torch = pytest.importorskip("torch")
make_fx = pytest.importorskip("torch.fx.experimental.proxy_tensor").make_fx
FakeTensorMode = pytest.importorskip("torch._subclasses.fake_tensor").FakeTensorMode


@pytest.fixture(scope="module")
def kernels():
    return tvm_ffi.load_module(build_library("tensors/torch_kernels.cc"))


@pytest.fixture(scope="module")
def probe():
    return tvm_ffi.load_module(build_library("tensors/context_probe.cc"))


def test_declared_write_is_seen_by_autograd(kernels):
    for write in [
        lambda x: kernels.axpy(torch.ones(2), x),
        lambda x: kernels.axpy(np.ones(2, "f4"), y=x[:]),
        lambda x: kernels.fill_all([x]),
        lambda x: declared().windows(torch.ones(2), 1, sums=x),
    ]:
        x = torch.ones(2)
        loss = (torch.ones(2, requires_grad=True) * x).sum()
        kernels.axpy(x, torch.ones(2))
        assert x._version == 0
        write(x)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_lost_gradient_is_an_error_or_a_warning(kernels):
    tracked, plain = torch.ones(2, requires_grad=True), torch.ones(2)
    with pytest.raises(RuntimeError, match=r"autograd would lose it.*tvm_ffi\.op"):
        declared().pairs(tracked)
    for call in (lambda: kernels.axpy(tracked, plain), lambda: kernels.undeclared(tracked, plain)):
        with pytest.warns(UserWarning, match="autograd would lose it") as caught:
            call()
        assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert kernels.total([tracked]) == 2
        with torch.no_grad():
            assert declared().pairs(tracked).tolist() == [[1, 1]]
        with torch.inference_mode():
            frozen = torch.ones(2)
        kernels.axpy(plain, frozen)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("trace", [lambda f, x: make_fx(f)(x), torch.jit.trace], ids=["fx", "jit"])
def test_trace_that_would_miss_the_kernel_says_so(trace, kernels):
    with pytest.warns(UserWarning, match="the trace would miss it"):
        trace(lambda x: kernels.axpy(x * 0, x) or x + 1, torch.ones(2))
    with pytest.raises(RuntimeError, match=r"the trace would miss it.*tvm_ffi\.op"):
        trace(lambda x: declared().pairs(x), torch.ones(2))
    pairs = tvm_ffi.op(declared().pairs)
    assert trace(lambda x: pairs(x), torch.ones(2))(torch.zeros(2)).tolist() == [[0, 0]]


def test_tensor_without_memory_is_refused(kernels):
    real = torch.ones(2)
    with FakeTensorMode(allow_non_fake_inputs=True):
        with pytest.raises(RuntimeError, match="tracing"):
            kernels.clamp(real)
        with pytest.raises(BufferError, match=r"tvm_ffi\.op"):
            declared().pairs(torch.ones(2))
    with pytest.raises(RuntimeError, match="tracing"):
        torch.func.functionalize(lambda _: kernels.clamp(real))(real)
    for transform in (torch.func.functionalize, torch.vmap):
        with pytest.raises(BufferError, match=r"tvm_ffi\.op"):
            transform(lambda x: kernels.clamp(x[1:]))(torch.ones(2, 2))
    for size in (0, 44):
        flat = torch.ones(20)
        tail = flat[10:]
        flat.untyped_storage().resize_(size)
        with pytest.raises(BufferError, match="has no memory"):
            kernels.total([tail])


def test_result_is_the_allocators_own_tensor(kernels):
    for result in (kernels.clamp(torch.ones(2)), declared().windows(torch.ones(2), 1)):
        assert result.resize_(400)[:2].tolist() == [1, 1]
    pair = kernels.split(torch.full((2,), 5.0))
    assert pair[0] is pair[0]
    pair[0].data = torch.zeros(1)
    assert (pair[0].tolist(), pair[1].tolist()) == ([1, 1], [2, 2])


@pytest.mark.parametrize("keeps", [False, True], ids=["lent", "kept"])
def test_memory_outlives_the_call_whatever_is_assigned_to_data(keeps, probe):
    host = np.ones(4, "f4")
    tensor, memory = torch.from_numpy(host), weakref.ref(host)
    del host

    def replace():
        tensor.data = torch.zeros(1)
        return memory() is not None

    if keeps:
        probe.keep(tensor)
        assert replace()
        assert np.asarray(probe.kept()).tolist() == [1] * 4
        probe.keep(None)
    else:
        assert probe.within(replace, tensor)
    gc.collect()
    assert memory() is None
