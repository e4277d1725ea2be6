"""CUDA and HIP sources build, cubins are embedded, and what is missing is named. No GPU needed."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tvm_ffi
from support.cuda import skip_if_there_is_a_driver, toolkit_home
from support.device_arrays import DeviceArray
from support.jit import VALUE, use_cache
from support.native import PACKAGE, ROOT, run_tool
from tvm_ffi import cpp, orcjit
from tvm_ffi.cpp import _toolchain
from tvm_ffi.cpp.nvrtc import nvrtc_compile
from tvm_ffi.utils.embed_cubin import embed_cubin

KERNEL = 'extern "C" __global__ void fill(int* x) { *x = 1; }\n'
# Exports `<name>`, which returns the bytes of the cubin called "image".
READER = """
#include <tvm/ffi/c_api.h>
#ifdef __cplusplus
extern "C" {
#endif
extern const char __tvm_ffi__cubin_image[], __tvm_ffi__cubin_image_end[];
int __tvm_ffi_%s(void* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
  const char* start = __tvm_ffi__cubin_image;
  TVMFFIByteArray bytes = {start, (size_t)(__tvm_ffi__cubin_image_end - start)};
  return TVMFFIBytesFromByteArray(&bytes, result);
}
#ifdef __cplusplus
}
#endif
"""
IMAGE = bytes(range(256)) * 3


@pytest.fixture(autouse=True)
def environment(tmp_path_factory, monkeypatch):
    use_cache(tmp_path_factory.getbasetemp() / "jit cache", monkeypatch)
    monkeypatch.setenv("TVM_FFI_CUDA_ARCH_LIST", "9.0")
    monkeypatch.delenv("TVM_FFI_GPU_BACKEND", raising=False)


@pytest.fixture
def no_toolkit(tmp_path, monkeypatch):
    """Leaves the JIT the host's tools and nothing else."""
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in ("cc", "c++", "as", "ld"):
        (tools / name).symlink_to(shutil.which(name, path="/usr/bin:/bin"))
    monkeypatch.setenv("PATH", str(tools))
    for variable in ("CC", "CXX", "CUDA_HOME", "CUDA_PATH", "ROCM_HOME", "ROCM_PATH"):
        monkeypatch.delenv(variable, raising=False)
    for name, vendor in _toolchain._VENDORS.items():
        nowhere = vendor._replace(default_home="/nowhere")
        monkeypatch.setitem(_toolchain._VENDORS, name, nowhere)
    monkeypatch.setattr(sys, "path", [p for p in sys.path if not Path(p, "nvidia").exists()])
    return tools


@pytest.fixture
def flags_for(no_toolkit, tmp_path, monkeypatch):
    """Builds with a GPU compiler that only notes its arguments, and returns them."""
    home, noted = tmp_path / "toolkit", tmp_path / "arguments"
    (home / "bin").mkdir(parents=True)
    (tmp_path / "k.cu").touch()
    for compiler in ("nvcc", "hipcc"):
        (home / "bin" / compiler).write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && exit\necho "${{0##*/}} $*" > "{noted}"; exit 1\n'
        )
        (home / "bin" / compiler).chmod(0o755)
    for variable in ("CUDA_HOME", "ROCM_HOME"):
        monkeypatch.setenv(variable, str(home))

    def build(**options):
        with pytest.raises(RuntimeError, match="Failed to build"):
            cpp.build("k", sources=tmp_path / "k.cu", **options)
        return noted.read_text()

    return build


def test_example_compiles_with_nvcc_and_checks_its_arguments():
    toolkit_home()
    kernels = cpp.load("kernels", sources=ROOT / "examples/cuda/kernels.cu")
    x = np.ones(4, np.float32)
    with pytest.raises(TypeError, match=r"'x'.*on cuda.*on cpu"):
        kernels.add(x, x)
    skip_if_there_is_a_driver()
    with pytest.raises(RuntimeError, match="Install an NVIDIA driver"):
        kernels.add_into(*[DeviceArray(x)] * 3)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["tests/gpu/kernels.cu", "benchmarks/gpu_launch.cu"])
def test_kernels_of_the_gpu_targets_compile_and_load(source):
    toolkit_home()
    assert {"add", "slow_fill"} & set(dir(cpp.load("k", sources=ROOT / source)))


def test_cubin_example_builds_from_nvrtc():
    toolkit_home()
    pytest.importorskip("cuda.bindings")
    launcher = runpy.run_path(ROOT / "examples/cuda_cubin/run.py")["load_launcher"]("sm_90")
    assert launcher.get_function_doc("scale") == "Multiply x in place."
    skip_if_there_is_a_driver()
    with pytest.raises(RuntimeError, match="Install an NVIDIA driver"):
        launcher.scale(DeviceArray(np.ones(4, np.float32)), 2)


def test_inline_cuda_is_called_from_inline_cpp():
    toolkit_home()
    module = cpp.load_inline(
        "mixed",
        cpp_sources="int version();",
        cuda_sources=KERNEL + "int version() { return CUDART_VERSION; }",
        functions="version",
        extra_cuda_cflags=["-Xcompiler -O0"],
    )
    assert module.version() >= 11000


def test_cuda_header_in_any_folder_is_tracked(tmp_path):
    toolkit_home()
    folder = tmp_path / "it's $a, b"
    folder.mkdir()
    (folder / "k.cu").write_text(
        f'#include "n.h"\n#include <tvm/ffi/c_api.h>\n{KERNEL}extern "C" {{{VALUE % "N"}}}'
    )
    for n in (1, 2):
        (folder / "n.h").write_text(f"#define N {n}\n")
        assert cpp.load("k", cuda_files=folder / "k.cu").value() == n
    built = Path(cpp.build("k", cuda_files=folder / "k.cu"))
    before = built.stat().st_ino
    assert Path(cpp.build("k", cuda_files=folder / "k.cu")).stat().st_ino == before


def test_toolkit_from_wheels_uses_cxx_and_leaves_a_cache_that_needs_no_toolkit(
    request, tmp_path, monkeypatch
):
    (tmp_path / "site/nvidia").mkdir(parents=True)
    (tmp_path / "site/nvidia/cu13").symlink_to(toolkit_home())
    tools = request.getfixturevalue("no_toolkit")
    (tools / "c++").rename(tools / "own-c++")
    monkeypatch.setenv("CXX", "own-c++ -std=c++20 -DN=(1,2)")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path / "site")])
    (tmp_path / "K.CU").write_text(KERNEL)
    (tmp_path / "k.cpp").write_text(
        f'__global__ void f() {{}}\nextern "C" {{{VALUE % "__cplusplus + N"}}}'
    )

    def value():
        return cpp.load("k", sources=tmp_path / "K.CU", cuda_files=tmp_path / "k.cpp").value()

    assert value() == 202004
    sys.path.pop()
    monkeypatch.delenv("TVM_FFI_CUDA_ARCH_LIST")
    monkeypatch.setattr(_toolchain, "_installed_gpus", lambda _: ["9.0"])
    assert value() == 202004
    monkeypatch.setattr(_toolchain, "_installed_gpus", lambda _: ["9.0", "8.6"])
    with pytest.raises(RuntimeError, match=r"Cannot find nvcc.*for the GPU architectures 9\.0"):
        value()


def test_toolkit_under_usr_leaves_the_cpp_headers_working(no_toolkit, tmp_path, monkeypatch):
    monkeypatch.setattr(_toolchain, "_find_home", lambda _: Path("/usr"))
    monkeypatch.setattr(_toolchain.Toolkit, "identity", lambda _: "Debian's")
    (tmp_path / "k.cc").write_text("#include <cstdlib>\n")
    assert Path(cpp.build("k", sources=tmp_path / "k.cc", backend="cuda", output="k.o")).exists()


def test_host_code_among_cuda_files_needs_no_toolkit(no_toolkit, tmp_path):
    (tmp_path / "k.cpp").write_text(f'extern "C" {{{VALUE % 3}}}')
    assert cpp.load("k", cuda_files=tmp_path / "k.cpp").value() == 3
    (tmp_path / "k.cpp").write_text(KERNEL)
    with pytest.raises(RuntimeError, match=r"GPU code belongs.*\.cu"):
        cpp.load("k", sources=tmp_path / "k.cpp")


def test_object_from_nvcc_loads_without_linking(tmp_path):
    pytest.importorskip("llvmlite")
    runtime = next((toolkit_home() / "lib64").glob("libcudart.so*"))
    (tmp_path / "k.cu").write_text(
        f'#include <tvm/ffi/c_api.h>\n{KERNEL}extern "C" {{{VALUE % 5}}}'
    )
    built = cpp.build("k", sources=tmp_path / "k.cu", output="k.o")
    assert orcjit.load(built, libraries=runtime).value() == 5


def test_architectures_come_from_the_environment_unless_flags_name_them(flags_for, monkeypatch):
    monkeypatch.setenv("TVM_FFI_CUDA_ARCH_LIST", "8.9;9.0a 12.0+PTX")
    assert [flag for flag in flags_for().split() if "gencode" in flag] == [
        "-gencode=arch=compute_89,code=sm_89",
        "-gencode=arch=compute_90a,code=sm_90a",
        "-gencode=arch=compute_120,code=sm_120",
        "-gencode=arch=compute_120,code=compute_120",
    ]
    assert "gencode" not in flags_for(extra_cuda_cflags=["-arch=sm_80"])
    monkeypatch.setenv("TVM_FFI_CUDA_ARCH_LIST", "sm_90")
    with pytest.raises(ValueError, match=r"'sm_90'.*major\.minor"):
        flags_for()


def test_hip_backend_gets_its_own_flags(flags_for, monkeypatch):
    monkeypatch.setenv("TVM_FFI_ROCM_ARCH_LIST", "gfx90a gfx942")
    flags = flags_for(backend="hip", extra_cuda_cflags=["-ffast-math"])
    assert flags.startswith("hipcc ")
    assert "-fPIC -x hip --offload-arch=gfx90a --offload-arch=gfx942 -ffast-math" in flags
    assert "-Xcompiler" not in flags
    monkeypatch.setenv("TVM_FFI_GPU_BACKEND", "HIP")
    assert flags_for().startswith("hipcc ")


@pytest.mark.parametrize("backend", ["cuda", "hip"])
def test_missing_gpu_says_which_variable_to_set(backend, flags_for, tmp_path, monkeypatch):
    variable = f"TVM_FFI_{'CUDA' if backend == 'cuda' else 'ROCM'}_ARCH_LIST"
    monkeypatch.delenv(variable, raising=False)
    _toolchain._ask.cache_clear()
    with pytest.raises(RuntimeError, match=f"no GPU.*Install the .* driver.*{variable}"):
        cpp.build("k", sources=tmp_path / "k.cu", backend=backend)


def test_missing_toolkit_says_what_to_install(no_toolkit, tmp_path, monkeypatch):
    with pytest.raises(RuntimeError, match=r"Cannot find nvcc\. Install the CUDA.*CUDA_HOME"):
        cpp.load_inline("k", cuda_sources=KERNEL, backend="cuda")
    with pytest.raises(RuntimeError, match=r"Cannot find hipcc\. Install the ROCm.*ROCM_HOME"):
        cpp.load_inline("k", cuda_sources=KERNEL, backend="hip")
    (tmp_path / "k.c").write_text("#include <cuda_runtime.h>\n")
    with pytest.raises(RuntimeError, match="Install the CUDA toolkit"):
        cpp.load("k", sources=tmp_path / "k.c", extra_cflags="-nostdinc")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    with pytest.raises(RuntimeError, match=r"CUDA_HOME is .* no bin/nvcc"):
        cpp.load_inline("k", cuda_sources=KERNEL, backend="cuda")


def test_linking_to_a_missing_driver_says_what_to_install(no_toolkit, tmp_path):
    skip_if_there_is_a_driver()
    (tmp_path / "k.c").touch()
    with pytest.raises(RuntimeError, match="Install the NVIDIA driver"):
        cpp.load("k", sources=tmp_path / "k.c", extra_ldflags=["-lcuda"])


@pytest.mark.parametrize("image", [IMAGE, b"", bytearray(b"short")], ids=["long", "empty", "short"])
def test_jit_embeds_the_exact_bytes_without_a_toolkit(image, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", "/nowhere")
    module = cpp.load_inline("k", cpp_sources=READER % "read", embed_cubin={"image": image})
    assert module.read() == image


def test_objects_of_one_library_can_embed_under_one_name(tmp_path):
    folder = tmp_path / 'a "b" \\ é'
    folder.mkdir()
    for name in ("first", "second"):
        (folder / "k.c").write_text(READER % name)
        (folder / "k.cubin").write_bytes(name.encode() + IMAGE)
        product = folder / f"{name}.o"
        run_tool(["cc", "-fPIC", f"-I{PACKAGE / 'include'}", "-c", folder / "k.c", "-o", product])
        embed_cubin(folder / "k.cubin", product, product, "image")
    built = cpp.build("k", sources=[folder / "first.o", folder / "second.o"])
    module = tvm_ffi.load_module(built)
    assert (module.first(), module.second()) == (b"first" + IMAGE, b"second" + IMAGE)
    (stack,) = [row for row in run_tool(["readelf", "-lW", built]).splitlines() if b"STACK" in row]
    assert b"RWE" not in stack


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({}, 0, ""),
        ({"--cubin": "absent.cubin"}, 1, "absent.cubin"),
        ({"--input-obj": "k.cubin"}, 2, "ld -r"),
        ({"--name": "a\n.byte 1"}, 2, "identifier"),
    ],
)
def test_embed_command_exits_with_the_kind_of_failure(change, status, message, tmp_path):
    (tmp_path / "k.cubin").write_bytes(IMAGE)
    options = {"--cubin": "k.cubin", "--output-obj": "out.o", "--name": "image", **change}
    command = [sys.executable, "-m", "tvm_ffi.utils.embed_cubin", *map("=".join, options.items())]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, (tmp_path / "out.o").exists()) == (status, status == 0)
    assert message in done.stderr


@pytest.mark.slow
def test_cmake_compiles_and_embeds_cubins_and_fatbins(tmp_path):
    nvcc = toolkit_home() / "bin/nvcc"
    cmake = shutil.which("cmake") or pytest.skip("cmake is not installed")
    (tmp_path / "k.cu").write_text(KERNEL)
    (tmp_path / "reader.cc").write_text(READER % "read")
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.20)
        project(embedding LANGUAGES CXX CUDA)
        find_package(tvm_ffi CONFIG REQUIRED)
        add_tvm_ffi_cubin(one CUDA k.cu)
        add_tvm_ffi_fatbin(many CUDA k.cu)
        add_library(cubin SHARED reader.cc)
        add_library(fatbin SHARED reader.cc)
        target_link_libraries(cubin PRIVATE tvm_ffi::header)
        target_link_libraries(fatbin PRIVATE tvm_ffi::header)
        add_dependencies(cubin one_bin)
        add_dependencies(fatbin many)
        tvm_ffi_embed_bin_into(cubin SYMBOL image BIN ${CMAKE_BINARY_DIR}/k.cubin)
        tvm_ffi_embed_bin_into(fatbin SYMBOL image BIN $<TARGET_OBJECTS:many>)
    """)
    settings = {
        "tvm_ffi_ROOT": tvm_ffi.libinfo.find_cmake_path(),
        "Python_EXECUTABLE": sys.executable,
        "CMAKE_CUDA_COMPILER": nvcc,
        "CMAKE_CUDA_ARCHITECTURES": "90-real",
    }
    out = tmp_path / "out"
    run_tool([cmake, "-S", tmp_path, "-B", out, *(f"-D{k}={v}" for k, v in settings.items())])
    run_tool([cmake, "--build", out])
    assert tvm_ffi.load_module(out / "libcubin.so").read() == (out / "k.cubin").read_bytes()
    assert (out / "k.cubin").read_bytes().startswith(b"\x7fELF")
    assert tvm_ffi.load_module(out / "libfatbin.so").read().startswith(b"\x50\xed\x55\xba")


def test_nvrtc_gives_a_cubin_or_its_log():
    pytest.importorskip("cuda.bindings")
    source = "\ufeffint one() { return N; }\r\n" + KERNEL.replace("1", "one()")
    cubin = nvrtc_compile(source, arch="sm_90", extra_opts=["-DN=1"])
    assert cubin.startswith(b"\x7fELF")
    assert b".text.fill" in cubin
    with pytest.raises(RuntimeError, match=r'(?s)mine\.cu\(1\).*"N" is undefined'):
        nvrtc_compile(source, arch="sm_90", name="mine.cu")
    with pytest.raises(RuntimeError, match="real architecture"):
        nvrtc_compile(KERNEL, arch="compute_90")
    skip_if_there_is_a_driver()
    with pytest.raises(RuntimeError, match=r"Install the NVIDIA driver, or pass arch"):
        nvrtc_compile(KERNEL)


def test_nvrtc_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.nvrtc", None)
    with pytest.raises(RuntimeError, match=r"tether-ffi\[cuda\]"):
        nvrtc_compile(KERNEL, arch="sm_90")
