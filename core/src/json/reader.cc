// The JSON grammar, with NaN and the infinities. Nested values wait on an explicit stack.
#include "json/reader.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <vector>

#include "runtime/builtin.h"
#include "structural/value.h"

namespace tvm::ffi::json {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

/// Python counts characters, not the bytes of their UTF-8.
int64_t CountCharacters(const char* first, const char* last) {
  return std::count_if(first, last, [](char byte) { return (byte & 0xc0) != 0x80; });
}

void AppendUtf8(uint32_t code, std::string* out) {
  constexpr uint32_t kLeadBits[] = {0, 0xc0, 0xe0, 0xf0};
  int rest = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  *out += static_cast<char>(kLeadBits[rest] | code >> (6 * rest));
  while (rest-- > 0) *out += static_cast<char>(0x80 | (code >> (6 * rest) & 0x3f));
}

Any OwnedString(std::string_view text) { return String(text.data(), text.size()); }

}  // namespace

Reader::Reader(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {
  AcceptWord("\xef\xbb\xbf");
  begin_ = at_;
}

void Reader::FailAt(const char* position, std::string_view reason) const {
  const char* line = position;
  while (line != begin_ && line[-1] != '\n') --line;
  TVM_FFI_THROW(ValueError) << reason << ": line " << 1 + std::count(begin_, line, '\n')
                            << " column " << 1 + CountCharacters(line, position) << " (char "
                            << CountCharacters(begin_, position) << ")";
}

bool Reader::AcceptWord(std::string_view word) {
  if (std::string_view(at_, end_ - at_).substr(0, word.size()) != word) return false;
  at_ += word.size();
  return true;
}

void Reader::ReadEnd() {
  Peek();
  if (at_ != end_) Fail("Extra data");
}

std::string_view Reader::ReadString() {
  if (!Accept('"')) Fail("Expecting a string");
  const char* const first = at_;
  for (const char* run = first;; run = at_) {
    const char* stop =
        std::find_if(run, end_, [](unsigned char c) { return c == '"' || c == '\\' || c < ' '; });
    if (stop == end_ || (*stop == '\\' && stop + 1 == end_)) {
      FailAt(first - 1, "Unterminated string starting at");
    }
    at_ = stop + 1;
    if (*stop == '"' && run == first) return {first, static_cast<size_t>(stop - first)};
    if (run == first) unescaped_.clear();
    unescaped_.append(run, stop);
    if (*stop == '"') return unescaped_;
    if (*stop != '\\') FailAt(stop, "Invalid control character at");
    ReadEscape();
  }
}

void Reader::ReadEscape() {
  constexpr std::string_view kNames = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  if (const size_t known = kNames.find(*at_); known != std::string_view::npos) {
    unescaped_ += kMeanings[known];
    ++at_;
    return;
  }
  if (*at_ != 'u') Fail("Invalid \\escape");
  const char* const first = at_;
  uint32_t code = ReadCodeUnit();
  if (code >= 0xd800 && code < 0xe000) {
    uint32_t low = 0;
    if (code < 0xdc00 && AcceptWord("\\u")) {
      --at_;
      low = ReadCodeUnit();
    }
    if (low < 0xdc00 || low >= 0xe000) FailAt(first, "Invalid surrogate pair of \\uXXXX escapes");
    code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
  }
  AppendUtf8(code, &unescaped_);
}

/// Starts at the `u`.
uint32_t Reader::ReadCodeUnit() {
  constexpr int kLength = 5;
  uint32_t code = 0;
  if (end_ - at_ < kLength ||
      std::from_chars(at_ + 1, at_ + kLength, code, 16).ptr != at_ + kLength) {
    Fail("Invalid \\uXXXX escape");
  }
  at_ += kLength;
  return code;
}

std::string_view Reader::ReadName() {
  if (Peek() != '"') Fail("Expecting property name enclosed in double quotes");
  const std::string_view name = ReadString();
  if (!Accept(':')) Fail("Expecting ':' delimiter");
  return name;
}

int64_t Reader::ReadInt() {
  const bool is_number = IsDigit(Peek()) || Peek() == '-';
  const char* const first = at_;
  const Any number = is_number ? ReadNumber() : Any();
  if (number.type_index() != kTVMFFIInt) FailAt(first, "Expecting an integer");
  return graph::Raw(number).v_int64;
}

Any Reader::ReadNumber() {
  const auto digits_from = [this](const char* from) {
    return std::find_if_not(from, end_, IsDigit);
  };
  const char* const first = at_;
  const char* const whole = first + (at_ != end_ && *first == '-' ? 1 : 0);
  if (whole == end_ || !IsDigit(*whole)) Fail("Expecting value");
  const char* const whole_end = *whole == '0' ? whole + 1 : digits_from(whole);
  at_ = whole_end;
  if (end_ - at_ > 1 && *at_ == '.' && IsDigit(at_[1])) at_ = digits_from(at_ + 1);
  if (end_ - at_ > 1 && (*at_ == 'e' || *at_ == 'E')) {
    const char* const exponent = at_ + (at_[1] == '+' || at_[1] == '-' ? 2 : 1);
    if (exponent != end_ && IsDigit(*exponent)) at_ = digits_from(exponent);
  }
  int64_t integer = 0;
  if (at_ == whole_end && std::from_chars(first, at_, integer).ec == std::errc()) return integer;
  double real = 0;
  if (std::from_chars(first, at_, real).ec != std::errc()) FailAt(first, "Number out of range");
  return real;
}

Any Reader::ReadScalar() {
  const char next = Peek();
  if (IsDigit(next)) return ReadNumber();
  if (next == '"') return OwnedString(ReadString());
  if (AcceptWord("null")) return nullptr;
  if (AcceptWord("true")) return true;
  if (AcceptWord("false")) return false;
  if (AcceptWord("NaN")) return std::numeric_limits<double>::quiet_NaN();
  if (AcceptWord("Infinity")) return std::numeric_limits<double>::infinity();
  if (AcceptWord("-Infinity")) return -std::numeric_limits<double>::infinity();
  return ReadNumber();
}

Any Reader::ReadValue() {
  if (Peek() != '[' && Peek() != '{') return ReadScalar();
  struct Open {
    size_t first;  // of its items in `values`
    char closing;
  };
  std::vector<Open> open;
  std::vector<Any> values;
  const auto close = [&] {
    const auto take = open.back().closing == ']' ? graph::TakeArray : graph::TakeMap;
    Any container = take(values.data() + open.back().first, values.data() + values.size());
    values.resize(open.back().first);
    values.push_back(std::move(container));
    open.pop_back();
  };
  do {
    if (!open.empty() && open.back().closing == '}') values.push_back(OwnedString(ReadName()));
    if (const char next = Peek(); next == '[' || next == '{') {
      open.push_back({values.size(), next == '[' ? ']' : '}'});
      if (next == '[' ? BeginArray() : BeginObject()) continue;
      close();
    } else {
      values.push_back(ReadScalar());
    }
    while (!open.empty() && !More(open.back().closing)) close();
  } while (!open.empty());
  return std::move(values.back());
}

Any ParseText(std::string_view text) {
  Reader reader(text);
  Any value = reader.ReadValue();
  reader.ReadEnd();
  return value;
}

TVM_FFI_STATIC_INIT_BLOCK() {
  details::DefBuiltin("ffi.json.Parse",
                      [](const String& text) { return ParseText({text.data(), text.size()}); });
}

}  // namespace tvm::ffi::json
