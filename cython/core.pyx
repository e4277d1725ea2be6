# cython: language_level=3, auto_pickle=False, annotation_typing=False, cdivision=True
# cython: freethreading_compatible=True, optimize.unpack_method_calls=False
# cython: embedsignature.format=clinic
"""The binding: wrappers for native objects, and calls in both directions."""

# A `cdef class` with ordinary methods needs `binding(False)`: Cython's own function objects take
# whatever they are given for `self`.

# Each folder uses those above it. upward.txt lists the names that are used from above.
include "base/prelude.pxi"
include "base/constants.pxi"
include "base/builtins.pxi"
include "base/hooks.pxi"

include "lifetime/tying.pxi"
include "lifetime/object.pxi"
include "lifetime/errors.pxi"

include "convert/dtype.pxi"
include "convert/device.pxi"
include "convert/frame.pxi"
include "convert/tensors/frameworks.pxi"
include "convert/tensors/importing.pxi"
include "convert/tensors/streams.pxi"
include "convert/tensors/allocator.pxi"
include "convert/tensors/numpy.pxi"
include "convert/tensors/torch_direct.pxi"
include "convert/tensors/torch.pxi"
include "convert/tensors/cupy.pxi"
include "convert/tensors/jax.pxi"
include "convert/tensors/tensor.pxi"
include "convert/routes.pxi"
include "convert/pack.pxi"
include "convert/pack_containers.pxi"
include "convert/enums.pxi"
include "convert/standard.pxi"
include "convert/unpack.pxi"

include "calls/signature.pxi"
include "calls/misfit.pxi"
include "calls/tracked.pxi"
include "calls/call.pxi"
include "calls/kernel.pxi"
include "calls/function.pxi"
include "calls/callback.pxi"

include "ops/ops.pxi"

include "classes/module.pxi"
include "classes/editing.pxi"
include "classes/containers.pxi"
include "classes/container_edits.pxi"
include "classes/field.pxi"
include "classes/method.pxi"
include "classes/override.pxi"
include "classes/types.pxi"
include "classes/members.pxi"
include "classes/define.pxi"

include "collector/shadows.pxi"
include "collector/collector.pxi"

include "startup.pxi"
