// Reads objects that other threads may be changing or freeing, for a host's cycle collector.
//
// Nothing here follows a pointer. The kernel copies memory a page at a time, and refuses a page
// that is gone. What is read can be stale or torn, so every size and index in it is distrusted.
#include <tvm/ffi/container/map_base.h>

#include <array>
#include <cstring>

#include "binding_api.h"
#include "runtime/builtin.h"
#include "runtime/owned.h"
#include "runtime/platform.h"

namespace tether {
namespace {

class PageSnapshot final : public Snapshot {
 public:
  bool Read(const void* address, void* out, size_t size) override {
    const char* from = static_cast<const char*>(address);
    for (char* to = static_cast<char*>(out); size != 0;) {
      const size_t offset = reinterpret_cast<uintptr_t>(from) % kPageSize;
      const size_t part = std::min(size, kPageSize - offset);
      const char* page = Page(from - offset);
      if (page == nullptr) return false;
      std::memcpy(to, page + offset, part);
      from += part, to += part, size -= part;
    }
    return true;
  }

  void Forget() override { copied_.fill(nullptr); }

  int64_t ForEachOwned(const TVMFFIObject* object, int32_t type_index, int64_t most, Visit visit,
                       void* context) override {
    visit_ = visit, context_ = context;
    if (IsSequence(type_index)) return ReadSequence(object, most);
    if (IsMapping(type_index)) return ReadMapping(object, most);
    ForEachLink(type_index, [&](const Link& link) {
      const char* address = reinterpret_cast<const char*>(object) + link.offset;
      TVMFFIAny stored{};
      if (link.HasTag()) {
        if (Read(address, &stored, sizeof(stored))) ReportItem(stored);
      } else if (Read(address, &stored.v_uint64, sizeof(stored.v_uint64))) {
        Report(stored.v_obj, kTVMFFIAny);
      }
    });
    return 0;
  }

  bool MayShareWithThread(int32_t type_index) override {
    return tether::MayShareWithThread(type_index);
  }

 private:
  using Table = tvm::ffi::details::MapTable;
  static constexpr size_t kPageSize = 4096, kPages = 127;

  const char* Page(const char* start) {
    const size_t slot = reinterpret_cast<uintptr_t>(start) / kPageSize % kPages;
    if (start == nullptr) return nullptr;
    if (!pages_) pages_.reset(new char[kPages * kPageSize]);
    char* copy = &pages_[slot * kPageSize];
    if (copied_[slot] == start) return copy;
    copied_[slot] = platform::CopyFromAnywhere(start, copy, kPageSize) ? start : nullptr;
    return copied_[slot] != nullptr ? copy : nullptr;
  }

  void ReportItem(const TVMFFIAny& item) {
    const int32_t index = item.type_index;
    if (index >= kTVMFFIStaticObjectBegin && !IsPlainData(index)) Report(item.v_obj, index);
  }

  void Report(TVMFFIObject* child, int32_t tag) {
    TVMFFIObject header;
    if (reinterpret_cast<uintptr_t>(child) % alignof(TVMFFIObject) != 0 ||
        !Read(child, &header, sizeof(header)) || header.type_index < kTVMFFIStaticObjectBegin ||
        IsPlainData(header.type_index) || (tag != kTVMFFIAny && tag != header.type_index)) {
      return;
    }
    if (static_cast<uint32_t>(header.combined_ref_count) != 0) visit_(child, header, context_);
  }

  int64_t ReadItems(const void* items, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      TVMFFIAny item;
      if (!Read(static_cast<const TVMFFIAny*>(items) + i, &item, sizeof(item))) return i;
      ReportItem(item);
    }
    return std::max<int64_t>(count, 0);
  }

  int64_t ReadSequence(const TVMFFIObject* object, int64_t most) {
    TVMFFISeqCell cell;
    return Read(object + 1, &cell, sizeof(cell)) ? ReadItems(cell.data, std::min(cell.size, most))
                                                 : 0;
  }

  int64_t ReadMapping(const TVMFFIObject* object, int64_t most) {
    Table table{};
    if (!Read(object + 1, &table, offsetof(Table, data_deleter))) return 0;
    if (table.IsSmall()) {
      return ReadItems(table.data,
                       2 * static_cast<int64_t>(std::min(table.size, Table::kMaxSmall)));
    }
    // Each block is read as a table of its own.
    alignas(TVMFFIAny) char bytes[Table::kBlockBytes];
    const char* next = static_cast<const char*>(table.data);
    Table block{bytes, 0, 0, nullptr, 0, 0, 0};
    int64_t done = 0;
    for (; static_cast<uint64_t>(done) < table.slots && done < most; next += sizeof(bytes)) {
      if (!Read(next, bytes, sizeof(bytes))) break;
      block.slots = std::min<uint64_t>(16, table.slots - done);
      for (uint64_t slot = 0; slot < block.slots; ++slot, ++done) {
        if (!block.Holds(slot)) continue;
        ReportItem(*tvm::ffi::details::RawElement(block.EntryAt(slot)->first));
        ReportItem(*tvm::ffi::details::RawElement(block.EntryAt(slot)->second));
      }
    }
    return done;
  }

  std::unique_ptr<char[]> pages_;
  std::array<const char*, kPages> copied_{};
  Visit visit_ = nullptr;
  void* context_ = nullptr;
};

Snapshot* NewSnapshot() { return new PageSnapshot; }

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  tvm::ffi::details::DefBuiltin("ffi._SnapshotMaker",
                                [] { return reinterpret_cast<void*>(NewSnapshot); });
}

}  // namespace tether
