"""A kernel becomes a torch op that torch.compile can trace, here on the CPU."""

import json

import pytest

import tvm_ffi
from support.native import build_library

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def kernels():
    return tvm_ffi.load_module(build_library("tensors/torch_kernels.cc"))


@pytest.fixture(scope="module")
def ops(kernels):
    def like(x, *_):
        return torch.empty_like(x)

    for name in ("axpy", "undeclared", "spread", "describe", "total", "fill_all"):
        tvm_ffi.torch_op(f"tether_test::{name}", kernels[name])
    tvm_ffi.torch_op("tether_test::clamp", kernels.clamp, like, mutates_args=())
    tvm_ffi.torch_op("tether_test::split", kernels.split, lambda x: (like(x), like(x)))
    return torch.ops.tether_test


def compiled(function, backend="aot_eager", **options):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend=backend, **options)


def mutated(op):
    return [a.name for a in op.default._schema.arguments if a.alias_info and a.alias_info.is_write]


def test_mutated_arguments_come_from_the_signature(ops):
    assert mutated(ops.axpy) == ["y"]
    assert mutated(ops.spread) == ["outputs"]
    assert mutated(ops.undeclared) == ["arg0", "arg1"]
    assert mutated(ops.fill_all) == ["parts"]
    assert mutated(ops.total) == mutated(ops.clamp) == mutated(ops.split) == []


@pytest.mark.parametrize("count", [64, 65, 200])
def test_an_op_may_return_more_tensors_than_a_boxed_kernel_can(count):
    function = tvm_ffi.convert_func(lambda x: [torch.full((1,), i) for i in range(count)])
    tensor = {"type": "ffi.Tensor"}
    schema = {"type": "ffi.Function", "args": [{"type": "Tuple", "args": [tensor] * count}, tensor]}
    metadata = json.dumps({"type_schema": json.dumps(schema)})
    tvm_ffi.core._describe_function(function, "many", metadata, "")
    op = tvm_ffi.torch_op(f"tether_test::many{count}", function, mutates_args=())
    assert torch.cat(op(torch.zeros(1))).tolist() == list(range(count))


def test_op_takes_keywords_and_defaults(kernels):
    axpy = tvm_ffi.torch_op("tether_test::keywords", kernels.axpy)
    x, y = torch.ones(2), torch.zeros(2)
    axpy(x, y)
    axpy(y=y, x=x, a=0.5)
    assert y.tolist() == [2.5, 2.5]
    assert "Add a times x." in axpy.__doc__
    with pytest.raises(ValueError, match="the lengths differ"):
        axpy(x, torch.zeros(3))


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_compiled_graph_sees_the_writes_in_order(backend, ops):
    def one_by_one(x, outputs):
        for y in outputs:
            ops.axpy(x, y, 1.0)

    # torch 2.4 cannot compile a write to a list.
    spread = ops.spread if torch.__version__ >= "2.5" else one_by_one

    def model(x, state):
        before = state * 1
        y = x + 1
        ops.axpy(x, y, 3.0)
        ops.axpy(y, state)
        spread(x, [y, state])
        low, high = ops.split(y)
        return before + ops.clamp(state, low, 20.0) + high

    function = compiled(model, backend, dynamic=True)
    for n in (4, 7):
        x, eager, traced = torch.arange(float(n)), torch.ones(n), torch.ones(n)
        assert function(x, traced).tolist() == model(x, eager).tolist()
        assert traced.tolist() == eager.tolist() == (9 * x + 3).tolist()


def test_ops_pass_torchs_own_checks(ops):
    checks = ("test_schema", "test_faketensor")
    for op, args in [(ops.axpy, (torch.ones(3), torch.ones(3))), (ops.split, (torch.ones(3),))]:
        assert set(torch.library.opcheck(op, args, test_utils=checks).values()) == {"SUCCESS"}


def test_defaults_that_a_schema_cannot_spell_still_apply(ops):
    out = torch.zeros(5)
    ops.describe(out)
    assert out.tolist() == [16, 1, 8, 3, 1]
    compiled(ops.describe)(out, torch.int8, torch.device("cuda:0"), "xy", [9], False)
    assert out.tolist() == [8, 2, 2, 9, 0]
    assert ops.clamp(torch.tensor([1e30])).item() > 1e29


def test_result_that_is_an_argument_is_refused(kernels):
    identity = tvm_ffi.torch_op("tether_test::identity", kernels.identity, mutates_args=())
    with pytest.raises(RuntimeError, match="alias"):
        identity(torch.ones(2))


def test_result_needs_a_fake_only_to_be_compiled(kernels):
    split = tvm_ffi.torch_op("tether_test::no_fake", kernels.split)
    assert [part.item() for part in split(in_=torch.tensor([5.0]))] == [1, 2]
    with pytest.raises(Exception, match=r"torch_op\(\.\.\., fake=\.\.\.\)"):
        compiled(lambda x: split(x))(torch.ones(2))


def test_registering_again_replaces_the_op(kernels):
    for function, expected in [(kernels.undeclared, 1), (kernels.axpy, 2)]:
        y = torch.zeros(1)
        tvm_ffi.torch_op("tether_test::again", function)(torch.ones(1), y)
        assert y.item() == expected


def test_what_cannot_be_an_op_says_why(kernels):
    with pytest.raises(ValueError, match="namespace::name"):
        tvm_ffi.torch_op("axpy", kernels.axpy)
    with pytest.raises(TypeError, match="got builtin_function"):
        tvm_ffi.torch_op("a::b", len)
    with pytest.raises(TypeError, match="no signature"):
        tvm_ffi.torch_op("a::b", tvm_ffi.convert(len))
    with pytest.raises(TypeError, match="'f' has the type Callable,"):
        tvm_ffi.torch_op("a::b", kernels.apply)
    with pytest.raises(TypeError, match="the result has the type Any,"):
        tvm_ffi.torch_op("a::b", kernels.anything)
    with pytest.raises(ValueError, match=r"mutates_args has \['a'\]"):
        tvm_ffi.torch_op("a::b", kernels.axpy, mutates_args=["a"])


def test_plain_call_skips_pythons_layers_but_not_autograd(kernels):
    axpy = tvm_ffi.torch_op("tether_test::quick", kernels.axpy)
    x, y = torch.ones(2), torch.ones(2)
    loss = (torch.ones(2, requires_grad=True) * y).sum()
    axpy(x, y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    clamp = tvm_ffi.torch_op("tether_test::differentiable", kernels.clamp, mutates_args=())
    clamp.register_autograd(lambda ctx, grad: (grad * 3, None, None))
    assert (clamp(x, None, 0.5).tolist(), clamp(x, x).tolist()) == ([0.5, 0.5], [2, 2])
    clamp(x.requires_grad_(), None, 5.0).sum().backward()
    assert x.grad.tolist() == [3, 3]


@pytest.mark.filterwarnings("error:.*autograd would get wrong")
def test_write_that_autograd_would_get_wrong_is_a_warning(kernels, ops):
    tracked, plain = torch.ones(2, requires_grad=True), torch.ones(2)
    axpy = tvm_ffi.torch_op("tether_test::tracked", kernels.axpy)
    for call in [
        lambda: axpy(plain, tracked * 1),
        lambda: axpy(tracked, plain),
        lambda: ops.spread(plain, [tracked * 1]),
        lambda: compiled(lambda x: ops.axpy(x * 1, x * 2))(tracked),
    ]:
        with pytest.warns(UserWarning, match="autograd would get wrong"):
            call()
    assert plain.tolist() == [3, 3]
    with torch.no_grad():
        axpy(plain, tracked)
    assert tracked.tolist() == [7, 7]


def test_kernel_registered_later_takes_over(kernels):
    clamp = tvm_ffi.torch_op("tether_test::replaced", kernels.clamp, mutates_args=())
    clamp.register_kernel("cpu", lambda x, *_: x + 8)
    assert clamp(torch.ones(1)).item() == 9


def test_result_in_other_memory_becomes_torchs(kernels):
    constant = tvm_ffi.torch_op("tether_test::constant", kernels.constant)
    assert constant(torch.ones(1)).tolist() == [4, 5]
