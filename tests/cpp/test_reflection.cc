// ObjectDef, GlobalDef and what reads their work.
#include <tvm/ffi/extra/stl.h>
#include <tvm/ffi/reflection/enum_def.h>
#include <tvm/ffi/reflection/overload.h>
#include <tvm/ffi/reflection/registry.h>
#include <tvm/ffi/rvalue_ref.h>

#include <optional>
#include <string>

#include "cpp/check.h"

namespace {

using namespace tvm::ffi;
namespace refl = reflection;

struct Tagged {
  int16_t tag = 3;
  int16_t Tag() const { return tag; }
};

struct PointObj : Object, Tagged {
  int64_t x = 0;
  double y = 0;
  String label;
  List<int64_t> marks;
  int32_t hidden = 0;
  uint8_t level = 0;

  int64_t Shifted(int64_t by) const noexcept { return x + by; }
  void Move(int64_t by) { x += by; }
  int64_t Holders() const { return static_cast<int64_t>(use_count()); }
  String Pick(int64_t) const { return "const"; }
  String Pick(int64_t) { return "mutable"; }

  static constexpr bool _type_mutable = true;
  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO("test.Point", PointObj, Object);
};

struct Point : ObjectRef {
  int64_t Twice() const { return get()->x * 2; }
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(Point, ObjectRef, PointObj);
};

struct PixelObj : PointObj {
  int64_t color = 0;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("test.Pixel", PixelObj, PointObj);
};

struct TextObj : Object {
  std::string text;
  explicit TextObj(int64_t count) : text(count, 'x') {}
  explicit TextObj(const String& given) : text(given) {}
  TextObj(const TextObj&) = delete;
  TVM_FFI_DECLARE_OBJECT_INFO("test.Text", TextObj, Object);
};

struct StoreObj : Object {
  Any any;
  Optional<Point> maybe;
  Point point;
  Array<int64_t> array;
  std::optional<int64_t> standard;
  const PointObj* borrowed = nullptr;
  explicit StoreObj(UnsafeInit) {}
  virtual ~StoreObj() = default;
  TVM_FFI_DECLARE_OBJECT_INFO("test.Store", StoreObj, Object);
};

struct Unit : refl::InfoTrait {
  void Apply(refl::FieldInfoBuilder* info) const { info->metadata_.emplace_back("unit", "m"); }
};

struct ColorObj : EnumObj {
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("test.Color", ColorObj, EnumObj);
};

struct StatusObj : IntEnumObj {
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("test.Status", StatusObj, IntEnumObj);
};

TVM_FFI_STATIC_INIT_BLOCK() {
  // The child comes first, as it may when the two are in different files.
  refl::ObjectDef<PixelObj>().def_rw("color", &PixelObj::color);
  refl::ObjectDef<PointObj>("A point.")
      .def_rw("y", &PointObj::y, refl::default_value(1.5), Unit(), refl::Metadata{{"n", 2}})
      .def_rw("x", &PointObj::x, "Across.", refl::repr(false), refl::compare(true))
      .def_ro("label", &PointObj::label, refl::kw_only(true), refl::DefaultValue("none"))
      .def_ro("marks", &PointObj::marks, refl::kw_only(true), refl::hash(false),
              refl::default_factory(Function::FromTyped([] { return List<int64_t>(); })))
      .def_rw("hidden", &PointObj::hidden, refl::init(false), refl::default_value(9),
              refl::AttachFieldFlag::SEqHashIgnore())
      .def_rw("level", &PointObj::level, refl::init(false))
      .def_ro("tag", &Tagged::tag, refl::init(false))
      .def("shifted", &PointObj::Shifted, refl::arg("by") = 1, refl::hold_gil(), "Add to x.")
      .def("move", &PointObj::Move)
      .def("holders", &PointObj::Holders)
      .def("get_tag", &Tagged::Tag)
      .def("twice", &Point::Twice)
      .def("pick", refl::overload_cast<int64_t>(&PointObj::Pick, refl::const_))
      .def("pick_mutable", refl::overload_cast<int64_t>(&PointObj::Pick))
      .def_static("origin", [] { return Point(make_object<PointObj>()); })
      .def_type_attr("test.rank", 2)
      .def_convert<Point>();
  refl::OverloadObjectDef<TextObj>()
      .def(refl::init<int64_t>(), refl::arg("count"))
      .def(refl::init<const String&>())
      .def("get", [](const TextObj* self) { return self->text; })
      .def_static("kind", [](int8_t) { return "small"; })
      .def_static("kind", [](int64_t) { return "int"; })
      .def("get", [](const TextObj* self, int64_t n) { return self->text.substr(0, n); })
      .def_static("kind", [](const String& s) { return Any(s).cast<int64_t>(); })
      .def_static("kind", [](RValueRef<Point>, int64_t) { return "point and int"; })
      .def_static("kind",
                  [](RValueRef<Point> p, const String&) { return (*std::move(p)).unique(); });
  refl::ObjectDef<StoreObj>(refl::init(false))
      .def_ro("any", &StoreObj::any)
      .def_ro("maybe", &StoreObj::maybe)
      .def_ro("point", &StoreObj::point)
      .def_ro("array", &StoreObj::array)
      .def_ro("standard", &StoreObj::standard)
      .def_ro("borrowed", &StoreObj::borrowed);
  refl::ObjectDef<ColorObj>(refl::init(false));
  refl::EnumDef<ColorObj>("red").set_attr("warm", true);
  refl::EnumDef<ColorObj>("blue");
  refl::EnumDef<StatusObj>("missing", 404);
}

Any Attr(const char* type_key, const char* name) {
  return refl::TypeAttrColumn(name)[TypeKeyToIndex(type_key)];
}

Function Init(const char* type_key) { return Attr(type_key, "__ffi_init__").cast<Function>(); }

Any Global(const char* name) { return Function::GetGlobalRequired(name)(); }

bool Has(TVMFFIByteArray text, const char* part) {
  return ToStringView(text).find(part) != std::string_view::npos;
}

const TVMFFIFieldInfo* PointField(const char* name) {
  return refl::GetFieldInfo("test.Point", name);
}

}  // namespace

TEST(fields_are_read_and_written_with_conversion) {
  Point point(make_object<PointObj>());
  refl::FieldSetter("test.Point", "y")(point, 2);
  refl::FieldSetter("test.Point", "label")(point, "read-only fields have a setter too");
  EXPECT(point->y == 2.0 && point->label == "read-only fields have a setter too");
  EXPECT(refl::FieldGetter("test.Point", "tag")(point).cast<int>() == 3);
  EXPECT_ERROR(TypeError, "`int`", refl::FieldSetter("test.Point", "x")(point, "no"));
  EXPECT_ERROR(OverflowError, "300", refl::FieldSetter("test.Point", "level")(point, 300));
  EXPECT_ERROR(RuntimeError, "`x`", refl::GetFieldInfo("test.Pixel", "x"));
}

TEST(traits_become_flags_and_metadata) {
  EXPECT(PointField("x")->flags ==
         (kTVMFFIFieldFlagBitMaskWritable | kTVMFFIFieldFlagBitMaskReprOff));
  EXPECT(PointField("marks")->flags ==
         (kTVMFFIFieldFlagBitMaskHasDefault | kTVMFFIFieldFlagBitMaskDefaultFromFactory |
          kTVMFFIFieldFlagBitMaskKwOnly | kTVMFFIFieldFlagBitMaskHashOff));
  EXPECT(PointField("hidden")->flags & kTVMFFIFieldFlagBitMaskSEqHashIgnore);
  EXPECT(ToStringView(PointField("x")->doc) == "Across.");
  EXPECT(ToStringView(PointField("y")->metadata) ==
         R"({"type_schema":"{\"type\":\"float\"}","__ffi_as_is__":true,"unit":"m","n":2})");
  const auto* metadata = TVMFFIGetTypeInfo(PointObj::RuntimeTypeIndex())->metadata;
  EXPECT(ToStringView(metadata->doc) == "A point." && metadata->total_size == sizeof(PointObj));
  EXPECT(metadata->structural_eq_hash_kind == kTVMFFISEqHashKindTreeNode);
  EXPECT_ERROR(TypeError, "`bad`",
               refl::GlobalDef().def("test.bad", [] {}, refl::Metadata{{"bad", 1.5}}));
}

TEST(metadata_vouches_for_the_fields_whose_bytes_are_their_value) {
  for (const char* name : {"x", "y", "hidden", "tag", "label", "marks"})
    EXPECT(Has(PointField(name)->metadata, R"("__ffi_as_is__":true)"));
  EXPECT(!Has(PointField("level")->metadata, "__ffi_as_is__"));
}

TEST(size_and_static_index_reveal_exactly_the_owned_references) {
  auto store = make_object<StoreObj>(UnsafeInit());
  Point point(make_object<PointObj>());
  store->any = store->maybe = store->point = point;
  store->standard = kTVMFFIObject;
  store->borrowed = point.get();
  const auto* header = reinterpret_cast<const char*>(details::ObjectUnsafe::GetHeader(store.get()));
  std::string owners;
  refl::ForEachFieldInfo(TVMFFIGetTypeInfo(store->type_index()), [&](const TVMFFIFieldInfo* f) {
    const int32_t index = f->field_static_type_index;
    if (index != kTVMFFIAny && index < kTVMFFIObject) return;
    const void* held = *reinterpret_cast<void* const*>(header + f->offset + f->size - 8);
    owners += std::string(ToStringView(f->name)) + (held == point.get() ? "* " : " ");
  });
  EXPECT(owners == "any* maybe* point* array ");
}

TEST(methods_check_self_and_take_no_reference) {
  Point point(make_object<PointObj>());
  refl::GetMethod("test.Point", "move")(point, 4);
  EXPECT(refl::GetMethod("test.Point", "shifted")(point, 1).cast<int>() == 5);
  EXPECT(refl::GetMethod("test.Point", "holders")(point).cast<int>() == 1);
  EXPECT(refl::GetMethod("test.Point", "get_tag")(point).cast<int>() == 3);
  EXPECT(refl::GetMethod("test.Point", "twice")(point).cast<int>() == 8);
  EXPECT(refl::GetMethod("test.Point", "pick")(point, 0).cast<String>() == "const");
  EXPECT(refl::GetMethod("test.Point", "pick_mutable")(point, 0).cast<String>() == "mutable");
  for (const Any& wrong : {Any(), Any(1), Init("test.Text")(1)}) {
    EXPECT_ERROR(TypeError, "argument #0 when calling: `test.Point.move(0: test.Point, 1: int)",
                 refl::GetMethod("test.Point", "move")(wrong, 1));
  }
  EXPECT(refl::GetMethodInfo("test.Point", "origin")->flags ==
         kTVMFFIFieldFlagBitMaskIsStaticMethod);
}

TEST(names_defaults_and_docs_reach_the_metadata) {
  const auto* shifted = refl::GetMethodInfo("test.Point", "shifted");
  EXPECT(ToStringView(shifted->doc) == "Add to x.");
  for (const char* part : {R"("arg_names":["self","by"])", R"("arg_defaults":{"by":1})",
                           R"("hold_gil":true)", R"({"type_schema":)"}) {
    EXPECT(Has(shifted->metadata, part));
  }
  EXPECT(Has(refl::GetMethodInfo("test.Text", "__ffi_init__")->metadata, R"(["count"])"));
  EXPECT(Has(refl::GetMethodInfo("test.Text", "__ffi_init__")->metadata, "ffi.Object"));
}

TEST(globals_are_typed_packed_or_methods_and_unique) {
  refl::GlobalDef()
      .def(
          "test.add", [](int a, int b) { return a + b; }, refl::arg("a"), refl::arg("b"), "Sum.")
      .def_packed("test.count", [](PackedArgs args, Any* result) { *result = args.size(); })
      .def_method("test.shifted", &PointObj::Shifted)
      .def_method("test.twice", &Point::Twice);
  Point point(make_object<PointObj>());
  point->x = 4;
  EXPECT(Function::GetGlobalRequired("test.add")(1, 2).cast<int>() == 3);
  EXPECT(Function::GetGlobalRequired("test.count")(1, 2).cast<int>() == 2);
  EXPECT(Function::GetGlobalRequired("test.shifted")(point, 2).cast<int>() == 6);
  EXPECT(Function::GetGlobalRequired("test.twice")(point).cast<int>() == 8);
  EXPECT(Function::GetGlobalRequired("ffi.GetGlobalFuncDoc")("test.add").cast<String>() == "Sum.");
  EXPECT_ERROR(RuntimeError, "test.add", refl::GlobalDef().def("test.add", [] {}));
}

TEST(the_first_overload_that_fits_runs) {
  Function get = refl::GetMethod("test.Text", "get");
  EXPECT(get(Init("test.Text")(3)).cast<String>() == "xxx");
  EXPECT(get(Init("test.Text")("hello"), 2).cast<String>() == "he");
  Function kind = refl::GetMethod("test.Text", "kind");
  EXPECT(kind(1).cast<String>() == "small" && kind(1000).cast<String>() == "int");
  EXPECT_ERROR(TypeError, "Cannot convert from type", kind("the callee's own error"));
  EXPECT_ERROR(TypeError, "No matching overload found when calling: `test.Text.kind` with 1 argu",
               kind(1.5));
  EXPECT_ERROR(TypeError, "Overload #4: Mismatched number of arguments", kind(1.5));
  EXPECT_ERROR(TypeError, "Overload #1: Mismatched type on argument #0", kind(1.5));
  const TVMFFITypeInfo* type = TVMFFIGetTypeInfo(TextObj::RuntimeTypeIndex());
  EXPECT(type->num_methods == 9 && type->methods[0].method.v_obj == type->methods[1].method.v_obj);
}

TEST(an_overload_that_does_not_fit_leaves_a_moved_argument_alone) {
  Point point(make_object<PointObj>());
  Function kind = refl::GetMethod("test.Text", "kind");
  EXPECT(kind(RValueRef<Point>(std::move(point)), "text").cast<bool>());
}

TEST(the_automatic_constructor_orders_parameters_and_applies_defaults) {
  const Any kwargs = Global("ffi.GetKwargsObject");
  auto first = Init("test.Point")(7).cast<Point>();
  EXPECT(first->x == 7 && first->y == 1.5 && first->label == "none" && first->hidden == 9);
  auto second = Init("test.Point")(7, kwargs, "label", "a", "y", 2).cast<Point>();
  EXPECT(second->y == 2 && second->label == "a" && !second->marks.same_as(first->marks));
  const Any pixel = Init("test.Pixel")(1, 2, 3);
  EXPECT(pixel.as<PixelObj>()->color == 2 && pixel.as<PixelObj>()->y == 3);
  EXPECT(Attr("test.Store", "__ffi_init__") == nullptr &&
         Attr("test.Store", "__ffi_new__") != nullptr);
}

TEST(the_automatic_constructor_names_each_mistake) {
  const Any kwargs = Global("ffi.GetKwargsObject");
  Function init = Init("test.Point");
  EXPECT_ERROR(TypeError, "Required field `x`", init());
  EXPECT_ERROR(TypeError, "at most 2 positional", init(1, 2, 3));
  EXPECT_ERROR(TypeError, "pairs", init(1, kwargs, "y"));
  EXPECT_ERROR(TypeError, "does not have field `z`", init(1, kwargs, "z", 1));
  EXPECT_ERROR(TypeError, "multiple values for field `x`", init(1, kwargs, "x", 1));
  EXPECT_ERROR(TypeError, "`hidden` of `test.Point` is not a", init(1, kwargs, "hidden", 1));
  EXPECT_ERROR(TypeError, "Cannot set `test.Point.x`", init("one"));
  EXPECT_ERROR(TypeError, "str", init(1, kwargs, 2, 3));
}

TEST(objects_are_made_from_named_values) {
  Function make = Function::GetGlobalRequired("ffi.MakeObjectFromPackedArgs");
  EXPECT(make("test.Point", "x", 1, "level", 2, "tag", 4).cast<Point>()->tag == 4);
  EXPECT(make(PointObj::RuntimeTypeIndex(), "x", 1, "level", 2, "tag", 4).cast<Point>()->y == 1.5);
  EXPECT_ERROR(TypeError, "Required field `x`", make("test.Point"));
  EXPECT_ERROR(TypeError, "type key", make());
  EXPECT_ERROR(ValueError, "99999", make(99999));
  EXPECT_ERROR(RuntimeError, "default constructor", make("test.Text"));
  refl::ObjectCreator creator("test.Point");
  EXPECT(creator({{"x", 5}, {"level", 1}, {"tag", 1}}).cast<Point>()->hidden == 9);
  EXPECT_ERROR(TypeError, "Required field `x` not set in type `test.Point`", creator({}));
  EXPECT_ERROR(TypeError, "Type `test.Point` does not have field `z`", creator({{"z", 1}}));
  EXPECT_ERROR(RuntimeError, "test.Text", refl::ObjectCreator("test.Text"));
}

TEST(type_attributes_are_not_inherited) {
  EXPECT(Attr("test.Point", "test.rank").cast<int>() == 2 &&
         Attr("test.Pixel", "test.rank") == nullptr);
  EXPECT_ERROR(RuntimeError, "test.late", refl::TypeAttrColumn("test.late"));
  refl::EnsureTypeAttrColumn("test.late");
  EXPECT(Attr("test.Point", "test.late") == nullptr);
  refl::TypeAttrDef<PointObj>().def("test.late", &PointObj::Holders).attr("test.name", "point");
  EXPECT(Attr("test.Point", "test.late").cast<Function>()(Init("test.Point")(1)).cast<int>() == 1);
  EXPECT(Attr("test.Point", "test.name").cast<String>() == "point");
}

TEST(copyable_types_copy_and_converters_convert) {
  auto point = Init("test.Point")(7).cast<Point>();
  auto copy = Attr("test.Point", "__ffi_shallow_copy__").cast<Function>()(point).cast<Point>();
  EXPECT(copy->x == 7 && copy.unique() && copy->marks.same_as(point->marks));
  EXPECT(Attr("test.Text", "__ffi_shallow_copy__") == nullptr);
  EXPECT_ERROR(TypeError, "Cannot cast from `int` to `test.Point`",
               Attr("test.Point", "__ffi_convert__").cast<Function>()(1));
  const Any shape = Attr("ffi.Shape", "__ffi_convert__").cast<Function>()(Array<int64_t>{2, 3});
  EXPECT(shape.type_index() == kTVMFFIShape);
}

TEST(enum_members_are_found_by_number_and_name) {
  const Enum red = EnumObj::_GetByStrIndex<ColorObj>("red");
  EXPECT(red.same_as(EnumObj::_GetByIntIndex<ColorObj>(0)));
  EXPECT(EnumObj::_GetByIntIndex<ColorObj>(1)->_str_index == "blue");
  EXPECT(EnumObj::_GetByStrIndex<StatusObj>("missing")->_int_index == 404);
  EXPECT(Attr("test.Color", "__ffi_enum__").cast<EnumState>()->attrs["warm"][red].cast<bool>());
  EXPECT_ERROR(ValueError, "Enum `test.Color` has no instance with index 2",
               EnumObj::_GetByIntIndex<ColorObj>(2));
  EXPECT_ERROR(ValueError, "red", refl::EnumDef<ColorObj>("red"));
  EXPECT_ERROR(ValueError, "404", refl::EnumDef<StatusObj>("gone", 404));
}
