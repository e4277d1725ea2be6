# Frees cycles that pass through native objects.
#
# Before a full collection, survey.h finds the objects that native code cannot reach from outside.
# Each that leads to Python gets a Shadow, a Python object that reports what the native one holds,
# and its wrapper is tracked. Python's collector then sees the whole cycle, and runs weak-reference
# callbacks and finalizers as it always does. The shadows that it clears are garbage, and their
# objects are taken apart when the collection is over.
#
# A finalizer can change the native graph. If one has, the shadows report nothing more, which keeps
# all that they lead to until the next collection.

cdef Survey* survey = NULL
cdef bint survey_holds = False
cdef vector[void*] shadows  # by node; NULL for a node that needs none
cdef ForEachOwned for_each_owned
cdef size_t collections_to_skip = 0


@cython.final
cdef class Shadow:
    cdef size_t node
    cdef bint is_garbage
    cdef object unused  # makes this a class that the collector tracks


cdef bint is_trusted(PyObject* shadow) noexcept:
    global survey_holds, graph_touched
    if survey == NULL or (<Shadow>shadow).node >= shadows.size() or (
            shadows[(<Shadow>shadow).node] != shadow):
        return False
    if survey_holds and graph_touched:
        survey_holds = survey.Holds(for_each_owned)
        graph_touched = False
    return survey_holds


cdef int traverse_shadow(PyObject* self, visitproc visit, void* context) noexcept:
    cdef size_t i
    cdef PyObject* target
    if not is_trusted(self):
        return 0
    cdef Node* node = &survey.nodes[(<Shadow>self).node]
    # The references to itself and to the wrapper are the survey's.
    cdef int status = visit(self, context)
    if status == 0 and node.wrapper != NULL:
        status = visit(<PyObject*>node.wrapper, context)
    for i in range(node.first_edge, node.end_edge):
        target = survey.edges[i].value
        if target == NULL:
            target = <PyObject*>shadows[survey.edges[i].node]
        if status == 0 and target != NULL:
            status = visit(target, context)
    return status


cdef int clear_shadow(PyObject* self) noexcept:
    (<Shadow>self).is_garbage = True
    return 0


(<PyTypeObject*>Shadow).tp_traverse = traverse_shadow
(<PyTypeObject*>Shadow).tp_clear = clear_shadow


cdef bint may_own_objects(TVMFFIObject* handle) noexcept:
    cdef void* info = type_infos.Get(handle.type_index)
    if handle.type_index >= kTVMFFIDynObjectBegin:
        return info != NULL and (<TypeInfo>info).may_own_objects
    return is_container(handle.type_index) or handle.type_index in (
        kTVMFFIFunction, kTVMFFIOpaquePyObject)


cdef int gather_seeds() except -1:
    """Each seed holds a reference to its wrapper, so none of them is parked."""
    cdef Wrapper* wrapper
    cdef TVMFFIObject* handle
    cdef Seed seed
    cdef size_t i
    cdef vector[Wrapper*] tied = WrappersByAddress()
    for i in range(tied.size()):
        wrapper = tied[i]
        handle = wrapper.handle if wrapper.parked == NULL else wrapper.parked
        seed.wrapper, seed.python_fields = wrapper, python_fields(handle)
        seed.has_state = seed.python_fields != 0 or has_state(wrapper, handle)
        if not seed.has_state and not may_own_objects(handle):
            continue
        survey.seeds.push_back(seed)
        # A count of zero belongs to a deleter that is still on its way.
        if wrapper.parked != NULL and StrongCount(handle) != 0:
            unpark(wrapper)
        elif wrapper.parked != NULL or not TryIncRef(<PyObject*>wrapper):
            survey.seeds.pop_back()
    return 0


cdef void count_edges(bint add) noexcept:
    cdef size_t i
    cdef PyObject* shadow
    for i in range(survey.edges.size()):
        if survey.edges[i].value != NULL:
            continue
        shadow = <PyObject*>shadows[survey.edges[i].node]
        if shadow != NULL and add:
            Py_INCREF(shadow)
        elif shadow != NULL:
            Py_DECREF(shadow)


cdef int cast_shadows() except -1:
    cdef Shadow shadow
    cdef Node* node
    cdef size_t i
    shadows.assign(survey.nodes.size(), NULL)
    try:
        for i in range(survey.nodes.size()):
            node = &survey.nodes[i]
            if not node.leads_to_python or not node.IsEnclosed():
                continue
            shadow = Shadow.__new__(Shadow)
            shadow.node = i
            shadows[i] = Py_NewRef(<PyObject*>shadow)
            if node.wrapper != NULL:
                node.wrapper.shadow = Py_NewRef(<PyObject*>shadow)
                node.wrapper.flags |= HAS_SHADOW
                track(node.wrapper)
    finally:
        count_edges(True)
    return 0


cdef int begin_survey() except -1:
    global survey, survey_holds, graph_touched
    survey = new Survey()
    StopOtherThreads()
    try:
        gather_seeds()
        if survey.Run(for_each_owned):
            cast_shadows()
            survey_holds, graph_touched = True, False
    finally:
        ResumeOtherThreads()
    return 0


cdef int take_apart(Node* node, list freed) except -1:
    """Cut what leads out of a garbage object. Nothing is released until `freed` is dropped."""
    cdef TypeField field
    cdef TypeInfo info
    cdef size_t i
    for i in range(node.first_edge, node.end_edge):
        if survey.edges[i].payload != NULL:
            freed.append(steal(survey.edges[i].payload[0]))
            survey.edges[i].payload[0] = Py_NewRef(Py_None)
    if node.wrapper == NULL:
        return 0
    if python_fields(node.object) != 0:
        for info in (<TypeInfo>type_infos.Get(node.object.type_index)).lineage:
            for field in info.own_fields:
                take_field(field, <char*>node.object + field.info.offset, freed)
    LockWrappers()
    untie(node.wrapper, node.object)
    node.wrapper.handle = NULL
    UnlockWrappers()
    freed.append(hold(node.object))
    return 0


cdef Layout hold(TVMFFIObject* handle):
    cdef Layout holder = Layout.__new__(Layout)
    holder.handle = handle
    return holder


cdef int take_field(TypeField field, char* address, list freed) except -1:
    cdef TVMFFIAny value
    SetValue(&value, kTVMFFINone, 0)
    if field.coerce is not None and (field.storage == kInAny or field.storage == kInHandle):
        swap_into_host_field(field, address, &value)
    if value.type_index >= kTVMFFIObject:
        freed.append(hold(value.v_obj))
    return 0


cdef int end_survey() except -1:
    global survey, survey_holds, collections_to_skip
    cdef Survey* finished = survey
    cdef Wrapper* wrapper
    cdef size_t i
    cdef list freed = []
    survey_holds = False
    try:
        for i in range(shadows.size()):
            if shadows[i] != NULL and (<Shadow>shadows[i]).is_garbage:
                take_apart(&survey.nodes[i], freed)
    finally:
        StopOtherThreads()
        if not shadows.empty():
            count_edges(False)
        for i in range(shadows.size()):
            wrapper = survey.nodes[i].wrapper
            if wrapper != NULL and wrapper.flags & HAS_SHADOW:
                wrapper.flags &= ~HAS_SHADOW
                Py_DECREF(<PyObject*>shadows[i])
                if wrapper.flags & TIED:
                    note_tied(wrapper)
            Py_XDECREF(<PyObject*>shadows[i])
        ResumeOtherThreads()
        collections_to_skip = 10 + survey.nodes.size() // 1000
        survey = NULL
        shadows.clear()
        shadows.shrink_to_fit()
        for i in range(finished.seeds.size()):
            Py_DECREF(<PyObject*>finished.seeds[i].wrapper)
        del finished
    return 0


# Under these collectors, only gc.collect() calls itself a collection of the oldest generation.
cdef bint HAS_NO_AUTOMATIC_FULL_COLLECTION = FREE_THREADED or PY_VERSION_HEX >= 0x030E0000


def _around_collection(phase, info):
    """The binding's entry in gc.callbacks."""
    global collections_to_skip
    if survey != NULL:
        end_survey()
    if phase != "start":
        return
    RunAnyChores()
    if info["generation"] == 2 or HAS_NO_AUTOMATIC_FULL_COLLECTION and collections_to_skip == 0:
        begin_survey()
    elif collections_to_skip > 0:
        collections_to_skip -= 1


cdef void track_unshared_wrappers() noexcept:
    """The interpreter's last collections call no callbacks."""
    cdef Wrapper* wrapper
    cdef size_t slot
    StopOtherThreads()
    for slot in range(wrappers.capacity()):
        wrapper = <Wrapper*>wrappers.ValueAt(slot)
        if (wrapper != NULL and wrapper.handle != NULL and StrongCount(wrapper.handle) == 1
                and Py_REFCNT(<PyObject*>wrapper) > 0):
            track(wrapper)
    ResumeOtherThreads()
