// Classes that count their live instances. Built with the reference's headers, their keys begin
// with "theirs." instead of "ours.", so that one process can load both.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/extra/stl.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/reflection/registry.h>

#include <array>
#include <atomic>
#include <thread>
#include <utility>

#ifdef WITH_REFERENCE_HEADERS
#define KEY(name) "theirs." name
#else
#include <tvm/ffi/reflection/override.h>
#define KEY(name) "ours." name
#endif

using namespace tvm::ffi;
namespace refl = tvm::ffi::reflection;

namespace {

std::atomic<int64_t> live{0};

struct Counted {
  Counted() { ++live; }
  Counted(const Counted& /*other*/) { ++live; }
  Counted& operator=(const Counted&) = default;
  ~Counted() { --live; }
};

struct Pair : Object {
  Pair() = default;
  Pair(int64_t first, int64_t second) : a(first), b(second) {}
  int64_t Sum() const { return a + b; }

  int64_t a = 0, b = 0;
  int32_t narrow = 0;
  double ratio = 0.5;
  bool flag = false;
  String label;
  Any payload;
  Optional<Function> callback;
  Optional<ObjectRef> next;
  Counted counted;

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO(KEY("Pair"), Pair, Object);
};

struct Triple : Pair {
  Triple(int64_t first, int64_t second, int64_t third) : Pair(first, second), c(third) {}
  int64_t c;
  TVM_FFI_DECLARE_OBJECT_INFO(KEY("Triple"), Triple, Pair);
};

// Calls its function as it dies.
struct Alarm : Object {
  explicit Alarm(Function ring) : on_death(std::move(ring)) {}
  ~Alarm() { on_death(); }  // NOLINT(bugprone-exception-escape)
  Function on_death;
  Counted counted;

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL(KEY("Alarm"), Alarm, Object);
};

// Its field is as large as a reference, and travels as an Array.
struct Window : Object {
  std::array<int32_t, 2> extent{3, 5};
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL(KEY("Window"), Window, Object);
};

// Left unregistered in Python until a test does so.
struct Late : Object {
  int64_t value = 7;
  TVM_FFI_DECLARE_OBJECT_INFO(KEY("Late"), Late, Object);
};
struct Later : Late {
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL(KEY("Later"), Later, Late);
};

int64_t Live() { return live; }
ObjectRef MakePair(int64_t a, int64_t b) { return ObjectRef(make_object<Pair>(a, b)); }
ObjectRef MakeLater() { return ObjectRef(make_object<Later>()); }
ObjectRef MakeWindow() { return ObjectRef(make_object<Window>()); }
ObjectRef MakeChain(int64_t length) {
  ObjectPtr<Pair> head = make_object<Pair>();
  for (int64_t i = 1; i < length; ++i) {
    ObjectPtr<Pair> link = make_object<Pair>();
    link->next = ObjectRef(std::move(head));
    head = std::move(link);
  }
  return ObjectRef(std::move(head));
}

TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<Pair>()
      .def(refl::init<int64_t, int64_t>())
      .def_rw("a", &Pair::a, "The first number.")
      .def_ro("b", &Pair::b)
      .def_rw("narrow", &Pair::narrow)
      .def_rw("ratio", &Pair::ratio)
      .def_rw("flag", &Pair::flag)
      .def_rw("label", &Pair::label)
      .def_rw("payload", &Pair::payload)
      .def_rw("also_payload", &Pair::payload)
      .def_rw("callback", &Pair::callback)
      .def_rw("next", &Pair::next)
      .def("sum", &Pair::Sum)
      .def("run", [](const Pair* self) { return Function(self->callback.value())(); })
      .def_static("origin", [] { return MakePair(0, 0); });
  refl::ObjectDef<Triple>()
      .def(refl::init<int64_t, int64_t, int64_t>())
      .def_ro("c", &Triple::c)
      .def("sum", [](const Triple* self) { return self->Sum() + self->c; });
  refl::ObjectDef<Alarm>().def(refl::init<Function>()).def_rw("on_death", &Alarm::on_death);
  refl::ObjectDef<Window>().def_ro("extent", &Window::extent);
  refl::ObjectDef<Late>().def_ro("value", &Late::value);
  refl::ObjectDef<Later>();
}

#ifndef WITH_REFERENCE_HEADERS
struct Cost : Object {
  explicit Cost(double factor) : scale(factor) {}
  virtual ~Cost() = default;
  virtual double Of(int64_t n) const { return scale * static_cast<double>(n); }
  double Twice(int64_t n) const { return 2 * Of(n); }
  double scale;
  TVM_FFI_DECLARE_OBJECT_INFO(KEY("Cost"), Cost, Object);
};

struct PyCost : Cost {
  using Cost::Cost;
  double Of(int64_t n) const override { TVM_FFI_OVERRIDE(Cost, Of, "of", n); }
};

double CostOnThread(const Cost* cost, int64_t n) {
  double result = 0;
  std::thread([&] { result = cost->Of(n); }).join();
  return result;
}

TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<Cost, PyCost>()
      .def(refl::init<double>(), refl::arg("scale") = 1.0)
      .def("of", &Cost::Of)
      .def("twice", &Cost::Twice)
      .def("on_thread", CostOnThread);
}
#endif

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(live, Live);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(make_pair, MakePair);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(make_later, MakeLater);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(make_window, MakeWindow);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(make_chain, MakeChain);
