// Functions over the standard types, and parameters that stand-ins are passed to.
#include <tvm/ffi/container/variant.h>
#include <tvm/ffi/extra/stl.h>
#include <tvm/ffi/reflection/enum_def.h>
#include <tvm/ffi/reflection/registry.h>
#include <tvm/ffi/tvm_ffi.h>

#include <chrono>
#include <complex>
#include <deque>
#include <filesystem>
#include <list>
#include <set>
#include <unordered_set>

namespace {

using namespace tvm::ffi;
namespace refl = reflection;

enum class Colour : uint8_t { kRed = 1, kBlue = 2 };

struct StatusObj : IntEnumObj {
  TVM_FFI_DECLARE_OBJECT_INFO("std.Status", StatusObj, IntEnumObj);
};

struct Status : IntEnum {
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(Status, IntEnum, StatusObj);
};

struct Record : Object {
  Status status;
  uint64_t mask = 0;
  std::vector<double> weights;
  std::complex<double> phase;

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO("std.Record", Record, Object);
};

struct Label : Object {
  std::string_view text = "fixed";

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO("std.Label", Label, Object);
};

struct Picker : Object {
  explicit Picker(int64_t given) : size(given) {}
  int64_t size;
  TVM_FFI_DECLARE_OBJECT_INFO("std.Picker", Picker, Object);
};

template <typename T>
T Same(T value) {
  return value;
}

template <typename... T>
size_t Which(const std::variant<T...>& value) {
  return value.index();
}

void Throw(const String& what) {
  if (what == "overflow") throw std::overflow_error("too much");
  if (what == "domain") throw std::domain_error("too much");
  if (what == "length") throw std::length_error("too much");
  if (what == "range") throw std::range_error("too much");
  try {
    throw std::runtime_error("the disk is full");
  } catch (const std::exception&) {
    std::throw_with_nested(std::invalid_argument("cannot save"));
  }
}

TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<StatusObj>(refl::init(false));
  refl::EnumDef<StatusObj>("none", 0);
  refl::EnumDef<StatusObj>("ok", 200);
  refl::ObjectDef<Record>()
      .def_rw("status", &Record::status)
      .def_rw("mask", &Record::mask, refl::default_value(0))
      .def_rw("weights", &Record::weights, refl::default_value(Array<double>()))
      .def_rw("phase", &Record::phase, refl::default_value(0));
  refl::ObjectDef<Label>().def(refl::init<>()).def_rw("text", &Label::text);
  refl::ObjectDef<Picker>()
      .def(refl::init<int64_t>())
      .def_ro("size", &Picker::size)
      .def_static("pick", [](int64_t, int64_t) { return "ints"; })
      .def_static("pick", [](const Tensor&, int64_t) { return "tensor"; })
      .def_static("pick", [](const Array<int64_t>&, int64_t) { return "array"; });
  using std::vector;
  refl::GlobalDef()
      .def("std.int", Same<int64_t>)
      .def("std.uint", Same<uint64_t>)
      .def("std.uints", Same<Array<uint64_t>>)
      .def("std.float", Same<double>)
      .def("std.bool", Same<bool>)
      .def("std.str", Same<String>)
      .def("std.bytes", Same<Bytes>)
      .def("std.dtype", Same<DLDataType>)
      .def("std.device", Same<DLDevice>)
      .def("std.pointer", Same<void*>)
      .def("std.shape", Same<Shape>)
      .def("std.object", Same<ObjectRef>)
      .def("std.function", Same<Function>)
      .def("std.error", [](const Error& error) { return error.kind(); })
      .def("std.tensor", [](TensorOf<const double> x) { return x.ndim(); })
      .def("std.colour", Same<Colour>)
      .def("std.vector", Same<vector<double>>)
      .def("std.matrix", Same<vector<vector<int64_t>>>)
      .def("std.array", Same<std::array<int64_t, 2>>)
      .def("std.list", Same<std::list<std::string>>)
      .def("std.deque", Same<std::deque<int64_t>>)
      .def("std.set", Same<std::set<int64_t>>)
      .def("std.unordered_set", Same<std::unordered_set<std::string>>)
      .def("std.pair", Same<std::pair<int64_t, std::string>>)
      .def("std.map", Same<Map<String, Array<int64_t>>>)
      .def("std.view", [](std::string_view text) { return text.substr(1); })
      .def("std.path", [](const std::filesystem::path& path) { return path / "x"; })
      .def("std.complex", [](std::complex<double> z) { return z * z; })
      .def("std.millis", Same<std::chrono::milliseconds>)
      .def("std.nanos", Same<std::chrono::nanoseconds>)
      .def("std.hours", [](std::chrono::duration<double, std::ratio<3600>> t) { return t.count(); })
      .def("std.later",
           [](std::chrono::system_clock::time_point t) { return t + std::chrono::seconds(1); })
      .def("std.boxes",
           [] { return std::pair(std::complex<float>(1, 2), std::chrono::milliseconds(-1500)); })
      .def("std.tuple", [](int64_t a) -> Tuple<int64_t, String> { return {a, "text"}; })
      .def("std.which", Which<bool, double, int64_t, DLDataType, std::string, std::monostate>)
      .def("std.which_list", Which<vector<double>, vector<int64_t>>)
      .def("std.bool_or_float", Same<Variant<bool, double>>)
      .def("std.both", [](Variant<int64_t, Tensor> a, int64_t) { return a.GetTypeKey(); })
      .def("std.apply", [](int64_t n, const Function& f) { return f(n); })
      .def("std.which_of_two", [](std::variant<double, uint64_t, std::string, DLDataType> value,
                                  int64_t) { return value.index(); })
      .def("std.which_items",
           [](const vector<std::variant<std::string, DLDataType>>& all) { return all[0].index(); })
      .def("std.count_dtypes", [](const Array<DLDataType>& all) { return all.size(); })
      .def("std.count_dtypes", [](int64_t count) { return count; })
      .def("std.take", [](const Any&, int64_t) {})
      .def("std.rethrow",
           [](const Error& error, double, List<int64_t> runs) {
             runs.push_back(1);
             throw error;
           })
      .def("std.throw", Throw);
}

}  // namespace
