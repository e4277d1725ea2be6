"""Finds the compilers and the GPU toolkit, and says which flags each of them needs."""

from __future__ import annotations

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

# A command's words. Paths stay Path objects until it runs, as nvcc needs some of them disguised.
Words = list[str | Path]

# What compilers read from the environment that changes their output.
_SEARCH_VARIABLES = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH"),
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "HIPCC_COMPILE_FLAGS_APPEND"),
)


class Compiler(NamedTuple):
    """A compiler's command, and everything that tells it from another for the cache."""

    command: list[str]
    version: str
    identity: str

    @property
    def is_clang(self) -> bool:
        return "clang" in self.version

    @property
    def is_gcc(self) -> bool:
        return "Free Software Foundation" in self.version

    @property
    def is_nvcc(self) -> bool:
        return "Cuda compilation tools" in self.version


@functools.cache
def _ask(command: tuple[str, ...], _program_status: str = "") -> str:
    """Return what a tool prints, or nothing if it is absent or fails."""
    try:
        return subprocess.check_output(
            command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, errors="replace"
        )
    except (OSError, subprocess.CalledProcessError):
        return ""


def _identify(program: str, *options: str) -> Compiler:
    stat = os.stat(program)
    status = f"{stat.st_size}:{stat.st_mtime_ns}"
    # The file alone would not do: it may be a wrapper, such as ccache.
    version = _ask((program, *options, "--version"), status)
    environment = [os.getenv(name) for name in _SEARCH_VARIABLES]
    return Compiler([program, *options], version, repr([status, version, environment]))


def host_compiler(language: str) -> Compiler:
    """Return the compiler for "c" or "c++"."""
    variable, default = ("CC", "cc") if language == "c" else ("CXX", "c++")
    value = os.getenv(variable, "").strip() or default
    name, *options = [value] if os.path.isfile(value) else shlex.split(value)
    program = shutil.which(name)
    if program is None:
        raise RuntimeError(
            f"Cannot find the {language.upper()} compiler {name!r}. Install gcc or clang "
            f"(Debian: `apt install g++`), or set {variable} to the compiler."
        )
    return _identify(os.path.abspath(program), *options)


def choose_backend(backend: str | None) -> str:
    """Return "cuda" or "hip": as asked, else by the environment, torch, or what is installed."""
    if backend is not None:
        if backend not in _VENDORS:
            raise ValueError(f'backend must be "cuda" or "hip", got {backend!r}')
        return backend
    if (named := os.getenv("TVM_FFI_GPU_BACKEND", "").lower()) in _VENDORS:
        return named
    torch_build = getattr(sys.modules.get("torch"), "version", None)
    for candidate in ("hip", "cuda"):
        if getattr(torch_build, candidate, None):
            return candidate
    return "hip" if shutil.which("hipcc") and not shutil.which("nvcc") else "cuda"


def _cuda_architectures(_home: Path) -> list[str]:
    query = ("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader")
    listed = os.getenv("TVM_FFI_CUDA_ARCH_LIST", "").replace(";", " ").split()
    capabilities = listed or re.findall(r"^\d+\.\d+", _ask(query), re.MULTILINE)
    if not capabilities:
        raise RuntimeError(
            "nvidia-smi reports no GPU to compile for. Install the NVIDIA driver, or set "
            'TVM_FFI_CUDA_ARCH_LIST to the compute capabilities, such as "8.9 9.0a".'
        )
    flags = []
    for capability in dict.fromkeys(capabilities):
        parts = re.fullmatch(r"(\d+)\.(\d[af]?)(\+PTX)?", capability)
        if parts is None:
            raise ValueError(
                f'TVM_FFI_CUDA_ARCH_LIST has {capability!r}; write major.minor, as in "8.9 9.0a"'
            )
        number = parts[1] + parts[2]
        kinds = ("sm", "compute") if parts[3] else ("sm",)
        flags += [f"-gencode=arch=compute_{number},code={kind}_{number}" for kind in kinds]
    return flags


def _rocm_architectures(home: Path) -> list[str]:
    listed = os.getenv("TVM_FFI_ROCM_ARCH_LIST", "").replace(";", " ").split()
    names = listed or _ask((str(home / "bin" / "rocm_agent_enumerator"),)).split()
    # The enumerator lists the CPU as gfx000.
    flags = [f"--offload-arch={name}" for name in dict.fromkeys(names) if name != "gfx000"]
    if not flags:
        raise RuntimeError(
            "rocm_agent_enumerator reports no GPU to compile for. Install the AMD driver, or set "
            'TVM_FFI_ROCM_ARCH_LIST to the architectures, such as "gfx90a gfx942".'
        )
    return flags


class _Vendor(NamedTuple):
    product: str
    compiler: str
    variables: tuple[str, str]
    default_home: str
    runtime: str


_VENDORS = {
    "cuda": _Vendor("CUDA", "nvcc", ("CUDA_HOME", "CUDA_PATH"), "/usr/local/cuda", "cudart"),
    "hip": _Vendor("ROCm", "hipcc", ("ROCM_HOME", "ROCM_PATH"), "/opt/rocm", "amdhip64"),
}
_NAMES_ARCHITECTURE = re.compile(r"--?(gencode|generate-code|arch|gpu-architecture|offload-arch)\b")


class MissingToolkitError(RuntimeError):
    """The GPU toolkit is not installed, or not where the environment says."""


def _find_home(vendor: _Vendor) -> Path:
    for variable in vendor.variables:
        if value := os.getenv(variable):
            if not Path(value, "bin", vendor.compiler).exists():
                raise MissingToolkitError(
                    f"{variable} is {value!r}, which has no bin/{vendor.compiler}. Install the "
                    f"{vendor.product} toolkit there, or set {variable} to where it is."
                )
            return Path(value).absolute()
    homes = [Path(vendor.default_home)]
    if on_path := shutil.which(vendor.compiler):
        home = Path(on_path).resolve().parents[1]
        # A compiler with no runtime beside it is a wrapper script, so the default goes first.
        homes.insert(0 if _runtime_library(home, vendor) else 1, home)
    for home in homes:
        if (home / "bin" / vendor.compiler).exists():
            return home
    raise MissingToolkitError(
        f"Cannot find {vendor.compiler}. Install the {vendor.product} toolkit and put it on PATH, "
        f"or set {vendor.variables[0]} to its folder."
    )


def _runtime_library(home: Path, vendor: _Vendor) -> Path | None:
    # Toolkits from wheels have only the versioned name, which `-l` would not find.
    pattern = f"lib{vendor.runtime}.so*"
    return next((p for lib in ("lib64", "lib") for p in sorted((home / lib).glob(pattern))), None)


class Toolkit:
    """An installation of CUDA or ROCm."""

    def __init__(self, backend: str) -> None:
        self._is_cuda = backend == "cuda"
        self._vendor = _VENDORS[backend]
        self.home = _find_home(self._vendor)

    def compiler(self) -> Compiler:
        """Return nvcc or hipcc."""
        return _identify(str(self.home / "bin" / self._vendor.compiler))

    def device_flags(self, extra: list[str]) -> Words:
        """Return the flags of a GPU source; architectures in `extra` replace the default ones."""
        flags: Words = ["-Xcompiler", "-fPIC"] if self._is_cuda else ["-fPIC", "-x", "hip"]
        if not any(map(_NAMES_ARCHITECTURE.match, extra)):
            flags += (_cuda_architectures if self._is_cuda else _rocm_architectures)(self.home)
        return [*flags, *extra]

    def host_flags(self) -> Words:
        """Return the flags that let a C or C++ source call the runtime."""
        platform = [] if self._is_cuda else ["-D__HIP_PLATFORM_AMD__=1"]
        return ["-isystem", self.home / "include", *platform]

    def link_flags(self) -> Words:
        """Return the flags that link the runtime, if the objects use it."""
        library = _runtime_library(self.home, self._vendor)
        runtime = library or f"-l{self._vendor.runtime}"
        flags: Words = ["-Wl,--push-state,--as-needed", runtime, "-Wl,--pop-state"]
        if library is not None:
            folder = library.parent
            flags += ["-L", folder, "-L", folder / "stubs", "-Xlinker", f"-rpath={folder}"]
        return flags
