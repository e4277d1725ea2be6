// Array, List, Map, Dict, Tuple and Variant, and the globals over them.
#include <tvm/ffi/container/dict.h>
#include <tvm/ffi/container/list.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/container/tuple.h>
#include <tvm/ffi/container/variant.h>

#include <random>
#include <sstream>

#include "check.h"

using namespace tvm::ffi;

namespace {

using Ints = std::vector<int64_t>;
using AnyDict = Dict<Any, Any>;

template <typename Seq>
Ints Items(const Seq& seq) {
  return Ints(seq.begin(), seq.end());
}

template <typename... Args>
Any Call(const std::string& name, Args&&... args) {
  return Function::GetGlobalRequired("ffi." + name)(std::forward<Args>(args)...);
}

// Runs `action` when its last reference goes.
Function OnRelease(std::function<void()> action) {
  std::shared_ptr<void> guard(nullptr, [action = std::move(action)](void*) { action(); });
  return Function::FromTyped([guard] {});
}

// A key that is equal by `id`, and whose hooks first run `on_hook`.
struct HookedObj : Object {
  HookedObj(int64_t id, int64_t hash) : id(id), hash(hash) {}
  int64_t id;
  int64_t hash;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("test.Hooked", HookedObj, Object);
};
std::function<void()> on_hook;

void RunHookOnce() {
  if (on_hook) std::exchange(on_hook, nullptr)();
}

Any Hooked(int64_t id, int64_t hash) { return ObjectRef(make_object<HookedObj>(id, hash)); }

TVM_FFI_STATIC_INIT_BLOCK() {
  auto define = [](std::string_view name, const Function& hook) {
    TVMFFIByteArray key{name.data(), name.size()};
    TVMFFIAny value = AnyView(hook).CopyToTVMFFIAny();
    TVM_FFI_CHECK_SAFE_CALL(TVMFFITypeRegisterAttr(HookedObj::RuntimeTypeIndex(), &key, &value));
  };
  define("__any_hash__", Function::FromTyped([](const HookedObj* key) {
           RunHookOnce();
           return key->hash;
         }));
  define("__any_equal__", Function::FromTyped([](const HookedObj* a, const HookedObj* b) {
           RunHookOnce();
           return a->id == b->id;
         }));
}

template <typename Seq>
void EditLikeAVector(bool copies_share) {
  std::mt19937 random(7);
  Seq seq;
  Ints model;
  for (int64_t step = 0; step < 4000; ++step) {
    Seq held = step % 3 == 0 ? seq : Seq();
    Ints before = Items(held);
    auto pick = [&] { return static_cast<int64_t>(random() % (model.size() + 1)); };
    auto [low, high] = std::pair<int64_t, int64_t>(std::minmax(pick(), pick()));
    Ints part(model.begin() + low, model.begin() + high);
    switch (model.size() > 60 ? random() % 2 : random() % 8) {
      case 0:
        seq.erase(seq.begin() + low, seq.begin() + high);
        model.erase(model.begin() + low, model.begin() + high);
        break;
      case 1:
        seq.Assign(seq.begin() + low, seq.begin() + high);
        model = part;
        break;
      case 2:
        seq.insert(seq.begin() + low, seq.begin() + low, seq.begin() + high);
        model.insert(model.begin() + low, part.begin(), part.end());
        break;
      case 3:
        seq.resize(high + 2);
        model.resize(high + 2);
        seq.Set(low, step);
        model[low] = step;
        break;
      case 4:
        seq.push_back(step);
        seq.erase(seq.begin() + low);
        model.push_back(step);
        model.erase(model.begin() + low);
        break;
      default:
        seq.insert(seq.begin() + high, step);
        model.insert(model.begin() + high, step);
    }
    EXPECT(Items(seq) == model);
    EXPECT(std::equal(model.rbegin(), model.rend(), seq.rbegin(), seq.rend()));
    EXPECT(Items(held) == (copies_share && step % 3 == 0 ? model : before));
  }
}

// `key(id)` must give equal keys for equal ids.
template <typename Ref>
void EditLikeAnOrderedMap(int64_t range, int steps, Any (*key)(int64_t)) {
  std::mt19937 random(static_cast<unsigned>(range));
  Ref map;
  std::map<int64_t, int64_t> values;
  Ints order;
  for (int step = 0; step < steps; ++step) {
    int64_t id = static_cast<int64_t>(random()) % range;
    if (random() % 4 != 0) {
      map.Set(key(id), step);
      if (values.insert_or_assign(id, step).second) order.push_back(id);
    } else {
      map.erase(key(id));
      if (values.erase(id) != 0) order.erase(std::find(order.begin(), order.end(), id));
    }
    if (step % range != 0) continue;
    EXPECT(map.size() == order.size());
    auto at = map.end();
    for (size_t i = order.size(); i-- > 0;) EXPECT(AnyEqual()((*--at).first, key(order[i])));
    EXPECT(at == map.begin());
    for (id = 0; id < range; ++id) {
      EXPECT(map.Get(key(id)).value_or(-1) == (values.count(id) != 0 ? values[id] : -1));
    }
  }
}

AnyDict DictOfSize(int size) {
  AnyDict dict;
  for (int i = 0; i < size; ++i) dict.Set(i, i);
  return dict;
}

}  // namespace

TEST(array_edits_match_a_vector_and_spare_other_holders) { EditLikeAVector<Array<int64_t>>(false); }

TEST(list_edits_match_a_vector_and_reach_other_holders) { EditLikeAVector<List<int64_t>>(true); }

TEST(maps_match_an_ordered_model_at_every_size) {
  for (int64_t range : {3, 5, 10, 21, 170, 2700}) {
    EditLikeAnOrderedMap<Map<Any, int64_t>>(range, 12000, [](int64_t id) -> Any { return id; });
    EditLikeAnOrderedMap<Dict<Any, int64_t>>(range, 12000, [](int64_t id) -> Any {
      return std::string(id % 11, 'k') + std::to_string(id);
    });
  }
}

TEST(colliding_keys_stay_apart) {
  for (int64_t range : {10, 42, 340}) {
    EditLikeAnOrderedMap<Dict<Any, int64_t>>(range, 4000,
                                             [](int64_t id) { return Hooked(id, id % 13); });
  }
}

TEST(an_unshared_container_is_edited_in_place) {
  Array<int> array{1, 2};
  Map<int, int> map{{1, 1}, {2, 2}};
  const Object* objects[] = {array.get(), map.get()};
  array.Set(0, 5);
  map.Set(1, 5);
  EXPECT(array.get() == objects[0] && map.get() == objects[1]);
}

TEST(editing_a_map_spares_its_copies) {
  for (int size : {1, 4, 50}) {
    auto map = Any(DictOfSize(size)).cast<Map<int, int>>();
    Map<int, int> overwritten = map, erased = map, cleared = map;
    overwritten.Set(0, 7);
    erased.erase(0);
    cleared.clear();
    EXPECT(map.at(0) == 0 && overwritten.at(0) == 7 && erased.count(0) == 0 && cleared.empty());
    EXPECT(Merge(map, overwritten).at(0) == 7 && Merge(erased, map).size() == map.size());
  }
}

TEST(keys_of_different_types_are_different_keys) {
  Map<Any, int> map{{1, 0}, {true, 1}, {1.0, 2}, {"1", 3}, {Bytes("1", 1), 4}};
  EXPECT(map.size() == 5 && map[1.0] == 2 && map["1"] == 3);
  EXPECT_ERROR(KeyError, "key is not in Map", map.at(2));
}

TEST(bad_positions_and_lengths_are_refused) {
  Array<int> array{1, 2};
  EXPECT_ERROR(IndexError, "Index -1 out of bounds 2", array[-1]);
  EXPECT_ERROR(IndexError, "Index 2 out of bounds 2", array.Set(2, 0));
  EXPECT_ERROR(IndexError, "[1, 3)", array.erase(array.begin() + 1, array.begin() + 3));
  EXPECT_ERROR(IndexError, "out of bounds 0", Array<int>().pop_back());
  EXPECT_ERROR(IndexError, "out of bounds 0", List<int>().front());
  EXPECT_ERROR(ValueError, "-1 elements", array.resize(-1));
  EXPECT_ERROR(ValueError, "elements", array.reserve(INT64_MAX));
  EXPECT(Items(array) == Ints{1, 2});
}

TEST(a_null_container_acts_as_an_empty_one) {
  Array<int> array(UnsafeInit{});
  Map<int, int> map(UnsafeInit{});
  EXPECT(array.begin() == array.end() && map.begin() == map.end() && !map.Get(1));
  array.push_back(1);
  map.Set(1, 2);
  EXPECT(array[0] == 1 && map[1] == 2);
}

TEST(a_single_pass_range_fills_an_array) {
  std::istringstream text("1 2 3 4 5 6");
  Array<int> array(std::istream_iterator<int>(text), {});
  EXPECT(Items(array) == Ints{1, 2, 3, 4, 5, 6});
}

TEST(braces_and_deduction_pick_the_expected_constructor) {
  EXPECT(Array<String>({"a", "b"})[1] == "b" && Items(Array<int64_t>(2, 7)) == Ints{7, 7});
  EXPECT(Items(Array<int64_t>({2})) == Ints{2} && Items(Array(Ints{2, 7})) == Ints{2, 7});
  EXPECT(Array<Array<int>>{{1, 2}, {3}}[1][0] == 3 &&
         Array<Optional<int>>{1, std::nullopt}[0] == 1);
  EXPECT(Map<String, String>({{"a", "b"}})["a"] == "b");
  EXPECT(Map<int, int>(std::unordered_map<int, int>{{1, 2}})[1] == 2);
}

TEST(mapping_an_array_copies_only_when_an_element_changes) {
  Array<int> array{1, 2, 3};
  EXPECT(array.Map([](int x) { return x; }).same_as(array));
  EXPECT(array.Map([](int x) { return String(std::to_string(x)); })[2] == "3");
  Array<int> doubled = array;
  doubled.MutateByApply([](int x) { return 2 * x; });
  EXPECT(Items(Concat(array, doubled)) == Ints{1, 2, 3, 2, 4, 6});
  EXPECT(Items(Array<int>::Agregate(0, array, 9)) == Ints{0, 1, 2, 3, 9});
}

TEST(a_cast_shares_what_fits_and_copies_what_converts) {
  Array<int> ints{1, 2, 3, 4, 5};
  Any value = ints;
  EXPECT(value.cast<Array<int64_t>>().same_as(ints) && Array<Any>(ints).same_as(ints));
  EXPECT(!value.as<Array<double>>() && !value.as<List<int>>());
  EXPECT(Any(value.cast<Array<double>>()).cast<Array<Any>>()[4].type_index() == kTVMFFIFloat);
  EXPECT(Items(value.cast<List<int>>()) == Items(ints));
  EXPECT(Any(Map<String, int>{{"a", 1}}).cast<Dict<String, double>>().at("a") == 1.0);
  EXPECT(!Any().try_cast<Array<Any>>() && !Any(Shape{1}).try_cast<Array<int>>());
}

TEST(a_container_widens_without_a_copy_and_never_narrows) {
  Map<String, Array<Shape>> narrow;
  Map<Any, Array<ObjectRef>> wide = narrow;
  EXPECT(wide.same_as(narrow));
  static_assert(std::is_convertible_v<List<int>, List<Any>>);
  static_assert(!std::is_convertible_v<Array<Any>, Array<int>>);
  static_assert(!std::is_convertible_v<Array<int>, List<int>>);
  static_assert(!std::is_convertible_v<Dict<int, Any>, Dict<int, int>>);
}

TEST(a_failed_cast_names_the_element_at_fault) {
  for (int bad = 0; bad < 9; ++bad) {
    Array<Any> items(9, 1);
    items.Set(bad, 0.5);
    std::string text = "`Array[index " + std::to_string(bad) + ": float]` to `Array<int>`";
    EXPECT_ERROR(TypeError, text.c_str(), Any(items).cast<Array<int>>());
  }
  Any map = Map<Any, Any>{{1, 0.5}};
  EXPECT_ERROR(TypeError, "Map[some key is int, V]", map.cast<Map<String, Any>>());
  EXPECT_ERROR(TypeError, "Map[K, some value is float]", map.cast<Dict<Any, int>>());
  Any pair = Tuple(1, 0.5);
  EXPECT_ERROR(TypeError, "`Array[size=2]` to `Tuple<int>`", pair.cast<Tuple<int>>());
  EXPECT_ERROR(TypeError, "Array[index 1: float]", pair.cast<Tuple<int, int>>());
}

TEST(an_element_too_wide_for_its_type_is_refused) {
  Any wide = Array<int64_t>{1, int64_t{1} << 32};
  EXPECT(!wide.try_cast<Array<int32_t>>() && !wide.try_cast<Tuple<int, int>>());
}

TEST(schemas_nest) {
  EXPECT(details::TypeSchema<Map<String, List<Variant<int, Tuple<bool>>>>>::v() ==
         R"({"type":"ffi.Map","args":[{"type":"ffi.String"},{"type":"ffi.List","args":[)"
         R"({"type":"Variant","args":[{"type":"int"},{"type":"Tuple","args":[{"type":"bool"}]}]})"
         "]}]}");
}

TEST(a_typed_read_refuses_what_another_holder_stored) {
  List<Shape> list{Shape{1}};
  Dict<int, Shape> dict{{0, Shape{1}}};
  Call("ListSetItem", list, 0, 5);
  Call("DictSetItem", dict, 0, 5);
  EXPECT_ERROR(TypeError, "`int` to `ffi.Shape`", list[0]);
  EXPECT_ERROR(TypeError, "`int` to `ffi.Shape`", *list.begin());
  EXPECT_ERROR(TypeError, "`int` to `ffi.Shape`", dict.at(0));
}

TEST(a_list_may_change_during_a_loop) {
  List<int> list{1, 2, 3};
  for (int item : list) list.resize(int64_t{100} * item);
  EXPECT(list.size() == 300);
  EXPECT_ERROR(IndexError, "out of bounds", for (int item : list) list.resize(item));
}

TEST(tuples_bind_convert_and_copy_on_write) {
  Tuple tuple(1, String("two"));
  Tuple<Any, String> wider = tuple;
  EXPECT(wider.same_as(tuple));
  tuple.Set<0>(5);
  auto [number, text] = tuple;
  EXPECT(number == 5 && text == "two" && get<0>(wider).cast<int>() == 1);
  EXPECT(Any(tuple).cast<Tuple<double, String>>().get<0>() == 5.0);
  EXPECT(Tuple<int, String>().get<1>().empty() && !Any(List<int>{1}).try_cast<Tuple<int>>());
}

TEST(a_variant_prefers_an_exact_alternative_to_an_earlier_one) {
  EXPECT(Any(1).cast<Variant<double, int>>().as<int>() == 1);
  EXPECT(Any(true).cast<Variant<String, double, int>>().as<double>() == 1.0);
  EXPECT(AnyView("raw").cast<Variant<int, String>>().get<String>() == "raw");
  EXPECT_ERROR(TypeError, "`float` to `Variant<int, str>`", Any(0.5).cast<Variant<int, String>>());
  Variant<int, Shape> shape = Shape{3};
  EXPECT(shape.as<ShapeObj>()->data[0] == 3 && !shape.as<int>());
}

TEST(variants_of_objects_hash_by_identity) {
  Shape shape;
  Variant<Shape, Function> first = shape, second = shape, other = Shape();
  EXPECT(ObjectPtrHash()(first) == ObjectPtrHash()(shape));
  EXPECT(ObjectPtrEqual()(first, second) && !ObjectPtrEqual()(first, other));
}

TEST(a_deleter_sees_a_finished_list_edit_and_may_edit_again) {
  using Edit = void (*)(List<Any>&);
  const std::pair<Edit, size_t> edits[] = {
      {[](List<Any>& list) { list.Set(1, 0); }, 3},
      {[](List<Any>& list) { list.erase(list.begin() + 1); }, 2},
      {[](List<Any>& list) { list.resize(1); }, 1},
      {[](List<Any>& list) { Call("ListReplaceSlice", list, 0, 2, List<int>{7}); }, 2},
      {[](List<Any>& list) { list.clear(); }, 0}};
  for (auto [edit, size] : edits) {
    List<Any> list;
    size_t seen = 99;
    list = {0, OnRelease([&] {
              seen = Any(list).cast<List<int>>().size();
              list.resize(1000);
            }),
            2};
    edit(list);
    EXPECT(seen == size && list.size() == 1000);
  }
}

TEST(a_deleter_sees_a_finished_dict_edit_and_may_edit_again) {
  for (int size : {2, 30}) {
    for (int left : {size, size - 1, 0}) {
      AnyDict dict = DictOfSize(size);
      int seen = -1;
      dict.Set(0, OnRelease([&] {
                 seen = static_cast<int>(Any(dict).cast<Dict<int, int>>().size());
                 for (int i = 0; i < 1000; ++i) dict.Set(i, i);
               }));
      left == size ? dict.Set(0, 0) : left == 0 ? dict.clear() : dict.erase(0);
      EXPECT(seen == left && dict.size() == 1000);
    }
  }
}

TEST(a_hook_that_changes_the_dict_ends_the_lookup) {
  AnyDict dict{{Hooked(1, 0), 1}, {Hooked(2, 0), 2}};
  on_hook = [&] { dict.clear(); };
  EXPECT_ERROR(RuntimeError, "Dict changed", dict.count(Hooked(2, 0)));
  EXPECT(dict.empty());
}

TEST(a_hook_that_throws_during_growth_loses_nothing) {
  AnyDict dict = DictOfSize(3);
  dict.Set(Hooked(1, 1), 3);
  on_hook = [] { TVM_FFI_THROW(ValueError) << "no hash"; };
  EXPECT_ERROR(ValueError, "no hash", dict.Set(4, 4));
  EXPECT(dict.size() == 4 && dict.at(Hooked(1, 1)).cast<int>() == 3);
}

TEST(list_globals_edit_in_place) {
  auto list = Call("List", 1, 2, 3).cast<List<int>>();
  Call("ListAppend", list, 4);
  Call("ListInsert", list, 0, 0);
  Call("ListReplaceSlice", list, 1, 2, list);
  EXPECT(Items(list) == Ints{0, 0, 1, 2, 3, 4, 2, 3, 4});
  Call("ListEraseRange", list, 4, 8);
  Call("ListErase", list, 0);
  Call("ListReverse", list);
  EXPECT(Call("ListPop", list, 1).cast<int>() == 2 && Items(list) == Ints{4, 1, 0});
  EXPECT(Call("ListContains", list, 1).cast<bool>() &&
         !Call("ListContains", list, true).cast<bool>());
  EXPECT(Call("ListSize", list).cast<int>() == 3 && Call("ListGetItem", list, 0).cast<int>() == 4);
  for (int64_t bad : {int64_t{-1}, int64_t{4}, INT64_MIN, INT64_MAX}) {
    EXPECT_ERROR(IndexError, "out of bounds 3", Call("ListInsert", list, bad, 0));
    EXPECT_ERROR(IndexError, "out of bounds 3", Call("ListPop", list, bad));
    EXPECT_ERROR(IndexError, "out of bounds 3", Call("ListEraseRange", list, 0, bad));
    EXPECT_ERROR(IndexError, "out of bounds 3", Call("ListReplaceSlice", list, bad, 2, list));
  }
}

TEST(map_globals_tell_a_missing_key_from_none) {
  for (std::string kind : {"Map", "Dict"}) {
    Any map = Call(kind, "a", 1, "b", nullptr, "a", 3);
    EXPECT(Call(kind + "Size", map).cast<int>() == 2 && Call(kind + "Count", map, "b").cast<int>());
    EXPECT(Call(kind + "GetItem", map, "a").cast<int>() == 3);
    EXPECT(Call(kind + "GetItemOrMissing", map, "b") == nullptr);
    EXPECT(Call(kind + "GetItemOrMissing", map, "c").same_as(Call("GetInvalidObject")));
    EXPECT_ERROR(KeyError, "not in", Call(kind + "GetItem", map, "c"));
    EXPECT_ERROR(TypeError, "in pairs", Call(kind, "a"));
  }
}

TEST(no_arguments_crash_a_container_global) {
  DLTensor borrowed{nullptr, {kDLCPU, 0}, 0, {}, nullptr, nullptr, 0};
  std::mt19937 random(3);
  int refused = 0, accepted = 0;
  for (const String& name : Function::ListGlobalNames()) {
    const char* families[] = {"ffi.Array", "ffi.List", "ffi.Map", "ffi.Dict", "ffi.Shape"};
    if (std::none_of(families, families + 5, [&](auto* f) { return name.starts_with(f); }))
      continue;
    Any owned[] = {Array<int>{1}, List<int>{1, 2}, Map<int, int>{{1, 1}}, DictOfSize(9), Shape{1}};
    const AnyView pool[] = {owned[0], owned[1], owned[2],  owned[3], owned[4], nullptr,  0,
                            1,        -1,       INT64_MAX, 0.5,      "text",   &borrowed};
    for (int round = 0; round < 400; ++round) {
      AnyView args[4];
      for (AnyView& arg : args) arg = pool[random() % std::size(pool)];
      try {
        Any result;
        Function::GetGlobalRequired(name).CallPacked(args, round % 5, &result);
        ++accepted;
      } catch (const Error& error) {
        EXPECT(error.kind() != "InternalError");
        ++refused;
      }
    }
    Call("ListClear", owned[1]);
    Call("DictClear", owned[3]);
  }
  EXPECT(accepted > 1000 && refused > 1000);
  EXPECT_ERROR(TypeError, "borrowed DLTensor*", Call("Array", &borrowed));
}

TEST(an_iterator_keeps_its_map_and_stops_at_the_end) {
  auto next = Call("MapForwardIterFunctor", Map<String, int>{{"a", 1}, {"b", 2}}).cast<Function>();
  EXPECT(next(0).cast<String>() == "a" && next(2).cast<bool>() && next(1).cast<int>() == 2);
  EXPECT(!next(2).cast<bool>() && !next(2).cast<bool>());
  EXPECT_ERROR(IndexError, "at the end", next(0));
  EXPECT_ERROR(ValueError, "but got 3", next(3));
}

TEST(an_iterator_raises_when_its_dict_changes) {
  for (int size : {3, 40}) {
    AnyDict dict = DictOfSize(size);
    auto next = Call("DictForwardIterFunctor", dict).cast<Function>();
    dict.Set(0, 7);
    EXPECT(next(1).cast<int>() == 7);
    dict.erase(0);
    EXPECT_ERROR(RuntimeError, "changed size", next(0));
  }
  AnyDict dict = DictOfSize(40);
  auto next = Call("DictForwardIterFunctor", dict).cast<Function>();
  EXPECT_ERROR(
      RuntimeError, "keys changed", for (int i = 0; next(2).cast<bool>(); ++i) {
        dict.erase(i);
        dict.Set(i + 40, 0);
      });
}

TEST(the_device_search_goes_depth_first_through_depth_cycles_and_shared_nodes) {
  struct NoMemory {
    void AllocData(DLTensor*) {}
    void FreeData(DLTensor*) {}
  };
  auto on = [](DLDeviceType type, int id) {
    return Tensor::FromNDAlloc(NoMemory(), {}, {kDLFloat, 32, 1}, {type, id});
  };
  auto found = [](const Any& root) {
    auto device = Call("ContainerFindFirstNonCPUDevice", root).cast<DLDevice>();
    return device.device_type == kDLCPU ? -1 : device.device_id;
  };
  List<Any> cycle;
  Any diamonds = cycle;
  for (int i = 0; i < 100000; ++i) diamonds = Array<Any>{diamonds, diamonds};
  cycle.push_back(diamonds);
  cycle.push_back(AnyDict{{on(kDLCUDA, 9), on(kDLCPU, 0)}});
  EXPECT(found(diamonds) == -1 && found(on(kDLCUDA, 4)) == 4);
  cycle.push_back(Map<int, Any>{{0, on(kDLCUDA, 2)}});
  EXPECT(found(Array<Any>{diamonds, on(kDLCUDA, 1)}) == 2);
  cycle.clear();
}

TEST(containers_nested_a_million_deep_are_freed) {
  using Wrap = Any (*)(const Any&);
  const Wrap wraps[] = {[](const Any& inner) -> Any { return Array<Any>(1, inner); },
                        [](const Any& inner) -> Any { return List<Any>(1, inner); },
                        [](const Any& inner) -> Any { return Map<int, Any>{{0, inner}}; },
                        [](const Any& inner) -> Any { return Dict<int, Any>{{0, inner}}; }};
  for (Wrap wrap : wraps) {
    bool freed = false;
    Any nest = OnRelease([&] { freed = true; });
    for (int i = 0; i < 1000000; ++i) nest = wrap(nest);
    nest = nullptr;
    EXPECT(freed);
  }
}
