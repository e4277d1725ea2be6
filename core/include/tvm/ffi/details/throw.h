// TVM_FFI_THROW(Kind) << "text" << value;
//
// Nearly all the cost of an exception is unwinding, paid per frame and again per cleanup. So the
// macro is a throw-expression in the caller's own frame:
//
//   throw ThrowSite{...} & MessageDraft().stream() << "text" << value
//
// `&` binds less tightly than `<<`, so it receives the finished text and makes the Error. The
// stream is a real std::ostream, borrowed from a one-slot cache because building one is slow.
#ifndef TVM_FFI_DETAILS_THROW_H_
#define TVM_FFI_DETAILS_THROW_H_

#include <tvm/ffi/details/error_object.h>

#include <iostream>
#include <sstream>

#ifndef TVM_FFI_ALWAYS_LOG_BEFORE_THROW
#define TVM_FFI_ALWAYS_LOG_BEFORE_THROW 0
#endif

namespace tvm::ffi::details {

class TVM_FFI_LOCAL MessageDraft {
 public:
  TVM_FFI_INLINE MessageDraft() : stream_(Borrow()) {}
  // Continues a message that Detach set aside.
  TVM_FFI_INLINE explicit MessageDraft(std::ostringstream* begun) noexcept : stream_(begun) {}
  MessageDraft(const MessageDraft&) = delete;
  MessageDraft& operator=(const MessageDraft&) = delete;
  TVM_FFI_INLINE ~MessageDraft() { GiveBack(stream_); }

  TVM_FFI_INLINE std::ostream& stream() const noexcept { return *stream_; }
  std::string text() const { return stream_->str(); }
  std::ostringstream* Detach() noexcept { return std::exchange(stream_, nullptr); }

 private:
  static constexpr std::streamoff kLongestKept = 4096;

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE static std::ostringstream* Borrow() {
    std::ostringstream* stream = __atomic_exchange_n(&spare_, nullptr, __ATOMIC_ACQUIRE);
    return stream != nullptr ? stream : new std::ostringstream;
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE static void GiveBack(std::ostringstream* stream) noexcept {
    if (stream != nullptr && stream->good() && stream->tellp() <= kLongestKept) {
      stream->str(std::string());
      stream->flags(std::ios::dec | std::ios::skipws);
      stream->precision(6);
      stream->width(0);
      stream->fill(' ');
      stream = __atomic_exchange_n(&spare_, stream, __ATOMIC_ACQ_REL);
    }
    delete stream;
  }

  static inline std::ostringstream* spare_ = nullptr;
  std::ostringstream* stream_;
};

struct ThrowSite {
  const char* kind;
  const char* file;
  const char* function;
  int line;
};

TVM_FFI_COLD_FUNC Error ErrorAt(const ThrowSite& site, std::string_view message) {
  const TVMFFIByteArray* backtrace = TVMFFIBacktrace(site.file, site.line, site.function, 0);
  return Error(NewErrorObject(site.kind, message, ToStringView(*backtrace)));
}

// A template, so that only the libraries that log compile the logging.
template <bool kLog>
struct Thrower : ThrowSite {
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE TVM_FFI_LOCAL Error operator&(std::ostream& draft) const {
    Error error = ErrorAt(*this, static_cast<std::ostringstream&>(draft).str());
    if constexpr (kLog) std::cerr << error.FullMessage();
    return error;
  }
};

// For errors about a caller's values, where a line of these headers would say nothing.
TVM_FFI_COLD_FUNC Error ErrorOfKind(const char* kind,
                                    std::initializer_list<std::string_view> message) {
  return ErrorAt({kind, nullptr, nullptr, 0}, JoinText(message));
}

}  // namespace tvm::ffi::details

// `kind` is a string here, and `begun` is empty or a stream that already holds some text.
#define TVM_FFI_THROW_(kind, log, begun)                                                    \
  throw ::tvm::ffi::details::Thrower<(log)>{{kind, __FILE__, TVM_FFI_FUNC_SIG, __LINE__}} & \
      ::tvm::ffi::details::MessageDraft(begun).stream()

// `Kind` is only ever spelled, never evaluated. Python raises its built-in exception of that name.
#define TVM_FFI_THROW(Kind) TVM_FFI_THROW_(#Kind, TVM_FFI_ALWAYS_LOG_BEFORE_THROW, )
#define TVM_FFI_LOG_AND_THROW(Kind) TVM_FFI_THROW_(#Kind, true, )

#endif  // TVM_FFI_DETAILS_THROW_H_
