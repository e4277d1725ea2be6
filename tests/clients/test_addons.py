"""The packages that load, wrap or generate functions of the ABI work on Tether."""

from support.clients import Client
from support.native import ROOT, TESTS, build_library, include_flags, run_tool


def test_orcjit_runs_objects_built_with_our_headers(tmp_path):
    code = """
        import gc, sys, numpy, pytest, tvm_ffi, tvm_ffi_orcjit

        destroyed = []
        tvm_ffi.register_global_func("object_test.destroyed", lambda: destroyed.append(True))
        module = tvm_ffi_orcjit.default_session().load_module(sys.argv[1])
        assert (module.square(7), module.closure(5)()) == (49, 25)
        assert numpy.asarray(module.zeros(3)).tolist() == [0, 0, 0]
        with pytest.raises(ValueError, match="negative: -1"):
            module.square(-1)
        with pytest.raises(IndexError):
            module.square(100)
        with pytest.raises(TypeError, match="square"):
            module.square("seven")
        assert module.attempt(lambda: 1 / 0) == "ZeroDivisionError"
        module.chain(1000)
        del module
        gc.collect()
        assert destroyed == [True]
    """
    source, product = TESTS / "orcjit/object_kernel.cc", tmp_path / "kernel.o"
    run_tool(["c++", "-std=c++17", "-fPIC", *include_flags("tether"), "-c", source, "-o", product])
    Client("apache-tvm-ffi-orcjit", "0.1.3").run(code, product)


def test_jax_tvm_ffi_makes_targets_of_native_and_python_functions():
    code = """
        import sys, jax, jax_tvm_ffi, numpy, pytest, tvm_ffi

        def call(name, x, **attributes):
            like = jax.ShapeDtypeStruct(x.shape, x.dtype)
            return jax.jit(lambda x: jax.ffi.ffi_call(name, like)(x, **attributes))(x).tolist()

        def shift(offset, x, y):
            numpy.from_dlpack(y)[:] = numpy.from_dlpack(x) + offset

        x = jax.numpy.arange(3.0)
        spec = ["attrs.offset", "args", "rets"]
        jax_tvm_ffi.register_ffi_target("shift", shift, spec, pass_owned_tensor=True)
        assert call("shift", x, offset=2) == [2, 3, 4]

        scale = tvm_ffi.load_module(sys.argv[1]).scale
        jax_tvm_ffi.register_ffi_target("scale", scale, ["rets", "attrs.factor"])
        in_place = jax.ffi.ffi_call("scale", x, input_output_aliases={0: 0})
        assert in_place(x, factor=numpy.float32(2.5)).tolist() == [0, 2.5, 5]
        with pytest.raises(Exception, match="takes a float32 CPU vector"):
            call("scale", x.astype("int32"), factor=numpy.float32(1))
    """
    Client("jax-tvm-ffi", "0.1.3").run(code, build_library(ROOT / "examples/c/scale.c"))


def test_cute_dsl_host_functions_run_and_check_their_arguments():
    client = Client("nvidia-cutlass-dsl", "4.9.0")
    printed = client.python(TESTS / "clients/cute_session.py", CUTE_DSL_ARCH="sm_90")
    assert printed == "[1.5 2.5 3.5 4.5]\n[3.5 4.5 5.5 6.5]\n"
