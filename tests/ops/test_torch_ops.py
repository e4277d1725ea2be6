"""A declared kernel is a native op of torch: autograd, compile, export, vmap and autocast."""

import copy
import inspect
import io
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import tvm_ffi
from support.kernels import declared, layer_ops, layers
from support.process import run_python

torch = pytest.importorskip("torch")
functional = torch.nn.functional
close = torch.testing.assert_close
is_recent = torch.__version__ >= "2.12"


def rms_norm(x, w, eps=1e-6):
    scale = (x.square().mean(-1) + eps).rsqrt()
    return x * scale[..., None] * w, scale


def rotary(x, cos, sin):
    a, b = x[..., ::2], x[..., 1::2]
    return torch.stack([a * cos - b * sin, a * sin + b * cos], -1).flatten(-2)


TORCHS = SimpleNamespace(rms_norm=rms_norm, rotary=rotary, top_k=lambda x, k: x.topk(k))


@pytest.fixture(scope="module")
def ops():
    return layer_ops()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def random(*shape, grad=False):
    return torch.randn(shape, dtype=torch.float64, requires_grad=grad)


class Model(torch.nn.Module):
    def __init__(self, ops):
        super().__init__()
        torch.manual_seed(1)
        self.ops, self.first, self.last = ops, torch.nn.Linear(8, 8), torch.nn.Linear(3, 1)
        self.weight = torch.nn.Parameter(torch.rand(8))
        self.register_buffer("angles", torch.rand(5, 4))

    def forward(self, x):
        hidden, _ = self.ops.rms_norm(self.first(x), self.weight)
        hidden = self.ops.rotary(hidden * 2, self.angles.cos(), self.angles.sin())
        return self.last(self.ops.top_k(hidden, 3)[0]).square().mean()


def train(model):
    optimizer, losses = torch.optim.SGD(model.parameters(), 0.05), []
    for step in range(6):
        optimizer.zero_grad()
        loss = model(torch.linspace(-2, 2, 40 * (2 + step % 3)).sin().view(-1, 5, 8))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses, list(model.parameters())


@pytest.mark.parametrize(
    "backend", [None, "aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]
)
def test_model_trains_as_it_does_on_torchs_own_ops(backend, ops):
    torch.compiler.reset()
    model = Model(ops)
    if backend:
        model = torch.compile(model, backend=backend, fullgraph=True, dynamic=True)
    losses, weights = train(model)
    close((losses, weights), train(Model(TORCHS)), rtol=1e-4, atol=1e-5)
    assert losses[3] < losses[0] / 2


def test_gradients_pass_gradcheck(ops):
    x, w, angles = random(2, 3, 4, grad=True), random(4, grad=True), random(3, 2)
    check = torch.autograd.gradcheck
    assert check(lambda x, w: ops.rms_norm(x, w, eps=0.1), (x, w))
    assert check(lambda x: ops.rotary(x * 1, angles.cos(), angles.sin()), (x,))
    assert check(lambda x: ops.top_k(x, 2)[0], (x,))


def test_ops_pass_opcheck(ops):
    x, w, angles = random(2, 3, 4, grad=True), random(4, grad=True), random(3, 2)
    for op, args in [
        (ops.rms_norm, (x, w)),
        (ops.top_k, (x, 2)),
        (ops.rotary, (x.detach(), angles.cos(), angles.sin())),
    ]:
        assert set(torch.library.opcheck(op.torch_op, args).values()) == {"SUCCESS"}


@pytest.mark.skipif(not is_recent, reason="this torch calls the kernel through Python")
def test_no_python_runs_below_the_dispatcher(ops):
    x, calls, boxed = random(2, 4), [], ops.top_k.torch_op.overloadpacket.kernel._op
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    try:
        values, _ = boxed(x, 2)
    finally:
        sys.setprofile(None)
    assert (calls, values.tolist()) == ([], x.topk(2).values.tolist())


def test_subclasses_and_modes_see_the_op(ops):
    class Tagged(torch.Tensor):
        pass

    class Recorder(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(str(function))
            return function(*args, **kwargs or {})

    seen = []
    for x in (random(4), random(4, grad=True)):
        assert type(ops.top_k(x.as_subclass(Tagged), 1)[0]) is Tagged
        with Recorder():
            ops.top_k(x, 1)
    assert sum("top_k" in name for name in seen) == 2


def test_profiler_names_the_op(ops):
    with torch.profiler.profile() as profile:
        ops.rms_norm(random(2, 4), random(4))
    assert ops.rms_norm.name in [event.name for event in profile.events()]


@pytest.mark.skipif(not is_recent, reason="this torch exports only functional graphs")
@pytest.mark.parametrize("strict", [False, True])
def test_exported_program_keeps_the_op_and_its_gradient(strict, ops):
    model, x = Model(ops), torch.randn(4, 5, 8)
    batch = [{0: torch.export.Dim("batch")}]
    saved = io.BytesIO()
    torch.export.save(torch.export.export(model, (x,), dynamic_shapes=batch, strict=strict), saved)
    program = torch.export.load(saved)
    assert ops.rms_norm.torch_op in [node.target for node in program.graph.nodes]
    loaded = program.module()
    for each in (loaded, model):
        each(x[:3]).backward()
    close(loaded.weight.grad, model.weight.grad)
    close(program.run_decompositions().module()(x), model(x))


def test_vmap_and_grad_compose(ops):
    x, w, angles = random(3, 2, 4), random(3, 4), random(2, 2)

    def loss(ops, x, w):
        return ops.rotary(ops.rms_norm(x, w)[0] * 2, angles, angles * 2).sin().sum()

    for transform in [
        lambda f: torch.vmap(f)(x, w),
        lambda f: torch.vmap(f, (None, 1))(x[0], w.T),
        lambda f: torch.vmap(torch.func.grad(f, 1), (0, None))(x, w[0]),
        lambda f: torch.func.grad(lambda x: torch.vmap(f)(x, w).sum())(x),
        lambda f: torch.func.jacrev(f)(x[0], w[0]),
    ]:
        close(transform(lambda *a: loss(ops, *a)), transform(lambda *a: loss(TORCHS, *a)))
    close(torch.func.functionalize(ops.rms_norm)(x, w[0]), rms_norm(x, w[0]))
    values, places = torch.vmap(lambda x: ops.top_k(x, 3))(x[:0])
    assert (values.shape, places.dtype) == ((0, 2, 3), torch.int32)
    with pytest.raises(RuntimeError, match="writes to 'x', which is not batched"):
        torch.vmap(lambda a: ops.rotary(x[0], a, a))(random(3, 2, 2))


@pytest.mark.skipif(not is_recent, reason="this torch has no register_vmap")
def test_vmap_compiles(ops):
    x, w = random(3, 2, 4), random(3, 4)
    compiled = torch.compile(
        torch.vmap(lambda *a: ops.rms_norm(*a)), backend="aot_eager", fullgraph=True
    )
    close(compiled(x, w), torch.vmap(rms_norm)(x, w))


def test_autocast_finds_an_instantiation_that_loses_nothing(ops):
    x, w = torch.randn(2, 4).bfloat16(), torch.randn(4, requires_grad=True)
    with pytest.raises(TypeError, match="'w' must be bfloat16, as argument 'x' is bfloat16"):
        ops.rms_norm(x, w)
    with torch.autocast("cpu"):
        close(ops.rms_norm(x, w), rms_norm(x.float(), w))
        assert ops.rms_norm(x, w.bfloat16())[0].dtype == torch.bfloat16
        loss = Model(ops)(torch.randn(2, 5, 8))
    loss.backward()


def test_views_are_made_contiguous_and_written_back(ops):
    x, w, angles = random(4, 3).T, random(8)[::2], random(3, 2)
    close(ops.rms_norm(x, w), rms_norm(x, w))
    expected = rotary(x, angles, angles)
    assert ops.rotary(x, angles, angles) is x
    close(x, expected)
    negated = torch.complex(w, w).conj().imag
    close(tvm_ffi.op(declared().affine)(x, negated), x * -w)


def test_write_in_place_is_seen_by_autograd(ops):
    w, x, angles = random(3, 4, grad=True), random(3, 4), random(3, 2)
    loss = (w * x).sum()
    ops.rotary(x, angles, angles)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_missing_gradient_is_an_error_and_never_a_zero(ops):
    x, angles = random(3, 4, grad=True), random(3, 2, grad=True)
    with pytest.raises(RuntimeError, match=r"affine\(\) has no gradient"):
        tvm_ffi.op(declared().affine)(x, x[0]).sum().backward()
    with pytest.raises(RuntimeError, match="gives no grad_cos"):
        ops.rotary(x * 1, angles, angles).sum().backward()
    (first,) = torch.autograd.grad(ops.rms_norm(x, x[0])[0].square().sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match=r"rms_norm_grad\(\) has no gradient"):
        first.sum().backward()
    partial = tvm_ffi.op(layers().rms_norm, lambda grad_y: (grad_y, None))
    partial(x, x[0])[0].sum().backward()
    with pytest.raises(RuntimeError, match="does not take grad_scale"):
        partial(x, x[0])[1].sum().backward()
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        ops.top_k(torch.autograd.forward_ad.make_dual(random(3), random(3)), 1)


def test_python_backward_is_wired_by_name():
    def backward(gain, grad_y, w, x):
        return {
            "grad_w": (grad_y * x).sum(0) * gain,
            "grad_x": grad_y * w * gain,
            "grad_bias": grad_y.sum(0),
        }

    affine = tvm_ffi.op(declared().affine, backward)
    args = random(2, 3, grad=True), random(3, grad=True), random(3, grad=True)
    assert torch.autograd.gradcheck(lambda *a: affine(*a, gain=3), args)
    assert torch.autograd.gradgradcheck(affine, args[:2])
    with pytest.raises(TypeError, match="takes 'grad_z', which is none of"):
        tvm_ffi.op(declared().affine, lambda grad_z: grad_z)


def test_errors_keep_their_class_eagerly_and_when_tracing(ops):
    x = random(2, 4)
    for rms_norm, top_k in [(ops.rms_norm, ops.top_k), (ops.rms_norm.torch_op, ops.top_k.torch_op)]:
        with pytest.raises(ValueError, match="'w' has 3 elements, but d is 4 in argument 'x'"):
            rms_norm(x, random(3))
        with pytest.raises(ValueError, match="k is 5, but a row has 4"):
            top_k(x, 5)
    with pytest.raises(ValueError, match="d is 4 in argument 'x'"):
        ops.rms_norm(x.to("meta"), random(3).to("meta"))
    with pytest.raises(ValueError, match="'w' is on meta, but argument 'x' is on cpu"):
        ops.rms_norm(x, random(4).to("meta"))
    with pytest.raises(TypeError, match="only the bare kernel takes it"):
        ops.top_k(x, 1, values=x)
    with pytest.raises(TypeError, match="is missing the argument 'k'"):
        ops.top_k(x)
    x.untyped_storage().resize_(8)
    with pytest.raises(BufferError, match="has no memory"):
        ops.top_k(x, 1)


def test_parameters_of_other_types_reach_the_kernel():
    options, x = tvm_ffi.op(declared().options), torch.ones(1)
    assert options(x).tolist() == [8, 16, 3, 1, -1]
    compiled = torch.compile(
        lambda x: options(x, "xy", torch.int8, [9], limit=2.5), backend="aot_eager", fullgraph=True
    )
    assert compiled(x).tolist() == [2, 8, 9, 1, 2.5]
    with pytest.raises(KeyError, match="the kernel failed"):
        options(x, "fail")


def test_one_op_serves_numpy_and_survives_copies(ops):
    x, angles = np.ones((1, 2)), np.zeros((1, 1))
    assert ops.rotary(x, angles, angles + 1) is x
    assert ops.top_k(x, k=1)[0].tolist() == [[1]]
    assert layer_ops().top_k is copy.deepcopy(ops.top_k) is ops.top_k
    assert pickle.loads(pickle.dumps(ops.top_k)) is ops.top_k


def test_signature_has_only_the_inputs(ops):
    assert list(inspect.signature(ops.rms_norm).parameters) == ["x", "w", "eps"]


def test_what_cannot_be_an_op_says_why():
    with pytest.raises(TypeError, match="expected a declared kernel"):
        tvm_ffi.op(len)
    for kernel in (declared().dot, declared().iota):
        with pytest.raises(TypeError, match="cannot be an op"):
            tvm_ffi.op(kernel)
    with pytest.raises(TypeError, match="takes 'places', which is none of"):
        tvm_ffi.op(layers().rms_norm, layers().top_k_grad)
    tvm_ffi.op(declared().pairs, name="tether_test::pairs")
    assert torch.ops.tether_test.pairs(torch.ones(4)).shape == (2, 2)
    with pytest.raises(ValueError, match="already called"):
        tvm_ffi.op(declared().pick, name="tether_test::pairs")


@pytest.mark.slow
def test_op_made_before_torch_is_imported_compiles_at_its_first_call():
    code = """
        import sys
        from support.kernels import layer_ops
        top_k = layer_ops().top_k
        assert "torch" not in sys.modules
        import torch
        best = torch.compile(lambda x: top_k(x, 1)[0], backend="aot_eager", fullgraph=True)
        print(best(torch.arange(3.0)).item())
    """
    assert run_python(code) == "2.0\n"
