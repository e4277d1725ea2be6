// What compiles with the headers of every release of the reference, from 0.1.0 on, and then what
// each later one adds. RELEASE is the last number of its version.
#define TVM_FFI_DLL_EXPORT_INCLUDE_METADATA 1
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/container/variant.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/extra/json.h>
#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/extra/structural_equal.h>
#include <tvm/ffi/reflection/registry.h>

using namespace tvm::ffi;

namespace {

struct Record : Object {
  Record() = default;
  Record(int64_t count, String label) : count(count), label(std::move(label)) {}
  int64_t Add(int64_t step) { return count += step; }

  int64_t count = 0;
  String label;
  Optional<int64_t> limit;
  Optional<ObjectRef> next;
  Variant<int64_t, String> either = int64_t{0};

  static constexpr bool _type_mutable = true;
  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("release.Record", Record, Object);
};

Tensor Doubled(TensorView x) {
  TVM_FFI_ICHECK_EQ(x.ndim(), 1) << "x is not a vector";
  Tensor y = Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, x.shape(), x.dtype(), x.device());
  for (int64_t i = 0; i < x.shape()[0]; ++i) {
    static_cast<float*>(y.data_ptr())[i] = 2 * static_cast<float*>(x.data_ptr())[i];
  }
  return y;
}

Map<Any, int64_t> Tally(const Array<Any>& items, Map<Any, int64_t> counts) {
  for (const Any& item : items) counts.Set(item, counts.Get(item).value_or(0) + 1);
  return counts;
}

Any Apply(const Function& f, const Any& value) { return f(value); }

String Attempt(const Function& f) {
  try {
    return f().cast<String>();
  } catch (const Error& error) {
    return error.kind() + ": " + error.message();
  }
}

void Fail(const String& message) { TVM_FFI_THROW(ValueError) << message; }

String Reformat(const String& text) {
  TVM_FFI_ICHECK(StructuralEqual::Equal(json::Parse(text), json::Parse(text)));
  return json::Stringify(json::Parse(text), 1);
}

class Doubler final : public ModuleObj {
 public:
  const char* kind() const final { return "doubler"; }
  Optional<Function> GetFunction(const String& name) final {
    if (name != "twice") return std::nullopt;
    return Function::FromTyped([](int64_t n) { return 2 * n; });
  }
};

Module NewDoubler() { return Module(make_object<Doubler>()); }

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  reflection::ObjectDef<Record>()
      .def(reflection::init<int64_t, String>())
      .def_rw("count", &Record::count)
      .def_ro("label", &Record::label)
      .def_rw("limit", &Record::limit)
      .def_rw("next", &Record::next)
      .def_rw("either", &Record::either)
      .def("add", &Record::Add);
  reflection::GlobalDef().def("release.shout", [](const String& text) { return text + "!"; });
  reflection::GlobalDef().def("release.tally", Tally);
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(doubled, Doubled);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(tally, Tally);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(apply, Apply);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(attempt, Attempt);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(fail, Fail);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(reformat, Reformat);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(new_doubler, NewDoubler);

#if RELEASE >= 9
struct Id : Object {
  explicit Id(int64_t number = 0) : number(number) {}
  int64_t number;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("release.Id", Id, Object);
};

static int64_t HashId(const Any& key) { return key.as<Id>()->number; }
static bool IdsEqual(const Any& a, const Any& b) { return HashId(a) == HashId(b); }

TVM_FFI_STATIC_INIT_BLOCK() {
  reflection::ObjectDef<Id>().def(reflection::init<int64_t>()).def_ro("number", &Id::number);
  reflection::TypeAttrDef<Id>()
#if RELEASE >= 15
      .native_fn_attr<HashId>(type_attr::kAnyHash)
      .native_fn_attr<IdsEqual>(type_attr::kAnyEqual);
#else
      .attr("__any_hash__", reinterpret_cast<void*>(HashId))
      .attr("__any_equal__", reinterpret_cast<void*>(IdsEqual));
#endif
}
#endif

#if RELEASE >= 11
#include <tvm/ffi/reflection/enum_def.h>

struct Level : EnumObj {
  TVM_FFI_DECLARE_OBJECT_INFO("release.Level", Level, EnumObj);
};

static Enum FindLevel(const String& name) {
#if RELEASE >= 13
  return EnumObj::_GetByStrIndex<Level>(name);
#else
  return EnumObj::Get<Level>(name);
#endif
}
TVM_FFI_DLL_EXPORT_TYPED_FUNC(find_level, FindLevel);

TVM_FFI_STATIC_INIT_BLOCK() {
  reflection::ObjectDef<Level>(reflection::init(false));
  reflection::EnumDef<Level>("low").set_attr("colour", String("green"));
  reflection::EnumDef<Level>("high");
}
#endif

#if RELEASE >= 13
#include <tvm/ffi/extra/structural_visit.h>

static Array<Any> Walked(const Any& root, const Function& on_int) {
  Array<Any> met;
  StructuralWalk<WalkOrder::kPostOrder>(root, [&](int64_t number) -> Expected<WalkResult> {
    met.push_back(on_int(number));
    return WalkResult::Advance();
  });
  return met;
}
TVM_FFI_DLL_EXPORT_TYPED_FUNC(walked, Walked);
#endif

// The rewriter is inline but for the containers' hooks.
#if RELEASE >= 14
#include <tvm/ffi/extra/structural_mutate.h>

static Any Negated(const Any& root) {
  return StructuralMap<WalkOrder::kPostOrder>(root, [](int64_t n) -> Expected<Any> {
    if (n == 0) return Unexpected(Error("ValueError", "zero", ""));
    return Any(-n);
  });
}
TVM_FFI_DLL_EXPORT_TYPED_FUNC(negated, Negated);
#endif
