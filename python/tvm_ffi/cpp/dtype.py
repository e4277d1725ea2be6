"""The C++ spelling of data types, for generating source text."""

from __future__ import annotations

from ._toolchain import choose_backend

_PORTABLE = {
    **{f"{kind}{bits}": f"{kind}{bits}_t" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    "float16": "__half",
    "float32": "float",
    "float64": "double",
    "bool": "bool",
}
_EITHER_VENDOR = {
    "bfloat16": "bfloat16",
    "float8_e4m3fn": "fp8_e4m3",
    "float8_e5m2": "fp8_e5m2",
    "float4_e2m1": "fp4_e2m1",
    "float4_e2m1fn": "fp4_e2m1",
    "float4_e2m1fnx2": "fp4x2_e2m1",
    "float4_e2m1fn_x2": "fp4x2_e2m1",
}
_VENDORS = {
    "cuda": ("__nv_", {"float8_e8m0fnu": "fp8_e8m0"}),
    "hip": ("__hip_", {"float8_e4m3fnuz": "fp8_e4m3_fnuz", "float8_e5m2fnuz": "fp8_e5m2_fnuz"}),
}


def to_cpp_dtype(dtype_str: object) -> str:
    """Return the C++ type of a dtype, such as "float32", `torch.bfloat16` or an array's `dtype`.

    Types that only a GPU toolkit defines are named as the JIT's default backend names them.
    """
    # NumPy's scalar classes, such as np.float32, stand for their dtype.
    text = dtype_str.__name__ if isinstance(dtype_str, type) else str(dtype_str)
    name = text.removeprefix("torch.")
    if name in _PORTABLE:
        return _PORTABLE[name]
    backend = choose_backend(None)
    prefix, own = _VENDORS[backend]
    suffix = _EITHER_VENDOR.get(name) or own.get(name)
    if suffix is None:
        raise ValueError(f"The dtype {name!r} has no C++ type in the {backend} backend")
    return prefix + suffix
