// TVM_FFI_THROW(Kind) << "text" << value;
//
// Nearly all the cost of an exception is unwinding, paid per frame and again per cleanup. So the
// macro is a throw-expression in the caller's own frame:
//
//   throw Thrower(...) || MessageDraft::Latest() << "text" << value
//
// `||` runs its left side first and binds less tightly than `<<`. So the Thrower starts a draft,
// the operands write to it, and the operator turns it into the Error. By then the Thrower owns
// nothing, and the compiler drops its cleanup. The draft is a real std::ostream, borrowed from a
// one-slot cache because building one is slow.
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
  TVM_FFI_INLINE ~MessageDraft() {
    if (stream_ != nullptr) GiveBack(stream_);
  }

  // The stream of the draft that this thread has just started.
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE static std::ostream& Latest() noexcept { return *Slot(); }

  std::ostream& stream() const noexcept { return *stream_; }
  std::string_view text() const noexcept { return TextOf(*stream_); }
  static std::string_view TextOf(std::ostream& draft) noexcept {
    return Written::Text(static_cast<std::ostringstream&>(draft).rdbuf());
  }
  TVM_FFI_INLINE std::ostringstream* Detach() noexcept {
    std::ostringstream* stream = stream_;
    stream_ = nullptr;
    return stream;
  }

 private:
  static constexpr size_t kLongestKept = 4096;

  // Before C++20 a string stream's public members can only copy its text out.
  struct Written : std::stringbuf {
    static std::string_view Text(const std::stringbuf* buffer) {
      const char* start = (buffer->*&Written::pbase)();
      return {start, static_cast<size_t>((buffer->*&Written::pptr)() - start)};
    }
    static void Erase(std::stringbuf* buffer) {
      (buffer->*&Written::pbump)(-static_cast<int>(Text(buffer).size()));
    }
  };

  // Frees the cached stream when the code is unloaded, and stays usable for later destructors.
  struct Spare {
    ~Spare() { delete __atomic_exchange_n(&stream, nullptr, __ATOMIC_ACQUIRE); }
    std::ostringstream* stream;
  };

  // Tether's loader of object files replaces this function by its name, so a load leaves nothing.
  TVM_FFI_NO_INLINE static std::ostream*& Slot() noexcept {
    static PerThread<std::ostream*> latest;
    return latest.Get();
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE static std::ostringstream* Borrow() {
    std::ostringstream* stream = __atomic_exchange_n(&spare_.stream, nullptr, __ATOMIC_ACQUIRE);
    if (stream == nullptr) stream = new std::ostringstream;
    Slot() = stream;
    return stream;
  }

  TVM_FFI_NO_INLINE static void GiveBack(std::ostringstream* stream) noexcept {
    if (stream->good() && Written::Text(stream->rdbuf()).size() <= kLongestKept) {
      Written::Erase(stream->rdbuf());
      stream->flags(std::ios::dec | std::ios::skipws);
      stream->precision(6);
      stream->width(0);
      stream->fill(' ');
      stream = __atomic_exchange_n(&spare_.stream, stream, __ATOMIC_ACQ_REL);
    }
    delete stream;
  }

  static inline Spare spare_;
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
struct TVM_FFI_LOCAL Thrower {
  TVM_FFI_INLINE Error operator||(std::ostream& /*written*/) && {
    return Finish(draft.Detach(), site.kind, site.file, site.function, site.line);
  }

  // Takes no pointer into the Thrower, which could then no longer be optimised away.
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE static Error Finish(std::ostringstream* stream,
                                                          const char* kind, const char* file,
                                                          const char* function, int line) {
    Error error = ErrorAt({kind, file, function, line}, MessageDraft(stream).text());
    if constexpr (kLog) std::cerr << error.FullMessage();
    return error;
  }

  ThrowSite site;
  MessageDraft draft;
};

// For errors about a caller's values, where a line of these headers would say nothing.
TVM_FFI_COLD_FUNC Error ErrorOfKind(const char* kind,
                                    std::initializer_list<std::string_view> message) {
  return ErrorAt({kind, nullptr, nullptr, 0}, JoinText(message));
}

}  // namespace tvm::ffi::details

// `kind` is a string here. `begun` is empty, or a stream that already holds some text. The
// parentheses hide the commas from a macro that passes its argument on.
#define TVM_FFI_THROW_FROM_(kind, log, begun, stream)                                     \
  throw(::tvm::ffi::details::Thrower<(log)>{{kind, __FILE__, TVM_FFI_FUNC_SIG, __LINE__}, \
                                            ::tvm::ffi::details::MessageDraft(begun)}) || \
      (stream)
#define TVM_FFI_THROW_(kind, log) \
  TVM_FFI_THROW_FROM_(kind, log, , ::tvm::ffi::details::MessageDraft::Latest())

// `Kind` is only ever spelled, never evaluated. Python raises its built-in exception of that name.
#define TVM_FFI_THROW(Kind) TVM_FFI_THROW_(#Kind, TVM_FFI_ALWAYS_LOG_BEFORE_THROW)
#define TVM_FFI_LOG_AND_THROW(Kind) TVM_FFI_THROW_(#Kind, true)

#endif  // TVM_FFI_DETAILS_THROW_H_
