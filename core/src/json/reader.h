// Reads JSON piece by piece, so that a caller who knows what to expect builds no tree. Any fault
// is a ValueError worded like Python's, with its line and column.
#ifndef TETHER_JSON_READER_H_
#define TETHER_JSON_READER_H_

#include <tvm/ffi/any.h>

#include <string>
#include <string_view>

namespace tvm::ffi::json {

class Reader {
 public:
  /// Passes over a byte-order mark.
  explicit Reader(std::string_view text);

  /// The next character that is not white space, or NUL at the end.
  char Peek() {
    while (at_ != end_ && static_cast<unsigned char>(*at_) <= ' ' && IsSpace(*at_)) ++at_;
    return at_ == end_ ? '\0' : *at_;
  }

  bool Accept(char expected) {
    if (Peek() != expected) return false;
    ++at_;
    return true;
  }

  /// Each of these passes the opening bracket and tells whether anything comes before the closing.
  bool BeginArray() { return Begin('[', ']', "Expecting an array"); }
  bool BeginObject() { return Begin('{', '}', "Expecting an object"); }

  /// After an item: tells whether another follows, or else passes `closing`.
  bool More(char closing) {
    if (Accept(',')) return true;
    if (!Accept(closing)) Fail("Expecting ',' delimiter");
    return false;
  }

  /// The text holds until the next string is read.
  std::string_view ReadString();
  /// Reads a member's name and its colon.
  std::string_view ReadName();
  int64_t ReadInt();
  /// Any value, however deep.
  Any ReadValue();
  void ReadEnd();

  const char* position() const { return at_; }
  void Seek(const char* position) { at_ = position; }
  [[noreturn]] void Fail(std::string_view reason) const { FailAt(at_, reason); }

 private:
  static bool IsSpace(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

  bool Begin(char opening, char closing, const char* complaint) {
    if (!Accept(opening)) Fail(complaint);
    return !Accept(closing);
  }

  [[noreturn]] void FailAt(const char* position, std::string_view reason) const;
  bool AcceptWord(std::string_view word);
  Any ReadScalar();
  Any ReadNumber();
  void ReadEscape();
  uint32_t ReadCodeUnit();

  const char* begin_;
  const char* at_;
  const char* end_;
  std::string unescaped_;
};

Any ParseText(std::string_view text);

}  // namespace tvm::ffi::json

#endif  // TETHER_JSON_READER_H_
