# Python's side of the standard C++ values and exceptions that the ABI has no place for.

cdef extern from *:
    """
    struct TetherComplex { TVMFFIObject header; double real, imag; };
    struct TetherTime { TVMFFIObject header; int64_t seconds, nanoseconds; };
    """
    # The layouts of details/boxed.h.
    ctypedef struct ComplexBox "TetherComplex":
        double real, imag
    ctypedef struct TimeBox "TetherTime":
        int64_t seconds, nanoseconds


cdef int32_t complex_index = find_type_index("ffi.Complex")
cdef int32_t duration_index = find_type_index("ffi.Duration")
cdef int32_t time_point_index = find_type_index("ffi.TimePoint")
# The core's types come first, so from here on every object simply has a wrapper.
cdef int32_t first_wrapped_index = 1 + max(
    complex_index, duration_index, time_point_index, enum_value_type)


cdef object unbox_or_wrap(TVMFFIObject* handle):
    cdef TimeBox* time = <TimeBox*>handle
    if handle.type_index == enum_value_type:
        return unpack_enum(handle)
    if handle.type_index == complex_index:
        return complex((<ComplexBox*>handle).real, (<ComplexBox*>handle).imag)
    if handle.type_index == duration_index:
        return _import_module("datetime").timedelta(0, time.seconds, time.nanoseconds // 1000)
    if handle.type_index == time_point_index:
        moment = _import_module("datetime").datetime.fromtimestamp(time.seconds)
        return moment.replace(microsecond=time.nanoseconds // 1000)
    return wrap(handle)


class StdValueError(ValueError, RuntimeError):
    """A std::domain_error, std::length_error or std::range_error."""


class StdOverflowError(OverflowError, RuntimeError):
    """A std::overflow_error."""


_register_error("StdValueError", StdValueError)
_register_error("StdOverflowError", StdOverflowError)
