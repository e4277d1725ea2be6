# The binding's own C++ headers, where each of these is described.
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from capi cimport *
from pyapi cimport PyFrameObject, PyTypeObject, visitproc


# These need the GIL.
ctypedef int (*Body)(void*, const TVMFFIAny*, int32_t, TVMFFIAny*) noexcept
ctypedef void (*Task)(void*) noexcept

cdef extern from "interpreter.h":
    const bint FREE_THREADED "TETHER_FREE_THREADED"
    PyFrameObject* binding_frame
    bint likely "TETHER_LIKELY"(bint) nogil
    int lowest_bit "__builtin_ctz"(unsigned int)
    int lowest_wide_bit "__builtin_ctzll"(uint64_t)
    bint unlikely "TETHER_UNLIKELY"(bint) nogil

cdef extern from "interpreter.h" namespace "tether":
    bint IsMainInterpreter()
    void KeepCommonInts()
    PyObject* NewInt(int64_t)
    PyObject* CallObject(PyObject*, PyObject**, size_t)
    PyObject* CallMethod(PyObject*, PyObject**, size_t, bint)
    bint ReadSmallInt(PyObject*, int64_t*)
    const char* ReadText(PyObject*, Py_ssize_t*)
    PyObject* LookUpOnType(PyTypeObject*, object)
    bint TryIncRef(PyObject*)
    void AllowTryIncRef(PyObject*)
    void StopOtherThreads()
    void ResumeOtherThreads()
    void EnableVectorcall(PyTypeObject*, const void*, const void*)
    void SetClassVectorcall(PyTypeObject*, void*)
    void InheritVectorcall(PyTypeObject*, PyTypeObject*)
    void EmptySlots(PyObject*, void (*)(PyObject*) noexcept)

cdef extern from "counts.h" namespace "tether" nogil:
    uint32_t StrongCount(const TVMFFIObject*)
    void Retain(TVMFFIObject*)
    bint TryRetain(TVMFFIObject*)
    void ReleaseValue(const TVMFFIAny*)
    void SetValue(TVMFFIAny*, int32_t, int64_t)
    void SetObject(TVMFFIAny*, TVMFFIObject*)
    bint Derives(int32_t, const TVMFFITypeInfo*)
    const TVMFFIAny* TypeAttr(const TVMFFITypeAttrColumn*, int32_t)

cdef extern from "threads.h" namespace "tether" nogil:
    void RunAnyChores()
    void ReleasePython(void*)
    void ReleaseSlot(PyObject*)
    void DeleteWithoutGIL(TVMFFIObject*, int)
    void BeginExit()
    void EndExit()
    void ForgetNativeThreads()
    int CallWithGIL(Body, void*, const TVMFFIAny*, int32_t, TVMFFIAny*)
    int CheckSignals()
    void Pause "std::this_thread::yield"()
    bint StackNeedsCheck()
    void NoteStackChecked()

cdef extern from "running.h" namespace "tether" nogil:
    cppclass Caller:
        void Enter(uint64_t)
        void Leave()
        void ReleaseRetired()
    uint64_t BitOf "tether::Caller::BitOf"(const void*)
    Caller* ThisCaller "tether::Caller::OfThisThread"()
    bint AreOthersRunning "tether::Caller::AreOthersRunning"(const void*)
    void Retire "tether::Caller::Retire"(TVMFFIObject*, const void*) except +
    void ReleaseAllExpired "tether::Caller::ReleaseAllExpired"()

cdef extern from "roster.h" namespace "tether":
    ctypedef uint32_t Place
    ctypedef enum MemberKind "tether::Roster::Kind":
        kWrapper "tether::Roster::kWrapper", kMilestone "tether::Roster::kMilestone"
    const Place kMilestoneSpacing "tether::Roster::kMilestoneSpacing"
    cppclass Roster:
        Place middle, young
        Place size()
        void Add(Place*, MemberKind)
        void Remove(Place*)
        MemberKind KindAt(Place)
        void CloseGaps(Place)
        void (*drop_milestone)(Place*) noexcept
    Roster roster
    void LockWrappers()
    void UnlockWrappers()

cdef extern from "wrapper.h" namespace "tether":
    enum:
        TIED "tether::kTied"
        MAY_BE_TRACKED "tether::kMayBeTracked"
        IS_FUNCTION "tether::WrapperFlag::kIsFunction"
        IS_MODULE "tether::kIsModule"
        IS_VIEW "tether::kIsView"
        IS_HOOKED "tether::kIsHooked"
        MAY_CLOSE_CYCLE "tether::kMayCloseCycle"
        IN_SCAN "tether::kIsInScan"
    ctypedef struct Tie:
        TVMFFIObject* handle
    ctypedef struct Wrapper:
        TVMFFIObject* handle
        Place place
        uint8_t flags, framework
        bint came_back
        PyObject* dict
        PyObject* weak_references

    int BecomeWrapperType(
        PyTypeObject*, PyObject* (*)(PyTypeObject*, PyObject*, PyObject*) except NULL,
        void (*)(PyObject*) noexcept, int (*)(PyObject*, visitproc, void*) noexcept,
        int (*)(PyObject*) noexcept) except -1

    cppclass AddressTable:
        size_t size()
        size_t capacity()
        void* ValueAt(size_t)
        void* Find(const void*)
        void* FindOrAdd(const void*, void*)
        void Remove(const void*, const void*)
        void Clear()
    AddressTable wrappers
    bint IsParked(const Wrapper*)
    TVMFFIObject* ObjectOf(const Wrapper*)
    void SetParked(Wrapper*, bint)
    Task deleter_hook "tether::release_through_wrapper"
    bint HookDeleter(TVMFFIObject*)
    void UnhookDeleter(TVMFFIObject*)
    int LoadPins(const Wrapper*)
    void AddPins(Wrapper*, int32_t)
    TVMFFIObject* LoadHandle(const Wrapper*)
    bint TakeHandle(Wrapper*)
    void DropSpare(const Wrapper*, TVMFFIObject*)

    cppclass TypeTable:
        void* Get(int32_t)
        bint Set(int32_t, void*)
    TypeTable type_infos

    ctypedef struct Route:
        uint32_t version
        int32_t kind
        PyObject* detail
    Route* RouteSlot(uint32_t)

    ctypedef struct KnownOverride:
        uint32_t version, number
        bint exists
        const char* text
        PyObject* name
        TVMFFIObject* caller
    KnownOverride* OverrideSlot(uint32_t, const char*)

    ctypedef struct SuperCall:
        TVMFFIObject* object
        PyObject* name
    SuperCall super_call

cdef extern from "inherited.h" namespace "tether":
    ctypedef struct OverrideSite
    cppclass InheritedNotes:
        void FillSite(OverrideSite*, uint32_t)
        void Add(Wrapper*, uint32_t, const uint64_t*, uint32_t)
        void Remove(TVMFFIObject*)
    InheritedNotes inherited_notes
    const uint64_t* VersionOfDict(PyObject*)

cdef extern from "loans.h" namespace "tether":
    void MarkUsable(void*, size_t, bint)

    ctypedef struct TextLoan
    TextLoan* LendText(PyObject*, int32_t, TVMFFIByteArray) except NULL
    TextLoan* LendSpareText(PyObject*, int32_t, TVMFFIByteArray)
    void EndTextLoan(TextLoan*)
    PyObject* TextOwner(TVMFFIObject*)

    ctypedef struct TensorLoan:
        TVMFFIObject header
        DLTensor tensor
        PyObject* owner
        PyObject* framework
        TensorLoan* next
        DLManagedTensorVersioned* exported
        void* storage
    TensorLoan* LendTensor(PyObject*, int32_t, bint) except NULL
    void EndTensorLoan(TensorLoan*)
    void NoteWrappedTensor(TVMFFIObject*)

    bint GiveToFramework(const DLPackExchangeAPI*, DLManagedTensorVersioned*, bint, PyObject**)

    ctypedef struct ArrayLoan:
        TVMFFIObject header
        TVMFFISeqCell cell
    ArrayLoan* LendArray(int64_t) except NULL
    void EndPlainArrayLoan(ArrayLoan*)
    void EndArrayLoan(ArrayLoan*)

    ctypedef struct Callback:
        TVMFFIObject header
        TVMFFIFunctionCell cell
        PyObject* payload
        PyObject* framework
    ctypedef struct Opaque:
        TVMFFIObject header
        PyObject* payload
    Callback* NewCallback() except NULL
    Callback* LendSpareCallback(PyObject*)
    void EndCallbackLoan(Callback*)
    Opaque* NewOpaque() except NULL

    ctypedef struct CarriedError:
        TVMFFIObject header
        PyObject* exception
        size_t python_backtrace_size
    CarriedError* CarryException(object, TVMFFIObject*) except NULL
    CarriedError* AsCarriedError(TVMFFIObject*)

cdef extern from "inlining.h":
    pass

ctypedef bint (*WrapperTest)(Wrapper*) noexcept

cdef extern from "scan.h" namespace "tether":
    cppclass Snapshot
    cppclass Node:
        TVMFFIObject* object
        Wrapper* wrapper
        PyObject** payload
        int32_t type_index
        uint32_t holders, found, first_edge, end_edge
        bint is_live, is_dead_end
        PyObject* shadow
    cppclass Scan:
        Scan(Snapshot*, WrapperTest) except +
        vector[Node] nodes
        vector[uint32_t] edges
        vector[Wrapper*] unshared
        void Run(Place, bint) except +
        Node* Find(const TVMFFIObject*)
        void Refresh()
        bint IsUnchanged(const Node&, uint32_t)
