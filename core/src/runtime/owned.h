// Lists the objects that an object is known to own: a container's items, and reflected fields.
#ifndef TETHER_RUNTIME_OWNED_H_
#define TETHER_RUNTIME_OWNED_H_

#include <tvm/ffi/container/map_base.h>
#include <tvm/ffi/container/seq_base.h>

#include <cstring>

#include "runtime/support.h"
#include "runtime/type_table.h"

namespace tether {

inline bool IsSequence(int32_t index) { return index == kTVMFFIArray || index == kTVMFFIList; }
inline bool IsMapping(int32_t index) { return index == kTVMFFIMap || index == kTVMFFIDict; }
inline bool IsPlainData(int32_t index) {
  return index == kTVMFFIStr || index == kTVMFFIBytes || index == kTVMFFIShape;
}

// Whether the type may own objects, and has enough state that reflection does not show for a
// thread.
bool MayShareWithThread(int32_t type_index);

// Calls `visit(link)` for each field of a type and its ancestors that may own an object.
template <typename Visit>
void ForEachLink(int32_t type_index, Visit visit) {
  const TypeEntry* own = type_index >= kTVMFFIDynObjectBegin ? FindType(type_index) : nullptr;
  for (int32_t level = 1; own && level <= own->type_depth; ++level) {
    const GrowingArray<Link>& links = AncestorAt(own, level).links;
    for (int32_t i = 0, count = links.size(); i < count; ++i) {
      if (!links.data()[i].is_alias) visit(links.data()[i]);
    }
  }
}

// Borrowed, or null if the field holds no object.
inline TVMFFIObject* FollowLink(TVMFFIObject* object, const Link& link) {
  char* address = reinterpret_cast<char*>(object) + link.offset;
  TVMFFIAny stored{};
  if (link.HasTag()) {
    std::memcpy(&stored, address, sizeof(stored));
    if (stored.type_index < kTVMFFIStaticObjectBegin) return nullptr;
  } else {
    std::memcpy(&stored.v_uint64, address, sizeof(stored.v_uint64));
  }
  if (IsInPlace(link.storage) || !stored.v_obj) return stored.v_obj;
  // The getter confirms that those bytes are a reference.
  TVMFFIAny value{};
  if (link.getter(address, &value) != 0) return nullptr;
  const bool is_held = ObjectOf(value) == stored.v_obj;
  TVMFFIObjectDecRef(ObjectOf(value));
  return is_held ? stored.v_obj : nullptr;
}

// Calls `visit(child)` once for each reference. No other thread may be changing what is read.
template <typename Visit>
void ForEachOwned(TVMFFIObject* object, Visit visit) {
  auto visit_item = [&](const tvm::ffi::Any& item) {
    if (item.type_index() < kTVMFFIStaticObjectBegin) return;
    visit(tvm::ffi::details::RawElement(item)->v_obj);
  };
  if (IsSequence(object->type_index)) {
    for (const auto& item : *reinterpret_cast<const tvm::ffi::SeqBaseObj*>(object)) {
      visit_item(item);
    }
  } else if (IsMapping(object->type_index)) {
    const auto& map = *reinterpret_cast<const tvm::ffi::MapBaseObj*>(object);
    for (const auto& [key, value] : map) visit_item(key), visit_item(value);
  } else {
    ForEachLink(object->type_index, [&](const Link& link) {
      if (TVMFFIObject* child = FollowLink(object, link)) visit(child);
    });
  }
}

}  // namespace tether

#endif  // TETHER_RUNTIME_OWNED_H_
