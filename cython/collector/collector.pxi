# Frees cycles that pass through native objects.
#
# Python's collector cannot be told that an object has an unseen owner, so it does not track tied
# wrappers. Before each collection, scan.h looks at the generations that are about to be collected,
# and shadows.pxi shows Python's collector what it may have. This file decides how much to scan.

cdef enum:
    # Scanning this many members takes a fraction of a millisecond, so it needs no thought.
    FEW_MEMBERS = 32768

# These collectors call only gc.collect() a collection of the oldest generation.
cdef bint HAS_NO_AUTOMATIC_FULL_COLLECTION = (
    FREE_THREADED or (3, 14) <= _sys.version_info[:3] < (3, 14, 5))
cdef size_t allocations_since_full_scan = 0
cdef Place wrappers_since_milestone = 0


@cython.final
cdef class Milestone:
    cdef Place place
    cdef object unused  # makes this a class that the collector tracks


cdef size_t milestone_offset = 0


cdef int note_fresh_wrapper() except -1:
    global wrappers_since_milestone, milestone_offset
    wrappers_since_milestone += 1
    if wrappers_since_milestone < kMilestoneSpacing:
        return 0
    wrappers_since_milestone = 0
    cdef Milestone milestone = Milestone.__new__(Milestone)
    milestone_offset = <char*>&milestone.place - <char*><void*>milestone
    Py_INCREF(<PyObject*>milestone)
    LockWrappers()
    roster.Add(&milestone.place, kMilestone)
    UnlockWrappers()
    return 0


cdef void drop_milestone(Place* place) noexcept:
    place[0] = 0
    Py_DECREF(<PyObject*>(<char*>place - milestone_offset))


roster.drop_milestone = drop_milestone


cdef Place end_of_frozen() except 0:
    """The place after the last milestone that `gc.get_objects()` leaves out."""
    cdef Place place = roster.size()
    for each in <list>_gc.get_objects():
        if type(each) is Milestone and 0 < (<Milestone>each).place < place:
            place = (<Milestone>each).place
    LockWrappers()
    place = min(place, roster.size())
    while place > 1 and roster.KindAt(place - 1) != kMilestone:
        place -= 1
    UnlockWrappers()
    return place


cdef bint is_full_scan_due(int generation) except -1:
    """The old members do not count towards Python's own thresholds, so they have one here."""
    global allocations_since_full_scan
    cdef size_t fresh = max(0, _gc.get_count()[0])
    allocations_since_full_scan += fresh
    if HAS_NO_AUTOMATIC_FULL_COLLECTION:
        return generation == 2 or allocations_since_full_scan > wrappers.size() + FEW_MEMBERS
    if generation != 2:
        return False
    # A callback is not told who asked for the collection, but this holds whenever nobody did.
    young, _, old = _gc.get_threshold()
    may_be_automatic = _gc.isenabled() and 0 < young < fresh and old < _gc.get_count()[2]
    return not may_be_automatic or allocations_since_full_scan + FEW_MEMBERS > wrappers.size()


cdef int start_collection(int generation) except -1:
    global allocations_since_full_scan
    cdef bint is_full = is_full_scan_due(generation)
    cdef Place start = 1 if is_full else roster.young if generation == 0 else roster.middle
    if is_full:
        allocations_since_full_scan = 0
    if start >= roster.size():
        return 0
    if roster.size() - start > FEW_MEMBERS:
        start = max(start, end_of_frozen())
    StopOtherThreads()
    try:
        start = min(start, roster.size())
        roster.CloseGaps(start)
        roster.young = roster.size()
        if is_full or generation != 0:
            roster.middle = roster.young
        cast_shadows(start, is_full)
    finally:
        ResumeOtherThreads()
    return 0


def _around_collection(phase, info):
    """The binding's entry in gc.callbacks."""
    if scan != NULL:
        remove_shadows()
    if phase == "start":
        RunAnyChores()
        ReleaseAllExpired()
        start_collection(info["generation"])


cdef void track_unshared_wrappers() noexcept:
    """The interpreter's last collections call no callbacks."""
    cdef Wrapper* wrapper
    cdef size_t slot
    StopOtherThreads()
    for slot in range(wrappers.capacity()):
        wrapper = <Wrapper*>wrappers.ValueAt(slot)
        if (wrapper != NULL and not IsParked(wrapper) and StrongCount(wrapper.handle) == 1
                and Py_REFCNT(<PyObject*>wrapper) > 0):
            track(wrapper)
    ResumeOtherThreads()
