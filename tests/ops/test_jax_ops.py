"""A declared kernel is a native op of JAX: eager, jit, grad and vmap."""

import ctypes
import functools
from types import SimpleNamespace

import numpy as np
import pytest

import tvm_ffi
from support.kernels import declared, layer_ops, layers
from support.native import build_library
from support.process import run_python

jax = pytest.importorskip("jax")
jnp = jax.numpy
check_grads = pytest.importorskip("jax.test_util").check_grads


def rms_norm(x, w, eps=1e-6):
    scale = jax.lax.rsqrt((x * x).mean(-1) + eps)
    return x * scale[..., None] * w, scale


def rotary(x, cos, sin):
    a, b = x[..., ::2], x[..., 1::2]
    return jnp.stack([a * cos - b * sin, a * sin + b * cos], -1).reshape(x.shape)


JAXS = SimpleNamespace(rms_norm=rms_norm, rotary=rotary, top_k=jax.lax.top_k)


@pytest.fixture(scope="module")
def ops():
    return layer_ops()


def random(*shape, dtype="f4"):
    return jnp.asarray(np.random.default_rng(shape).normal(size=shape).astype(dtype))


def close(a, b):
    jax.tree.map(functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5), a, b)


def test_model_trains_as_it_does_on_jaxs_own_ops(ops):
    x, angles = random(4, 5, 8), random(5, 4)

    def train(ops):
        def loss(weights):
            hidden, _ = ops.rms_norm(x @ weights["first"], weights["norm"])
            hidden = ops.rotary(hidden, jnp.cos(angles), jnp.sin(angles))
            return ((ops.top_k(hidden, 3)[0] @ weights["last"]) ** 2).mean()

        @jax.jit
        def step(weights):
            value, gradients = jax.value_and_grad(loss)(weights)
            return value, jax.tree.map(lambda w, g: w - 0.02 * g, weights, gradients)

        weights, losses = {"first": random(8, 8), "norm": random(8), "last": random(3)}, []
        for _ in range(6):
            value, weights = step(weights)
            losses.append(value)
        return losses, weights

    losses, weights = train(ops)
    close((losses, weights), train(JAXS))
    assert losses[-1] < losses[0] / 2


def test_gradients_pass_check_grads(ops):
    with jax.enable_x64():
        x, w, angles = (random(*shape, dtype="f8") for shape in [(2, 3, 4), (4,), (3, 2)])
        check = functools.partial(check_grads, order=1, modes=["rev"])
        check(lambda x, w: ops.rms_norm(jnp.asarray(x), w, eps=0.1), (x, w))
        check(lambda x: ops.rotary(x, angles, 2 * angles), (x,))
        check(lambda x: ops.top_k(jnp.asarray(x), 2)[0], (x,))


def test_eager_write_in_place_returns_a_new_array(ops):
    x, angles = random(3, 4), random(3, 2)
    close(ops.rotary(x, angles, angles), rotary(random(3, 4), angles, angles))
    close(x, random(3, 4))
    half = ops.rms_norm(x.astype("bfloat16"), x[0].astype("bfloat16"))
    assert [each.dtype for each in half] == ["bfloat16", "float32"]


def test_vmap_nests_and_broadcasts(ops):
    x, w, angles = random(3, 2, 4), random(5, 4), random(5, 2, 2)

    def loss(ops, x, w, angles):
        return jnp.sin(ops.rotary(x, angles, angles) + ops.rms_norm(x, w)[0]).sum()

    for transform in [
        lambda f: jax.vmap(jax.vmap(f, (0, None, None)), (None, 0, 0))(x, w, angles),
        lambda f: jax.vmap(jax.grad(f, (0, 1)), (0, None, None))(x, w[0], angles[0]),
        lambda f: jax.grad(lambda w: jax.vmap(f, (None, 1, 0))(x, w.T, angles).sum())(w),
        lambda f: jax.vmap(f, (0, None, None))(x[:0], w[0], angles[0]),
    ]:
        close(*(transform(functools.partial(loss, each)) for each in (ops, JAXS)))


def test_python_backward_and_optional_tensors():
    def backward(x, w, gain, grad_y):
        return grad_y * w * gain, (grad_y * x).sum(0) * gain, grad_y.sum(0)

    affine, x, w = tvm_ffi.op(declared().affine, backward), random(2, 3), random(3)
    for args in [(x, w), (x, w, w)]:
        check_grads(
            lambda *a: affine(*map(jnp.asarray, a), gain=3), args, order=1, modes=["rev"], eps=1e-2
        )


def test_complex_gradient_follows_from_the_backward_that_torch_takes():
    def backward(x, w, grad_y):
        return grad_y * w.conj(), (grad_y * x.conj()).sum(0), None

    affine = tvm_ffi.op(declared().affine, backward)
    with jax.enable_x64():
        x, w = random(2, 3, dtype="f8") + 1j, random(3, dtype="f8") - 2j
        check_grads(lambda *a: affine(*map(jnp.asarray, a)), (x, w), order=1, modes=["rev"])


@pytest.mark.slow
def test_gradient_of_a_shared_weight_is_summed_over_the_devices():
    code = """
        import jax, numpy as np
        from support.kernels import layer_ops
        jax.config.update("jax_num_cpu_devices", 2)
        rms_norm, P = layer_ops().rms_norm, jax.sharding.PartitionSpec
        layer = lambda x, w: rms_norm(x, w)[0]
        gradients = lambda f: jax.jit(jax.grad(lambda *a: (f(*a) ** 3).sum(), (0, 1)))
        x, w = np.sin(np.arange(12, dtype="f4")).reshape(4, 3), np.arange(3, dtype="f4")
        expected = gradients(layer)(x, w)
        with jax.set_mesh(jax.make_mesh((2,), ("rows",), devices=jax.devices("cpu"))):
            split = jax.shard_map(layer, in_specs=(P("rows"), P()), out_specs=P("rows"))
            for each in (split, layer):
                found = gradients(each)(jax.device_put(x, P("rows")), w)
                print(all(np.allclose(*pair, atol=1e-4) for pair in zip(found, expected)))
    """
    assert run_python(code) == "True\nTrue\n"


def test_list_may_change_after_a_call():
    options, sizes = tvm_ffi.op(declared().options), [4]
    options(random(1), sizes=sizes)
    sizes[0] = 5
    assert options(random(2), sizes=[4])[2] == 4


def test_objects_that_print_alike_are_not_taken_for_each_other():
    stream, seen = tvm_ffi.op(declared().stream), []
    first, second = (tvm_ffi.convert_func(lambda _, n=n: seen.append(n)) for n in (1, 2))
    assert repr(first) == repr(second)
    for report in (first, second, first):
        stream(random(1), report).block_until_ready()
    assert seen == [1, 2, 1]


def test_equal_values_are_compiled_once():
    options = tvm_ffi.op(declared().options)
    programs = {
        jax.jit(lambda x: options(x, dtype=jnp.int8, sizes=[7], limit=np.float32("nan")))
        .lower(random(1))
        .as_text()
        for _ in range(2)
    }
    assert len(programs) == 1


def test_parameters_of_other_types_reach_the_kernel():
    options, x = tvm_ffi.op(declared().options), random(1)
    assert options(x).tolist() == [8, 16, 3, 1, -1]
    given = options(x, "a longer mode", jnp.int8, [9], False, limit=jnp.float32(2.5))
    assert given.tolist() == [13, 8, 9, 0, 2.5]


def test_errors_reach_the_caller(ops):
    x, angles = random(3, 4), random(3, 2)
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"ValueError: .*k is 5, but a row has 4"):
        jax.jit(lambda x: ops.top_k(x, 5))(x)[0].block_until_ready()
    for error, words, call in [
        (
            ValueError,
            "'w' has the shape .3., but .d. is .4.: d is 4 in argument 'x'",
            lambda: ops.rms_norm(x, random(3)),
        ),
        (
            ValueError,
            "'cos' cannot have the shape .t, d/2.",
            lambda: ops.rotary(random(3, 5), angles, angles),
        ),
        (
            TypeError,
            "'w' must be float32, as argument 'x'",
            lambda: ops.rms_norm(x, x[0].astype("f2")),
        ),
        (TypeError, "'w' must be a tensor", lambda: ops.rms_norm(x, None)),
        (TypeError, "'k' is traced", lambda: jax.jit(ops.top_k)(x, 2)),
        (
            RuntimeError,
            "gives no grad_cos",
            lambda: jax.grad(lambda a: ops.rotary(x, a, a).sum())(angles),
        ),
        (
            RuntimeError,
            "has no gradient",
            lambda: jax.grad(lambda x: tvm_ffi.op(declared().pairs)(x).sum())(x[0]),
        ),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_bare_kernel_reads_arrays_and_refuses_tracers_and_writes():
    x, angles = random(3, 4), random(3, 2)
    results = layers().rms_norm(x, x[0])
    assert all(isinstance(each, jax.Array) for each in results)
    close(results, rms_norm(x, x[0]))
    with pytest.raises(TypeError, match=r"tracer.*tvm_ffi\.op"):
        jax.jit(layers().rms_norm)(x, x[0])
    with pytest.raises(TypeError, match="JAX's arrays are immutable"):
        layers().rotary(x, angles, angles)


def test_handler_for_cuda_gives_the_kernel_xlas_device_and_stream():
    path = build_library("ops/xla_caller.c", flags=["-isystem", jax.ffi.include_dir()])
    call, core, streams = ctypes.CDLL(path).call_handler, tvm_ffi.core, []
    call.restype, call.argtypes = ctypes.c_char_p, [ctypes.c_void_p, ctypes.c_int64] * 2
    handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )(core._xla_handler(tvm_ffi.device("cuda")), None)

    def report(stream):
        streams.append((stream, tvm_ffi.get_raw_stream("cuda:1")))
        if stream == 78:
            raise KeyError("the second call")

    tensors = [(0, 0, False, 0, "float32"), (2, 0, True, 0, "float32")]
    core._add_xla_site(12345, declared().stream, (None, report, None), tensors)
    assert call(handler, 12345, 77, 1) is None
    assert b"KeyError" in call(handler, 12345, 78, 1)
    assert b"has not traced" in call(handler, 54321, 79, 1)
    assert (streams, tvm_ffi.get_raw_stream("cuda:1")) == ([(77, 77), (78, 78)], 0)
