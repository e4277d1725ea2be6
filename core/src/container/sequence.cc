// The Array, List and Shape globals. The headers check every index, and finish an edit before they
// release what it dropped. A global that edits, or that can run a hook, holds its own reference.
#include <tvm/ffi/container/list.h>
#include <tvm/ffi/container/shape.h>

#include "container/dropped.h"
#include "container/storable.h"
#include "runtime/builtin.h"

namespace tvm::ffi {
namespace {

using details::DefBuiltin;
using details::DefBuiltinPacked;
using details::Dropped;
using details::Storable;

template <typename Obj>
void MakeSequence(PackedArgs items, Any* result) {
  ObjectPtr<Obj> seq = Obj::Empty(items.size());
  for (int i = 0; i < items.size(); ++i) seq->AppendReserved(Storable(items[i]));
  *result = ObjectRef(std::move(seq));
}

void MakeShape(PackedArgs args, Any* result) {
  std::vector<int64_t> extents(args.size());
  for (int i = 0; i < args.size(); ++i) {
    std::optional<int64_t> extent = args[i].try_cast<int64_t>();
    if (!extent) {
      TVM_FFI_THROW(TypeError) << "Extent " << i << " of a Shape must be an int, but got "
                               << args[i].GetTypeKey();
    }
    extents[i] = *extent;
  }
  *result = Shape(extents);
}

template <typename Obj>
int64_t Size(const Obj* seq) {
  return static_cast<int64_t>(seq->size());
}

template <typename Obj>
Any GetItem(const Obj* seq, int64_t index) {
  return seq->at(index);
}

// An equality hook may change a List, so the length is read afresh and each item is a copy.
template <typename Ref>
bool Contains(Ref seq, const Any& value) {
  for (int64_t i = 0; i < static_cast<int64_t>(seq.size()); ++i) {
    if (AnyEqual()(seq[i], value)) return true;
  }
  return false;
}

void Insert(List<Any> list, int64_t index, AnyView value) {
  auto size = static_cast<int64_t>(list.size());
  if (index < 0 || index > size) details::ThrowBadIndex(index, size);
  list.insert(list.begin() + index, Storable(value));
}

// Runs an edit that drops the items from `first` to `last`. It checks those itself.
template <typename Edit>
void Dropping(const List<Any>& list, int64_t first, int64_t last, Edit edit) {
  Dropped dropped;
  const ListObj* items = list.GetListObj();
  for (int64_t i = std::max<int64_t>(first, 0); i <= last && i < Size(items); ++i) {
    dropped.Keep(items->begin()[i]);
  }
  edit();
}

void ReplaceSlice(List<Any> list, int64_t start, int64_t stop, const List<Any>& items) {
  Dropping(list, start, std::max<int64_t>(stop, 0) - 1,
           [&] { list.Replace(start, stop, items.begin(), items.end()); });
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  DefBuiltinPacked("ffi.Shape", MakeShape);

  DefBuiltinPacked("ffi.Array", MakeSequence<ArrayObj>);
  DefBuiltin("ffi.ArraySize", Size<ArrayObj>);
  DefBuiltin("ffi.ArrayGetItem", GetItem<ArrayObj>);
  DefBuiltin("ffi.ArrayContains", Contains<Array<Any>>);

  DefBuiltinPacked("ffi.List", MakeSequence<ListObj>);
  DefBuiltin("ffi.ListSize", Size<ListObj>);
  DefBuiltin("ffi.ListGetItem", GetItem<ListObj>);
  DefBuiltin("ffi.ListContains", Contains<List<Any>>);
  DefBuiltin("ffi.ListInsert", Insert);
  DefBuiltin("ffi.ListReplaceSlice", ReplaceSlice);
  DefBuiltin("ffi.ListSetItem", [](List<Any> list, int64_t i, AnyView value) {
    Dropping(list, i, i, [&] { list.Set(i, Storable(value)); });
  });
  DefBuiltin("ffi.ListAppend",
             [](List<Any> list, AnyView value) { list.push_back(Storable(value)); });
  DefBuiltin("ffi.ListPop",
             [](const List<Any>& list, int64_t i) { return list.GetListObj()->Pop(i); });
  DefBuiltin("ffi.ListErase", [](const List<Any>& list, int64_t i) {
    Dropping(list, i, i, [&] { list.GetListObj()->Pop(i); });
  });
  DefBuiltin("ffi.ListEraseRange", [](const List<Any>& list, int64_t start, int64_t stop) {
    Dropping(list, start, std::max<int64_t>(stop, 0) - 1,
             [&] { list.GetListObj()->Splice(start, stop); });
  });
  DefBuiltin("ffi.ListReverse", [](const List<Any>& list) { list.GetListObj()->Reverse(); });
  DefBuiltin("ffi.ListReserve", [](List<Any> list, int64_t capacity) { list.reserve(capacity); });
  DefBuiltin("ffi.ListClear",
             [](List<Any> list) { Dropping(list, 0, INT64_MAX, [&] { list.clear(); }); });
}

}  // namespace tvm::ffi
