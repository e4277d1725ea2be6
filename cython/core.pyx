# cython: language_level=3, auto_pickle=False, annotation_typing=False, cdivision=True
# cython: freethreading_compatible=True, optimize.unpack_method_calls=False
# cython: embedsignature.format=clinic
"""The binding: wrappers for native objects, and calls in both directions."""

# A `cdef class` with ordinary methods needs `binding(False)`: Cython's own function objects take
# whatever they are given for `self`.

include "prelude.pxi"

include "tying.pxi"
include "object.pxi"
include "errors.pxi"

include "dtype.pxi"
include "device.pxi"
include "frameworks.pxi"
include "frame.pxi"
include "tensor_import.pxi"
include "streams.pxi"
include "tensor.pxi"

include "routes.pxi"
include "pack.pxi"
include "pack_containers.pxi"
include "unpack.pxi"

include "signature.pxi"
include "call.pxi"
include "function.pxi"
include "callback.pxi"
include "library.pxi"
include "containers.pxi"

include "field.pxi"
include "method.pxi"
include "override.pxi"
include "classes.pxi"
include "define.pxi"
include "collector.pxi"

include "startup.pxi"
