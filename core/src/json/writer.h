// Appends JSON to a growing text. The caller supplies the punctuation between values.
#ifndef TETHER_JSON_WRITER_H_
#define TETHER_JSON_WRITER_H_

#include <tvm/ffi/any.h>

#include <charconv>
#include <cstring>
#include <string>
#include <string_view>

namespace tvm::ffi::json {

class Writer {
 public:
  /// The format writes a whole float of 2^53 or more as an integer. With `marks_floats` it gets
  /// its ".0" like any other, for text that is only a step on the way back to values.
  explicit Writer(bool marks_floats = false) : marks_floats_(marks_floats) {}

  TVM_FFI_INLINE void Put(std::string_view piece) {
    std::memcpy(Room(piece.size()), piece.data(), piece.size());
    size_ += piece.size();
  }

  void WriteInt(int64_t value) {
    constexpr size_t kMostDigits = 20;
    char* first = Room(kMostDigits);
    size_ += std::to_chars(first, first + kMostDigits, value).ptr - first;
  }

  void WriteFloat(double value);
  void WriteString(std::string_view text);
  /// Any JSON value, however deep. It is written on one line unless `indent` is positive.
  void WriteValue(const Any& value, int64_t indent = 0);

  std::string Take() {
    text_.resize(size_);
    return std::move(text_);
  }

 private:
  TVM_FFI_INLINE char* Room(size_t count) {
    if (text_.size() - size_ < count) Grow(count);
    return text_.data() + size_;
  }

  void Grow(size_t count);
  void WriteScalar(const Any& value);
  void BreakLine(int64_t indent, size_t depth);

  std::string text_;
  size_t size_ = 0;
  const bool marks_floats_;
};

/// Any JSON value as text.
std::string WriteText(const Any& value, int64_t indent, bool marks_floats);

}  // namespace tvm::ffi::json

#endif  // TETHER_JSON_WRITER_H_
