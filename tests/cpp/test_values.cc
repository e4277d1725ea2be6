// Objects, Any, strings, Optional and Expected.
#include <tvm/ffi/cast.h>
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/dtype.h>
#include <tvm/ffi/expected.h>
#include <tvm/ffi/extra/dtype.h>

#include <thread>
#include <unordered_set>
#include <variant>

#include "cpp/check.h"

// NOLINTBEGIN(bugprone-use-after-move, clang-analyzer-cplusplus.Move): moves are under test.
using namespace tvm::ffi;

namespace {

int live_nodes = 0;

struct NodeObj : Object {
  explicit NodeObj(ObjectRef tail = {}) : next(std::move(tail)) { ++live_nodes; }
  NodeObj(const NodeObj& other) : Object(other), next(other.next) { ++live_nodes; }
  NodeObj& operator=(const NodeObj&) = default;
  ~NodeObj() { --live_nodes; }

  ObjectRef next;
  static constexpr uint32_t _type_child_slots = 1;
  TVM_FFI_DECLARE_OBJECT_INFO("values.Node", NodeObj, Object);
};

struct Node : ObjectRef {
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(Node, ObjectRef, NodeObj);
};

struct LeafObj : NodeObj {
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("values.Leaf", LeafObj, NodeObj);
};

struct Leaf : Node {
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NOTNULLABLE(Leaf, Node, LeafObj);
};

struct OverflowObj : NodeObj {
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("values.Overflow", OverflowObj, NodeObj);
};

struct NodeMirrorObj : Object {
  TVM_FFI_DECLARE_OBJECT_INFO_LOOKUP("values.Node", 1);
};

struct alignas(64) VirtualObj : Object {
  virtual int Answer() const { return 42; }
  TVM_FFI_DECLARE_OBJECT_INFO("values.Virtual", VirtualObj, Object);
};

enum class Color : uint8_t { kRed, kBlue };

Node NewNode() { return Node(make_object<NodeObj>()); }

}  // namespace

namespace tvm::ffi {

struct Handle : ObjectRef {
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(Handle, ObjectRef, VirtualObj);
};

template <>
inline constexpr bool use_default_type_traits_v<Handle> = false;

template <>
struct TypeTraits<Handle> : ObjectRefWithFallbackTraitsBase<Handle, StrictBool, int64_t> {
  static Handle ConvertFallbackValue(StrictBool /*flag*/) { return {}; }
  static Handle ConvertFallbackValue(int64_t /*number*/) {
    return Handle(make_object<VirtualObj>());
  }
};

}  // namespace tvm::ffi

static_assert(sizeof(Error) == 16 && sizeof(String) == 16 && sizeof(Expected<int>) == 16);
static_assert(sizeof(Optional<Node>) == 8 && sizeof(Optional<ObjectPtr<NodeObj>>) == 8);
static_assert(sizeof(Optional<int>) == 16 && sizeof(Optional<String>) == 16);
static_assert(!std::is_default_constructible_v<Arc<NodeObj>>);
static_assert(!std::is_default_constructible_v<Leaf>);
static_assert(type_subsumes_v<Optional<Node>, Leaf> && !type_subsumes_v<Node, Optional<Node>>);
static_assert(tvm_ffi::dtype_trait<const uint16_t>::value == DLDataType{kDLUInt, 16, 1});
static_assert(tvm_ffi::dtype_trait<__nv_fp4x2_e2m1>::value.lanes == 2);

TEST(subtypes_are_recognised_inside_and_past_the_reserved_slots) {
  const ObjectRef leaf(make_object<LeafObj>());
  const ObjectRef overflow(make_object<OverflowObj>());
  EXPECT(leaf.type_index() == NodeObj::RuntimeTypeIndex() + 1);
  EXPECT(leaf->IsInstance<NodeObj>() && overflow->IsInstance<NodeObj>());
  EXPECT(overflow->IsInstance<NodeMirrorObj>() && !overflow->IsInstance<LeafObj>());
  EXPECT(leaf.as<LeafObj>() == leaf.get() && leaf.as<Leaf>() && !NewNode().as<Leaf>());
  EXPECT(ObjectRef().as<Node>() && !ObjectRef().as<Leaf>() && !ObjectRef().as<NodeObj>());
  EXPECT_ERROR(TypeError, "Cannot treat type `values.Overflow` as type `values.Leaf`",
               overflow.as_or_throw<Leaf>());
  EXPECT_ERROR(InternalError, "null", GetRef<Leaf>(static_cast<const LeafObj*>(nullptr)));
}

TEST(counts_follow_copies_and_moves) {
  {
    Node node = NewNode();
    Any held = node;
    const AnyView view = held;
    EXPECT(node.use_count() == 2 && view.cast<const NodeObj*>() == node.get());
    const Node taken = std::move(held).cast<Node>();
    EXPECT(held == nullptr && node.use_count() == 2 && GetRef<Node>(node.get()) == taken);
    EXPECT(std::move(node).as<Node>() == taken);
    EXPECT(!node.defined() && taken.unique());
  }
  EXPECT(live_nodes == 0);
}

TEST(copying_an_object_does_not_copy_its_count) {
  const auto first = make_object<NodeObj>();
  const auto second = make_object<NodeObj>(*first);
  const Any shared = second;
  *second = *first;
  EXPECT(first.use_count() == 1 && second.use_count() == 2);
}

TEST(assigning_a_value_from_inside_the_old_one_is_safe) {
  ObjectRef list(make_object<NodeObj>(NewNode()));
  list = list.as<NodeObj>()->next;
  EXPECT(live_nodes == 1 && list.unique());
}

TEST(a_polymorphic_overaligned_object_travels_as_its_header) {
  const Arc<VirtualObj> object = make_arc<VirtualObj>();
  const Any value = object;
  EXPECT(reinterpret_cast<uintptr_t>(object.get()) % 64 == 0);
  EXPECT(details::HeaderOffset<VirtualObj>() == 8);
  EXPECT(value.type_index() == VirtualObj::RuntimeTypeIndex());
  EXPECT(value.cast<const VirtualObj*>()->Answer() == 42 && !Any().try_cast<Arc<VirtualObj>>());
}

TEST(the_tail_of_an_extended_object_is_zero) {
  const auto object = details::make_object_with_zeroed_tail<VirtualObj>(300);
  const auto* header = reinterpret_cast<const char*>(details::HeaderOf(object.get()));
  EXPECT(std::all_of(header + 56, header + 300, [](char byte) { return byte == 0; }));
  EXPECT(object->Answer() == 42);
}

TEST(a_weak_pointer_expires_with_the_last_owner) {
  auto strong = make_object<LeafObj>();
  const WeakObjectPtr<NodeObj> weak = strong;
  EXPECT(weak.lock().get() == strong.get());
  EXPECT(weak.use_count() == 1);
  strong.reset();
  EXPECT(live_nodes == 0 && weak.expired() && weak.lock() == nullptr);
}

TEST(freeing_a_long_chain_keeps_the_stack_shallow) {
  ObjectRef chain;
  std::vector<WeakObjectPtr<NodeObj>> watchers;
  for (int i = 0; i < 300000; ++i) {
    auto node = make_object<NodeObj>(std::move(chain));
    if (i % 7 == 0) watchers.emplace_back(node);
    chain = ObjectRef(std::move(node));
  }
  std::thread([&] { chain = ObjectRef(); }).join();
  EXPECT(live_nodes == 0 && watchers.front().expired());
}

TEST(as_is_strict_and_cast_converts) {
  EXPECT(!Any(1).as<double>() && Any(1).cast<double>() == 1.0 && !Any(1.0).try_cast<int>());
  EXPECT(!Any(true).as<int>() && Any(true).cast<int>() == 1 && Any(2).cast<bool>());
  EXPECT(!Any(1).try_cast<StrictBool>() && Any().cast<void*>() == nullptr);
  EXPECT(Any(Color::kBlue).cast<Color>() == Color::kBlue && Any(7).as<Any>() &&
         Any(7).try_cast<Any>());
  EXPECT(!Any(true).cast<Handle>().defined() && Any(3).cast<Handle>()->Answer() == 42);
  EXPECT_ERROR(TypeError, "Cannot convert from type `float` to `int`", Any(1.5).cast<int>());
  EXPECT_ERROR(TypeError, "Cannot treat type `int` as type `float`", Any(1).as_or_throw<float>());
  DLTensor tensor{nullptr, {kDLCPU, 0}, 0, {}, nullptr, nullptr, 0};
  EXPECT(Any(AnyView(&tensor)).cast<DLTensor*>() == &tensor);
  EXPECT_ERROR(RuntimeError, "DLTensor*", Any{&tensor});
}

TEST(an_integer_that_does_not_fit_is_an_overflow_error) {
  EXPECT(Any(-128).cast<int8_t>() == -128 && Any(255).cast<uint8_t>() == 255);
  EXPECT(!Any(128).as<int8_t>() && !Any(256).try_cast<Color>());
  EXPECT_ERROR(OverflowError, "Expected `int8` but got `128`", Any(128).cast<int8_t>());
  EXPECT_ERROR(OverflowError, "Expected `uint64` but got `-1`", Any(-1).cast<size_t>());
  EXPECT_ERROR(OverflowError, "`uint8` but got `-1`", Any(-1).cast<Optional<uint8_t>>());
  EXPECT_ERROR(OverflowError, "Expected `int16` but got `Array[index 1: 70000]`",
               Any(Array<int>{1, 70000}).cast<Array<int16_t>>());
  EXPECT(Any{UINT64_MAX}.cast<uint64_t>() == UINT64_MAX && !Any{UINT64_MAX}.try_cast<int64_t>());
}

TEST(dtypes_and_devices_convert_from_their_text) {
  EXPECT(Any("float16x4").cast<DLDataType>() == DLDataType{kDLFloat, 16, 4});
  EXPECT_ERROR(ValueError, "flaot", Any("flaot").try_cast<DLDataType>());
  EXPECT(DTypeAbbrev({kDLBfloat, 16, 1}) == "bf16" && DTypeAbbrev({kDLUInt, 8, 4}) == "u8x4");
  EXPECT(DTypeAbbrev({kDLFloat8_e4m3fn, 8, 1}) == "f8_e4m3fn" && DTypeAbbrev({3, 0, 0}) == "void");
  EXPECT(DTypeIsFloat({kDLFloat4_e2m1fn, 4, 1}) && !DTypeIsInt({kDLBool, 8, 1}));
  const auto device = AnyView("cuda:12 -arch").cast<DLDevice>();
  EXPECT(device.device_type == kDLCUDA && device.device_id == 12);
  for (const char* text : {"", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999999999999"}) {
    EXPECT(!Any(text).try_cast<DLDevice>());
  }
}

TEST(strings_keep_their_bytes_in_both_forms) {
  for (size_t size = 0; size < 20; ++size) {
    const std::string text = std::string("a\0\xff", 3).append(17, 'z').substr(0, size);
    const Any value = text;
    const auto string = value.cast<String>();
    EXPECT(value.type_index() == (size < 8 ? kTVMFFISmallStr : kTVMFFIStr));
    EXPECT(string == text && string.c_str()[size] == '\0' && !value.try_cast<Bytes>());
    EXPECT(Any(Bytes(text)).cast<std::string>() == text);
  }
  EXPECT(AnyView("raw").type_index() == kTVMFFIRawStr && Any(AnyView("raw")).as<String>());
}

TEST(strings_compare_search_and_split) {
  const String text = "a,bc," + String("") + std::string(",\xc3\xa9");
  EXPECT(text > "a" && "b" > text && text.compare(std::string("a,bc,,z")) == 1 && text != "a");
  EXPECT(text.find("bc") == 2 && text.find(String("q")) == String::npos && text.at(1) == ',');
  EXPECT(text.starts_with("a,") && text.ends_with(std::string("\xa9")) &&
         !String("a").ends_with("aa"));
  EXPECT(text.Split(',') == std::vector<std::string_view>{"a", "bc", "", "\xc3\xa9"});
  EXPECT(String().Split(',').size() == 1 && text.substr(2, 2) == "bc");
  EXPECT(std::unordered_set<String>{text, std::string(text)}.size() == 1);
  EXPECT(EscapeStringJSON("\"/\n\x01\x7f") == R"("\"\/\n\u0001\u007f")");
  EXPECT(EscapedStringPy("\"/\\\n\x01") == R"("\"/\\\n\x01")");
}

TEST(a_string_converts_to_std_string_inside_pairs_and_variants) {
  const Array<Any> items{String("text")};
  const AnyView view = items[0];
  const std::pair<std::string, int> pair{view.cast<String>(), 1};
  const std::variant<int, std::string> variant = view.cast<String>();
  EXPECT(pair.first == "text" && std::get<std::string>(variant) == "text");
}

TEST(keys_hash_as_the_abi_says) {
  const AnyHash hash;
  EXPECT(hash(1) == 0x9e3779fb && hash(-1) == 0x9e3779f9 && hash("") == 0x9e378a48);
  EXPECT(hash("abc") == 0x9e9aec2b && hash("abcdefghijklmnopq") == 0xc092213f);
  const Any heap = "abc_____";
  details::CellOf<TVMFFIByteArray>(details::AnyUnsafe::Raw(&heap)->v_obj)->size = 3;
  const AnyEqual equal;
  EXPECT(equal(heap, "abc") && hash(heap) == hash("abc") && !equal("abc", Bytes("abc", 3)));
  EXPECT(!equal(1, true) && !equal(1, 1.0) && !equal(NewNode(), NewNode()));
}

TEST(a_type_can_supply_its_own_key_hash_and_equality) {
  const auto set = [](std::string_view name, const Any& hook) {
    const TVMFFIByteArray key{name.data(), name.size()};
    EXPECT(TVMFFITypeRegisterAttr(NodeObj::RuntimeTypeIndex(), &key,
                                  details::AnyUnsafe::Raw(&hook)) == 0);
  };
  set("__any_hash__", reinterpret_cast<void*>(+[](const Any&) { return int64_t{5}; }));
  set("__any_equal__", Function::FromTyped([](const Node&, const Node&) { return true; }));
  EXPECT(AnyHash()(NewNode()) == details::StableHashCombine(NodeObj::RuntimeTypeIndex(), 5));
  EXPECT(AnyEqual()(NewNode(), NewNode()));
}

TEST(an_optional_behaves_alike_in_every_storage) {
  const auto exercise = [](const auto& value) {
    using T = std::decay_t<decltype(value)>;
    Optional<T> optional;
    EXPECT(!optional && optional == std::nullopt && optional != value && Any(optional) == nullptr);
    EXPECT(optional.value_or(value) == value && optional == Optional<T>(std::optional<T>()));
    EXPECT_ERROR(RuntimeError, "Back optional access", optional.value());
    optional = value;
    EXPECT(optional == value && *optional == value && optional != Optional<T>());
    EXPECT(Any(optional).cast<Optional<T>>() == optional);
    EXPECT(AnyView(optional).cast<T>() == value && Optional<T>(optional).value() == value);
    optional = std::nullopt;
    EXPECT(!optional.has_value() && !Any().cast<Optional<T>>());
  };
  exercise(int64_t{0});
  exercise(false);
  exercise(String("longer than seven"));
  exercise(std::string("text"));
  exercise(NewNode());
  exercise(make_object<NodeObj>());
  EXPECT(live_nodes == 0);
}

TEST(an_optional_takes_the_literals_that_users_write) {
  Optional<double> number = 0;
  EXPECT(number == 0.0);
  number = {};
  EXPECT(number == nullptr);
  Optional<String> text("a");
  text = "b";
  EXPECT(text == "b" && text.as<String>() && Optional<Node>(Node()) == nullptr);
  const Optional<Node> node = Any(make_object<LeafObj>()).cast<Leaf>();
  EXPECT(node.defined() && node.as<LeafObj>() == node.get());
}

TEST(an_expected_holds_a_value_or_an_error) {
  const Expected<String> good = String("text");
  const Expected<String> bad = Unexpected(Error("KeyError", "missing", ""));
  EXPECT(good.is_ok() && good.value() == "text" && bad.is_err() && bad.value_or("x") == "x");
  EXPECT_ERROR(KeyError, "missing", bad.value());
  EXPECT_ERROR(RuntimeError, "contains value, not error", good.error());
  EXPECT(Any(bad).cast<Expected<void>>().error().same_as(bad.error()) && Expected<void>().is_ok());
  EXPECT(Any(2).cast<Expected<double>>().value() == 2.0 && !Any(2).try_cast<Expected<String>>());
}
// NOLINTEND(bugprone-use-after-move, clang-analyzer-cplusplus.Move)
