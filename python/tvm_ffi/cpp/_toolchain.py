"""Finds the compilers and the GPU toolkit, and says which flags each of them needs."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

# A command's words. Paths stay Path objects until it runs, as nvcc needs some of them disguised.
Words = list[str | Path]

# What compilers read from the environment that changes their output.
_SEARCH_VARIABLES = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH"),
    "NVCC_CCBIN",
)
_GPU_FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "HIPCC_COMPILE_FLAGS_APPEND")
_LAUNCHERS = ("ccache", "sccache", "distcc", "icecc")
_CPU_FACT = re.compile(
    r"^(?:vendor_id|cpu family|model|flags|Features|CPU \w+)\s*:.*", re.MULTILINE
)


class MissingToolError(RuntimeError):
    """A compiler is not installed, or not where the environment says."""


class MissingToolkitError(MissingToolError):
    """Likewise for the GPU toolkit."""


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

    def under_nvcc(self, nvcc_flags: Sequence[str]) -> tuple[Words, bool]:
        """Return the flags that have nvcc use CXX, and whether its host compiler is then gcc."""
        chosen = f"{[*nvcc_options(), *nvcc_flags]} {os.getenv('NVCC_CCBIN', '')}"
        flags: Words = []
        for option in host_options("c++"):
            if option.startswith("-std="):
                flags += [] if "-std" in chosen else [option.replace("gnu++", "c++")]
            elif not option.startswith("-Wl,"):
                flags += ["-Xcompiler", shlex.quote(option).replace(",", r"\,")]
        is_chosen = os.getenv("NVCC_CCBIN") or re.search("-ccbin|--compiler-bindir", chosen)
        if is_chosen or not os.getenv("CXX", "").strip():
            return flags, "clang" not in chosen
        program = next(word for word in self.command if os.path.basename(word) not in _LAUNCHERS)
        return [*flags, "-ccbin", program], self.is_gcc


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
    # The file alone would not do: it may be a wrapper, such as ccache. Nor would the version: a
    # script may add flags. The file's time is left out, as it differs between like machines.
    version = _ask((program, *options, "--version"), f"{stat.st_size}:{stat.st_ctime_ns}")
    with open(program, "rb") as file:
        start = hashlib.sha256(file.read(65536)).hexdigest()
    environment = [os.getenv(name) for name in _SEARCH_VARIABLES]
    return Compiler([program, *options], version, repr([stat.st_size, start, version, environment]))


def _host_words(language: str) -> tuple[str, list[str]]:
    variable, default = ("CC", "cc") if language == "c" else ("CXX", "c++")
    value = os.getenv(variable, "").strip() or default
    return variable, [value] if os.path.isfile(value) else shlex.split(value)


def host_options(language: str) -> list[str]:
    """Return the flags that CC or CXX has after the compiler, which need not be installed."""
    words = _host_words(language)[1]
    return next((words[i:] for i, word in enumerate(words) if word.startswith(("-", "@"))), [])


def nvcc_options() -> list[str]:
    """Return the flags that a GPU compiler takes from the environment."""
    return [word for name in _GPU_FLAG_VARIABLES for word in os.getenv(name, "").split()]


def host_compiler(language: str) -> Compiler:
    """Return the compiler for "c" or "c++"."""
    variable, (name, *options) = _host_words(language)
    program = shutil.which(name)
    if program is None:
        raise MissingToolError(
            f"Cannot find the {language.upper()} compiler {name!r}. Install gcc or clang "
            f"(Debian: `apt install g++`), or set {variable} to the compiler."
        )
    return _identify(os.path.abspath(program), *options)


@functools.cache
def _this_cpu() -> list[str]:
    return sorted(set(_CPU_FACT.findall(Path("/proc/cpuinfo").read_text())))


def machine_for(flags: Sequence[str]) -> list[str]:
    """Return as much about this machine as code compiled with `flags` depends on."""
    facts = [os.uname().machine]
    text = " ".join(flags)
    if re.search(r"-m(arch|cpu|tune)=native|-xHost", text):
        facts += _this_cpu()
    if re.search(r"-(arch|gpu-architecture)[= ]native", text):
        facts += _installed_gpus("hip" if "offload-arch" in text else "cuda")
    return facts


def explain_load_failure(message: str) -> str | None:
    """Say how to mend a load that failed for a compiler newer than this process's C++ library."""
    old = re.search(r"(\S*libstdc\+\+\S*): version .(GLIBCXX|CXXABI)_\S+ not found", message)
    return old and (
        f"The compiler is newer than the C++ library that this process has loaded, {old[1]}. "
        "Update that library; or start Python with LD_PRELOAD set to what "
        "`c++ -print-file-name=libstdc++.so.6` prints; or set CXX to an older compiler."
    )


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


def _installed_gpus(backend: str) -> list[str]:
    if backend == "cuda":
        query = ("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader")
        return re.findall(r"^\d+\.\d+", _ask(query), re.MULTILINE)
    try:
        folder = str(_find_home(_VENDORS[backend]) / "bin")
    except MissingToolkitError:
        folder = ""
    # The enumerator lists the CPU as gfx000.
    names = _ask((os.path.join(folder, "rocm_agent_enumerator"),)).split()
    return [name for name in names if name != "gfx000"]


class Gpus(NamedTuple):
    """The architectures to compile for: those listed in the environment, or those installed."""

    names: tuple[str, ...] = ()
    are_listed: bool = False

    @classmethod
    def wanted(cls, backend: str | None, flags: Sequence[str]) -> Gpus:
        """Architectures in `flags` replace all others."""
        if backend is None or any(map(_NAMES_ARCHITECTURE.match, flags)):
            return cls()
        listed = os.getenv(_VENDORS[backend].arch_variable, "").replace(";", " ").split()
        return cls(tuple(dict.fromkeys(listed or _installed_gpus(backend))), bool(listed))

    def can_use(self, built_for: Sequence[str]) -> bool:
        """Whether code for those architectures is what is wanted."""
        if self.are_listed:
            return set(self.names) == set(built_for)
        return set(self.names) <= {re.sub(r"(?<=\.\d)\D.*|:.*", "", name) for name in built_for}


def _cuda_flags(capabilities: Sequence[str]) -> list[str]:
    if not capabilities:
        raise RuntimeError(
            "nvidia-smi reports no GPU to compile for. Install the NVIDIA driver, or set "
            'TVM_FFI_CUDA_ARCH_LIST to the compute capabilities, such as "8.9 9.0a".'
        )
    flags = []
    for capability in capabilities:
        parts = re.fullmatch(r"(\d+)\.(\d[af]?)(\+PTX)?", capability)
        if parts is None:
            raise ValueError(
                f'TVM_FFI_CUDA_ARCH_LIST has {capability!r}; write major.minor, as in "8.9 9.0a"'
            )
        number = parts[1] + parts[2]
        kinds = ("sm", "compute") if parts[3] else ("sm",)
        flags += [f"-gencode=arch=compute_{number},code={kind}_{number}" for kind in kinds]
    return flags


def _rocm_flags(names: Sequence[str]) -> list[str]:
    if not names:
        raise RuntimeError(
            "rocm_agent_enumerator reports no GPU to compile for. Install the AMD driver, or set "
            'TVM_FFI_ROCM_ARCH_LIST to the architectures, such as "gfx90a gfx942".'
        )
    return [f"--offload-arch={name}" for name in names]


class _Vendor(NamedTuple):
    product: str
    compiler: str
    variables: tuple[str, str]
    default_home: str
    runtime: str
    header: str
    # Where wheels put the toolkit, under a folder of sys.path.
    wheel_home: str

    @property
    def arch_variable(self) -> str:
        return f"TVM_FFI_{self.product.upper()}_ARCH_LIST"


_VENDORS = {
    "cuda": _Vendor(
        "CUDA",
        "nvcc",
        ("CUDA_HOME", "CUDA_PATH"),
        "/usr/local/cuda",
        "cudart",
        "cuda_runtime.h",
        "nvidia/cu[0-9]*",
    ),
    "hip": _Vendor(
        "ROCm",
        "hipcc",
        ("ROCM_HOME", "ROCM_PATH"),
        "/opt/rocm",
        "amdhip64",
        "hip/hip_runtime.h",
        "_rocm_sdk_devel",
    ),
}
_NAMES_ARCHITECTURE = re.compile(r"--?(gencode|generate-code|arch|gpu-architecture|offload-arch)\b")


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
    for folder in sys.path:
        homes += sorted(Path(folder).absolute().glob(vendor.wheel_home), reverse=True)
    for home in homes:
        if (home / "bin" / vendor.compiler).exists():
            return home
    raise MissingToolkitError(
        f"Cannot find {vendor.compiler}. Install the {vendor.product} toolkit and put it on PATH, "
        f"or set {vendor.variables[0]} to its folder."
    )


def _runtime_library(home: Path, vendor: _Vendor) -> Path | None:
    # Those of the vendor's installer and of wheels, of Debian, and of conda.
    folders = ("lib64", "lib", f"lib/{sysconfig.get_config_var('MULTIARCH')}", "targets/*/lib")
    # Toolkits from wheels have only the versioned name, which `-l` would not find.
    patterns = (f"{folder}/lib{vendor.runtime}.so*" for folder in folders)
    return next((path for pattern in patterns for path in sorted(home.glob(pattern))), None)


class Toolkit:
    """An installation of CUDA or ROCm."""

    def __init__(self, backend: str) -> None:
        self._is_cuda = backend == "cuda"
        self._vendor = _VENDORS[backend]
        self.home = _find_home(self._vendor)

    def compiler(self) -> Compiler:
        """Return nvcc or hipcc."""
        return _identify(str(self.home / "bin" / self._vendor.compiler))

    def identity(self) -> str:
        """Return what tells it from others. Libraries look for the runtime in its home."""
        return f"{self.home} {self.compiler().identity}"

    def device_flags(self, gpus: Gpus, extra: list[str]) -> Words:
        """Return the flags of a GPU source; architectures in `extra` replace the default ones."""
        flags: Words = (
            ["-Xcompiler", "-fPIC", "-x", "cu"] if self._is_cuda else ["-fPIC", "-x", "hip"]
        )
        if not any(map(_NAMES_ARCHITECTURE.match, extra)):
            flags += (_cuda_flags if self._is_cuda else _rocm_flags)(gpus.names)
        return [*flags, *extra]

    def host_flags(self) -> Words:
        """Return the flags that let a C or C++ source call the runtime."""
        flags: Words = [] if self._is_cuda else ["-D__HIP_PLATFORM_AMD__=1"]
        folders = [self.home / "include", *self.home.glob("targets/*/include")]
        folder = next((f for f in folders if (f / self._vendor.header).exists()), folders[0])
        # With -isystem /usr/include would come before the C++ library's headers, which breaks them.
        return [*flags, "-idirafter" if self.home == Path("/usr") else "-isystem", folder]

    def link_flags(self) -> Words:
        """Return the flags that link the runtime, if the objects use it."""
        library = _runtime_library(self.home, self._vendor)
        runtime = library or f"-l{self._vendor.runtime}"
        flags: Words = ["-Wl,--push-state,--as-needed", runtime, "-Wl,--pop-state"]
        if library is not None:
            folder = library.parent
            flags += ["-L", folder, "-L", folder / "stubs", "-Xlinker", f"-rpath={folder}"]
        return flags
