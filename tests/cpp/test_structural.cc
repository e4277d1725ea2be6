// The C++ fronts of the structural operations, on types whose fields have every kind of storage.
#include <pthread.h>
#include <tvm/ffi/container/dict.h>
#include <tvm/ffi/extra/base64.h>
#include <tvm/ffi/extra/dataclass.h>
#include <tvm/ffi/extra/serialization.h>
#include <tvm/ffi/extra/stl.h>
#include <tvm/ffi/extra/structural_key.h>
#include <tvm/ffi/extra/structural_visit.h>

#include <sstream>
#include <unordered_set>

#include "cpp/check.h"

namespace {

using namespace tvm::ffi;
using reflection::AccessPath;
using reflection::AccessStep;

struct Record : Object {
  int8_t small = -1;
  int64_t wide = 0;
  float single = 0.5F;
  DLDataType dtype{kDLInt, 8, 1};
  String name;
  Optional<int64_t> maybe;
  std::optional<int64_t> standard;
  Optional<ObjectRef> next;
  Any note;

  static constexpr bool _type_mutable = true;
  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("test.Record", Record, Object);
};

// Every operation reaches its child through a hook.
struct Box : Object {
  Any child;

  explicit Box(Any child) : child(std::move(child)) {}
  Box(const Box&) = delete;

  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("test.Box", Box, Object);
};

// NOLINTNEXTLINE(bugprone-exception-escape): error() is read only when there is one.
TVMFFIAny VisitBox(StructuralVisitorObj* visitor, AnyView value) noexcept {
  TVM_FFI_S_VISIT_MAYBE_EARLY_RETURN(visitor->VisitExpected(value.as<Box>()->child));
  return AnyView().CopyToTVMFFIAny();
}

TVM_FFI_STATIC_INIT_BLOCK() {
  namespace refl = reflection;
  namespace attr = reflection::type_attr;
  refl::ObjectDef<Record>()
      .def_rw("small", &Record::small)
      .def_rw("wide", &Record::wide)
      .def_rw("single", &Record::single)
      .def_rw("dtype", &Record::dtype)
      .def_rw("name", &Record::name)
      .def_rw("maybe", &Record::maybe)
      .def_rw("standard", &Record::standard)
      .def_rw("next", &Record::next, refl::AttachFieldFlag::SEqHashDefRecursive())
      .def_rw("note", &Record::note, refl::AttachFieldFlag::SEqHashIgnore(), refl::repr(false),
              refl::compare(false));
  refl::ObjectDef<Box>().def_ro("child", &Box::child);
  refl::TypeAttrDef<Box>()
      .def(attr::kSEqual,
           [](const Box* a, const Box* b, const Function& equal) {
             return equal(a->child, b->child, false, "content");
           })
      .def(attr::kSHash, [](const Box* box, int64_t seed,
                            const Function& fold) { return fold(box->child, seed, 0); })
      .def(attr::kRepr,
           [](const Box* box, const Function& show) {
             return "<" + show(box->child).cast<String>() + ">";
           })
      .def(attr::kHash, [](const Box* box, const Function& hash) { return hash(box->child); })
      .def(attr::kCompare, [](const Box* a, const Box* b,
                              const Function& compare) { return compare(b->child, a->child); })
      .attr(attr::kStructuralVisit, reinterpret_cast<void*>(VisitBox));
}

ObjectRef MakeRecord(int64_t wide, Optional<ObjectRef> next = std::nullopt, Any note = nullptr) {
  auto record = make_object<Record>();
  record->wide = wide;
  record->name = "a long name";
  record->maybe = 7;
  record->standard = 71;
  record->next = std::move(next);
  record->note = std::move(note);
  return ObjectRef(record);
}

ObjectRef MakeBox(Any child) { return ObjectRef(make_object<Box>(std::move(child))); }

class IntSummer : public StructuralVisitorObj {
 public:
  IntSummer() : StructuralVisitorObj(&kTable) {}
  int64_t sum = 0;

 private:
  static TVMFFIAny Add(StructuralVisitorObj* self, AnyView value) noexcept {
    static_cast<IntSummer*>(self)->sum += value.as<int64_t>().value_or(0);
    return details::ExpectedUnsafe::MoveToTVMFFIAny(self->DefaultVisitExpected(value));
  }
  static constexpr StructuralVisitorVTable kTable{Add};
};

void RejectNegative(const ObjectRef& node) {
  TVM_FFI_VISIT_BEGIN();
  const auto* record = node.as<Record>();
  if (record->wide < 0) TVM_FFI_VISIT_THROW(ValueError, node) << "negative: " << record->wide;
  if (record->next.has_value()) RejectNegative(record->next.value());
  TVM_FFI_VISIT_END(node);
}

std::string PathsOf(const ObjectRef& root, const Error& error, bool allow_prefix = false) {
  const VisitErrorContext context = VisitErrorContext::TryGetFromError(error).value();
  return ReprPrint(VisitErrorContext::FindAccessPaths(root, context, allow_prefix));
}

}  // namespace

TEST(every_kind_of_field_is_printed_saved_and_copied) {
  const ObjectRef record = MakeRecord(int64_t{1} << 40, std::nullopt, "unseen");
  std::ostringstream printed;
  printed << record;
  EXPECT(printed.str() ==
         "test.Record(small=-1, wide=1099511627776, single=0.5, dtype=int8, name=\"a long name\", "
         "maybe=7, standard=71, next=None)");
  const Any loaded = FromJSONGraph(json::Parse(json::Stringify(ToJSONGraph(record))));
  for (const Any& twin : {loaded, DeepCopy(record)}) {
    EXPECT(!twin.same_as(record) && twin.as<Record>()->note.cast<String>() == "unseen");
    EXPECT(StructuralEqual()(twin, record) && StructuralHash()(twin) == StructuralHash()(record));
  }
}

TEST(traits_take_a_field_out_of_comparisons) {
  const ObjectRef one = MakeRecord(1, std::nullopt, "x");
  const ObjectRef same = MakeRecord(1, std::nullopt, "y");
  EXPECT(StructuralEqual::Equal(one, same) && RecursiveEq(one, same));
  EXPECT(RecursiveHash(one) == RecursiveHash(same));
  EXPECT(RecursiveLt(one, MakeRecord(2)) && RecursiveGe(one, same) && !RecursiveGt(one, same));
}

TEST(hooks_take_the_place_of_fields) {
  EXPECT(ReprPrint(MakeBox(MakeBox(1))) == "<<1>>");
  EXPECT(RecursiveLt(MakeBox(2), MakeBox(1)) && RecursiveEq(MakeBox(1), MakeBox(1)));
  const auto paths =
      StructuralEqual::GetFirstMismatch(MakeBox(MakeRecord(1)), MakeBox(MakeRecord(2)));
  const auto expected =
      AccessPath::FromSteps({AccessStep::Attr("content"), AccessStep::Attr("wide")});
  EXPECT(paths.value().get<0>()->PathEqual(expected));
  EXPECT(expected->GetParent().value()->IsPrefixOf(expected));
}

TEST(a_deep_copy_keeps_cycles_through_immutable_containers) {
  List<Any> list;
  const Array<Any> root = {Map<String, Any>{{"list", list}}, list};
  list.push_back(Array<Any>{root});
  const auto copy = DeepCopy(root).cast<Array<Any>>();
  auto copied_list = copy[1].cast<List<Any>>();
  EXPECT(!copied_list.same_as(list) && copied_list[0].cast<Array<Any>>()[0].same_as(copy));
  EXPECT(copy[0].cast<Map<String, Any>>()["list"].same_as(copied_list));
  list.clear();
  copied_list.clear();
}

TEST(what_cannot_be_copied_or_saved_is_located) {
  const ObjectRef record = MakeRecord(1, MakeBox(1));
  EXPECT_ERROR(RuntimeError, "`test.Box` at field `next` of `test.Record`", DeepCopy(record));
  EXPECT_ERROR(TypeError, "`test.Box` at field `next` of `test.Record`", ToJSONGraph(record));
}

TEST(json_reports_an_error_without_throwing_when_asked) {
  String message;
  EXPECT(json::Parse("[1,", &message) == nullptr);
  EXPECT(message == "Expecting value: line 1 column 4 (char 3)");
  EXPECT(json::Stringify(json::Parse(R"({"a":[1.0]})", &message), 2) ==
         "{\n  \"a\": [\n    1.0\n  ]\n}");
  EXPECT(message.empty());
}

TEST(base64_follows_the_standard) {
  EXPECT(Base64Encode(Bytes(std::string("foob"))) == "Zm9vYg==");
  EXPECT(std::string(Base64Decode(String("Zm9vYmE="))) == "fooba");
  EXPECT_ERROR(ValueError, "position 1", Base64Decode(String("Z===")));
}

TEST(structural_keys_work_in_standard_containers) {
  const std::unordered_set<StructuralKey> keys = {
      StructuralKey(MakeRecord(1)), StructuralKey(MakeRecord(1)), StructuralKey(MakeRecord(2))};
  EXPECT(keys.size() == 2);
}

TEST(a_walk_dispatches_on_parameter_types) {
  const Array<Any> root = {1.5, MakeBox("text"), MakeRecord(1, MakeRecord(2)), true};
  std::string met;
  const auto interrupt = StructuralWalk<WalkOrder::kPreOrder>(
      root,
      [&](const Record* record, TVMFFIDefRegionKind region) {
        met += std::to_string(record->wide) + (region == kTVMFFIDefRegionKindNone ? " " : "def ");
        return record->wide == 2 ? WalkResult::Skip() : WalkResult::Advance();
      },
      [&](const String& text) -> Expected<WalkResult> {
        met += std::string(text) + " ";
        return WalkResult::Advance();
      },
      [](bool flag) { return WalkResult::Interrupt(VisitInterrupt(flag)); });
  EXPECT(met == "text 1 a long name 2def ");
  EXPECT(interrupt.value()->value.cast<bool>());
}

TEST(an_error_in_a_walk_leads_back_to_its_node) {
  const ObjectRef bad = MakeRecord(-5);
  const Map<String, Any> root = {{"ok", MakeRecord(1)}, {"k", Array<Any>{0, MakeBox(bad)}}};
  const auto result = StructuralWalkExpected<WalkOrder::kPostOrder>(
      root, [](const Record* record) -> Expected<WalkResult> {
        if (record->wide < 0) return Error("ValueError", "negative", "");
        return WalkResult::Advance();
      });
  EXPECT(PathsOf(root, result.error()) == R"((<root>["k"][1].child,))");
}

TEST(the_visit_macros_record_the_path_of_an_error) {
  const ObjectRef root = MakeRecord(1, MakeRecord(2, MakeRecord(-3)));
  const auto checked = [&]() -> Expected<int> {
    TVM_FFI_VISIT_BEGIN();
    RejectNegative(root);
    return 0;
    TVM_FFI_VISIT_END_RETURN_EXPECTED(root);
  }();
  EXPECT(checked.error().message() == "negative: -3");
  EXPECT(PathsOf(root, checked.error()) == "(<root>.next.next,)");
  const_cast<Record*>(root.as<Record>()->next.as<Record>())->next = MakeRecord(4);
  EXPECT(PathsOf(root, checked.error()) == "()");
  EXPECT(PathsOf(root, checked.error(), true) == "(<root>.next,)");
}

TEST(a_visitor_of_ones_own_descends_through_containers_hooks_and_fields) {
  const auto summer = make_object<IntSummer>();
  summer->Visit(Dict<Any, Any>{{1000, List<Any>{MakeBox(200), MakeRecord(3, std::nullopt, 99)}}});
  EXPECT(summer->sum == 1000 + 200 + (-1 + 3 + 7 + 71));
}

TEST(recursion_through_hooks_raises_before_a_small_stack_overflows) {
  const auto body = [](void*) -> void* {
    Any boxes = 0;
    Any arrays = 0;
    for (int i = 0; i < 20000; ++i) {
      boxes = MakeBox(boxes);
      arrays = Array<Any>{arrays};
    }
    EXPECT_ERROR(RecursionError, "stack", StructuralHash::Hash(boxes));
    EXPECT_ERROR(RecursionError, "stack", StructuralEqual::Equal(boxes, boxes));
    EXPECT_ERROR(RecursionError, "stack", ReprPrint(boxes));
    EXPECT_ERROR(RecursionError, "stack", RecursiveHash(boxes));
    EXPECT_ERROR(RecursionError, "stack", RecursiveEq(boxes, MakeBox(boxes)));
    EXPECT_ERROR(RecursionError, "stack", make_object<IntSummer>()->Visit(arrays));
    const auto advance = [](AnyView) { return WalkResult::Advance(); };
    EXPECT_ERROR(RecursionError, "stack", StructuralWalk<WalkOrder::kPreOrder>(boxes, advance));
    EXPECT(!StructuralWalk<WalkOrder::kPreOrder>(arrays, advance).has_value());
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 << 10);
  pthread_t thread{};
  EXPECT(pthread_create(&thread, &attributes, body, nullptr) == 0);
  pthread_join(thread, nullptr);
}
