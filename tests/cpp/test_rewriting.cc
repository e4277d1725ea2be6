// The C++ API that came with 0.1.14 to 0.1.16: engines, native functions, returned errors, and the
// smaller additions. tests/graphs/later_library.cc has what must also compile on the reference.
#include <tvm/ffi/base_detail.h>
#include <tvm/ffi/big_int.h>
#include <tvm/ffi/extra/dataclass.h>
#include <tvm/ffi/extra/dtype.h>
#include <tvm/ffi/extra/structural_mutate.h>
#include <tvm/ffi/reflection/enum_def.h>

#include "cpp/check.h"

namespace {

using namespace tvm::ffi;
using reflection::NativeFunction;
using reflection::NativeFunctionView;

struct Base : Object {
  Any child;
  TVM_FFI_DECLARE_OBJECT_INFO("test.Base", Base, Object);
};

struct Leaf : Base {
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("test.Leaf", Leaf, Base);
};

struct Node : ObjectRef {
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(Node, ObjectRef, Base);
};

// A Node whose child is an int.
struct IntNode : Node {
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(IntNode, Node, Base);
};

struct Color : EnumObj {
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("test.Color", Color, EnumObj);
};

}  // namespace

template <>
inline constexpr bool tvm::ffi::use_default_type_traits_v<IntNode> = false;
template <>
struct tvm::ffi::TypeTraits<IntNode> : ObjectRefTypeTraitsBase<IntNode> {
  static bool CheckAnyStrict(const TVMFFIAny* source) {
    const auto* node = AnyView::CopyFromTVMFFIAny(*source).as<Base>();
    return node != nullptr && node->child.type_index() == kTVMFFIInt;
  }
};

namespace {

TVM_FFI_STATIC_INIT_BLOCK() { reflection::ObjectDef<Base>().def_ro("child", &Base::child); }

Node MakeNode(Any child) {
  auto node = make_object<Base>();
  node->child = std::move(child);
  return Node(node);
}

// Tells callbacks how many levels are above their value.
struct DepthVisitor : StructuralVisitorObj {
  using VisitorObjType = DepthVisitor;
  using StateTupleType = std::tuple<int>;
  explicit DepthVisitor(const StructuralVisitorVTable* table) : StructuralVisitorObj(table) {}
  StateTupleType StateTuple() const noexcept { return {depth}; }

  Expected<Optional<VisitInterrupt>> DefaultVisitExpected(AnyView value) noexcept {
    ++depth;
    auto result = StructuralVisitorObj::DefaultVisitExpected(value);
    --depth;
    return result;
  }

  int depth = 0;
};

struct DepthMutator : StructuralMutatorObj {
  using MutatorObjType = DepthMutator;
  using StateTupleType = std::tuple<int>;
  explicit DepthMutator(const StructuralMutatorVTable* table) : StructuralMutatorObj(table) {}
  StateTupleType StateTuple() const noexcept { return {depth}; }

  Expected<UnchangedOr<Any>> DefaultMutateExpected(AnyView value, InplaceMode mode) noexcept {
    ++depth;
    auto result = StructuralMutatorObj::DefaultMutateExpected(value, mode);
    --depth;
    return result;
  }

  int depth = 0;
};

Any Sample() { return Array<Any>{1, MakeNode(Map<Any, Any>{{2, 3}})}; }

template <typename Engine, typename... Args>
std::string Rewritten(Args... args) {
  return ReprPrint(make_object<Engine>(args...)->Mutate(Sample()).ValueUnchecked());
}

Expected<int64_t> Halve(int64_t n) {
  TVM_FFI_RET_CHECK(n >= 0, ValueError) << n;
  TVM_FFI_RET_ICHECK_EQ(n % 2, 0) << "odd";
  if (n == 0) return TVM_FFI_UNEXPECTED(KeyError) << "zero" << std::endl;  // NOLINT(*-avoid-endl)
  return n / 2;
}

int64_t Invert(int64_t n) {
  if (n == 0) throw std::logic_error("no inverse");
  return -n;
}

}  // namespace

TEST(a_visiting_engine_uses_its_parents_descent_state_and_type) {
  std::string met;
  const auto note = [&](int64_t n, int depth, TVMFFIDefRegionKind) {
    met += std::to_string(n) + "@" + std::to_string(depth) + " ";
    return WalkResult::Advance();
  };
  const auto skip = [](const Base*, int) { return WalkResult::Skip(); };
  make_object<StructuralWalkEngine<DepthVisitor, WalkOrder::kPostOrder, decltype(note)>>(note)
      ->Visit(Sample());
  make_object<
      StructuralWalkEngine<DepthVisitor, WalkOrder::kPreOrder, decltype(note), decltype(skip)>>(
      note, skip)
      ->Visit(Sample());
  EXPECT(met == "1@1 3@3 1@1 ");

  const auto stop = [](const Map<Any, Any>&, DepthVisitor* visitor) {
    return VisitInterrupt(visitor->depth);
  };
  const auto visitor = make_object<StructuralVisitEngine<DepthVisitor, decltype(stop)>>(stop);
  EXPECT(visitor->Visit(Sample()).value()->value.cast<int>() == 2);
}

TEST(a_rewriting_engine_uses_its_parents_descent_state_and_type) {
  const std::string expected = "(11, test.Base(child={2: 33}))";
  const auto by_state = [](int64_t n, int depth) { return n + 10 * int64_t{depth}; };
  const auto by_type = [](int64_t n, DepthMutator* self) { return n + 10 * int64_t{self->depth}; };
  EXPECT(Rewritten<StructuralMapEngine<DepthMutator, WalkOrder::kPreOrder, decltype(by_state)>>(
             by_state) == expected);
  EXPECT(Rewritten<StructuralMutateEngine<DepthMutator, decltype(by_type)>>(by_type) == expected);

  using Entries = Array<Tuple<int32_t, Function>>;
  const Entries entries = {
      Tuple<int32_t, Function>(kTVMFFIInt, Function::FromTyped([](int64_t n) { return 11 * n; }))};
  EXPECT(Rewritten<StructuralMapDynEngine<StructuralMapEngineBase, WalkOrder::kPostOrder>>(
             entries, Entries()) == expected);
}

TEST(a_weak_reference_keeps_a_value_from_being_edited) {
  const auto negate = [](int64_t n) { return -n; };
  ObjectPtr<ArrayObj> array = ArrayObj::CreateRepeated(1, 5);
  const WeakObjectPtr<ArrayObj> watcher(array);
  const ArrayObj* place = array.get();
  const Any made = StructuralMap<WalkOrder::kPreOrder>(ObjectRef(std::move(array)), negate);
  EXPECT(made.as<ArrayObj>() != place && ReprPrint(made) == "(-5,)");
}

TEST(the_expected_drivers_return_what_a_callback_returns_or_throws) {
  EXPECT(StructuralMapExpected<WalkOrder::kPostOrder>(Sample(), Halve).error().kind() ==
         "InternalError");
  const auto refuse = [](int64_t, StructuralMutatorObj*) {
    return Unexpected(Error("KeyError", "", ""));
  };
  EXPECT(StructuralMutateExpected(Sample(), refuse).error().kind() == "KeyError");
  const auto fail = [](int64_t, StructuralVisitorObj*) -> Optional<VisitInterrupt> {
    throw std::out_of_range("far");
  };
  EXPECT(StructuralVisitExpected(Sample(), fail).error().message() == "far");
  const auto keep = [](AnyView, StructuralMutatorObj*) { return Unchanged(); };
  EXPECT(StructuralMutateExpected(7, keep).value().cast<int>() == 7);
}

TEST(a_hook_is_told_when_a_child_came_back_as_another_type) {
  const auto hook = [](Expected<UnchangedOr<Any>> child) -> Expected<Node> {
    TVM_FFI_S_MUTATE_ASSIGN_OR_RETURN(UnchangedOr<Node>, node, std::move(child));
    return std::move(node).ValueOrUnchanged(MakeNode("original"));
  };
  EXPECT(hook(Unchanged()).value()->child.cast<String>() == "original");
  EXPECT(hook(UnchangedOr<Node>(MakeNode(1))).value()->child.cast<int>() == 1);
  EXPECT(hook(1).error().kind() == "TypeError");
  EXPECT(hook(Error("KeyError", "", "")).error().kind() == "KeyError");
}

TEST(checks_return_their_error) {
  EXPECT(Halve(4).value() == 2);
  EXPECT_ERROR(ValueError, "Check failed: (n >= 0) is false: -1", Halve(-1).value());
  EXPECT_ERROR(InternalError, "n % 2 == 0 (1 vs. 0) : odd", Halve(3).value());
  EXPECT_ERROR(KeyError, "zero\n", Expected<double>(Halve(0)).value());
  EXPECT(Expected<double>(Halve(4)).value() == 2.0);
  EXPECT(Expected<Any>(Halve(4)).as_or_error<int>().value() == 2);
  EXPECT(Halve(4).as_or_error<double>().error().kind() == "TypeError");
  EXPECT(Expected<String>("text").value() == "text");
}

TEST(a_native_function_is_a_pointer_or_a_function) {
  using Owner = NativeFunction<int64_t(int64_t)>;
  EXPECT(Any(Owner::FromNative<Halve>()).type_index() == kTVMFFIOpaquePtr);
  EXPECT(Owner::From(Owner::View::FromNative<Invert>())(3) == -3);
  EXPECT(Owner::FromNative<Invert>().CallExpected(0).error().kind() == "InternalError");
  const Owner owner = TypedFunction<Expected<int64_t>(int64_t)>(Halve);
  EXPECT(AnyView(owner).cast<Owner::View>()(8) == 4);
  EXPECT_ERROR(KeyError, "zero", owner(0));
  const Any wrong = Function::FromTyped([](int64_t) { return "text"; });
  EXPECT_ERROR(TypeError, "result type", wrong.cast<Owner>()(1));
  EXPECT_ERROR(ValueError, "null", Owner{TypedFunction<int64_t(int64_t)>()});
  EXPECT(!Any(static_cast<void*>(nullptr)).as<Owner>().has_value());
  static_assert(!std::is_constructible_v<Owner::View, TypedFunction<int64_t(int64_t)>>);
}

TEST(typed_keys_read_and_write_attributes) {
  reflection::TypeAttrDef<Leaf>().attr(
      type_attr::kRepr,
      [](const Object*, const TypedFunction<String(AnyView)>&) { return String("leaf"); });
  const ObjectRef leaf(make_object<Leaf>());
  const reflection::TypeAttrColumn column(type_attr::kRepr);
  EXPECT(ReprPrint(leaf) == "leaf" && type_attr::kRepr.ValueFrom(column[leaf.type_index()]));
  EXPECT(!type_attr::kRepr.ValueFrom(column[kTVMFFIInt]).has_value());
  EXPECT_ERROR(TypeError, "int", type_attr::kTypeFinal.ValueFrom(1));

  constexpr reflection::AttrKey<NativeFunctionView<int64_t(int64_t)>> kApply{"apply"};
  EXPECT(!reflection::EnumDef<Color>::IsDefined("red"));
  const Enum red = reflection::EnumDef<Color>("red").set_native_fn_attr<Invert>(kApply).instance();
  EXPECT(reflection::EnumDef<Color>::IsDefined("red"));
  const Any stored = detail::FindEnumState(red.type_index())->attrs.at("apply").at(red);
  EXPECT(kApply.ValueFrom(stored).value()(2) == -2);  // NOLINT(bugprone-unchecked-optional-access)
}

TEST(big_integers_convert_exactly) {
  BigInt most = UINT64_MAX;
  EXPECT(most.as<uint64_t>() == UINT64_MAX && !most.as<int64_t>() && !BigInt(-1).as<uint8_t>());
  EXPECT(++most == BigInt(1) << 64);
  EXPECT(max(most, 0) == most && (most >> most) == 0);
  const BigInt moved = std::move(most);
  EXPECT(most == 0 && Any(moved).type_index() == kTVMFFIBigInt);  // NOLINT(*-move)
  EXPECT(Any(moved - moved).type_index() == kTVMFFIInt && Any(true).cast<BigInt>() == 1);
  EXPECT_ERROR(OverflowError, "int64", static_cast<void>(static_cast<int64_t>(moved)));
  EXPECT_ERROR(OverflowError, "shift", 1 << moved);
  EXPECT_ERROR(ZeroDivisionError, "zero", moved % 0);
}

TEST(big_integers_cross_the_c_interface_in_their_shortest_form) {
  const auto from = [](const int64_t* words, size_t size) {
    const TVMFFIByteArray bytes{reinterpret_cast<const char*>(words), size};
    TVMFFIAny made{};
    TVM_FFI_CHECK_SAFE_CALL(TVMFFIBigIntFromByteArray(&bytes, &made));
    return detail::AnyUnsafe::MoveTVMFFIAnyRawToAny(made);
  };
  const int64_t small[] = {-2, -1, -1}, large[] = {INT64_MIN, 0, 0};
  EXPECT(from(small, 24).same_as(-2) && from(small, 0).same_as(0));
  EXPECT_ERROR(ValueError, "8", from(small, 9));
  const Any big = from(large, 24);
  EXPECT(big.GetTypeKey() == StaticTypeKey::kTVMFFIBigInt && big.cast<BigInt>() == BigInt(1) << 63);
  const TVMFFIAny raw = AnyView(big).CopyToTVMFFIAny(), one = AnyView(1).CopyToTVMFFIAny();
  EXPECT(TVMFFIBigIntGetContentByteArray(&raw).size == 16);
  EXPECT(TVMFFIBigIntGetContentByteArray(&one).data == reinterpret_cast<const char*>(&one.v_int64));
  EXPECT(truncdiv(BigInt(-7), 2) == -3 && truncmod(BigInt(-7), 2) == -1);
}

TEST(a_mutator_remaps_and_has_a_region) {
  const Node var = MakeNode(0);
  const auto probe = [&](int64_t, StructuralMutatorObj* mutator) -> Expected<Any> {
    EXPECT(mutator->VarRemapGetExpected(var).value() == nullptr);
    EXPECT(mutator->VarRemapSetExpected(1, 2).error().kind() == "TypeError");
    mutator->VarRemapSetExpected(var, 9).value();
    TVM_FFI_UNSAFE_S_MUTATE_ASSIGN_OR_RETURN(UnchangedOr<Any>, text,
                                             mutator->MutateExpected(String("a long string")));
    EXPECT(text.IsUnchanged());
    return mutator->WithDefRegionKind(kTVMFFIDefRegionKindSimple, [&] {
      EXPECT(mutator->def_region_kind() == kTVMFFIDefRegionKindSimple);
      return mutator->VarRemapGetExpected(var);
    });
  };
  EXPECT(StructuralMutate(1, probe).same_as(9));
}

TEST(containers_are_copied_and_filled_below_their_references) {
  const Dict<int, int> dict = {{1, 2}};
  const Any copy = ObjectRef(DictObj::ShallowCopy(dict.as<DictObj>()));
  copy.cast<Dict<int, int>>().Set(1, 3);
  EXPECT(dict.at(1) == 2 && ReprPrint(copy) == "{1: 3}");
  const Map<int, int> map = {{1, 2}};
  const ObjectRef twin(MapObj::ShallowCopy(map.as<MapObj>()));
  EXPECT(!twin.same_as(map) && ReprPrint(twin) == "{1: 2}");

  const ObjectPtr<ArrayObj> array = ArrayObj::CreateRepeated(3, nullptr);
  const int items[] = {4, 5};
  array->InitRange(1, items, items + 2);
  array->SetItemAfterCheck(0, 3);
  const Any held = ObjectRef(array);
  EXPECT(ReprPrint(held) == "(3, 4, 5)");
  EXPECT(detail::AnyUnsafe::CheckAnyViewStrict<Array<int>>(held));
  EXPECT(detail::AnyUnsafe::RawObjectPtrFromAnyAfterCheck<ArrayObj>(held) == array.get());
}

TEST(the_registrys_own_attributes_have_the_types_of_their_keys) {
  const auto read = [](auto key) {
    return key.ValueFrom(reflection::TypeAttrColumn(key)[Base::RuntimeTypeIndex()]).value();
  };
  const Node node = MakeNode(1);
  EXPECT(read(type_attr::kNew)().as<Base>()->child == nullptr);
  const ObjectRef copy = read(type_attr::kShallowCopy)(node.get());
  EXPECT(!copy.same_as(node) && copy.as<Base>()->child.same_as(1));
  EXPECT(!read(type_attr::kTypeFinal) && !read(type_attr::kTypeMutable));
}

#define FORWARD(statement) RUN(statement)
#define RUN(statement) [&] { statement; }()

TEST(code_for_the_references_headers_compiles) {
  EXPECT_ERROR(InternalError, "false", FORWARD(TVM_FFI_ICHECK(false)));
  EXPECT_ERROR(InternalError, "1 vs. 2", FORWARD(TVM_FFI_ICHECK_EQ(1, 2)));
  const Array<Arc<Leaf>> leaves = {make_arc<Leaf>()};
  const Array<Arc<Base>> bases = leaves;
  EXPECT(bases.same_as(leaves));

  const List<int> list = {1, 2, 3};
  list.GetListObj()->pop_back();
  list.GetListObj()->insert(0, 0);
  list.GetListObj()->erase(1);
  EXPECT(ReprPrint(list) == "[0, 2]");
  EXPECT_ERROR(IndexError, "out of bounds", list.GetListObj()->resize(99));

  static_assert(sizeof(Optional<Optional<Node>>) == 16 && sizeof(Optional<Node>) == 8);
  static_assert(dtype_trait<const float>::value.bits == 32);
  const Optional<Optional<Node>> nested = Optional<Node>(MakeNode(1));
  EXPECT(Any(nested).cast<Optional<Node>>()->child.same_as(1));
  EXPECT(Optional<int64_t>(3).as_or_throw<int>() == 3);
  EXPECT(Optional<Arc<Leaf>>(leaves[0]).as<Base>() == leaves[0].get());
  EXPECT(Any(MakeNode(1)).try_cast<IntNode>() && !Any(MakeNode("text")).try_cast<IntNode>());
}
