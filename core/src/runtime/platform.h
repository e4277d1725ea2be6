// Every call into the operating system and the dynamic loader. Functions that can fail throw
// LoadFailure, with a reason meant for the user.
#ifndef TETHER_RUNTIME_PLATFORM_H_
#define TETHER_RUNTIME_PLATFORM_H_

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tether::platform {

struct LoadFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Has `handler` called when this thread ends. Every caller must pass the same one.
void AtThreadExit(void (*handler)(void*));
// Has fork take a lock, so that the child does not inherit it from a thread that it lacks.
void HoldAcrossFork(void (*lock)(), void (*unlock)());
int ProcessId();
// Whether the environment variable is set to anything but "" or "0".
bool EnvironmentFlag(const char* name);

struct StackBounds {
  uintptr_t lowest;
  size_t size;
};
// Of the calling thread; all zero if they cannot be found out.
StackBounds CurrentStack();

struct Frame {
  std::string_view file, function;
  int line;
};
// Visits the symbolised stack from the inside out, until `visit` returns false.
void WalkStack(const std::function<bool(const Frame&)>& visit);

struct LibraryFile {
  std::pair<uint64_t, uint64_t> identity;  // device and inode
  size_t fingerprint;                      // of the size, headers and build id
};
// The absolute path of the library that `name` stands for. A bare name that is not in the current
// directory is returned as it is, for the loader's search path.
std::string ResolveLibraryPath(const std::string& name);
// Refuses files that would crash the loader.
LibraryFile InspectLibrary(const std::string& path);
// Loads what the file at `path` holds now. Libraries are never closed.
void* OpenLibrary(const std::string& path);
// Loads a library that lies beside the core, if there is one, for all later libraries to link to.
void OpenCompanionLibrary(const char* file_name);
std::string LibraryPath(void* library);
void* FindSymbol(void* library, const char* name);
// The functions that `library` itself defines.
std::vector<std::string> ExportedFunctions(void* library);
// How far the loaded segment around `address` extends past it; SIZE_MAX if it is in none.
size_t BytesMappedAt(const void* address);
// Whether the library around `address` has that text among its constants; false if it is in none.
bool LibraryHasText(const void* address, std::string_view text);
// Has the kernel copy from any address. False if it is not mapped, or a sandbox forbids the call.
bool CopyFromAnywhere(const void* address, void* out, size_t size);
// Copies bytes that may lie on an unmapped page; false if they do.
bool ReadIfMapped(void* address, void* out, size_t size);

}  // namespace tether::platform

#endif  // TETHER_RUNTIME_PLATFORM_H_
