// A library in the API that both sets of headers have: types, but no names or defaults.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/stl.h>
#include <tvm/ffi/reflection/overload.h>
#include <tvm/ffi/reflection/registry.h>

namespace {

using namespace tvm::ffi;
namespace refl = reflection;

struct Node : Object {
  int64_t id = 0;
  Array<String> tags;

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO("plain.Node", Node, Object);
};

struct Leaf : Node {
  double weight = 0;
  explicit Leaf(double given) : weight(given) {}
  explicit Leaf(const String& given) : weight(static_cast<double>(given.size())) {}
  double Scaled(double by) const { return weight * by; }

  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("plain.Leaf", Leaf, Node);
};

struct Box : Object {
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("plain.inner.Box", Box, Object);
};

int64_t Rank(TensorView tensor) { return tensor.ndim(); }

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(rank, Rank)
TVM_FFI_DLL_EXPORT_TYPED_FUNC_DOC(rank, "The number of dimensions.")

TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<Node>()
      .def_rw("id", &Node::id, "Tells nodes apart.")
      .def_ro("tags", &Node::tags, refl::default_value(Array<String>()));
  refl::OverloadObjectDef<Leaf>()
      .def(refl::init<double>())
      .def(refl::init<String>())
      .def_ro("weight", &Leaf::weight)
      .def("scaled", &Leaf::Scaled)
      .def_static("unit", [] { return 1.0; });
  refl::ObjectDef<Box>(refl::init(false)).def("holds", [](const Box*, const Node*) {
    return true;
  });
  refl::GlobalDef()
      .def("plain.id_of", [](const Node* node) { return node->id; })
      .def("plain.lengths",
           [](const std::vector<std::string>& words) {
             Map<String, int64_t> lengths;
             for (const auto& word : words) lengths.Set(word, static_cast<int64_t>(word.size()));
             return lengths;
           })
      .def("plain.push", [](List<int64_t> items, Optional<DLDataType>) { return items; })
      .def("plain.ndim", Rank)
      .def("plain.holds", [](const Box*) { return false; })
      .def("plain.inner.apply", [](TypedFunction<int64_t(String)> f) { return f("abc"); })
      .def_packed("plain.count", [](PackedArgs args, Any* result) { *result = args.size(); });
}
