// Builds, reads and edits containers with the inline code of whichever headers compile it. Arrays
// and Maps arrive as rvalue references, so that an edit sees a count of 1 and works in place.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/dict.h>
#include <tvm/ffi/container/list.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/rvalue_ref.h>

namespace {

namespace ffi = tvm::ffi;
using ffi::Any;
using Array = ffi::Array<Any>;
using List = ffi::List<Any>;
using Map = ffi::Map<Any, Any>;
using Dict = ffi::Dict<Any, Any>;

template <typename Ref>
Ref FromPairs(const Array& flat) {
  std::vector<std::pair<Any, Any>> pairs;
  for (int64_t i = 0; i < static_cast<int64_t>(flat.size()); i += 2) {
    pairs.emplace_back(flat[i], flat[i + 1]);
  }
  return Ref(pairs.begin(), pairs.end());
}

template <typename Ref>
Ref EditMapping(ffi::RValueRef<Ref> taken, const ffi::String& op, const Any& key,
                const Any& value) {
  Ref map = *std::move(taken);
  if (op == "set") map.Set(key, value);
  if (op == "erase") map.erase(key);
  if (op == "clear") map.clear();
  return map;
}

template <typename Ref>
Any Get(const Ref& map, const Any& key) {
  return map.count(key) != 0 ? Any(map.at(key)) : Any();
}

template <typename Ref>
Array Keys(const Ref& map) {
  Array keys;
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

template <typename Ref>
Ref FromItems(const Array& items) {
  return Ref(items.begin(), items.end());
}

template <typename Ref>
Ref EditSequence(ffi::RValueRef<Ref> taken, const ffi::String& op, int64_t index,
                 const Any& value) {
  Ref seq = *std::move(taken);
  if (op == "push") seq.push_back(value);
  if (op == "insert") seq.insert(seq.begin() + index, value);
  if (op == "set") seq.Set(index, value);
  if (op == "erase") seq.erase(seq.begin() + index);
  if (op == "resize") seq.resize(index);
  if (op == "clear") seq.clear();
  return seq;
}

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(Map_make, FromPairs<Map>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(Map_edit, EditMapping<Map>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(Map_get, Get<Map>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(Map_keys, Keys<Map>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(Dict_make, FromPairs<Dict>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(Dict_edit, EditMapping<Dict>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(Dict_get, Get<Dict>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(Dict_keys, Keys<Dict>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(Array_make, FromItems<Array>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(Array_edit, EditSequence<Array>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(List_make, FromItems<List>);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(List_edit, EditSequence<List>);
