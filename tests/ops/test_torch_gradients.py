"""An op's gradient is right, or an error, where torch's own machinery would get it wrong."""

import functools
import pickle

import pytest

import tvm_ffi
from support.kernels import declared, layer_ops

torch = pytest.importorskip("torch")
close = torch.testing.assert_close
is_recent = torch.__version__ >= "2.12"


def add_product_grad(a, b, grad_total):
    return grad_total * b, grad_total * a, grad_total


def add_and_square_grad(total, grad_total, grad_y):
    return (grad_total + 2 * total * grad_y,) * 2


def affine_grad(x, w, grad_y, factor=1):
    return grad_y * w * factor, (grad_y * x).sum(0), None


def add_product(*args):
    return tvm_ffi.op(declared().add_product, add_product_grad)(*args)


def inputs(*shapes):
    torch.manual_seed(0)
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def gradients(function, *shapes):
    given = inputs(*shapes)
    result = function(*given)
    return result, torch.autograd.grad(result.sin().sum(), given)


def compiled(function):
    torch.compiler.reset()
    return torch.compile(function, backend="aot_eager", fullgraph=True)


@pytest.mark.parametrize("wrap", [lambda f: f, compiled], ids=["eager", "compiled"])
def test_write_to_a_view_has_the_gradient_of_torchs_own(wrap):
    def model(add_product, add_and_square, a, b, c):
        hidden = c * 2
        add_product(a, b, hidden[::2])
        total, y = add_and_square(hidden[1::2], a)
        return hidden[:3] + hidden[3:] + total + y

    ours = (
        tvm_ffi.op(declared().add_product, add_product_grad),
        tvm_ffi.op(declared().add_and_square, add_and_square_grad),
    )
    torchs = (lambda a, b, c: c.addcmul_(a, b), lambda t, x: (t.add_(x), t.clone().square()))
    close(
        gradients(wrap(lambda *a: model(*ours, *a)), 3, 3, 6),
        gradients(lambda *a: model(*torchs, *a), 3, 3, 6),
    )


def test_write_under_vmap_has_a_gradient_for_each_input():
    shapes = [(2, 3)] * 3
    close(
        gradients(lambda a, b, c: torch.vmap(add_product)(a, b, c * 2), *shapes),
        gradients(lambda a, b, c: a * b + c * 2, *shapes),
    )


def test_backward_may_overwrite_a_gradient_that_is_the_same_for_each_sample():
    rotary, (x, angles) = layer_ops().rotary, inputs((4, 3, 2), (4, 3, 1))
    gradient = torch.func.grad(lambda x, angles: rotary(x * 1, angles, angles.cos()).sum())
    samples = x.detach(), angles.detach()
    close(torch.vmap(gradient)(*samples), torch.stack(list(map(gradient, *samples))))


def test_write_to_a_tensor_that_the_backward_needs_is_an_error():
    a, b = inputs(3, 3)
    hidden = a * 2
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        add_product(hidden, b, hidden).sum().backward()


def test_refused_write_leaves_a_parameter_as_it_was():
    weight, ones = torch.zeros(3, requires_grad=True), torch.ones(3)
    for written in (weight, weight[:]):
        with pytest.raises(RuntimeError, match="leaf Variable that requires grad"):
            add_product(ones, ones, written)
    assert weight.tolist() == [0, 0, 0]


def test_functionalize_keeps_the_gradient_and_takes_a_write():
    affine, ones = tvm_ffi.op(declared().affine, affine_grad), torch.ones(3)
    close(gradients(torch.func.functionalize(affine), (2, 3), 3), gradients(torch.mul, (2, 3), 3))
    total = torch.ones(3)
    assert torch.func.functionalize(add_product)(ones, ones, total).tolist() == [2, 2, 2]
    assert (total.tolist(), ones.tolist()) == ([2, 2, 2], [1, 1, 1])


@pytest.mark.skipif(not is_recent, reason="this torch cannot compile torch.func's transforms")
def test_func_grad_compiles():
    affine, (x, w) = tvm_ffi.op(declared().affine, affine_grad), inputs((2, 3), 3)
    close(compiled(torch.func.grad(lambda w: affine(x, w).sum()))(w), x.sum(0))


@pytest.mark.slow
def test_compilers_cache_does_not_serve_an_earlier_python_backward():
    factors = []
    affine = tvm_ffi.op(declared().affine, lambda x, w, grad_y: affine_grad(x, w, grad_y, *factors))
    for factor in (1, 2):
        factors[:] = [factor]
        torch.compiler.reset()
        x, w = inputs((2, 3), 3)
        torch.compile(lambda x, w: affine(x, w), fullgraph=True)(x, w).sum().backward()
        close(x.grad[0], w * factor)


@pytest.mark.parametrize("backward", [lambda grad_y: None, lambda grad_y: (grad_y, None)])
def test_backward_that_gives_too_few_gradients_is_an_error(backward):
    x, w = inputs((2, 3), 3)
    with pytest.raises(TypeError, match="a gradient or None for each of x, w, bias, but gave"):
        tvm_ffi.op(declared().affine, backward)(x, w.detach()).sum().backward()


def test_pickle_is_not_taken_for_another_op_that_has_its_name():
    first, second = (
        tvm_ffi.op(declared().affine, functools.partial(affine_grad, factor=factor))
        for factor in (1, 2)
    )
    # A process that makes them in the other order gives each the other's name.
    stored = pickle.dumps(second).replace(second.name.encode(), first.name.encode())
    x, w = inputs((2, 3), 3)
    pickle.loads(stored)(x, w).sum().backward()
    close(x.grad[0], w * 2)
