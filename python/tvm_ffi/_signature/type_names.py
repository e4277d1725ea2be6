"""The one table of what C++ calls the types, by the origin that a schema has for each."""

SPELLINGS = {
    "Any": ("ffi.OpaquePyObject",),
    "int": ("int", "ffi.BigInt"),
    "str": ("ffi.String", "ffi.SmallStr", "std::string", "const char*"),
    "bytes": ("ffi.Bytes", "ffi.SmallBytes", "TVMFFIByteArray*"),
    "complex": ("ffi.Complex",),
    "timedelta": ("ffi.Duration",),
    "datetime": ("ffi.TimePoint",),
    "dtype": ("DataType",),
    "Tensor": ("ffi.Tensor", "DLTensor*"),
    "ctypes.c_void_p": ("void*",),
    "Object": ("ffi.Object",),
    "Array": ("ffi.Array", "std::vector", "std::array"),
    "Set": ("std::set",),
    "List": ("ffi.List", "list"),
    "Map": ("ffi.Map", "std::map", "std::unordered_map"),
    "Dict": ("ffi.Dict", "dict"),
    "tuple": ("Tuple", "std::tuple"),
    "Optional": ("std::optional",),
    # An Expected is a value or an error, and the error is returned rather than raised.
    "Union": ("Variant", "std::variant", "Expected"),
    "Callable": ("ffi.Function", "std::function"),
}
ORIGINS = {name: origin for origin, names in SPELLINGS.items() for name in names}
