// The typed face of a sequence, written once for Array and List. They differ in two things that
// their object class supplies: `Writable`, which yields an object that may be edited in place,
// and `kShared`, which says that other holders can change the elements at any time.
#ifndef TVM_FFI_CONTAINER_SEQ_REF_H_
#define TVM_FFI_CONTAINER_SEQ_REF_H_

#include <tvm/ffi/container/seq_base.h>

namespace tvm::ffi::details {

// Yields by value. A shared sequence is read through its object and within bounds, so it may
// change during a loop; any other is read straight from its buffer.
template <typename T, bool kShared>
class SeqIterator {
 public:
  using iterator_category = std::random_access_iterator_tag;
  using difference_type = std::ptrdiff_t;
  using value_type = T;
  using pointer = void;
  using reference = const T;

  SeqIterator() = default;
  SeqIterator(const SeqBaseObj* seq, difference_type index) : index_(index) {
    if constexpr (kShared) {
      source_ = seq;
    } else if (seq != nullptr) {
      source_ = seq->begin();
    }
  }

  TVM_FFI_INLINE reference operator*() const {
    if constexpr (kShared) {
      return Element<T>::template Read<true>(source_->at(index_));
    } else {
      return Element<T>::Read(source_[index_]);
    }
  }
  reference operator[](difference_type n) const { return *(*this + n); }
  difference_type index() const { return index_; }

  SeqIterator& operator+=(difference_type n) {
    index_ += n;
    return *this;
  }
  SeqIterator& operator-=(difference_type n) { return *this += -n; }
  SeqIterator& operator++() { return *this += 1; }
  SeqIterator& operator--() { return *this += -1; }
  SeqIterator operator++(int) { return ++*this - 1; }
  SeqIterator operator--(int) { return --*this + 1; }
  SeqIterator operator+(difference_type n) const { return SeqIterator(*this) += n; }
  SeqIterator operator-(difference_type n) const { return *this + -n; }
  friend SeqIterator operator+(difference_type n, SeqIterator it) { return it + n; }
  difference_type operator-(SeqIterator other) const { return index_ - other.index_; }
  bool operator==(SeqIterator other) const { return index_ == other.index_; }
  bool operator!=(SeqIterator other) const { return index_ != other.index_; }
  bool operator<(SeqIterator other) const { return index_ < other.index_; }
  bool operator>(SeqIterator other) const { return index_ > other.index_; }
  bool operator<=(SeqIterator other) const { return index_ <= other.index_; }
  bool operator>=(SeqIterator other) const { return index_ >= other.index_; }

 private:
  const std::conditional_t<kShared, SeqBaseObj, Any>* source_ = nullptr;
  difference_type index_ = 0;
};

// A null reference, such as one that was moved from, acts as an empty sequence.
template <typename Obj, typename T>
class SeqRef : public ObjectRef {
 public:
  using value_type = T;
  using iterator = SeqIterator<T, Obj::kShared>;
  using const_iterator = iterator;
  using reverse_iterator = std::reverse_iterator<iterator>;
  using ContainerType = Obj;
  static constexpr bool _type_is_nullable = false;
  static constexpr bool _type_container_is_exact = false;

  SeqRef() : ObjectRef(Obj::Empty(4)) {}
  explicit SeqRef(UnsafeInit tag) : ObjectRef(tag) {}
  explicit SeqRef(ObjectPtr<Object> object) : ObjectRef(std::move(object)) {}
  explicit SeqRef(size_t count, const T& value)
      : ObjectRef(Obj::CreateRepeated(static_cast<int64_t>(count), Any(value))) {}
  template <typename It, typename = IfYields<It, T>>
  SeqRef(It first, It last) : ObjectRef(Obj::Empty(LengthHint(first, last))) {
    for (; first != last; ++first) push_back(*first);
  }
  SeqRef(std::initializer_list<T> items) : SeqRef(items.begin(), items.end()) {}
  SeqRef(const std::vector<T>& items) : SeqRef(items.begin(), items.end()) {}
  template <typename U, typename = std::enable_if_t<type_subsumes_v<T, U>>>
  SeqRef(SeqRef<Obj, U> other) : ObjectRef(std::move(other)) {}

  size_t size() const { return Seq() == nullptr ? 0 : Seq()->size(); }
  size_t capacity() const { return Seq() == nullptr ? 0 : Seq()->capacity(); }
  bool empty() const { return size() == 0; }
  iterator begin() const { return iterator(Seq(), 0); }
  iterator end() const { return iterator(Seq(), Length()); }
  reverse_iterator rbegin() const { return reverse_iterator(end()); }
  reverse_iterator rend() const { return reverse_iterator(begin()); }

  // The result is const so that a view may be taken of it, as in `TensorView v = array[i]`.
  const T operator[](int64_t index) const {
    if (Seq() == nullptr) ThrowBadIndex(index, 0);
    return Element<T>::template Read<Obj::kShared>(Seq()->at(index));
  }
  const T front() const { return (*this)[0]; }
  const T back() const { return (*this)[Length() - 1]; }

  void Set(int64_t index, T value) {
    Any item(std::move(value));
    Writable()->SetItem(index, std::move(item));
  }
  void push_back(T value) {
    Any item(std::move(value));
    Writable(1)->AppendReserved(std::move(item));
  }
  template <typename... Args>
  void emplace_back(Args&&... args) {
    push_back(T(std::forward<Args>(args)...));
  }
  void pop_back() { Writable()->Pop(Length() - 1); }

  void insert(iterator position, T value) {
    Any item(std::move(value));
    Writable(1)->Splice(position.index(), position.index(), &item, 1);
  }
  template <typename It, typename = IfYields<It, T>>
  void insert(iterator position, It first, It last) {
    Replace(position.index(), position.index(), first, last);
  }
  template <typename It, typename = IfYields<It, T>>
  void Assign(It first, It last) {
    if constexpr (Obj::kShared) {
      Replace(0, Length(), first, last);
    } else {
      SeqRef(first, last).data_.swap(data_);
    }
  }
  // Puts a range, which may be a part of this sequence, in the place of [start, stop).
  template <typename It, typename = IfYields<It, T>>
  void Replace(int64_t start, int64_t stop, It first, It last) {
    SeqRef fresh(first, last);
    Any* items = const_cast<Any*>(fresh.Seq()->begin());
    Writable(fresh.Length())->Splice(start, stop, items, fresh.Length());
  }
  void erase(iterator position) { Writable()->Pop(position.index()); }
  void erase(iterator first, iterator last) { Writable()->Splice(first.index(), last.index()); }
  void clear() {
    if (Obj::kShared || unique()) {
      Writable()->clear();
    } else {
      SeqRef().data_.swap(data_);
    }
  }

  void reserve(int64_t count) {
    if (count > static_cast<int64_t>(capacity())) Writable(count - Length());
  }

  // Pads with None. A number or string cannot be None, so it gets its default instead.
  void resize(int64_t count) {
    CheckSeqLength(count);
    if (count < Length()) return Writable()->Splice(count, Length());
    Any padding;
    if constexpr (!std::is_base_of_v<ObjectRef, T> && std::is_default_constructible_v<T>) {
      padding = T();
    }
    for (Obj* seq = Writable(count - Length()); Length() < count;) seq->AppendReserved(padding);
  }

 protected:
  Obj* Seq() const { return static_cast<Obj*>(data_.get()); }
  int64_t Length() const { return static_cast<int64_t>(size()); }

  Obj* Writable(int64_t extra = 0) {
    if (Seq() == nullptr) data_ = Obj::Empty(extra);
    return Obj::Writable(&data_, extra);
  }
};

// The sequence in `src` if it is an Array or a List, else null.
TVM_FFI_INLINE const SeqBaseObj* AsSeq(const TVMFFIAny* src) {
  bool is_seq = src->type_index == kTVMFFIArray || src->type_index == kTVMFFIList;
  return is_seq ? ContainerOf<SeqBaseObj>(src) : nullptr;
}

// Says what an item is if it does not fit, and nothing if it does.
using ItemDescriber = std::string (*)(const Any&);

inline std::string ItemMismatch(const TVMFFIAny* src, size_t index, const std::string& inner) {
  const char* kind = src->type_index == kTVMFFIList ? "List" : "Array";
  return std::string(kind) + "[index " + std::to_string(index) + ": " + inner + "]";
}

// Describes the first item for which `mismatch` has something to say, else `src` itself.
inline std::string SeqMismatch(const TVMFFIAny* src, ItemDescriber mismatch) {
  const SeqBaseObj* seq = AsSeq(src);
  for (size_t i = 0; seq != nullptr && i < seq->size(); ++i) {
    std::string inner = mismatch(seq->begin()[i]);
    if (!inner.empty()) return ItemMismatch(src, i, inner);
  }
  return TypeTraitsBase::GetMismatchTypeInfo(src);
}

// The same for an Array that must have one item for each of Elements.
template <typename... Elements>
std::string FixedSeqMismatch(const TVMFFIAny* src) {
  if (src->type_index != kTVMFFIArray) return TypeTraitsBase::GetMismatchTypeInfo(src);
  const SeqBaseObj* seq = AsSeq(src);
  if (seq->size() == sizeof...(Elements)) {
    size_t index = 0;
    for (auto* mismatch : std::initializer_list<ItemDescriber>{Elements::Mismatch...}) {
      std::string inner = mismatch(seq->begin()[index]);
      if (!inner.empty()) return ItemMismatch(src, index, inner);
      ++index;
    }
  }
  return "Array[size=" + std::to_string(seq->size()) + "]";
}

template <typename Ref>
struct SeqTypeTraits : ObjectRefTypeTraitsBase<Ref> {
  using Obj = typename Ref::ContainerType;
  using T = typename Ref::value_type;
  static constexpr int32_t field_static_type_index = Obj::_type_index;

  TVM_FFI_INLINE static bool CheckAnyStrict(const TVMFFIAny* src) {
    if (src->type_index != Obj::_type_index) return false;
    if constexpr (std::is_same_v<T, Any>) {
      return true;
    } else {
      return AllStrict(*ContainerOf<SeqBaseObj>(src));
    }
  }

  TVM_FFI_INLINE static std::optional<Ref> TryCastFromAnyView(const TVMFFIAny* src) {
    if (CheckAnyStrict(src)) return SeqTypeTraits::CopyFromAnyViewAfterCheck(src);
    return Converted(src);
  }

  static std::string GetMismatchTypeInfo(const TVMFFIAny* src) {
    return SeqMismatch(src, Element<T>::Mismatch);
  }
  static std::string TypeStr() { return GenericTypeStr<T>(Obj::kShared ? "List" : "Array"); }
  static std::string TypeSchema() { return GenericTypeSchema<T>(Obj::_type_key); }

 private:
  static bool AllStrict(const SeqBaseObj& seq) {
    const Any* item = seq.begin();
    if constexpr (std::is_arithmetic_v<T>) {
      // Unrolled by hand, since -O2 does not and the test is as cheap as the loop's own.
      for (size_t rounds = seq.size() / 4; rounds != 0; --rounds, item += 4) {
        if (!Element<T>::Is(item[0]) || !Element<T>::Is(item[1])) return false;
        if (!Element<T>::Is(item[2]) || !Element<T>::Is(item[3])) return false;
      }
    }
    for (const Any* last = seq.end(); item != last; ++item) {
      if (!Element<T>::Is(*item)) return false;
    }
    return true;
  }

  // A conversion can run code that changes a List, so its length is read afresh each time.
  TVM_FFI_NO_INLINE static std::optional<Ref> Converted(const TVMFFIAny* src) {
    const SeqBaseObj* from = AsSeq(src);
    if (from == nullptr) return std::nullopt;
    ObjectPtr<Obj> to = Obj::Empty(static_cast<int64_t>(from->size()));
    for (size_t i = 0; i < std::min(from->size(), to->capacity()); ++i) {
      Any item = from->begin()[i];
      if (!Element<T>::Convert(&item)) return std::nullopt;
      to->AppendReserved(std::move(item));
    }
    return Ref(ObjectPtr<Object>(std::move(to)));
  }
};

template <typename Obj>
ObjectPtr<Obj> RepeatedSeq(int64_t count, const Any& value) {
  ObjectPtr<Obj> seq = Obj::Empty(count);
  for (int64_t i = 0; i < count; ++i) seq->AppendReserved(value);
  return seq;
}

template <typename Obj>
ObjectPtr<Obj> CopiedSeq(int64_t capacity, const SeqBaseObj& from) {
  if (capacity < static_cast<int64_t>(from.size())) {
    TVM_FFI_THROW(ValueError) << "A capacity of " << capacity << " cannot hold " << from.size()
                              << " elements";
  }
  ObjectPtr<Obj> seq = Obj::Empty(capacity);
  for (const Any& item : from) seq->AppendReserved(item);
  return seq;
}

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_CONTAINER_SEQ_REF_H_
