"""Runs clang-tidy on the C, C++ and CUDA files that git knows, or on those named, on every core."""

import importlib.util
import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy

from native_build import CORE_FOLDERS, ROOT, write_unit

SCRATCH = ROOT / "build" / "tidy"
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
LANGUAGES = {
    ".c": ["-xc", "-std=gnu11"],
    ".cu": ["-xcuda", "-std=c++17", "--cuda-host-only", "-nocudalib", f"--cuda-path={CUDA}"],
}
# What a file's own build defines on the command line.
DEFINES = {"examples/orcjit/dot.c": ["UNROLL=4"], "tests/libs/library.c": ["VALUE=1", "REGISTERS"]}


def tracked(*patterns: str) -> list[Path]:
    listing = subprocess.check_output(["git", "ls-files", "-z", *patterns], cwd=ROOT, text=True)
    return [ROOT / name for name in listing.split("\0") if name]


def header_unit(name: str, headers: list[Path]) -> Path:
    unit = SCRATCH / f"{name}.cc"
    unit.write_text("".join(f'#include "{header}"\n' for header in headers))
    return unit


def everything() -> list[Path]:
    units = [write_unit(ROOT / "core/src" / name, SCRATCH) for name in CORE_FOLDERS]
    units.append(header_unit("public_headers", tracked("core/include/*.h")))
    units.append(header_unit("binding_headers", tracked("cython/*.h")))
    unbuildable = [] if importlib.util.find_spec("jaxlib") else [":!tests/ops/xla_caller.c"]
    return units + tracked("*.c", "*.cc", "*.cu", ":!core/src", *unbuildable)


def foreign_includes() -> list[Path]:
    folders = [Path(sysconfig.get_path("include")), Path(numpy.get_include())]
    for package in ("nanobind", "pybind11", "jaxlib"):
        if (spec := importlib.util.find_spec(package)) and spec.origin:
            folders.append(Path(spec.origin).with_name("include"))
    return [*folders, CUDA / "include", CUDA / "include/cccl", SCRATCH]


def check(source: Path) -> str:
    """Return what clang-tidy has against `source`."""
    name = os.path.relpath(source, ROOT)
    # Walking our headers is most of the cost, so their mere users see them as system headers.
    walks_headers = name.startswith(("build/", "core/", "tests/cpp/"))
    flags = [*LANGUAGES.get(source.suffix, ["-xc++", "-std=c++17"])]
    flags += ["-I" if walks_headers else "-isystem", "core/include"]
    flags += ["-Icore/src", "-Icython/cpp", "-Itests"]
    flags += [f"-isystem{folder}" for folder in foreign_includes()]
    flags += [f"-D{define}" for define in DEFINES.get(name, [])]
    command = ["clang-tidy", "--quiet", name, "--", *flags]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    return f"{name}:\n{done.stdout or done.stderr}" if done.returncode else ""


def main() -> int:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    # Clang's CUDA prelude includes this header of cuRAND, which nvcc does not come with.
    (SCRATCH / "curand_mtgp32_kernel.h").touch()
    sources = [Path(name).resolve() for name in sys.argv[1:]] or everything()
    jobs = int(os.environ.get("MAX_JOBS") or len(os.sched_getaffinity(0)))
    failed = 0
    with ThreadPoolExecutor(jobs) as pool:
        for findings in filter(None, pool.map(check, sources)):
            print(findings, flush=True)
            failed += 1
    print(f"clang-tidy: findings in {failed} of {len(sources)} units")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
