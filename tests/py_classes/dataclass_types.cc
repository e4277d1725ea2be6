// The C++ types that the dataclass and enum tests bind, extend and mirror.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/reflection/enum_def.h>
#include <tvm/ffi/reflection/override.h>
#include <tvm/ffi/reflection/registry.h>

#include <atomic>
#include <string>
#include <thread>

namespace {

using namespace tvm::ffi;
namespace refl = reflection;

std::atomic<int64_t> live{0};

struct Counted {
  Counted() { ++live; }
  Counted(const Counted&) { ++live; }
  ~Counted() { --live; }
};

// Has the automatic constructor.
struct Item : Object {
  Counted counted;
  int32_t weight = 0;
  String label;
  int64_t from = 0;
  Array<int64_t> tags;
  int64_t serial = 0;

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO("dc.Item", Item, Object);
};

// Has one constructor, which does more than set fields.
struct Span : Object {
  Span(int64_t first, int64_t count) : begin(first), end(first + count) {}
  int64_t begin, end;
  TVM_FFI_DECLARE_OBJECT_INFO("dc.Span", Span, Object);
};

struct Unnamed : Object {
  explicit Unnamed(int64_t given) : size(given) {}
  int64_t size;
  TVM_FFI_DECLARE_OBJECT_INFO("dc.Unnamed", Unnamed, Object);
};

// Has two constructors, state that is not reflected, and a virtual method.
struct Cost : Object {
  Cost() = default;
  explicit Cost(int64_t given) : rate(given) {}
  virtual ~Cost() = default;
  virtual double Of(int64_t n) const { return static_cast<double>(rate * n); }

  Counted counted;
  std::string unit = "a text too long to be stored inline";
  int64_t rate = 1;
  TVM_FFI_DECLARE_OBJECT_INFO("dc.Cost", Cost, Object);
};

struct PyCost : Cost {
  using Cost::Cost;
  double Of(int64_t n) const override { TVM_FFI_OVERRIDE(Cost, Of, "of", n); }
};

struct Sealed : Object {
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("dc.Sealed", Sealed, Object);
};

struct Borrower : Object {
  std::string text;
  TVM_FFI_DECLARE_OBJECT_INFO("dc.Borrower", Borrower, Object);
};

struct Level : EnumObj {
  int64_t weight = 0;
  TVM_FFI_DECLARE_OBJECT_INFO("dc.Level", Level, EnumObj);
};

struct Status : IntEnumObj {
  TVM_FFI_DECLARE_OBJECT_INFO("dc.Status", Status, IntEnumObj);
};

struct Reply : Object {
  ObjectPtr<Status> status;
  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("dc.Reply", Reply, Object);
};

double CostOnAnotherThread(const Cost* cost, int64_t n) {
  double result = 0;
  std::thread([&] { result = cost->Of(n); }).join();
  return result;
}

TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<Item>()
      .def_rw("weight", &Item::weight, refl::default_value(1), "In grams.")
      .def_rw("label", &Item::label)
      .def_rw("from", &Item::from, refl::default_value(0), refl::kw_only(true))
      .def_rw("tags", &Item::tags,
              refl::default_factory(Function::FromTyped([] { return Array<int64_t>{7}; })),
              refl::compare(false), refl::hash(false), refl::repr(false))
      .def_ro("serial", &Item::serial, refl::init(false), refl::default_value(42));
  refl::ObjectDef<Span>()
      .def(refl::init<int64_t, int64_t>(), refl::arg("begin"), refl::arg("count") = 1)
      .def_ro("begin", &Span::begin)
      .def_ro("end", &Span::end);
  refl::ObjectDef<Unnamed>().def(refl::init<int64_t>()).def_ro("size", &Unnamed::size);
  refl::ObjectDef<Cost, PyCost>()
      .def(refl::init<>())
      .def(refl::init<int64_t>(), refl::arg("rate"))
      .def_ro("rate", &Cost::rate)
      .def("of", &Cost::Of)
      .def("unit", [](const Cost* self) { return self->unit; });
  refl::ObjectDef<Sealed>();
  refl::ObjectDef<Borrower>().def_ro("text", &Borrower::text);
  refl::ObjectDef<Level>(refl::init(false))
      .def_ro("weight", &Level::weight, refl::default_value(0));
  refl::EnumDef<Level>("low").set_attr("colour", String("green"));
  refl::EnumDef<Level>("high");
  refl::ObjectDef<Status>(refl::init(false));
  refl::EnumDef<Status>("ok", 200);
  refl::ObjectDef<Reply>().def_rw("status", &Reply::status);

  refl::GlobalDef()
      .def("dc.live", [] { return live.load(); })
      .def("dc.cost", [](const Cost* cost, int64_t n) { return cost->Of(n); })
      .def("dc.cost_on_thread", CostOnAnotherThread)
      .def("dc.add_level", [](const String& name) { refl::EnumDef<Level>(name.c_str()); })
      .def("dc.member",
           [](const std::string& key, const String& name) {
             return EnumObj::_GetByStrIndex(TypeKeyToIndex(key), name);
           })
      .def("dc.method", [](const std::string& key, const String& name) {
        return refl::GetMethod(key, name.c_str());
      });
}

}  // namespace
