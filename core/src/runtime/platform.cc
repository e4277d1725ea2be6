// The platform layer for Linux: pthreads, ELF, glibc's loader and GCC's libbacktrace.
#include "runtime/platform.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>
#include <unordered_map>

#include "runtime/support.h"

#if __has_include(<backtrace.h>)
#include <backtrace.h>
#define TETHER_HAS_LIBBACKTRACE
#endif

namespace tether {

std::mutex& TableMutex() {
  static std::mutex mutex;
  return mutex;
}

namespace platform {
namespace {

[[gnu::constructor]] void KeepTablesWholeAcrossFork() {
  HoldAcrossFork([] { TableMutex().lock(); }, [] { TableMutex().unlock(); });
}

using MallocText = std::unique_ptr<char, decltype(&std::free)>;

[[noreturn]] void ThrowErrno() { throw LoadFailure(std::generic_category().message(errno)); }

// Calls `visit` on each loaded object until it returns true.
template <typename F>
void ForEachLoaded(F visit) {
  auto step = [](dl_phdr_info* info, size_t, void* f) -> int {
    return (*static_cast<F*>(f))(*info);
  };
  dl_iterate_phdr(step, &visit);
}

const link_map& LinkMap(void* library) {
  link_map* map = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return *map;
}

// NULL if the library has no such table.
template <typename T>
const T* DynamicTable(const link_map& map, int64_t tag) {
  for (const Elf64_Dyn* entry = map.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag != tag) continue;
    // The loader relocates these addresses only where the section is writable.
    uintptr_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < map.l_addr ? map.l_addr : 0);
    return reinterpret_cast<const T*>(address);  // NOLINT(performance-no-int-to-ptr)
  }
  return nullptr;
}

// ELF stores no count of the dynamic symbols, but the hash tables imply one.
uint32_t SymbolCount(const link_map& map) {
  if (const auto* hash = DynamicTable<uint32_t>(map, DT_HASH)) return hash[1];
  const auto* hash = DynamicTable<uint32_t>(map, DT_GNU_HASH);
  if (!hash || hash[0] == 0) return 0;
  const uint32_t* buckets = hash + 4 + size_t{2} * hash[2];
  const uint32_t* chains = buckets + hash[0];
  uint32_t last = *std::max_element(buckets, chains);
  if (last < hash[1]) return 0;
  while (!(chains[last - hash[1]] & 1)) ++last;
  return last + 1;
}

// The loader recognises a path that it has seen without looking at the file again. A new spelling
// makes it compare inodes, and leaves $ORIGIN as it was.
std::string Respell(const std::string& path) {
  static std::atomic<uint64_t> spellings{1};
  std::string detour;
  for (uint64_t bits = spellings++; bits; bits >>= 1) detour += bits & 1 ? "/." : "//.";
  return std::string(path).insert(path.rfind('/'), detour);
}

}  // namespace

void AtThreadExit(void (*handler)(void*)) {
  static pthread_key_t key;
  static bool has_key = false;
  // pthread_once, unlike a guarded static, starts over in a forked child.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static std::atomic<void (*)(void*)> on_exit;
  on_exit = handler;
  pthread_once(&once, [] { has_key = pthread_key_create(&key, on_exit) == 0; });
  if (has_key) pthread_setspecific(key, &key);
}

StackBounds CurrentStack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(lowest), size};
}

void HoldAcrossFork(void (*lock)(), void (*unlock)()) { pthread_atfork(lock, unlock, unlock); }

int ProcessId() { return getpid(); }

bool EnvironmentFlag(const char* name) {
  const char* value = std::getenv(name);
  return value && *value && std::strcmp(value, "0") != 0;
}

#ifdef TETHER_HAS_LIBBACKTRACE
namespace {

void IgnoreMissingDebugInfo(void* /*data*/, const char* /*message*/, int /*code*/) {}

// A state knows only the libraries that were loaded when it was first used, and cannot be freed.
backtrace_state* CurrentBacktraceState() {
  static std::atomic<backtrace_state*> state;
  static std::atomic<uint64_t> loads_seen;
  uint64_t loads = 0;
  ForEachLoaded([&](const dl_phdr_info& info) { return (loads = info.dlpi_adds, true); });
  if (loads_seen.exchange(loads) != loads || !state) {
    state = backtrace_create_state(nullptr, 1, IgnoreMissingDebugInfo, nullptr);
  }
  return state;
}

struct StackWalk {
  backtrace_state* state;
  const std::function<bool(const Frame&)>& visit;
};

int VisitFrame(void* data, uintptr_t pc, const char* file, int line, const char* function) {
  const auto& walk = *static_cast<StackWalk*>(data);
  if (!function) {
    auto keep = [](void* out, uintptr_t, const char* name, uintptr_t, uintptr_t) {
      *static_cast<const char**>(out) = name;
    };
    backtrace_syminfo(walk.state, pc, keep, IgnoreMissingDebugInfo, static_cast<void*>(&function));
  }
  if (!function) return 0;
  Dl_info object{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (!file && dladdr(reinterpret_cast<void*>(pc), &object)) file = object.dli_fname;
  bool is_mangled = std::strncmp(function, "_Z", 2) == 0;
  MallocText readable(
      is_mangled ? abi::__cxa_demangle(function, nullptr, nullptr, nullptr) : nullptr, std::free);
  return !walk.visit({file ? file : "<unknown>", readable ? readable.get() : function, line});
}

}  // namespace

void WalkStack(const std::function<bool(const Frame&)>& visit) {
  StackWalk walk{CurrentBacktraceState(), visit};
  if (walk.state) backtrace_full(walk.state, 0, VisitFrame, IgnoreMissingDebugInfo, &walk);
}
#else
void WalkStack(const std::function<bool(const Frame&)>& /*visit*/) {}
#endif

std::string ResolveLibraryPath(const std::string& name) {
  if (name.find('\0') != std::string::npos) throw LoadFailure("the path holds a NUL byte");
  size_t slash = name.rfind('/');
  if (slash == std::string::npos && access(name.c_str(), F_OK) != 0) return name;
  // Only the folder is resolved: $ORIGIN of a linked file is the folder of the link.
  std::string folder = slash == std::string::npos ? "." : name.substr(0, slash + 1);
  MallocText real(realpath(folder.c_str(), nullptr), std::free);
  if (!real) ThrowErrno();
  return (real.get()[1] ? real.get() : "") + ("/" + name.substr(slash + 1));
}

LibraryFile InspectLibrary(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) ThrowErrno();
  std::unique_ptr<int, void (*)(int*)> closer(&file, [](int* open_file) { close(*open_file); });
  struct stat status{};
  if (fstat(file, &status) != 0) ThrowErrno();
  if (!S_ISREG(status.st_mode)) throw LoadFailure("it is not a regular file");
  auto size = static_cast<uint64_t>(status.st_size);
  auto require = [&](uint64_t offset, uint64_t count) {
    if (offset <= size && count <= size - offset) return;
    throw LoadFailure("the file is truncated at " + std::to_string(size) + " bytes");
  };
  auto read = [&](uint64_t offset, uint64_t count) {
    require(offset, count);
    std::string bytes(count, '\0');
    if (pread(file, bytes.data(), count, static_cast<off_t>(offset)) < 0) ThrowErrno();
    return bytes;
  };
  std::string start = read(0, std::min<uint64_t>(size, 4096));
  if (start.compare(0, SELFMAG, ELFMAG) != 0) throw LoadFailure("it is not an ELF file");
  Elf64_Ehdr header;
  require(0, sizeof(header));
  std::memcpy(&header, start.data(), sizeof(header));
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_DYN) {
    throw LoadFailure("it is not a 64-bit shared library");
  }
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    std::string bytes = read(header.e_phoff + i * sizeof(segment), sizeof(segment));
    std::memcpy(&segment, bytes.data(), sizeof(segment));
    if (segment.p_type == PT_LOAD) require(segment.p_offset, segment.p_filesz);
  }
  return {{status.st_dev, status.st_ino}, std::hash<std::string>()(start) ^ size};
}

void* OpenLibrary(const std::string& path) {
  bool is_known = path[0] == '/' && dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  // Bound lazily, a missing symbol would end the process at its first call.
  int binding = EnvironmentFlag("TVM_FFI_LAZY_BINDING") ? RTLD_LAZY : RTLD_NOW;
  // dlopen is declared noexcept, so a direct call would turn an initialiser's throw into an abort.
  void* (*volatile open_library)(const char*, int) = dlopen;
  void* library = open_library((is_known ? Respell(path) : path).c_str(), binding | RTLD_LOCAL);
  if (!library) throw LoadFailure(dlerror());
  return library;
}

void OpenCompanionLibrary(const char* file_name) {
  Dl_info core{};
  if (!dladdr(reinterpret_cast<void*>(&ProcessId), &core)) return;
  std::string path = core.dli_fname;
  dlopen((path.substr(0, path.rfind('/') + 1) + file_name).c_str(), RTLD_LAZY | RTLD_GLOBAL);
}

std::string LibraryPath(void* library) { return ResolveLibraryPath(LinkMap(library).l_name); }

void* FindSymbol(void* library, const char* name) { return dlsym(library, name); }

std::vector<std::string> ExportedFunctions(void* library) {
  const link_map& map = LinkMap(library);
  const auto* symbols = DynamicTable<Elf64_Sym>(map, DT_SYMTAB);
  const auto* names = DynamicTable<char>(map, DT_STRTAB);
  std::vector<std::string> functions;
  if (!symbols || !names) return functions;
  for (uint32_t i = 0, count = SymbolCount(map); i < count; ++i) {
    int type = ELF64_ST_TYPE(symbols[i].st_info);
    if (symbols[i].st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_GNU_IFUNC)) continue;
    functions.emplace_back(names + symbols[i].st_name);
  }
  return functions;
}

size_t BytesMappedAt(const void* address) {
  size_t bytes = SIZE_MAX;
  ForEachLoaded([&](const dl_phdr_info& info) {
    for (int i = 0; i < info.dlpi_phnum; ++i) {
      const Elf64_Phdr& segment = info.dlpi_phdr[i];
      uintptr_t offset = reinterpret_cast<uintptr_t>(address) - info.dlpi_addr - segment.p_vaddr;
      if (segment.p_type == PT_LOAD && offset < segment.p_memsz) bytes = segment.p_memsz - offset;
    }
    return bytes != SIZE_MAX;
  });
  return bytes;
}

// Horspool's search. AddressSanitizer poisons the gaps between a library's constants, so this is no
// call of memmem or of the standard searcher, which it would check.
[[gnu::no_sanitize_address]] static bool SegmentHasText(const char* first, size_t size,
                                                        std::string_view text) {
  const char* const wanted = text.data();
  const size_t length = text.size();
  size_t step[256];
  std::fill_n(step, 256, length);
  for (size_t i = 0; i + 1 < length; ++i) step[static_cast<uint8_t>(wanted[i])] = length - 1 - i;
  for (size_t end = length; end <= size; end += step[static_cast<uint8_t>(first[end - 1])]) {
    size_t same = 0;
    while (same < length && first[end - length + same] == wanted[same]) ++same;
    if (same == length) return true;
  }
  return false;
}

bool LibraryHasText(const void* address, std::string_view text) {
  std::string question;
  std::vector<std::string_view> constants;
  ForEachLoaded([&](const dl_phdr_info& info) {
    const Elf64_Phdr* const last = info.dlpi_phdr + info.dlpi_phnum;
    const uintptr_t place = reinterpret_cast<uintptr_t>(address) - info.dlpi_addr;
    const auto holds_address = [&](const Elf64_Phdr& segment) {
      return segment.p_type == PT_LOAD && place - segment.p_vaddr < segment.p_memsz;
    };
    if (std::none_of(info.dlpi_phdr, last, holds_address)) return false;
    question = std::to_string(info.dlpi_addr) + ' ' + info.dlpi_name + '\0' + std::string(text);
    std::for_each(info.dlpi_phdr, last, [&](const Elf64_Phdr& segment) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_R | PF_W)) != PF_R) return;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
      const auto* first = reinterpret_cast<const char*>(info.dlpi_addr + segment.p_vaddr);
      // A linker that does not keep code apart puts the headers and the constants in with it.
      if ((segment.p_flags & PF_X) == 0 || segment.p_offset == 0) {
        constants.emplace_back(first, segment.p_filesz);
      }
    });
    return true;
  });

  // TVM's compiler has 90 MB of constants, and asks again for each of its many visitors.
  struct Answers : std::unordered_map<std::string, bool> {};
  {
    const TableLock lock(TableMutex());
    const Answers& answers = Table<Answers>();
    if (const auto known = answers.find(question); known != answers.end()) return known->second;
  }
  const bool has_text = std::any_of(constants.begin(), constants.end(), [&](std::string_view part) {
    return SegmentHasText(part.data(), part.size(), text);
  });
  const TableLock lock(TableMutex());
  return Table<Answers>()[question] = has_text;
}

bool CopyFromAnywhere(const void* address, void* out, size_t size) {
  const iovec to{out, size}, from{const_cast<void*>(address), size};
  errno = EFAULT;
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == static_cast<ssize_t>(size);
}

bool ReadIfMapped(void* address, void* out, size_t size) {
  if (CopyFromAnywhere(address, out, size)) return true;
  if (errno == EFAULT) return false;
  // A sandbox forbids the call, so there is no way to ask first.
  std::memcpy(out, address, size);
  return true;
}

}  // namespace platform
}  // namespace tether
