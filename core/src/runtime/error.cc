// Error objects, the thread's raised-error slot, and backtraces.
//
// An Error is one allocation with its three texts behind it; only a backtrace that is updated later
// moves to a buffer of its own. A backtrace is just the throw site unless TVM_FFI_BACKTRACE is set,
// because symbolising a stack costs a thousand times more than the throw.
#include <algorithm>
#include <atomic>
#include <charconv>
#include <utility>

#include "runtime/platform.h"
#include "runtime/support.h"
#include "runtime/thread_state.h"

namespace tether {
namespace {

struct ErrorObject {
  TVMFFIObject header;
  TVMFFIErrorCell cell;
  char* updated_backtrace;

  void Destroy() const {
    std::free(updated_backtrace);
    TVMFFIObjectDecRef(cell.cause_chain);
    TVMFFIObjectDecRef(cell.extra_context);
  }
};

template <typename Range>
size_t JoinedSize(const Range& pieces) {
  size_t size = 1;
  for (std::string_view piece : pieces) size += piece.size();
  return size;
}

// Writes the pieces and a NUL at `*cursor`, and moves it past them.
TVMFFIByteArray Join(Pieces pieces, char** cursor) {
  char* start = *cursor;
  char* end = start;
  for (std::string_view piece : pieces) end = std::copy(piece.begin(), piece.end(), end);
  *end = '\0';
  *cursor = end + 1;
  return {start, static_cast<size_t>(end - start)};
}

void UpdateBacktrace(TVMFFIObjectHandle self, const TVMFFIByteArray* text, int32_t mode) {
  auto* error = static_cast<ErrorObject*>(self);
  bool appends = mode == kTVMFFIBacktraceUpdateModeAppend;
  Pieces pieces = {appends ? View(&error->cell.backtrace) : "", View(text)};
  auto* buffer = static_cast<char*>(std::malloc(JoinedSize(pieces)));
  if (!buffer) return;
  char* cursor = buffer;
  error->cell.backtrace = Join(pieces, &cursor);
  std::free(std::exchange(error->updated_backtrace, buffer));
}

ErrorObject* NewError(std::string_view kind, Pieces message, std::string_view backtrace) {
  size_t text_size = kind.size() + 1 + JoinedSize(message) + backtrace.size() + 1;
  auto* error = NewObject<ErrorObject>(kTVMFFIError, text_size);
  if (!error) return nullptr;
  auto* cursor = reinterpret_cast<char*>(error + 1);
  error->cell = {Join({kind}, &cursor),
                 Join(message, &cursor),
                 Join({backtrace}, &cursor),
                 UpdateBacktrace,
                 nullptr,
                 nullptr};
  error->updated_backtrace = nullptr;
  return error;
}

void KeepBacktrace(TVMFFIObjectHandle /*self*/, const TVMFFIByteArray* /*text*/, int32_t /*mode*/) {
}

// Shared by all threads, for when there is no room for an error.
ErrorObject out_of_memory = {
    {kUniquelyOwned, kTVMFFIError, 0, {nullptr}},
    {{"MemoryError", 11}, {"out of memory", 13}, {"", 0}, KeepBacktrace, nullptr, nullptr},
    nullptr};

// Takes over `error`.
void StoreRaised(TVMFFIObjectHandle error) {
  ThreadState& thread = ThisThread();
  // The old error goes first, because its deleter may use the slot.
  while (void* old = std::exchange(thread.raised, nullptr)) TVMFFIObjectDecRef(old);
  thread.raised = error;
}

void AppendFrame(const platform::Frame& frame, std::string* text) {
  char digits[12];
  char* end = std::to_chars(std::begin(digits), std::end(digits), frame.line).ptr;
  text->append("  File \"").append(frame.file).append("\", line ").append(digits, end - digits);
  text->append(", in ").append(frame.function).push_back('\n');
}

int NativeFrameLimit() {
  static std::atomic<int> cached{-1};
  int limit = cached.load(std::memory_order_relaxed);
  if (limit >= 0) return limit;
  limit = 512;
  if (const char* setting = std::getenv("TVM_TRACEBACK_LIMIT")) {
    std::string_view text = setting;
    std::from_chars(text.begin(), text.end(), limit);
  }
  return cached = platform::EnvironmentFlag("TVM_FFI_BACKTRACE") ? std::max(limit, 0) : 0;
}

bool Mentions(std::string_view function, Pieces names) {
  return std::any_of(names.begin(), names.end(),
                     [&](std::string_view name) { return function.find(name) != function.npos; });
}

bool IsBoundary(std::string_view function) {
  bool is_c_name = function.find('(') == function.npos;
  bool is_python = function.substr(0, 2) == "Py" || function.substr(0, 3) == "_Py";
  return (is_c_name && is_python) || Mentions(function, {"TVMFFIFunctionCall", "__pyx_"});
}

[[gnu::cold]] void AppendNativeStack(const platform::Frame& site, bool cross, std::string* text) {
  int room = NativeFrameLimit();
  platform::WalkStack([&](const platform::Frame& frame) {
    if (!cross && IsBoundary(frame.function)) return false;
    bool is_plumbing = Mentions(
        frame.function, {"tether::", "TVMFFIBacktrace", "TVMFFIError", "tvm::ffi::details::"});
    if (is_plumbing || (frame.line == site.line && frame.file == site.file)) return true;
    AppendFrame(frame, text);
    return --room > 0;
  });
}

}  // namespace

int Raise(std::string_view kind, Pieces message) {
  return Guarded([&] {
    std::string backtrace;
    if (NativeFrameLimit() > 0) AppendNativeStack({}, false, &backtrace);
    ErrorObject* error = NewError(kind, message, backtrace);
    if (!error) return RaiseOutOfMemory();
    StoreRaised(error);
    return -1;
  });
}

int RaiseOutOfMemory() {
  TVMFFIErrorSetRaised(&out_of_memory);
  return -1;
}

int RaiseNull(const char* function) {
  return Raise("ValueError", {function, ": a required pointer is NULL"});
}

}  // namespace tether

using namespace tether;

void TVMFFIErrorSetRaised(TVMFFIObjectHandle error) {
  if (error && !IsA(error, kTVMFFIError)) {
    Raise("TypeError", {"Only an ffi.Error can be raised"});
    return;
  }
  StoreRaised(Share(error).release());
}

void TVMFFIErrorMoveFromRaised(TVMFFIObjectHandle* out) {
  if (out) *out = std::exchange(ThisThread().raised, nullptr);
}

void TVMFFIErrorSetRaisedFromCStr(const char* kind, const char* message) {
  Raise(kind ? kind : "RuntimeError", {message ? message : ""});
}

void TVMFFIErrorSetRaisedFromCStrParts(const char* kind, const char** parts, int32_t count) {
  Guarded([&] {
    std::string message;
    for (int32_t i = 0; parts && i < count; ++i) message += parts[i] ? parts[i] : "";
    TVMFFIErrorSetRaisedFromCStr(kind, message.c_str());
    return 0;
  });
}

int TVMFFIErrorCreate(const TVMFFIByteArray* kind, const TVMFFIByteArray* message,
                      const TVMFFIByteArray* backtrace, TVMFFIObjectHandle* out) {
  if (!out) return RaiseNull(__func__);
  *out = NewError(View(kind), {View(message)}, View(backtrace));
  return *out ? 0 : -1;
}

int TVMFFIErrorCreateWithCauseAndExtraContext(const TVMFFIByteArray* kind,
                                              const TVMFFIByteArray* message,
                                              const TVMFFIByteArray* backtrace,
                                              TVMFFIObjectHandle cause, TVMFFIObjectHandle context,
                                              TVMFFIObjectHandle* out) {
  if (TVMFFIErrorCreate(kind, message, backtrace, out) != 0) return -1;
  TVMFFIErrorGetCellPtr(*out)->cause_chain = Share(cause).release();
  TVMFFIErrorGetCellPtr(*out)->extra_context = Share(context).release();
  return 0;
}

const TVMFFIByteArray* TVMFFIBacktrace(const char* file, int line, const char* function,
                                       int cross_ffi_boundary) {
  ThreadState& thread = ThisThread();
  platform::Frame site{};
  thread.backtrace.clear();
  try {
    if (file && function) AppendFrame(site = {file, function, line}, &thread.backtrace);
    if (NativeFrameLimit() > 0) AppendNativeStack(site, cross_ffi_boundary, &thread.backtrace);
  } catch (const std::bad_alloc&) {
    thread.backtrace.clear();
  }
  thread.backtrace_view = ByteArray(thread.backtrace);
  return &thread.backtrace_view;
}
