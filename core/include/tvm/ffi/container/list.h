// List<T>: a sequence that all its holders share and edit in place. Any of them may store a value
// of another type, so a typed read checks the element again. Like std::vector it has no lock.
#ifndef TVM_FFI_CONTAINER_LIST_H_
#define TVM_FFI_CONTAINER_LIST_H_

#include <tvm/ffi/container/array.h>

namespace tvm::ffi {

class ListObj : public SeqBaseObj {
 public:
  static constexpr bool kShared = true;

  // Any library may swap the buffer and keep the deleter, so all use ::operator new and delete.
  ListObj() {
    data_deleter_ = [](void* items) { ::operator delete(items); };
  }

  static ObjectPtr<ListObj> Empty(int64_t capacity = 0) {
    ObjectPtr<ListObj> list = make_object<ListObj>();
    if (capacity != 0) list->Reallocate(capacity);
    return list;
  }
  static ObjectPtr<ListObj> CreateRepeated(int64_t count, const Any& value) {
    return details::RepeatedSeq<ListObj>(count, value);
  }
  static ObjectPtr<ListObj> CopyFrom(int64_t capacity, const SeqBaseObj* from) {
    return details::CopiedSeq<ListObj>(capacity, *from);
  }

  // Makes room for `extra` more elements.
  TVM_FFI_INLINE static ListObj* Writable(ObjectPtr<Object>* holder, int64_t extra) {
    auto* list = static_cast<ListObj*>(holder->get());
    if (extra > list->capacity_ - list->size_) {
      list->Reallocate(list->GrownCapacity(list->size_ + extra));
    }
    return list;
  }

  static constexpr int32_t _type_index = kTVMFFIList;
  static constexpr bool _type_final = true;
  TVM_FFI_DECLARE_OBJECT_INFO_STATIC(StaticTypeKey::kTVMFFIList, ListObj, Object);

 private:
  void Reallocate(int64_t capacity) {
    details::CheckSeqLength(capacity);
    auto* items = static_cast<Any*>(::operator new(static_cast<size_t>(capacity) * sizeof(Any)));
    details::Relocate(items, items_, size());
    data_deleter_(std::exchange(items_, items));
    capacity_ = capacity;
  }
};

template <typename T>
class List : public details::SeqRef<ListObj, T> {
  using Base = details::SeqRef<ListObj, T>;

 public:
  using Base::Base;
  List() = default;

  ListObj* GetListObj() const { return this->Seq(); }
};

template <typename T>
inline constexpr bool use_default_type_traits_v<List<T>> = false;
template <typename T>
struct TypeTraits<List<T>> : details::SeqTypeTraits<List<T>> {};
template <typename T, typename U>
inline constexpr bool type_subsumes_v<List<T>, List<U>> = type_subsumes_v<T, U>;

namespace details {
template <typename T>
inline constexpr int32_t self_checking_index_v<List<T>> = kTVMFFIList;
}  // namespace details

}  // namespace tvm::ffi

#endif  // TVM_FFI_CONTAINER_LIST_H_
