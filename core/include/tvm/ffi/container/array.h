// Array<T>: a sequence with value semantics. The elements follow the object in one allocation.
// An edit happens in place while the reference is the only one and there is room; otherwise the
// reference moves to a new object, and other holders keep the old one.
#ifndef TVM_FFI_CONTAINER_ARRAY_H_
#define TVM_FFI_CONTAINER_ARRAY_H_

#include <tvm/ffi/container/seq_ref.h>

namespace tvm::ffi {

class ArrayObj : public SeqBaseObj {
 public:
  static constexpr bool kShared = false;

  static ObjectPtr<ArrayObj> Empty(int64_t capacity) {
    details::CheckSeqLength(capacity);
    auto array = make_inplace_array_object<ArrayObj, Any>(static_cast<size_t>(capacity));
    array->items_ = reinterpret_cast<Any*>(array.get() + 1);
    array->capacity_ = capacity;
    return array;
  }
  static ObjectPtr<ArrayObj> CreateRepeated(int64_t count, const Any& value) {
    return details::RepeatedSeq<ArrayObj>(count, value);
  }
  static ObjectPtr<ArrayObj> CopyFrom(int64_t capacity, const ArrayObj* from) {
    return details::CopiedSeq<ArrayObj>(capacity, *from);
  }

  // Makes `*holder` the only reference to its array, with room for `extra` more elements.
  TVM_FFI_INLINE static ArrayObj* Writable(ObjectPtr<Object>* holder, int64_t extra) {
    auto* array = static_cast<ArrayObj*>(holder->get());
    if (holder->unique() && extra <= array->capacity_ - array->size_) return array;
    return array->Reallocate(holder, array->size_ + extra);
  }

  static constexpr int32_t _type_index = kTVMFFIArray;
  static constexpr bool _type_final = true;
  TVM_FFI_DECLARE_OBJECT_INFO_STATIC(StaticTypeKey::kTVMFFIArray, ArrayObj, Object);

 private:
  ArrayObj* Reallocate(ObjectPtr<Object>* holder, int64_t needed) {
    ObjectPtr<ArrayObj> fresh;
    if (holder->unique()) {
      fresh = Empty(GrownCapacity(needed));
      details::Relocate(fresh->items_, items_, size());
      fresh->size_ = std::exchange(size_, 0);
    } else {
      fresh = CopyFrom(needed, this);
    }
    ArrayObj* array = fresh.get();
    ObjectPtr<Object>(std::move(fresh)).swap(*holder);
    return array;
  }
};

template <typename T>
class Array : public details::SeqRef<ArrayObj, T> {
  using Base = details::SeqRef<ArrayObj, T>;

 public:
  using Base::Base;
  Array() = default;

  ArrayObj* GetArrayObj() const { return this->Seq(); }
  ArrayObj* CopyOnWrite() { return this->Writable(); }

  // The results of `f` on each element, in this same object if none differs from its input.
  template <typename F, typename U = std::decay_t<std::invoke_result_t<F, T>>>
  Array<U> Map(F f) const {
    Array<Any> mapped(this->data_);
    for (int64_t i = 0; i < this->Length(); ++i) {
      Any result = U(f(details::Element<T>::Read(this->Seq()->at(i))));
      if (!result.same_as(mapped.GetArrayObj()->at(i))) mapped.Set(i, std::move(result));
    }
    return Array<U>(details::ObjectUnsafe::ObjectPtrFromObjectRef<Object>(std::move(mapped)));
  }

  // Map in place: the array is copied only if it is shared and an element changes.
  template <typename F>
  void MutateByApply(F f) {
    for (int64_t i = 0; i < this->Length(); ++i) {
      T value = f(details::Element<T>::Read(this->Seq()->at(i)));
      Any result(std::move(value));
      if (!result.same_as(this->Seq()->at(i))) CopyOnWrite()->SetItem(i, std::move(result));
    }
  }

  // Joins elements and arrays of elements, in order.
  template <typename... Args>
  static Array Agregate(Args&&... parts) {
    Array joined;
    (joined.Extend(std::forward<Args>(parts)), ...);
    return joined;
  }

 private:
  void Extend(const T& item) { this->push_back(item); }
  void Extend(const Array& items) { this->insert(this->end(), items.begin(), items.end()); }
};

template <typename T>
Array(std::initializer_list<T>) -> Array<T>;
template <typename T>
Array(const std::vector<T>&) -> Array<T>;

template <typename T>
Array<T> Concat(Array<T> first, const Array<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <typename T>
inline constexpr bool use_default_type_traits_v<Array<T>> = false;
template <typename T>
struct TypeTraits<Array<T>> : details::SeqTypeTraits<Array<T>> {};
template <typename T, typename U>
inline constexpr bool type_subsumes_v<Array<T>, Array<U>> = type_subsumes_v<T, U>;

}  // namespace tvm::ffi

#endif  // TVM_FFI_CONTAINER_ARRAY_H_
