// Arithmetic on integers of any size, as runs of 64-bit words with the least significant first.
// Sums and bit operations work on two's complement as it is stored; the rest on magnitudes, by the
// schoolbook methods, which take quadratic time.
#ifndef TVM_FFI_DETAILS_BIG_WORDS_H_
#define TVM_FFI_DETAILS_BIG_WORDS_H_

#include <tvm/ffi/any.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tvm::ffi::details::big {

using Words = std::vector<uint64_t>;
__extension__ using Wide = unsigned __int128;

/// Borrows an Int or a BigInt. Past its last word it reads as its sign.
class Signed {
 public:
  explicit Signed(const Any& value)
      : bytes_(TVMFFIBigIntGetContentByteArray(AnyUnsafe::Raw(&value))) {}

  size_t size() const { return bytes_.size / sizeof(uint64_t); }
  bool is_negative() const { return Word(size() - 1) >> 63 != 0; }
  uint64_t operator[](size_t index) const {
    return index < size() ? Word(index) : is_negative() ? ~uint64_t{0} : 0;
  }
  uint64_t Hash() const { return StableHashBytes(bytes_.data, bytes_.size); }

 private:
  uint64_t Word(size_t index) const {
    uint64_t word = 0;
    std::memcpy(&word, bytes_.data + index * sizeof(word), sizeof(word));
    return word;
  }

  TVMFFIByteArray bytes_;
};

/// An Int or a BigInt of `words`, in two's complement.
inline Any Store(const Words& words) {
  const TVMFFIByteArray bytes{reinterpret_cast<const char*>(words.data()),
                              words.size() * sizeof(uint64_t)};
  Any value;
  TVM_FFI_CHECK_SAFE_CALL(TVMFFIBigIntFromByteArray(&bytes, AnyUnsafe::Raw(&value)));
  return value;
}

/// Applies `combine` to the words of both from the lowest up, and to one more for a carry.
template <typename Combine>
Any WordByWord(Signed a, Signed b, Combine combine) {
  Words words(std::max(a.size(), b.size()) + 1);
  for (size_t i = 0; i < words.size(); ++i) words[i] = combine(a[i], b[i]);
  return Store(words);
}

inline Any Add(Signed a, Signed b, bool subtracts) {
  Wide sum = subtracts ? Wide{1} << 64 : 0;
  return WordByWord(a, b, [&](uint64_t x, uint64_t y) {
    sum = (sum >> 64) + x + (subtracts ? ~y : y);
    return static_cast<uint64_t>(sum);
  });
}

/// -1, 0 or 1.
inline int Compare(Signed a, Signed b) {
  if (a.is_negative() != b.is_negative()) return a.is_negative() ? -1 : 1;
  for (size_t i = std::max(a.size(), b.size()); i-- > 0;) {
    if (a[i] != b[i]) return a[i] < b[i] ? -1 : 1;
  }
  return 0;
}

/// The 64 bits that start `shift` bits into `low`.
inline uint64_t Window(uint64_t high, uint64_t low, uint64_t shift) {
  return static_cast<uint64_t>((Wide{high} << 64 | low) >> shift);
}

inline Any ShiftLeft(Signed a, uint64_t bits) {
  Words words(bits / 64 + a.size() + 1);
  for (size_t i = 0; i <= a.size(); ++i) {
    words[bits / 64 + i] = Window(a[i], i == 0 ? 0 : a[i - 1], 64 - bits % 64);
  }
  return Store(words);
}

inline Any ShiftRight(Signed a, uint64_t bits) {
  Words words(a.size());
  for (size_t i = 0; i < words.size(); ++i) {
    words[i] = Window(a[bits / 64 + i + 1], a[bits / 64 + i], bits % 64);
  }
  return Store(words);
}

inline void Negate(Words* words) {
  bool carry = true;
  for (uint64_t& word : *words) {
    word = ~word + (carry ? 1 : 0);
    carry = carry && word == 0;
  }
}

inline void Trim(Words* magnitude) {
  while (!magnitude->empty() && magnitude->back() == 0) magnitude->pop_back();
}

/// Has no leading zero word, so it is empty for zero.
inline Words Magnitude(Signed a) {
  Words words(a.size());
  for (size_t i = 0; i < words.size(); ++i) words[i] = a[i];
  if (a.is_negative()) Negate(&words);
  Trim(&words);
  return words;
}

inline Any WithSign(Words magnitude, bool is_negative) {
  magnitude.push_back(0);
  if (is_negative) Negate(&magnitude);
  return Store(magnitude);
}

/// magnitude = magnitude * factor + addend, in one more word.
inline void Scale(Words* magnitude, uint64_t factor, uint64_t addend = 0) {
  for (uint64_t& word : *magnitude) {
    const Wide product = Wide{word} * factor + addend;
    word = static_cast<uint64_t>(product);
    addend = static_cast<uint64_t>(product >> 64);
  }
  magnitude->push_back(addend);
}

/// Divides in place, and returns the remainder.
inline uint64_t DivideByWord(Words* magnitude, uint64_t divisor) {
  uint64_t rest = 0;
  for (size_t i = magnitude->size(); i-- > 0;) {
    const Wide part = Wide{rest} << 64 | (*magnitude)[i];
    (*magnitude)[i] = static_cast<uint64_t>(part / divisor);
    rest = static_cast<uint64_t>(part) - (*magnitude)[i] * divisor;
  }
  Trim(magnitude);
  return rest;
}

/// Adds `factor` times `term` to the term.size() + 1 words at `sum`, and returns whether that
/// wrapped around.
inline bool AddMultiple(uint64_t* sum, const Words& term, uint64_t factor) {
  Wide total = 0;
  for (size_t i = 0; i <= term.size(); ++i) {
    total = (total >> 64) + sum[i] + (i < term.size() ? Wide{term[i]} * factor : 0);
    sum[i] = static_cast<uint64_t>(total);
  }
  return total >> 64 != 0;
}

/// The same for a difference: x - y is the complement of ~x + y.
inline bool SubtractMultiple(uint64_t* from, const Words& term, uint64_t factor) {
  const auto complement = [&] {
    std::for_each(from, from + term.size() + 1, [](uint64_t& word) { word = ~word; });
  };
  complement();
  const bool wrapped = AddMultiple(from, term, factor);
  complement();
  return wrapped;
}

inline Any Multiply(Signed a, Signed b) {
  const Words left = Magnitude(a);
  const Words right = Magnitude(b);
  Words product(left.size() + right.size());
  for (size_t i = 0; i < left.size(); ++i) AddMultiple(&product[i], right, left[i]);
  return WithSign(std::move(product), a.is_negative() != b.is_negative());
}

/// The quotient, rounded towards zero, and the remainder. `b` is not zero.
inline std::pair<Any, Any> Divide(Signed a, Signed b) {
  Words rest = Magnitude(a);
  Words divisor = Magnitude(b);
  // With the divisor's top bit set, a word that is guessed from the top ones is at most 2 too
  // large.
  const uint64_t scale = uint64_t{1} << __builtin_clzll(divisor.back());
  Scale(&rest, scale);
  Scale(&divisor, scale);
  Trim(&divisor);
  const size_t size = divisor.size();
  Words quotient(rest.size() > size ? rest.size() - size : 0);
  for (size_t i = quotient.size(); i-- > 0;) {
    const Wide top = Wide{rest[i + size]} << 64 | rest[i + size - 1];
    quotient[i] = static_cast<uint64_t>(std::min<Wide>(top / divisor.back(), ~uint64_t{0}));
    for (bool is_over = SubtractMultiple(&rest[i], divisor, quotient[i]); is_over; --quotient[i]) {
      is_over = !AddMultiple(&rest[i], divisor, 1);
    }
  }
  DivideByWord(&rest, scale);
  return {WithSign(std::move(quotient), a.is_negative() != b.is_negative()),
          WithSign(std::move(rest), a.is_negative())};
}

/// The nearest double to a BigInt, which may be infinite.
inline double ToDouble(Signed a) {
  Words words = Magnitude(a);
  const int unused = __builtin_clzll(words.back());
  Scale(&words, uint64_t{1} << unused);
  Trim(&words);
  // Any lower bit shows in the last of the top 64, which settles what would look like a tie.
  const bool has_more =
      std::any_of(words.begin(), words.end() - 1, [](uint64_t word) { return word != 0; });
  const int exponent = 64 * static_cast<int>(std::min<size_t>(words.size() - 1, 64)) - unused;
  const double value = std::ldexp(static_cast<double>(words.back() | (has_more ? 1 : 0)), exponent);
  return a.is_negative() ? -value : value;
}

inline constexpr size_t kDigitsPerWord = 19;
inline constexpr uint64_t kPowerOfTen = 10000000000000000000ULL;

inline std::string ToDecimal(Signed a) {
  std::string text;
  for (Words rest = Magnitude(a); !rest.empty();) {
    uint64_t part = DivideByWord(&rest, kPowerOfTen);
    for (size_t i = 0; i < kDigitsPerWord && (part != 0 || !rest.empty()); ++i, part /= 10) {
      text.push_back(static_cast<char>('0' + part % 10));
    }
  }
  if (text.empty() || a.is_negative()) text.push_back(text.empty() ? '0' : '-');
  return {text.rbegin(), text.rend()};
}

/// None unless `text` is an optional sign and digits.
inline Any FromDecimal(std::string_view text) {
  const bool is_negative = !text.empty() && text[0] == '-';
  if (is_negative || (!text.empty() && text[0] == '+')) text.remove_prefix(1);
  if (text.empty() || text.find_first_not_of("0123456789") != std::string_view::npos) return {};
  Words words;
  while (!text.empty()) {
    const size_t count = (text.size() - 1) % kDigitsPerWord + 1;
    uint64_t part = 0;
    for (const char digit : text.substr(0, count)) part = part * 10 + (digit - '0');
    Scale(&words, kPowerOfTen, part);
    Trim(&words);
    text.remove_prefix(count);
  }
  return WithSign(std::move(words), is_negative);
}

}  // namespace tvm::ffi::details::big

#endif  // TVM_FFI_DETAILS_BIG_WORDS_H_
