// The parts of a frame that are too rare or too large to inline.
#include "structural/children.h"

namespace tvm::ffi::graph {

void Children::Snapshot() {
  const auto* map = As<MapBaseObj>(node_);
  ObjectPtr<ArrayObj> entries = ArrayObj::Empty(2 * static_cast<int64_t>(map->size()));
  for (const auto& [key, value] : *map) {
    entries->AppendReserved(key);
    entries->AppendReserved(value);
  }
  items_ = entries.get();
  kept_ = std::move(entries);
}

std::string Children::Describe() const {
  if (const Field* last = field()) {
    return "field `" + std::string(last->name) + "` of `" + std::string(plan_->key) + "`";
  }
  if (!IsMapping(node_.type_index())) return "item " + std::to_string(position());
  if (position() % 2 == 0) return "a key";
  if (key().type_index() == kTVMFFIInt) return "entry " + std::to_string(key().cast<int64_t>());
  if (TypeOf(key()) != kTVMFFIStr) return "a value";
  return "entry " + std::string(EscapedStringPy(key().cast<String>()));
}

}  // namespace tvm::ffi::graph
