"""FlashInfer's kernels compile unchanged against our headers, load, and check their arguments."""

import numpy as np
import pytest

from support.cuda import skip_if_there_is_a_driver
from support.device_arrays import DeviceArray
from support.native import ROOT, run_tool
from support.packages import installed
from tvm_ffi import cpp

DATA = installed("flashinfer-python", "0.7.8") / "flashinfer" / "data"
INCLUDES = [
    *(DATA / "cccl" / part for part in ("cub", "libcudacxx/include", "thrust")),
    *(DATA / part for part in ("include", "csrc", "cutlass/include", "spdlog/include")),
]
FLAGS = [
    *("--expt-relaxed-constexpr", "-static-global-template-stub=false", "-use_fast_math"),
    *(f"-DFLASHINFER_ENABLE_{kind}" for kind in ("F16", "BF16", "FP8_E4M3", "FP8_E5M2")),
    "-DNDEBUG",
]


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("TVM_FFI_CACHE_DIR", str(ROOT / "build" / "flashinfer"))
    monkeypatch.setenv("TVM_FFI_CUDA_ARCH_LIST", "9.0")


def load(name, *more):
    stems = [name, *more, f"flashinfer_{name}_binding"]
    sources = [DATA / "csrc" / f"{stem}.cu" for stem in stems]
    return cpp.load(name, sources=sources, extra_cuda_cflags=FLAGS, extra_include_paths=INCLUDES)


def test_quantization_checks_its_arguments_and_reaches_the_launch():
    module = load("quantization", "csf_scales")
    bits, packed = np.ones(16, bool), np.zeros(2, np.uint8)
    with pytest.raises(RuntimeError, match="x must be a CUDA tensor"):
        module.packbits(bits, "big", packed)
    with pytest.raises(RuntimeError, match="bitorder must be 'big' or 'little'"):
        module.packbits(DeviceArray(bits), "middle", DeviceArray(packed))
    with pytest.raises(TypeError, match="packbits"):
        module.packbits(DeviceArray(bits), 1, DeviceArray(packed))
    skip_if_there_is_a_driver()
    with pytest.raises(RuntimeError, match=r"PackBits failed.*driver"):
        module.packbits(DeviceArray(bits), "big", DeviceArray(packed))


def test_cascade_checks_the_rank():
    flat = DeviceArray(np.zeros(8, np.float16))
    with pytest.raises(RuntimeError, match="must be a 3D tensor"):
        load("cascade").merge_state(*[flat] * 6)


def test_page_checks_the_device():
    with pytest.raises(RuntimeError, match="batch_indices must be a CUDA tensor"):
        load("page").append_paged_mla_kv_cache(*[np.zeros((2, 2), np.float16)] * 9)


@pytest.mark.parametrize("driver", [0, 1], ids=["runtime", "driver"])
def test_cubin_launcher_compiles(driver):
    # It calls the driver itself, so it cannot be loaded without one.
    (source,) = DATA.glob("csrc/cake_fmha/*/generated/*/*decode_fallback_binding.cpp")
    flags = [f"-DTVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API={driver}", "-DCAKE_RO_MODULE_IDENT=decode"]
    options = {"extra_cflags": flags, "extra_include_paths": INCLUDES, "backend": "cuda"}
    symbols = run_tool(["nm", cpp.build("launcher", sources=source, output="k.o", **options)])
    assert (b"U cuLibraryLoadData" if driver else b"U cudaLibraryLoadData") in symbols
    assert b"U __tvm_ffi__cubin_decode" in symbols
