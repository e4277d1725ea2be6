# Shows the result of a scan to Python's collector, for one collection, and frees what that finds.
#
# A node that may be garbage gets a Shadow: a Python object that reports what the native one holds.
# Its wrapper is tracked, and so is each unshared wrapper with state. Python's collector then sees
# the whole cycle, and runs weak-reference callbacks and finalizers as it always does.
#
# The scan holds a reference to each of these, which the object reports as its own while the scan's
# findings about it stand. Once they do not, as after a finalizer has stored it somewhere, that
# reference looks like one from outside, and keeps just what it leads to until the next collection.
# They are checked before finalizers too: other threads and other `gc.callbacks` run after the scan.

ctypedef Snapshot* (*SnapshotMaker)() except +

cdef SnapshotMaker new_snapshot
cdef Scan* scan = NULL
cdef vector[void*] held_wrappers

# The collector traverses garbage once more after the finalizers, and twice if they have revived it.
cdef enum ShadowStage:
    UNCHECKED
    CHECKED
    FINALIZED


@cython.final
cdef class Shadow:
    cdef Node* node  # NULL once the collection is over
    cdef ShadowStage stage
    cdef bint stands, is_garbage
    cdef PyObject* withheld  # the payload, while the object has None in its place
    cdef object unused  # makes this a class that the collector tracks


cdef inline uint32_t references_of_scan(Node* node) noexcept:
    """Its wrapper is not parked, and so has one."""
    return (node.wrapper != NULL) + (node.payload != NULL)


cdef bint still_stands(Node* node) noexcept:
    if node.wrapper != NULL and node.wrapper.handle != node.object:
        return False
    cdef uint32_t own = references_of_scan(node)
    if own != 0 and StrongCount(node.object) != node.holders + own:
        return False
    return scan.IsUnchanged(node[0], own)


cdef void withhold_payload(Shadow shadow) noexcept:
    """The collector is about to clear it, and a thread of an object in the cycle might call it."""
    cdef Node* node = shadow.node
    # A tensor must keep its memory, and its owner only loses its attributes.
    if shadow.withheld == NULL and node.payload != NULL and node.type_index != kTVMFFITensor:
        shadow.withheld, node.payload[0] = node.payload[0], Py_NewRef(Py_None)


cdef void restore_payload(Shadow shadow) noexcept:
    if shadow.withheld != NULL:
        shadow.node.payload[0] = shadow.withheld
        shadow.withheld = NULL
        Py_DECREF(Py_None)


cdef int traverse_shadow(PyObject* self, visitproc visit, void* context) noexcept:
    cdef Node* node = (<Shadow>self).node
    cdef ShadowStage stage = (<Shadow>self).stage
    cdef PyObject* target
    cdef uint32_t edge
    if node == NULL:
        return 0
    if stage != CHECKED:
        (<Shadow>self).stage = CHECKED
        (<Shadow>self).stands = still_stands(node)
    restore_payload(<Shadow>self)
    cdef int status = visit(self, context) if (<Shadow>self).stands else 0
    if status == 0 and node.wrapper != NULL:
        status = visit(<PyObject*>node.wrapper, context)
    if status == 0 and node.payload != NULL:
        status = visit(node.payload[0], context)
    for edge in range(node.first_edge, node.end_edge):
        target = scan.nodes[scan.edges[edge]].shadow
        if status == 0 and target != NULL:
            status = visit(target, context)
    if stage == FINALIZED:
        withhold_payload(<Shadow>self)
    return status


cdef int traverse_for_scan(Wrapper* wrapper, visitproc visit, void* context) noexcept:
    """What a wrapper that is IN_SCAN adds to its own references."""
    cdef TVMFFIObject* handle = LoadHandle(wrapper)
    if handle == NULL:
        return 0
    cdef Node* node = scan.Find(handle)
    if node != NULL:
        return visit(node.shadow, context) if node.shadow != NULL else 0
    return visit(<PyObject*>wrapper, context) if StrongCount(handle) == 1 else 0


cdef void finalize_shadow(PyObject* self) noexcept:
    if (<Shadow>self).node != NULL:
        (<Shadow>self).stage = FINALIZED
        scan.Refresh()


cdef int clear_shadow(PyObject* self) noexcept:
    (<Shadow>self).is_garbage = True
    return 0


(<PyTypeObject*>Shadow).tp_traverse = traverse_shadow
(<PyTypeObject*>Shadow).tp_finalize = finalize_shadow
(<PyTypeObject*>Shadow).tp_clear = clear_shadow


cdef bint hold_wrapper(Wrapper* wrapper) except -1:
    """False if it is dying. This only unparks an object that has a count, so it never waits."""
    held_wrappers.push_back(wrapper)
    if try_unpark(wrapper) if IsParked(wrapper) else TryIncRef(<PyObject*>wrapper):
        return True
    held_wrappers.pop_back()
    return False


cdef int show_wrapper(Wrapper* wrapper) except -1:
    if not hold_wrapper(wrapper):
        return 0
    wrapper.flags |= IN_SCAN
    track(wrapper)
    return 1


cdef int cast_shadow(Node* node) except -1:
    cdef Shadow shadow = Shadow.__new__(Shadow)
    if node.payload != NULL and not TryRetain(node.object):
        node.payload = NULL
        node.holders = UINT32_MAX
    if node.wrapper != NULL and not show_wrapper(node.wrapper):
        node.wrapper = NULL
        node.holders = UINT32_MAX
    shadow.node = node
    node.shadow = Py_NewRef(<PyObject*>shadow)
    return 0


cdef void count_references_to_shadows(bint add) noexcept:
    """One for each edge, and one for a wrapper."""
    cdef Node* node
    cdef size_t i
    cdef uint32_t _
    for i in range(scan.nodes.size()):
        node = &scan.nodes[i]
        for _ in range(node.found + (node.wrapper != NULL) if node.shadow != NULL else 0):
            if add:
                Py_INCREF(node.shadow)
            else:
                Py_DECREF(node.shadow)


cdef int cast_shadows(Place start, bint is_full) except -1:
    """Other threads must be stopped."""
    global scan
    cdef Node* node
    cdef size_t i
    scan = new Scan(new_snapshot(), refers_to_python)
    scan.Run(start, is_full)
    scan.Refresh()
    try:
        for i in range(scan.nodes.size()):
            node = &scan.nodes[i]
            if not node.is_dead_end:
                if not node.is_live:
                    cast_shadow(node)
            elif node.wrapper != NULL and node.wrapper.flags & MAY_CLOSE_CYCLE:
                # It has closed none. If that is why it was parked, it will now be freed.
                node.wrapper.flags &= ~MAY_CLOSE_CYCLE
                hold_wrapper(node.wrapper)
        for i in range(scan.unshared.size()):
            if scan.Find(scan.unshared[i].handle) == NULL:
                show_wrapper(scan.unshared[i])
    finally:
        count_references_to_shadows(True)
    return 0


cdef int take_apart(Node* node, list freed, list closers) except -1:
    """Cut what leads from a garbage object to Python. Nothing is released before the lists are."""
    if (<Shadow>node.shadow).withheld != NULL:
        freed.append(steal((<Shadow>node.shadow).withheld))
    if node.wrapper == NULL or node.wrapper.handle != node.object:
        return 0
    (closers if node.wrapper.flags & MAY_CLOSE_CYCLE else freed).append(hold(node.object))
    LockWrappers()
    untie(node.wrapper, node.object)
    node.wrapper.handle = NULL
    UnlockWrappers()
    TVMFFIObjectDecRef(node.object)
    return 0


cdef void end_shadow(Shadow shadow) noexcept:
    if shadow.is_garbage:
        withhold_payload(shadow)
    else:
        restore_payload(shadow)
    shadow.node = NULL


cdef int remove_shadows() except -1:
    global scan
    cdef Scan* finished = scan
    cdef vector[void*] held
    cdef Wrapper* wrapper
    cdef Node* node
    cdef size_t i
    cdef list freed = [], closers = []
    StopOtherThreads()
    held.swap(held_wrappers)
    for i in range(held.size()):
        wrapper = <Wrapper*>held[i]
        wrapper.flags &= ~IN_SCAN
        if wrapper.flags & TIED:
            untrack(wrapper)
    for i in range(scan.nodes.size()):
        if scan.nodes[i].shadow != NULL:
            end_shadow(<Shadow>scan.nodes[i].shadow)
    count_references_to_shadows(False)
    scan = NULL
    ResumeOtherThreads()
    try:
        for i in range(finished.nodes.size()):
            node = &finished.nodes[i]
            if node.shadow != NULL and (<Shadow>node.shadow).is_garbage:
                take_apart(node, freed, closers)
    finally:
        for i in range(finished.nodes.size()):
            node = &finished.nodes[i]
            if node.shadow != NULL and node.payload != NULL:
                TVMFFIObjectDecRef(node.object)
            Py_XDECREF(node.shadow)
        for i in range(held.size()):
            Py_DECREF(<PyObject*>held[i])
        del finished
    freed.clear()
    while closers:
        open_cycle(closers.pop())
    return 0


cdef int open_cycle(StrongRef closer) except -1:
    """Undo what Python stored in a garbage object, if native references still hold it."""
    cdef TVMFFIAny container, result
    cdef TVMFFIObject* handle = closer.handle
    if StrongCount(handle) == 1:
        return 0
    if handle.type_index == kTVMFFIList or handle.type_index == kTVMFFIDict:
        clear = builtin_function(key_of(handle.type_index) + "Clear")
        SetObject(&container, handle)
        return call_builtin(clear.tie.handle, &container, 1, &result)
    for info in _lookup_type_info(handle.type_index).lineage:
        for field in info.fields:
            empty_field(field, handle)
    return 0
