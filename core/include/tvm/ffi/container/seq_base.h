// The storage that Array and List share: a buffer of owned Anys, laid out as TVMFFISeqCell.
// Other libraries edit these fields with inline code of their own.
//
// Releasing a value can run any code, including code that uses this very sequence. So each edit
// first moves the values it drops aside, then finishes, and only then releases them.
#ifndef TVM_FFI_CONTAINER_SEQ_BASE_H_
#define TVM_FFI_CONTAINER_SEQ_BASE_H_

#include <tvm/ffi/container/container_details.h>

#include <algorithm>
#include <vector>

namespace tvm::ffi {
namespace details {

[[noreturn]] TVM_FFI_COLD_FUNC void ThrowBadIndex(int64_t index, int64_t size) {
  TVM_FFI_THROW(IndexError) << "Index " << index << " out of bounds " << size;
}

// Refuses a length that is negative or whose size in bytes would overflow.
inline void CheckSeqLength(int64_t length) {
  if (length < 0 || length > (INT64_MAX >> 6)) {
    TVM_FFI_THROW(ValueError) << "A container cannot have " << length << " elements";
  }
}

}  // namespace details

class SeqBaseObj : public Object {
 public:
  SeqBaseObj() = default;
  SeqBaseObj(const SeqBaseObj&) = delete;
  SeqBaseObj& operator=(const SeqBaseObj&) = delete;
  ~SeqBaseObj() {
    for (Any *item = items_, *last = items_ + size_; item != last; ++item) item->~Any();
    if (data_deleter_ != nullptr) data_deleter_(items_);
  }

  size_t size() const { return static_cast<size_t>(size_); }
  size_t capacity() const { return static_cast<size_t>(capacity_); }
  bool empty() const { return size_ == 0; }
  const Any* begin() const { return items_; }
  const Any* end() const { return items_ + size_; }
  const Any& at(int64_t index) const { return items_[Checked(index)]; }
  const Any& operator[](int64_t index) const { return at(index); }
  const Any& front() const { return at(0); }
  const Any& back() const { return at(size_ - 1); }

  // The edits below work in place, whoever else holds the object.

  void SetItem(int64_t index, Any item) { items_[Checked(index)].swap(item); }

  void SetItemAfterCheck(int64_t index, Any item) { items_[index].swap(item); }

  // Constructs a range over the slots from `index` on, without releasing what they held.
  template <typename It>
  SeqBaseObj* InitRange(int64_t index, It first, It last) {
    for (; first != last; ++first) new (items_ + index++) Any(*first);
    return this;
  }

  // Needs spare capacity.
  void AppendReserved(Any item) {
    new (items_ + size_) Any(std::move(item));
    ++size_;
  }

  Any Pop(int64_t index) {
    Any item = std::move(items_[Checked(index)]);
    details::Relocate(items_ + index, items_ + index + 1, --size_ - index);
    return item;
  }

  // Replaces [start, stop) with `count` values moved from `fresh`, which lies outside this
  // sequence. Needs the capacity for the result.
  void Splice(int64_t start, int64_t stop, Any* fresh = nullptr, int64_t count = 0) {
    if (start < 0 || start > stop || stop > size_) {
      TVM_FFI_THROW(IndexError) << "Range [" << start << ", " << stop << ") out of bounds "
                                << size_;
    }
    std::vector<Any> dropped(std::make_move_iterator(items_ + start),
                             std::make_move_iterator(items_ + stop));
    details::Relocate(items_ + start + count, items_ + stop, size_ - stop);
    for (int64_t i = 0; i < count; ++i) new (items_ + start + i) Any(std::move(fresh[i]));
    size_ += count - (stop - start);
  }

  void Reverse() { std::reverse(items_, items_ + size_); }
  void clear() { Splice(0, size_); }
  void pop_back() { Pop(size_ - 1); }
  void erase(int64_t index) { Pop(index); }
  void erase(int64_t start, int64_t stop) { Splice(start, stop); }

  // These need the capacity for the result, and throw IndexError without it.
  void insert(int64_t index, Any item) { insert(index, &item, &item + 1); }
  template <typename It>
  void insert(int64_t index, It first, It last) {
    std::vector<Any> fresh(first, last);
    const auto count = static_cast<int64_t>(fresh.size());
    CheckRoom(size_ + count);
    Splice(index, index, fresh.data(), count);
  }
  void resize(int64_t count) {
    details::CheckSeqLength(count);
    CheckRoom(count);
    while (size_ < count) AppendReserved(Any());
    Splice(count, size_);
  }

 protected:
  TVM_FFI_INLINE int64_t Checked(int64_t index) const {
    if (static_cast<uint64_t>(index) >= size()) details::ThrowBadIndex(index, size_);
    return index;
  }

  void CheckRoom(int64_t count) const {
    if (count > capacity_) details::ThrowBadIndex(count - 1, capacity_);
  }

  // Doubling keeps a run of appends linear.
  int64_t GrownCapacity(int64_t needed) const {
    return std::max({needed, 2 * capacity_, int64_t{4}});
  }

  Any* items_ = nullptr;
  int64_t size_ = 0;
  int64_t capacity_ = 0;
  void (*data_deleter_)(void*) = nullptr;
};

static_assert(sizeof(SeqBaseObj) == sizeof(TVMFFIObject) + sizeof(TVMFFISeqCell));

}  // namespace tvm::ffi

#endif  // TVM_FFI_CONTAINER_SEQ_BASE_H_
