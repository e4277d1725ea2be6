"""What a user of TVM does, printing each result. test_tvm.py runs it on both runtimes."""

import pickle
import sys
from pathlib import Path

import numpy
import tvm
import tvm.testing
from tvm import relax, te, topi
from tvm.relax.frontend import nn

import tvm_ffi


def add_constant(constant):
    a = te.placeholder((8,), "float32", name="a")
    b = te.compute((8,), lambda i: a[i] + constant, name="b")
    return te.create_prim_func([a, b])


def build_and_compare():
    first, same, other = add_constant(1.0), add_constant(1.0), add_constant(2.0)
    print(first.script())
    print(tvm_ffi.structural_equal(first, same), tvm_ffi.structural_equal(first, other))
    print(tvm_ffi.structural_hash(first) == tvm_ffi.structural_hash(same))
    print(tvm_ffi.get_first_structural_mismatch(first, other)[0])
    try:
        tvm.ir.assert_structural_equal(first, other)
    except ValueError as error:
        print(error)


def save_and_load(folder):
    """Leaves a file for the other runtime, and reads every one that is there."""
    module = tvm.IRModule({"main": add_constant(1.0)})
    (folder / f"{len(list(folder.iterdir()))}.json").write_text(tvm.ir.save_json(module))
    saved = [tvm.ir.load_json(path.read_text()) for path in folder.glob("*.json")]
    print(all(tvm_ffi.structural_equal(loaded, module) for loaded in saved))
    print(tvm_ffi.structural_equal(pickle.loads(pickle.dumps(module)), module))
    print(tvm_ffi.structural_equal(tvm.script.from_source(module.script()), module))


def compile_and_run(folder):
    executable = tvm.compile(add_constant(1.0), target="llvm")
    a = tvm.runtime.tensor(numpy.arange(8, dtype="float32"))
    b = tvm.runtime.empty((8,), "float32")
    executable(a, b)
    print(b.numpy())
    executable.export_library(str(folder / "kernel.so"))
    tvm.runtime.load_module(str(folder / "kernel.so"))["main"](b, a)
    print(a.numpy())
    (folder / "kernel.so").unlink()


def run(function, *arrays):
    """Compile a function that is not named `main`, and return its last argument after a call."""
    tensors = [tvm.runtime.tensor(array) for array in arrays]
    tvm.compile(function.with_attr("global_symbol", "kernel"), target="llvm")(*tensors)
    return tensors[-1].numpy()


def pool():
    image = te.placeholder((1, 1, 4, 4), "float32", name="image")
    pooled = topi.nn.pool2d(image, (2, 2), (2, 2), (1, 1), (0, 0, 0, 0), "avg")
    pixels = numpy.arange(16, dtype="float32").reshape(1, 1, 4, 4)
    result = run(te.create_prim_func([image, pooled]), pixels, numpy.zeros((1, 1, 2, 2), "float32"))
    tvm.testing.assert_allclose(result.ravel(), [2.5, 4.5, 10.5, 12.5])
    print(result)


def use_a_uint64_constant():
    constant = tvm.tirx.const(2**64 - 3, "uint64")
    a = te.placeholder((2,), "uint64", name="a")
    b = te.compute((2,), lambda i: a[i] + constant, name="b")
    function = te.create_prim_func([a, b])
    result = run(function, numpy.array([1, 2], "uint64"), numpy.zeros(2, "uint64"))
    assert result.tolist() == [2**64 - 2, 2**64 - 1]
    print(constant, tvm.ir.load_json(tvm.ir.save_json(function)).script())


def run_a_model():
    class Model(nn.Module):
        def forward(self, x):
            return nn.relu(x + x)

    spec = {"forward": {"x": nn.spec.Tensor((4,), "float32")}}
    module, _ = Model().export_tvm(spec)
    machine = relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())
    x = tvm.runtime.tensor(numpy.array([-1, 0, 1, 2], "float32"))
    print(machine["forward"](x).numpy())


if __name__ == "__main__":
    build_and_compare()
    save_and_load(Path(sys.argv[1]))
    compile_and_run(Path(sys.argv[1]))
    pool()
    use_a_uint64_constant()
    run_a_model()
