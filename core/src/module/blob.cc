// Reads the modules that a compiler has embedded in a library.
//
// A blob is its own length, an import graph in compressed rows, and a record for each module. All
// integers are little-endian u64, and a vector or string is a count followed by its items. The
// whole blob is checked before any loader sees a part of it.
#include <algorithm>
#include <cstring>

#include "module/library.h"
#include "runtime/platform.h"

namespace tvm::ffi::details {
namespace {

void Require(bool condition, const char* fault) {
  if (!condition)
    TVM_FFI_THROW(RuntimeError) << "The library's embedded modules are corrupt: " << fault;
}

class Reader {
 public:
  Reader(const char* data, size_t size) : data_(data), left_(size) {}

  uint64_t Number() {
    uint64_t number = 0;
    std::memcpy(&number, Take(1, sizeof(number)), sizeof(number));
    return number;
  }

  std::string_view Text() {
    uint64_t size = Number();
    return {Take(size, 1), size};
  }

  std::vector<uint64_t> Numbers() {
    uint64_t count = Number();
    Reader items(Take(count, sizeof(uint64_t)), count * sizeof(uint64_t));
    std::vector<uint64_t> numbers(count);
    for (uint64_t& number : numbers) number = items.Number();
    return numbers;
  }

 private:
  const char* Take(uint64_t count, size_t item_size) {
    Require(count <= left_ / item_size, "a length runs past the end");
    left_ -= count * item_size;
    return std::exchange(data_, data_ + count * item_size);
  }

  const char* data_;
  size_t left_;
};

constexpr std::string_view kLibraryKind = "_lib";

struct Record {
  std::string_view kind, payload;
};

Module ModuleOfRecord(const Record& record) {
  std::string name = "ffi.Module.load_from_bytes." + std::string(record.kind);
  std::optional<Function> loader = Function::GetGlobal(name);
  if (!loader) {
    TVM_FFI_THROW(RuntimeError) << "The library embeds a module of kind `" << record.kind
                                << "`, but its loader `" << name << "` is not registered";
  }
  return (*loader)(Bytes(record.payload.data(), record.payload.size())).cast<Module>();
}

}  // namespace

Module ReadBlob(const void* blob, const std::function<Module()>& get_library) {
  size_t mapped = tether::platform::BytesMappedAt(blob);
  std::string_view content = Reader(static_cast<const char*>(blob), mapped).Text();
  Reader reader(content.data(), content.size());
  std::vector<uint64_t> rows = reader.Numbers();
  std::vector<uint64_t> children = reader.Numbers();
  Require(rows.size() >= 2, "there is no module");
  Require(std::is_sorted(rows.begin(), rows.end()) && rows.back() <= children.size(),
          "the import rows are out of order or out of range");
  std::vector<Record> records(rows.size() - 1);
  for (uint64_t child : children) Require(child < records.size(), "an import is out of range");
  for (Record& record : records) {
    record.kind = reader.Text();
    if (record.kind != kLibraryKind) record.payload = reader.Text();
  }

  std::vector<Module> modules;
  modules.reserve(records.size());
  for (const Record& record : records) {
    modules.push_back(record.kind == kLibraryKind ? get_library() : ModuleOfRecord(record));
  }
  for (size_t i = 0; i < modules.size(); ++i) {
    for (uint64_t j = rows[i]; j < rows[i + 1]; ++j) modules[i]->ImportModule(modules[children[j]]);
  }
  return modules[0];
}

}  // namespace tvm::ffi::details
