// BigInt: an integer of any size, which is an `int` in Python. It is one Any: an Int while the
// value fits 64 bits, and then it allocates nothing; otherwise a BigInt object, which never
// changes.
#ifndef TVM_FFI_BIG_INT_H_
#define TVM_FFI_BIG_INT_H_

#include <tvm/ffi/details/big_words.h>
#include <tvm/ffi/error.h>

#include <functional>
#include <istream>
#include <limits>
#include <optional>
#include <ostream>
#include <string>
#include <utility>

namespace tvm::ffi {

class BigInt {
  template <typename Int>
  using EnableIfInteger =
      std::enable_if_t<std::is_integral_v<Int> && sizeof(Int) <= sizeof(int64_t), int>;

 public:
  BigInt() noexcept : data_(int64_t{0}) {}
  template <typename Int, EnableIfInteger<Int> = 0>
  BigInt(Int value) : data_(static_cast<int64_t>(value)) {
    if (std::is_unsigned_v<Int> && word() < 0)
      data_ = details::big::Store({static_cast<uint64_t>(value), 0});
  }
  /// Rounds towards zero.
  explicit BigInt(double value) : BigInt() {
    if (std::isnan(value)) TVM_FFI_THROW(ValueError) << "Cannot convert NaN to an integer";
    if (std::isinf(value)) TVM_FFI_THROW(OverflowError) << "Cannot convert infinity to an integer";
    const int shift = std::abs(value) < 0x1p63 ? 0 : std::ilogb(value) - 62;
    *this = BigInt(static_cast<int64_t>(std::ldexp(value, -shift))) << shift;
  }

  // What is moved from is zero.
  BigInt(const BigInt&) = default;
  BigInt(BigInt&& other) noexcept : BigInt() { swap(other); }
  BigInt& operator=(BigInt other) noexcept {
    swap(other);
    return *this;
  }
  ~BigInt() = default;
  void swap(BigInt& other) noexcept { data_.swap(other.data_); }

  /// Empty if Int cannot hold the value.
  template <typename Int, EnableIfInteger<Int> = 0>
  std::optional<Int> as() const {
    if (*this < std::numeric_limits<Int>::min() || *this > std::numeric_limits<Int>::max())
      return std::nullopt;
    return static_cast<Int>(words()[0]);
  }

  explicit operator bool() const noexcept { return !is_small() || word() != 0; }
  explicit operator int64_t() const {
    if (!is_small()) TVM_FFI_THROW(OverflowError) << "The integer does not fit an int64";
    return word();
  }
  /// The nearest, with ties to even.
  explicit operator double() const {
    const double value = is_small() ? static_cast<double>(word()) : details::big::ToDouble(words());
    if (std::isinf(value)) TVM_FFI_THROW(OverflowError) << "The integer is too large for a double";
    return value;
  }

  uint64_t hash() const { return is_small() ? static_cast<uint64_t>(word()) : words().Hash(); }

  friend BigInt operator+(const BigInt& a, const BigInt& b) {
    int64_t sum = 0;
    if (AreSmall(a, b) && !__builtin_add_overflow(a.word(), b.word(), &sum)) return sum;
    return Adopt(details::big::Add(a.words(), b.words(), false));
  }
  friend BigInt operator-(const BigInt& a, const BigInt& b) {
    int64_t difference = 0;
    if (AreSmall(a, b) && !__builtin_sub_overflow(a.word(), b.word(), &difference))
      return difference;
    return Adopt(details::big::Add(a.words(), b.words(), true));
  }
  friend BigInt operator*(const BigInt& a, const BigInt& b) {
    int64_t product = 0;
    if (AreSmall(a, b) && !__builtin_mul_overflow(a.word(), b.word(), &product)) return product;
    return Adopt(details::big::Multiply(a.words(), b.words()));
  }

  // These round towards zero, as those of built-in integers do.
  friend BigInt operator/(const BigInt& a, const BigInt& b) { return Divide(a, b).first; }
  friend BigInt operator%(const BigInt& a, const BigInt& b) { return Divide(a, b).second; }

  // The bit operations take a number to go on in copies of its sign.
  friend BigInt operator&(const BigInt& a, const BigInt& b) {
    return Bitwise(a, b, std::bit_and<>());
  }
  friend BigInt operator|(const BigInt& a, const BigInt& b) {
    return Bitwise(a, b, std::bit_or<>());
  }
  friend BigInt operator^(const BigInt& a, const BigInt& b) {
    return Bitwise(a, b, std::bit_xor<>());
  }
  friend BigInt operator<<(const BigInt& a, const BigInt& count) {
    const int64_t bits = ShiftCount(count);
    if (bits < 63) return a * (int64_t{1} << bits);
    if (!a) return a;
    if (bits == INT64_MAX) TVM_FFI_THROW(OverflowError) << "The shift is too large";
    return Adopt(details::big::ShiftLeft(a.words(), bits));
  }
  friend BigInt operator>>(const BigInt& a, const BigInt& count) {
    const int64_t bits = ShiftCount(count);
    if (a.is_small()) return a.word() >> std::min<int64_t>(bits, 63);
    return Adopt(details::big::ShiftRight(a.words(), bits));
  }

  BigInt operator+() const { return *this; }
  BigInt operator-() const { return 0 - *this; }
  BigInt operator~() const { return -1 - *this; }
  BigInt& operator++() { return *this = *this + 1; }
  BigInt& operator--() { return *this = *this - 1; }
  BigInt operator++(int) { return std::exchange(*this, *this + 1); }
  BigInt operator--(int) { return std::exchange(*this, *this - 1); }

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is an operator.
#define TVM_FFI_ASSIGNING_(op) \
  BigInt& operator op## = (const BigInt& other) { return *this = *this op other; }
#define TVM_FFI_COMPARING_(op) \
  friend bool operator op(const BigInt& a, const BigInt& b) { return Compare(a, b) op 0; }
  // NOLINTEND(bugprone-macro-parentheses)
  // clang-format off
  TVM_FFI_ASSIGNING_(+) TVM_FFI_ASSIGNING_(-) TVM_FFI_ASSIGNING_(*) TVM_FFI_ASSIGNING_(/)
  TVM_FFI_ASSIGNING_(%) TVM_FFI_ASSIGNING_(&) TVM_FFI_ASSIGNING_(|) TVM_FFI_ASSIGNING_(^)
  TVM_FFI_ASSIGNING_(<<) TVM_FFI_ASSIGNING_(>>)
  TVM_FFI_COMPARING_(==) TVM_FFI_COMPARING_(!=) TVM_FFI_COMPARING_(<) TVM_FFI_COMPARING_(<=)
  TVM_FFI_COMPARING_(>) TVM_FFI_COMPARING_(>=)
#undef TVM_FFI_ASSIGNING_
#undef TVM_FFI_COMPARING_

  // Both are in decimal.
  friend std::ostream& operator<<(std::ostream& out, const BigInt& value) {
    return out << details::big::ToDecimal(value.words());
  }
  // clang-format on
  friend std::istream& operator>>(std::istream& in, BigInt& value) {
    if (!std::istream::sentry(in)) return in;
    std::string text;
    for (int next = in.peek();
         (next >= '0' && next <= '9') || (text.empty() && (next == '-' || next == '+'));
         next = in.peek()) {
      text.push_back(static_cast<char>(in.get()));
    }
    Any read = details::big::FromDecimal(text);
    if (read == nullptr) {
      in.setstate(std::ios::failbit);
    } else {
      value = Adopt(std::move(read));
    }
    return in;
  }

 private:
  static BigInt Adopt(Any data) noexcept {
    BigInt value;
    value.data_.swap(data);
    return value;
  }

  bool is_small() const noexcept { return data_.type_index() == kTVMFFIInt; }
  int64_t word() const noexcept { return details::AnyUnsafe::Raw(&data_)->v_int64; }
  details::big::Signed words() const { return details::big::Signed(data_); }
  static bool AreSmall(const BigInt& a, const BigInt& b) { return a.is_small() && b.is_small(); }

  static int Compare(const BigInt& a, const BigInt& b) {
    if (!AreSmall(a, b)) return details::big::Compare(a.words(), b.words());
    return a.word() < b.word() ? -1 : a.word() > b.word() ? 1 : 0;
  }

  static std::pair<BigInt, BigInt> Divide(const BigInt& a, const BigInt& b) {
    if (!b) TVM_FFI_THROW(ZeroDivisionError) << "Division by zero";
    if (AreSmall(a, b) && a.word() != INT64_MIN) return {a.word() / b.word(), a.word() % b.word()};
    auto [quotient, rest] = details::big::Divide(a.words(), b.words());
    return {Adopt(std::move(quotient)), Adopt(std::move(rest))};
  }

  template <typename Combine>
  static BigInt Bitwise(const BigInt& a, const BigInt& b, Combine combine) {
    if (AreSmall(a, b)) return combine(a.word(), b.word());
    return Adopt(details::big::WordByWord(a.words(), b.words(), combine));
  }

  /// INT64_MAX for that or more.
  static int64_t ShiftCount(const BigInt& count) {
    if (count < 0) TVM_FFI_THROW(ValueError) << "A shift cannot be negative";
    return count.is_small() ? count.word() : INT64_MAX;
  }

  Any data_;

  friend struct TypeTraits<BigInt>;
};

inline BigInt truncdiv(const BigInt& a, const BigInt& b) { return a / b; }
inline BigInt truncmod(const BigInt& a, const BigInt& b) { return a % b; }

// These round down, as Python's do.
inline BigInt floormod(const BigInt& a, const BigInt& b) {
  const BigInt rest = a % b;
  return rest && (rest < 0) != (b < 0) ? rest + b : rest;
}
inline BigInt floordiv(const BigInt& a, const BigInt& b) {
  return (a < 0) != (b < 0) && a % b ? a / b - 1 : a / b;
}

inline BigInt min(const BigInt& a, const BigInt& b) { return b < a ? b : a; }
inline BigInt max(const BigInt& a, const BigInt& b) { return a < b ? b : a; }

template <>
struct TypeTraits<BigInt> : TypeTraitsBase {
  TVM_FFI_INLINE static void CopyToAnyView(const BigInt& value, TVMFFIAny* out) {
    *out = *details::AnyUnsafe::Raw(&value.data_);
  }
  TVM_FFI_INLINE static void MoveToAny(BigInt value, TVMFFIAny* out) {
    *out = details::AnyUnsafe::MoveAnyToTVMFFIAny(std::move(value.data_));
  }
  TVM_FFI_INLINE static bool CheckAnyStrict(const TVMFFIAny* source) {
    return source->type_index == kTVMFFIInt || source->type_index == kTVMFFIBigInt;
  }
  TVM_FFI_INLINE static BigInt CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return BigInt::Adopt(AnyView::CopyFromTVMFFIAny(*source));
  }
  TVM_FFI_INLINE static BigInt MoveFromAnyAfterCheck(TVMFFIAny* source) {
    return BigInt::Adopt(details::AnyUnsafe::MoveTVMFFIAnyToAny(source));
  }
  TVM_FFI_INLINE static std::optional<BigInt> TryCastFromAnyView(const TVMFFIAny* source) {
    if (CheckAnyStrict(source)) return CopyFromAnyViewAfterCheck(source);
    if (source->type_index == kTVMFFIBool) return BigInt(source->v_int64);
    return std::nullopt;
  }
  static std::string TypeStr() { return "BigInt"; }
  static std::string TypeSchema() { return details::MakeSchema(StaticTypeKey::kTVMFFIBigInt); }
};

}  // namespace tvm::ffi

template <>
struct std::hash<tvm::ffi::BigInt> {
  size_t operator()(const tvm::ffi::BigInt& value) const { return value.hash(); }
};

#endif  // TVM_FFI_BIG_INT_H_
