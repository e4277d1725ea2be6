# Element types, and the other values that are a built-in type with a native meaning.

@cython.final
@cython.binding(False)
@cython.embedsignature(True)
cdef class DataType:
    """The parsed form of a dtype."""

    cdef DLDataType value

    def __cinit__(self, text=""):
        cdef bytes encoded = utf8(text)
        cdef TVMFFIByteArray view = view_of(encoded)
        check(TVMFFIDataTypeFromString(&view, &self.value))

    def __getattr__(self, name):
        if name in ("type_code", "bits", "lanes", "itemsize"):
            return getattr(dtype_of(self.value), name)
        raise AttributeError(f"a DataType has no attribute {name!r}")

    def __str__(self):
        return str(dtype_of(self.value))

    def __reduce__(self):
        return _create_cdtype_from_tuple, (
            DataType, self.value.code, self.value.bits, self.value.lanes)


def _create_cdtype_from_tuple(cls, code, bits, lanes):
    """Stored pickles name this function."""
    cdef DataType made = DataType()
    made.value = DLDataType(code, bits, lanes & 0xFFFF if -0x8000 <= lanes < 0 else lanes)
    return made


@cython.final
cdef class NumpyNames:
    """A dict from NumPy's dtypes to their names, made when a client asks for it."""

    cdef dict names

    def __get__(self, instance, owner):
        if self.names is None:
            self.names = numpy_dtype_names()
        return self.names


class dtype(str):
    """An element type, such as `dtype("float32")`. It compares and hashes as its text."""

    __module__ = "tvm_ffi._dtype"
    __slots__ = ("_tvm_ffi_dtype",)
    _NUMPY_DTYPE_TO_STR = NumpyNames()

    def __new__(cls, content):
        made = str.__new__(cls, content)
        made._tvm_ffi_dtype = DataType(made)
        return made

    def __repr__(self):
        return f"dtype({str.__repr__(self)})"

    def __reduce_ex__(self, protocol, /):
        return type(self), (str(self),), getattr(self, "__dict__", None)

    @property
    def type_code(self):
        """The DLPack code, as in DataTypeCode."""
        return parsed(self).code

    @property
    def bits(self):
        """The bits of one lane."""
        return parsed(self).bits

    @property
    def lanes(self):
        """The values in one element. Negative for a scalable vector."""
        return <int16_t>parsed(self).lanes

    @property
    def itemsize(self):
        """The bytes of one element, rounded up."""
        if self.lanes < 0:
            raise ValueError(f"the scalable vector {self} has no fixed size")
        return (self.bits * self.lanes + 7) // 8

    @property
    def is_bool(self):
        """Whether it is a boolean type."""
        return parsed(self).code == kDLBool

    @property
    def is_integer(self):
        """Whether it is a signed or unsigned integer type."""
        return parsed(self).code in (kDLInt, kDLUInt)

    @property
    def is_float(self):
        """Whether it is a real floating-point type of any width."""
        code = parsed(self).code
        return code == kDLFloat or code == kDLBfloat or kDLFloat8_e3m4 <= code <= kDLFloat4_e2m1fn

    @property
    def is_handle(self):
        """Whether it is an opaque handle."""
        return parsed(self).code == kDLOpaqueHandle

    def with_lanes(self, lanes):
        """The same type with another number of lanes."""
        return dtype.from_dlpack_data_type((self.type_code, self.bits, lanes))

    @staticmethod
    def from_dlpack_data_type(dltype_data_type):
        """The dtype for a `(code, bits, lanes)` tuple."""
        return dtype_of((<DataType>_create_cdtype_from_tuple(DataType, *dltype_data_type)).value)

    @staticmethod
    def is_dtype(arg):
        """Whether `arg` is a dtype."""
        return isinstance(arg, dtype)


cdef dict dtypes_by_value = {}
cdef enum:
    FIRST_CUSTOM_CODE = 129


cdef DLDataType parsed(object element_type) except *:
    cdef DataType value = element_type._tvm_ffi_dtype
    if value is None:
        raise TypeError("this dtype has no parsed form")
    return value.value


cdef object dtype_of(DLDataType value):
    cdef TVMFFIAny text
    key = value.code | <uint32_t>value.bits << 8 | <uint32_t>value.lanes << 16
    known = dtypes_by_value.get(key)
    if known is None:
        check(TVMFFIDataTypeToString(&value, &text))
        known = str.__new__(dtype, unpack_owned(&text, NULL))
        known._tvm_ffi_dtype = _create_cdtype_from_tuple(DataType, value.code, value.bits,
                                                         value.lanes)
        # A client can rename a custom type.
        if value.code < FIRST_CUSTOM_CODE and len(dtypes_by_value) < 1024:
            dtypes_by_value[key] = known
    return known


cdef object dtype_from_framework(object foreign, str name):
    """For a framework's dtype, which we would call `name`."""
    try:
        return dtype(name)
    except ValueError:
        raise ValueError(f"the dtype {foreign} has no DLPack equivalent") from None


class String(str):
    """A str that `convert` has seen. Native strings come back as plain `str`."""

    __slots__ = ()

    def __reduce_ex__(self, protocol, /):
        return str, (str.__str__(self[:]),)


class Bytes(bytes):
    """A bytes that `convert` has seen. Native bytes come back as plain `bytes`."""

    __slots__ = ()

    def __reduce_ex__(self, protocol, /):
        return bytes, (b"".join((self, b"")),)


class Shape(tuple):
    """A tuple of ints that is passed as a native Shape."""

    __module__ = "tvm_ffi._tensor"

    def __new__(cls, content):
        extents = []
        for extent in content:
            if not hasattr(extent, "__index__"):
                raise ValueError(f"a Shape holds ints, got {name_of_class(type(extent))}")
            extents.append(_operator.index(extent))
        return tuple.__new__(cls, extents)


cdef tuple tuple_of(const int64_t* numbers, size_t size):
    return tuple([numbers[i] for i in range(size)])
