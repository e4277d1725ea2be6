// The native objects that the binding makes itself. Each owns a reference to a Python object, or
// holds other values, and can be released on any thread.
//
// A text, tensor, array or callback is *lent*: it is made for one call, from a free list, and goes
// back there unless the callee has kept it.
#ifndef TETHER_CYTHON_LOANS_H_
#define TETHER_CYTHON_LOANS_H_

#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "counts.h"
#include "roster.h"
#include "threads.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace tether {

template <typename T>
void DeleteObject(void* self, int flags) {
  if ((flags & kTVMFFIObjectDeleterFlagBitMaskStrong) != 0) static_cast<T*>(self)->Destroy();
  if ((flags & kTVMFFIObjectDeleterFlagBitMaskWeak) != 0) std::free(self);
}

template <typename T>
inline constexpr void (*kDeleteObject)(void*, int) = DeleteObject<T>;
// The deleter of a T. One that may be in the roster is destroyed under the GIL.
template <typename T, typename = void>
inline constexpr void (*kDeleter)(void*, int) = DeleteObject<T>;
template <typename T>
inline constexpr void (*kDeleter<T, std::void_t<decltype(T::held)>>)(void*, int) =
    DeleteWithGIL<&kDeleteObject<T>>;

// A native object's reference to a Python object, which the collector can start from.
struct Payload {
  PyObject** Slot() { return &object; }

  void Enrol(TVMFFIObject* holder) {
    if (place != 0) return;
    MarkReachable(holder);
    distance = reinterpret_cast<const char*>(&place) - reinterpret_cast<const char*>(holder);
    LockWrappers();
    roster.Add(&place, Roster::kPayload);
    UnlockWrappers();
  }

  void Withdraw() {
    if (place == 0) return;
    LockWrappers();
    roster.Remove(&place);
    UnlockWrappers();
  }

  void Release() {
    Withdraw();
    Py_DECREF(object);
  }

  PyObject* object;
  Place place;
  uint32_t distance;  // from the holder to `place`
};

inline TVMFFIObject* PayloadHolderAt(Place* place) {
  auto* bytes = reinterpret_cast<char*>(place);
  return reinterpret_cast<TVMFFIObject*>(
      bytes - reinterpret_cast<Payload*>(bytes - offsetof(Payload, place))->distance);
}

// Whether a loan is as it was lent: no other holder, and no parked wrapper.
template <typename T>
TETHER_INLINE bool IsUnkept(const T* loan) {
  return Counts(&loan->header) == kUnique && loan->header.deleter == kDeleter<T>;
}

// Raises MemoryError. All but the header is uninitialised.
template <typename T>
T* NewObject(int32_t type_index, size_t tail_size = 0) {
  auto* object = static_cast<T*>(std::malloc(sizeof(T) + tail_size));
  if (object == nullptr) return reinterpret_cast<T*>(PyErr_NoMemory());
  object->header = {kUnique, type_index, 0, {kDeleter<T>}};
  return object;
}

// Lets AddressSanitizer see the use of an object that is on a free list.
TETHER_INLINE void MarkUsable([[maybe_unused]] void* memory, [[maybe_unused]] size_t size,
                              [[maybe_unused]] bool is_usable) {
#ifdef __SANITIZE_ADDRESS__
  (is_usable ? __asan_unpoison_memory_region : __asan_poison_memory_region)(memory, size);
#endif
}

// Unused objects of one kind, with whole headers and no contents.
template <typename T, int kRoom>
struct FreeList {
  TETHER_INLINE T* Take() {
    if (TETHER_UNLIKELY(size == 0)) return EmptyAtThreadExit(), nullptr;
    MarkUsable(items[size - 1], sizeof(T), true);
    return items[--size];
  }
  TETHER_INLINE void Put(T* item) {
    if (TETHER_UNLIKELY(size == kRoom)) return std::free(item);
    MarkUsable(item, sizeof(T), false);
    items[size++] = item;
  }

  // A destructor would make each use of a thread's list check whether it has been registered.
  void EmptyAtThreadExit() {
    struct Emptier {
      ~Emptier() {
        while (list->size > 0) std::free(list->items[--list->size]);
      }
      FreeList* list;
    };
    if constexpr (TETHER_FREE_THREADED) thread_local const Emptier emptier{this};
  }

  int size = 0;
  T* items[kRoom] = {};
};

// A String or Bytes over the memory of a str or bytes.
struct TextLoan {
  TVMFFIObject header;
  TVMFFIByteArray text;
  PyObject* owner;

  void Destroy() const { ReleasePython(owner); }
};
inline TETHER_PER_THREAD FreeList<TextLoan, 16> spare_texts;

// Null, with nothing raised, if the free list is empty.
TETHER_INLINE TextLoan* LendSpareText(PyObject* owner, int32_t type_index, TVMFFIByteArray text) {
  TextLoan* loan = spare_texts.Take();
  if (TETHER_UNLIKELY(loan == nullptr)) return nullptr;
  loan->header.type_index = type_index;
  loan->text = text;
  loan->owner = Py_NewRef(owner);
  return loan;
}

TETHER_INLINE TextLoan* LendText(PyObject* owner, int32_t type_index, TVMFFIByteArray text) {
  if (TETHER_UNLIKELY(spare_texts.size == 0)) {
    spare_texts.EmptyAtThreadExit();
    auto* fresh = NewObject<TextLoan>(type_index);
    if (fresh == nullptr) return nullptr;
    spare_texts.Put(fresh);
  }
  return LendSpareText(owner, type_index, text);
}

TETHER_INLINE void EndTextLoan(TextLoan* loan) {
  if (!IsUnkept(loan)) return void(TVMFFIObjectDecRef(loan));
  PyObject* owner = loan->owner;
  spare_texts.Put(loan);
  Py_DECREF(owner);
}

// The str or bytes behind a text object, if the binding made it.
TETHER_INLINE PyObject* TextOwner(TVMFFIObject* text) {
  return text->deleter == DeleteObject<TextLoan> ? reinterpret_cast<TextLoan*>(text)->owner
                                                 : nullptr;
}

// Its extents and then its strides follow it.
struct TensorLoan {
  static constexpr int32_t kUsualRank = 8;

  TVMFFIObject header;
  DLTensor tensor;
  union {
    PyObject* owner;
    Payload held;
  };
  // For a tensor that came through an exchange table: the Framework, the frame's next such loan,
  // and what keeps the memory once the callee has kept the tensor.
  PyObject* framework;
  TensorLoan* next;
  DLManagedTensorVersioned* exported;
  void* storage;  // of such a tensor, if it is torch's and the frame holds it (torch_api.h)

  void Destroy() {
    if (exported != nullptr && exported->deleter != nullptr) exported->deleter(exported);
    held.Release();
  }
};
inline TETHER_PER_THREAD FreeList<TensorLoan, 64> spare_tensors;

// The caller fills in the data, device, dtype, extents and strides.
TETHER_INLINE TensorLoan* LendTensor(PyObject* owner, int32_t ndim, bool read_only) {
  const int32_t room = ndim > TensorLoan::kUsualRank ? ndim : TensorLoan::kUsualRank;
  TensorLoan* loan = TETHER_LIKELY(room == TensorLoan::kUsualRank) ? spare_tensors.Take() : nullptr;
  if (TETHER_UNLIKELY(loan == nullptr)) {
    loan = NewObject<TensorLoan>(kTVMFFITensor, 2 * sizeof(int64_t) * room);
    if (loan == nullptr) return nullptr;
    spare_tensors.EmptyAtThreadExit();
    loan->exported = nullptr;
    loan->held.place = 0;
  }
  loan->header.__padding = read_only ? kTVMFFITensorReadOnlyMark : 0;
  loan->tensor.ndim = ndim;
  loan->tensor.shape = reinterpret_cast<int64_t*>(loan + 1);
  loan->tensor.strides = loan->tensor.shape + ndim;
  loan->tensor.byte_offset = 0;
  loan->owner = Py_NewRef(owner);
  return loan;
}

TETHER_INLINE void EndTensorLoan(TensorLoan* loan) {
  if (TETHER_UNLIKELY(!IsUnkept(loan) || loan->exported != nullptr || loan->held.place != 0)) {
    return void(TVMFFIObjectDecRef(loan));
  }
  PyObject* owner = loan->owner;
  spare_tensors.Put(loan);
  Py_DECREF(owner);
}

// An array of a Python subclass can have an attribute that leads back to its Tensor.
inline void NoteWrappedTensor(TVMFFIObject* tensor) {
  auto* loan = reinterpret_cast<TensorLoan*>(tensor);
  if (tensor->deleter == kDeleter<TensorLoan> && Py_TYPE(loan->owner)->tp_dictoffset != 0) {
    loan->held.Enrol(tensor);
  }
}

// Takes over `exported`, an export of the core's. A producer owns it even if the import fails,
// and may hold it for a while yet. One that `may_leak` either deletes it at once or never, so the
// deleter takes note.
inline bool GiveToFramework(const DLPackExchangeAPI* api, DLManagedTensorVersioned* exported,
                            bool may_leak, PyObject** out) {
  static const auto delete_export = exported->deleter;
  thread_local const void* last_deleted;
  last_deleted = nullptr;
  exported->deleter = [](DLManagedTensorVersioned* self) {
    delete_export(self);
    last_deleted = self;
  };
  if (api->managed_tensor_to_py_object_no_sync(exported, reinterpret_cast<void**>(out)) == 0) {
    return true;
  }
  if (may_leak && last_deleted != exported) delete_export(exported);
  return false;
}

// An Array, with its items after it.
struct ArrayLoan {
  TVMFFIObject header;
  TVMFFISeqCell cell;

  TVMFFIAny* items() const { return static_cast<TVMFFIAny*>(cell.data); }
  void Destroy() const {
    for (int64_t i = 0; i < cell.size; ++i) ReleaseValue(items() + i);
  }
};
inline TETHER_PER_THREAD FreeList<ArrayLoan, 4> spare_arrays;

// An empty one. It may be kept, so it never has far more room than was asked for.
TETHER_INLINE ArrayLoan* LendArray(int64_t room) {
  ArrayLoan* loan = spare_arrays.Take();
  if (loan != nullptr && loan->cell.capacity >= room && loan->cell.capacity <= 2 * room + 4) {
    return loan;
  }
  std::free(loan);
  loan = NewObject<ArrayLoan>(kTVMFFIArray, sizeof(TVMFFIAny) * room);
  if (loan != nullptr) loan->cell = {loan + 1, 0, room, nullptr};
  return loan;
}

// For an array that holds no objects.
TETHER_INLINE void EndPlainArrayLoan(ArrayLoan* loan) {
  if (!IsUnkept(loan) || loan->cell.capacity > 4096) {
    return void(TVMFFIObjectDecRef(loan));
  }
  loan->cell.size = 0;
  spare_arrays.Put(loan);
}

// For an array that no other code has seen.
inline void EndArrayLoan(ArrayLoan* loan) {
  loan->Destroy();
  loan->cell.size = 0;
  EndPlainArrayLoan(loan);
}

// A Function that calls a Python object. `payload` is None once the collector has taken it.
struct Callback {
  TVMFFIObject header;
  TVMFFIFunctionCell cell;
  union {
    PyObject* payload;
    Payload held;
  };
  PyObject* framework;  // nullable and permanent

  void Destroy() { held.Release(); }
};

struct Opaque {
  TVMFFIObject header;
  union {
    PyObject* payload;
    Payload held;
  };

  void Destroy() { held.Release(); }
};

// Where an object of that type has its Payload, if the binding made it. Nothing is read.
inline Payload* PayloadIn(TVMFFIObject* object, int32_t type_index) {
  if (type_index == kTVMFFIFunction) return &reinterpret_cast<Callback*>(object)->held;
  if (type_index == kTVMFFIOpaquePyObject) return &reinterpret_cast<Opaque*>(object)->held;
  return type_index == kTVMFFITensor ? &reinterpret_cast<TensorLoan*>(object)->held : nullptr;
}

// The caller sets the payload before it runs any Python code.
template <typename T>
T* Enrolled(T* holder) {
  if (holder == nullptr) return nullptr;
  holder->held.place = 0;
  holder->held.Enrol(&holder->header);
  return holder;
}

inline TETHER_PER_THREAD FreeList<Callback, 8> spare_callbacks;

TETHER_INLINE Callback* NewCallback() {
  Callback* callback = spare_callbacks.Take();
  return Enrolled(callback != nullptr ? callback : NewObject<Callback>(kTVMFFIFunction));
}

// Null, with nothing raised, if the free list is empty. One that was lent needs only a payload.
TETHER_INLINE Callback* LendSpareCallback(PyObject* payload) {
  Callback* callback = spare_callbacks.Take();
  if (TETHER_LIKELY(callback != nullptr)) callback->payload = Py_NewRef(payload);
  return callback;
}

TETHER_INLINE void EndCallbackLoan(Callback* callback) {
  if (TETHER_UNLIKELY(!IsUnkept(callback))) {
    callback->held.Enrol(&callback->header);
    return void(TVMFFIObjectDecRef(callback));
  }
  if (TETHER_UNLIKELY(callback->held.place != 0)) callback->held.Withdraw();
  PyObject* payload = callback->payload;
  spare_callbacks.Put(callback);
  Py_DECREF(payload);
}

inline Opaque* NewOpaque() { return Enrolled(NewObject<Opaque>(kTVMFFIOpaquePyObject)); }

// An Error that carries a Python exception. Its texts are those of `plain`, an ordinary Error.
struct CarriedError {
  TVMFFIObject header;
  TVMFFIErrorCell cell;
  TVMFFIObject* plain;
  PyObject* exception;
  size_t python_backtrace_size;

  static void Update(void* handle, const TVMFFIByteArray* text, int32_t mode) {
    auto* self = static_cast<CarriedError*>(handle);
    TVMFFIErrorCell* texts = TVMFFIErrorGetCellPtr(self->plain);
    texts->update_backtrace(self->plain, text, mode);
    self->cell.backtrace = texts->backtrace;
    if (mode == kTVMFFIBacktraceUpdateModeReplace) self->python_backtrace_size = text->size;
  }

  void Destroy() const {
    TVMFFIObjectDecRef(cell.cause_chain);
    TVMFFIObjectDecRef(cell.extra_context);
    TVMFFIObjectDecRef(plain);
    ReleasePython(exception);
  }
};

inline CarriedError* CarryException(PyObject* exception, TVMFFIObject* plain) {
  auto* error = NewObject<CarriedError>(kTVMFFIError);
  if (error == nullptr) return nullptr;
  const TVMFFIErrorCell& texts = *TVMFFIErrorGetCellPtr(plain);
  error->cell = {texts.kind, texts.message, texts.backtrace, CarriedError::Update, {}, {}};
  TVMFFIObjectIncRef(error->cell.extra_context = texts.extra_context);
  Retain(error->plain = plain);
  error->exception = Py_NewRef(exception);
  error->python_backtrace_size = texts.backtrace.size;
  return error;
}

TETHER_INLINE CarriedError* AsCarriedError(TVMFFIObject* error) {
  const bool is_ours = TVMFFIErrorGetCellPtr(error)->update_backtrace == CarriedError::Update;
  return is_ours ? reinterpret_cast<CarriedError*>(error) : nullptr;
}

}  // namespace tether

#endif  // TETHER_CYTHON_LOANS_H_
