// Every form of schema, every kind of member, and names and docstrings that are hard on a stub.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/enum.h>
#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/extra/stl.h>
#include <tvm/ffi/reflection/enum_def.h>
#include <tvm/ffi/reflection/registry.h>
#include <tvm/ffi/rvalue_ref.h>
#include <tvm/ffi/tvm_ffi.h>

#include <cstdlib>
#include <cstring>
#include <limits>

namespace {

using namespace tvm::ffi;
namespace refl = reflection;
using refl::arg;

struct Point : Object {
  double x = 0;
  double y = 0;
  Point(double at_x, double at_y) : x(at_x), y(at_y) {}
  explicit Point(const String& /*name*/) {}
  double Dot(const Point* other) const { return x * other->x + y * other->y; }

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO("forms.Point", Point, Object);
};

struct Pixel : Point {
  int64_t color = 0;
  explicit Pixel(int64_t given) : Point(0, 0), color(given) {}
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("forms.Pixel", Pixel, Point);
};

struct Edge : Object {
  int64_t from = 0;
  int64_t weight = 0;
  int64_t visits = 0;
  DLDataType dtype{};
  List<String> labels;
  Optional<ObjectPtr<Point>> end;

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("forms.graph.Edge", Edge, Object);
};

struct Cost : Object {
  virtual ~Cost() = default;
  virtual double Of(int64_t n) const { return static_cast<double>(n); }
  TVM_FFI_DECLARE_OBJECT_INFO("forms.Cost", Cost, Object);
};

struct PyCost : Cost {
  double Of(int64_t n) const override { TVM_FFI_OVERRIDE(Cost, Of, "of", n); }
};

struct Handle : Object {
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("forms.Handle", Handle, Object);
};

struct Level : EnumObj {
  TVM_FFI_DECLARE_OBJECT_INFO("forms.Level", Level, EnumObj);
};

struct Status : IntEnumObj {
  TVM_FFI_DECLARE_OBJECT_INFO("forms.Status", Status, IntEnumObj);
};

void Axpy(TensorOf<const float, 1> x, TensorOf<float, 1> y, double a) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) += static_cast<float>(a) * x(i);
}

double Trace(TensorOf<const double, 2, Contiguous, OnCPU> m) { return m(0, 0) + m(1, 1); }
int64_t OnDevice(TensorOf<const int32_t, kAnyRank, OnCUDA> t) { return t.ndim(); }
bool Masked(Optional<TensorOf<const bool>> mask) { return mask.has_value(); }
int64_t Add(int64_t a, int32_t b) { return a + b; }
int64_t Rank(TensorView tensor) { return tensor.ndim(); }

Array<Any> Defaults(const Optional<int64_t>& none, bool flag, double limit, const String& text,
                    const Bytes& data, DLDataType dtype, DLDevice device,
                    const Array<int64_t>& axes) {
  return {none, flag, limit, text, data, dtype, device, axes};
}

template <typename T>
void DefEcho(const char* name) {
  refl::GlobalDef().def(name, [](T value) { return value; }, arg("value"));
}

void DefValues() {
  DefEcho<Any>("forms.anything");
  DefEcho<bool>("forms.flag");
  DefEcho<double>("forms.real");
  DefEcho<Error>("forms.error");
  DefEcho<std::string>("forms.text");
  DefEcho<Bytes>("forms.data");
  DefEcho<void*>("forms.pointer");
  DefEcho<DLDataType>("forms.element");
  DefEcho<DLDevice>("forms.place");
  DefEcho<Shape>("forms.shape");
  DefEcho<Tensor>("forms.tensor");
  DefEcho<ObjectRef>("forms.boxed");
  DefEcho<Optional<Module>>("forms.module");
  DefEcho<Function>("forms.function");
  DefEcho<Array<Tensor>>("forms.tensors");
  DefEcho<List<double>>("forms.list");
  DefEcho<Map<String, Array<int64_t>>>("forms.table");
  DefEcho<Dict<int64_t, Any>>("forms.cache");
  DefEcho<Tuple<int64_t, String>>("forms.pair");
  DefEcho<Variant<int64_t, String>>("forms.either");
  DefEcho<std::vector<std::optional<int32_t>>>("forms.stl.vector");
  DefEcho<std::array<float, 3>>("forms.stl.array");
  DefEcho<std::tuple<bool, std::variant<double, std::string>>>("forms.stl.tuple");
  DefEcho<std::map<std::string, double>>("forms.stl.table");
  DefEcho<std::unordered_map<int64_t, bool>>("forms.stl.hashed");
  DefEcho<std::function<int64_t(std::string, std::vector<double>)>>("forms.stl.callback");
}

void DefFunctions() {
  refl::GlobalDef()
      .def(
          "forms.apply", [](const TypedFunction<double(int64_t)>& f, int64_t n) { return f(n); },
          arg("f"), arg("n") = 3, "Call f with n.")
      .def(
          "forms.notify",
          [](const TypedFunction<void(String)>& f) { f == nullptr ? void() : f(""); },
          arg("f") = nullptr)
      .def("forms.raw", [](const char*, TVMFFIByteArray*, DLTensor*) {})
      .def("forms.consume", [](RValueRef<Array<int64_t>> items) { return *std::move(items); })
      .def("forms.attempt",
           [](bool works) -> Expected<int64_t> {
             if (works) return 1;
             return Error("ValueError", "no", "");
           })
      .def("forms.open", [] { return make_arc<Handle>(); })
      .def(
          "forms.code", [](const Status* status) { return status->_int_index; }, arg("status"))
      .def(
          "forms.lambda", [](int64_t from, int64_t to) { return to - from; }, arg("from") = 1,
          arg("in") = 10, R"(Say """ and \n, then end with a quote: ")")
      .def(
          "forms.two-words", [] { return 2; }, "One line.\r\n\r\nAnd a \x01 tab\tin another: é")
      .def_packed("forms.count", [](PackedArgs args, Any* result) { *result = args.size(); })
      .def_packed(
          "forms.first", [](PackedArgs args, Any* result) { *result = args[0]; }, arg("a") = 7);
}

void DefClasses() {
  refl::ObjectDef<Point>("A point in the plane.")
      .def(refl::init<double, double>(), arg("x"), arg("y") = 0.0)
      .def(refl::init<String>(), arg("name"))
      .def_rw("x", &Point::x, "Across.")
      .def_ro("y", &Point::y)
      .def("dot", &Point::Dot, arg("other"), "The inner product.")
      .def("norm", [](const Point* self) { return self->Dot(self); })
      .def(
          "scale", [](const Point* self, int64_t by) { return static_cast<int64_t>(self->x) * by; },
          arg("times"), "By a whole number.")
      .def(
          "scale", [](const Point* self, double by) { return self->x * by; }, arg("factor"),
          "By any number.")
      .def_static("on_axis", [](double x) { return make_arc<Point>(x, 0); }, arg("x") = 1.0);
  // Apache TVM FFI cannot bind a field whose name Python cannot use, or call an override.
  const bool is_portable = std::getenv("FORMS_PORTABLE") != nullptr;
  refl::ObjectDef<Pixel>()
      .def(refl::init<int64_t>(), arg("color") = 255)
      .def_ro("color", &Pixel::color)
      .def_ro(is_portable ? "shade" : "__dict__", &Pixel::color)
      .def("norm", [](const Pixel*, const String& kind) { return kind; })
      .def("Point", [](const Pixel*) { return make_arc<Point>(0, 0); })
      .def("import", [](const Pixel* self) { return self->color; });
  refl::ObjectDef<Edge>()
      .def_rw("weight", &Edge::weight, refl::default_value(1))
      .def_rw(is_portable ? "start" : "from", &Edge::from)
      .def_ro("visits", &Edge::visits, refl::init(false))
      .def_rw("dtype", &Edge::dtype, refl::kw_only(true),
              refl::default_value(DLDataType{kDLFloat, 32, 1}))
      .def_ro("labels", &Edge::labels,
              refl::default_factory(Function::FromTyped([] { return List<String>(); })))
      .def_rw("end", &Edge::end, refl::default_value(nullptr));
  if (!is_portable)
    refl::ObjectDef<Cost, PyCost>().def(refl::init<>()).def("of", &Cost::Of, arg("n"));
  refl::ObjectDef<Handle>(refl::init(false));
  refl::ObjectDef<Level>(refl::init(false), "How much.");
  for (const char* name : {"low", "high", "None", "name"}) refl::EnumDef<Level>{name};
  refl::ObjectDef<Status>(refl::init(false));
  refl::EnumDef<Status>("ok", 200);
  refl::EnumDef<Status>("missing", 404);
}

// As many more functions as the environment asks for.
void DefFillers() {
  const char* count = std::getenv("FORMS_FILLERS");
  for (int64_t i = count != nullptr ? std::strtoll(count, nullptr, 10) : 0; i > 0; --i) {
    refl::GlobalDef().def(("forms.filler" + std::to_string(i)).c_str(), Add, arg("a"), arg("b") = i,
                          "One of many.");
  }
}

// A function whose schema the environment gives, as later headers might write it.
void DefLater() {
  const char* metadata = std::getenv("FORMS_LATER");
  if (metadata == nullptr) return;
  const Function function = Function::FromTyped(Add);
  TVMFFIMethodInfo info{};
  info.name = {"later.add", 9};
  info.metadata = {metadata, std::strlen(metadata)};
  info.method = AnyView(function).CopyToTVMFFIAny();
  TVM_FFI_CHECK_SAFE_CALL(TVMFFIFunctionSetGlobalFromMethodInfo(&info, 0));
}

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(axpy, Axpy, arg("x"), arg("y"), arg("a") = 2.0, "Add a times x to y.")
TVM_FFI_DLL_EXPORT_TYPED_FUNC(trace, Trace, arg("m"))
TVM_FFI_DLL_EXPORT_TYPED_FUNC(on_device, OnDevice, arg("t"))
TVM_FFI_DLL_EXPORT_TYPED_FUNC(masked, Masked, arg("mask") = nullptr)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(add, Add, arg("a"), arg("b") = 1, refl::hold_gil())
TVM_FFI_DLL_EXPORT_TYPED_FUNC(rank, Rank)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(defaults, Defaults, arg("none") = nullptr, arg("flag") = true,
                              arg("limit") = std::numeric_limits<double>::infinity(),
                              arg("text") = "a \"b\"\n\\é", arg("data") = Bytes("\0\xff", 2),
                              arg("dtype") = DLDataType{kDLFloat, 16, 1},
                              arg("device") = DLDevice{kDLCPU, 0}, arg("axes") = {0, -1})

// Written against the C interface, so it has no metadata at all.
extern "C" TVM_FFI_DLL_EXPORT int __tvm_ffi_bare(void*, const TVMFFIAny*, int32_t count,
                                                 TVMFFIAny* result) {
  result->type_index = kTVMFFIInt;
  result->v_int64 = count;
  return 0;
}

TVM_FFI_STATIC_INIT_BLOCK() {
  DefClasses();
  DefValues();
  DefFunctions();
  DefFillers();
  DefLater();
}
