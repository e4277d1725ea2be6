"""The CUDA headers ask the right things of the runtime and of the driver, here both faked."""

import ctypes
import shutil

import pytest

import tvm_ffi
from support.cuda import toolkit_home
from support.native import PACKAGE, TESTS, build_library, run_tool

STREAM = ctypes.c_void_p(77)


@pytest.fixture(scope="module", params=[0, 1], ids=["runtime", "driver"])
def library(request):
    flags = [f"-isystem{toolkit_home() / 'include'}", "-Wl,-Bsymbolic", "-fno-gnu-unique"]
    flags += [f"-DTVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API={request.param}"]
    return tvm_ffi.load_module(build_library("building/cuda_launcher.cc", flags=flags))


@pytest.fixture
def calls(library):
    library.take_log()
    return lambda: [line.strip() for line in library.take_log().splitlines()]


@pytest.mark.parametrize("cluster", [0, 1, 2], ids=["Launch", "LaunchEx", "cluster"])
def test_kernel_launches_as_asked_and_keeps_its_library_loaded(cluster, library, calls):
    library.launch(b"k", "k", 8, cluster, STREAM)
    launch = "launch k grid 8 2 1 block 4 5 6 argument 42 shared 64 stream 77 cluster"
    assert calls() == ["load k", f"{launch} {max(cluster, 1)}", "unload k"]


def test_failures_name_their_cause_and_unload(library, calls):
    with pytest.raises(RuntimeError, match=r'no kernel `absent`.*extern "C"'):
        library.launch(b"k", "absent", 1, 0, STREAM)
    with pytest.raises(RuntimeError, match=r"CUDA Error: NAME \(1\): text"):
        library.launch(b"k", "k", 0, 0, STREAM)
    with pytest.raises(RuntimeError, match="Compile for this GPU"):
        library.launch(b"other gpu", "k", 1, 0, STREAM)
    assert calls() == ["load k", "unload k"] * 2


def test_shared_memory_is_allowed_on_every_device_that_has_it(library, calls):
    for wanted, expected in {
        -1: ["allow 47000 on 0", "allow 31000 on 1"],
        60000: ["allow 60000 on 0", "allow 60000 on 1"],
        150000: ["allow 150000 on 0"],
    }.items():
        library.allow_shared(wanted)
        assert calls()[1:-1] == expected
    with pytest.raises(RuntimeError, match=f"No device gives the kernel `k` {2**32 + 1} bytes"):
        library.allow_shared(2**32 + 1)


def test_embedded_image_is_loaded_once_at_its_first_use(library, calls):
    library.find_embedded()
    library.find_embedded()
    assert calls() == ["load embedded"]


def test_guard_switches_only_when_it_must_and_restores_after_an_error(library, calls):
    seen = []
    library.on_device(0, seen.append)
    library.on_device(1, seen.append)
    with pytest.raises(ZeroDivisionError):
        library.on_device(1, lambda device: device / 0)
    with pytest.raises(RuntimeError, match=r"CUDA Runtime Error: NAME \(1\): text"):
        library.on_device(2, seen.append)
    assert seen == [0, 1]
    assert calls() == ["device 1", "device 0"] * 2


@pytest.mark.parametrize(
    ("compiler", "driver"),
    [
        ("nvcc", 1),
        pytest.param("nvcc", 0, marks=pytest.mark.slow),
        ("clang++", 0),
        pytest.param("clang++", 1, marks=pytest.mark.slow),
    ],
)
def test_headers_compile_without_warnings(compiler, driver, tmp_path):
    home = toolkit_home()
    source = tmp_path / "all.cc"
    headers = sorted((PACKAGE / "include/tvm/ffi/extra/cuda").rglob("*.h"))
    example = TESTS.parent / "examples/cuda_cubin/launcher.cc"
    source.write_text("".join(f'#include "{path}"\n' for path in [*headers, example]))
    if compiler == "nvcc":
        command = [
            home / "bin/nvcc",
            "-x",
            "cu",
            "-Werror=all-warnings",
            "-c",
            "-o",
            tmp_path / "o",
        ]
        command += ["-Xcompiler=-Wall,-Wextra,-Werror"]
    else:
        command = [shutil.which(compiler) or pytest.skip("clang is not installed"), "-fsyntax-only"]
        command += ["-Wall", "-Wextra", "-Werror", f"-isystem{home / 'include'}"]
    api = f"-DTVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API={driver}"
    run_tool([*command, "-std=c++17", api, f"-I{PACKAGE / 'include'}", source])
