"""Compiles CUDA device code to a cubin inside the process, through NVRTC and cuda-bindings."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any

_INSTALL = "install it with `pip install 'tether-ffi[cuda]'`"


def _binding(name: str) -> Any:
    try:
        return importlib.import_module(f"cuda.bindings.{name}")
    except ImportError as error:
        raise RuntimeError(f"nvrtc_compile needs cuda-bindings; {_INSTALL}") from error


def _call(function: Any, *args: object) -> Any:
    """Call a binding, which returns its status and then its result, if it has one."""
    status, *results = function(*args)
    if status != 0:
        raise RuntimeError(f"{function.__name__} failed with {status.name}")
    return results[0] if results else None


def _current_architecture() -> str:
    driver = _binding("driver")
    try:
        _call(driver.cuInit, 0)
        status, device = driver.cuCtxGetDevice()
        if status != 0:
            device = _call(driver.cuDeviceGet, 0)
        attributes = driver.CUdevice_attribute
        major, minor = (
            _call(driver.cuDeviceGetAttribute, attribute, device)
            for attribute in (
                attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
        )
    except (RuntimeError, OSError) as error:
        raise RuntimeError(
            "There is no GPU to compile for. Install the NVIDIA driver, or pass arch, such as "
            f'arch="sm_90". ({error})'
        ) from error
    return f"sm_{major}{minor}"


def _fetch(size_of: Any, read: Any, program: object) -> bytes:
    buffer = bytearray(_call(size_of, program))
    if buffer:
        _call(read, program, buffer)
    return bytes(buffer)


def nvrtc_compile(
    source: str,
    *,
    name: str = "kernel.cu",
    arch: str | None = None,
    extra_opts: Sequence[str] | None = None,
) -> bytes:
    """Compile `source` for `arch`, such as "sm_90", by default the current device's.

    Returns the cubin. Raises RuntimeError, with the compiler's log if it is the source's fault.
    """
    nvrtc = _binding("nvrtc")
    arch = arch or _current_architecture()
    extra = [extra_opts] if isinstance(extra_opts, str) else extra_opts or ()
    options = [word.encode() for word in (f"--gpu-architecture={arch}", "-default-device", *extra)]
    text = source.removeprefix("\ufeff").encode()
    try:
        program = _call(nvrtc.nvrtcCreateProgram, text, name.encode(), 0, [], [])
    except (RuntimeError, OSError) as error:
        raise RuntimeError(f"Cannot load NVRTC; {_INSTALL}. ({error})") from error
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if status != 0:
            log = _fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, program)
            message = log.rstrip(b"\0").decode(errors="replace")
            raise RuntimeError(f"Failed to compile {name} ({status.name}):\n{message}")
        cubin = _fetch(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN, program)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    if not cubin:
        raise RuntimeError(f'{arch} gives no cubin; name a real architecture, such as "sm_90"')
    return cubin
