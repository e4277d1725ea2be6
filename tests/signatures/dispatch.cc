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
  Tally(int64_t given, int64_t times) : count(given * times) {}
  Tally(const String& text, int64_t times) : count(static_cast<int64_t>(text.size()) * times) {}

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO("dispatch.Tally", Tally, Object);
};

void DefTally() {
  refl::ObjectDef<Tally> tally;
  tally.def(refl::init<int64_t, int64_t>(), arg("count"), arg("times") = 1)
      .def(refl::init<String, int64_t>(), arg("text"), arg("times") = 10)
      .def_ro("count", &Tally::count)
      .def(
          "plus", [](const Tally* self, int64_t n) { return self->count + n; }, arg("ones"))
      .def(
          "plus", [](const Tally* self, int64_t n) { return self->count + 10 * n; }, arg("tens"))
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
          "dispatch.size", [](const Tally*, int64_t n) { return n; }, arg("of"), arg("n") = 2)
      .def(
          "dispatch.width", [](double r) { return 2 * r; }, arg("radius"))
      .def(
          "dispatch.width", [](double d) { return d; }, arg("diameter"))
      .def(
          "dispatch.digits", [](double, int64_t n) { return n; }, arg("x"), arg("n") = 6)
      .def(
          "dispatch.digits", [](int64_t, int64_t n) { return n; }, arg("x"), arg("n") = 0)
      // Each default suits the other overload better.
      .def(
          "dispatch.crossed", [](double x) { return x; }, arg("x") = 1)
      .def(
          "dispatch.crossed", [](int64_t x) { return x; }, arg("x") = true)
      .def("dispatch.crossed", [](bool x) { return x; }, arg("x") = 2);
}
