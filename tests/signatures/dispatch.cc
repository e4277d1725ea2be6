// Members for which the caller's runtime has to choose: operators, and overloads that differ in
// their keywords or defaults.
#include <tvm/ffi/reflection/iterator.h>
#include <tvm/ffi/reflection/registry.h>

#include <cstdlib>

namespace {

using namespace tvm::ffi;
namespace refl = reflection;
using refl::arg;

struct Tally : Object {
  int64_t count;
  explicit Tally(int64_t given) : count(given) {}

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO("dispatch.Tally", Tally, Object);
};

void DefTally() {
  refl::ObjectDef<Tally> tally;
  tally.def(refl::init<int64_t>(), arg("count"))
      .def("__eq__",
           [](const Tally* self, const Tally* other) { return self->count == other->count; })
      .def("__iadd__", [](Tally* self, int64_t step) { self->count += step; })
      .def("__repr__", [](const Tally* self) { return std::to_string(self->count); });

  // The environment may add what a portable module cannot have.
  const char* variable = std::getenv("DISPATCH_EXTRA");
  const std::string extra = variable != nullptr ? variable : "";
  if (extra == "constant") tally.def_constant("LIMIT", 7);
  if (extra == "iterator") {
    tally.def("__iter__",
              [](const Tally*) { return refl::generate([] { return std::optional<int>(); }); });
  }
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  DefTally();
  refl::GlobalDef()
      .def(
          "dispatch.size", [](const Function&, int64_t n) { return n; }, arg("of"), arg("n") = 1)
      .def(
          "dispatch.size", [](const Tally*, const String& n) { return n; }, arg("of"),
          arg("n") = "all");
}
