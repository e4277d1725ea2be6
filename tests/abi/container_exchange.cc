// A program that hands containers back and forth between two builds of container_ops.cc, named by
// the variables OURS and THEIRS, and holds every result against a model. All values are one counted
// object, whose count shows any reference that was lost or released twice.
#include <tvm/ffi/container/dict.h>
#include <tvm/ffi/container/list.h>
#include <tvm/ffi/container/shape.h>
#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/rvalue_ref.h>

#include <random>

#include "cpp/check.h"

namespace {

using namespace tvm::ffi;

struct Side {
  Side(const char* variable, const std::string& kind) {
    Module library = Module::LoadFromFile(std::getenv(variable));
    auto find = [&](const char* name) { return library->GetFunction(kind + name).value_or({}); };
    make = find("_make");
    edit = find("_edit");
    get = find("_get");
    keys = find("_keys");
  }
  Function make, edit, get, keys;
};

Any Key(int id) {
  if (id % 3 == 0) return id;
  return (id % 3 == 1 ? "k" : "a key on the heap, ") + std::to_string(id);
}

template <typename Ref>
class MappingRun {
 public:
  MappingRun(const char* kind, int maker, int size, unsigned seed)
      : sides_{{"OURS", kind}, {"THEIRS", kind}}, random_(seed), range_(2 * size + 8) {
    Array<Any> flat;
    for (int id = 0; id < size; ++id) {
      flat.push_back(Key(id));
      flat.push_back(value_);
      stamps_[id] = clock_++;
    }
    map_ = sides_[maker].make(flat).template cast<Ref>();
  }

  void Step(int sets_in_ten) {
    int side = static_cast<int>(random_() % 2);
    int id = static_cast<int>(random_() % range_);
    // A second holder forces a Map to be copied, by either side's code.
    Ref other = map_.size() < 40 && random_() % 4 == 0 ? map_ : Ref();
    if (static_cast<int>(random_() % 10) >= sets_in_ten) {
      Edit(side, "erase", id);
      stamps_.erase(id);
      return;
    }
    Edit(side, "set", id);
    // The reference moves an overwritten key to the end of a dense table.
    bool moved = side == 1 && AnyEqual()((*--map_.end()).first, Key(id));
    if (moved || stamps_.count(id) == 0) stamps_[id] = clock_++;
  }

  void Clear(int side) {
    Edit(side, "clear", 0);
    stamps_.clear();
  }

  void Verify() {
    EXPECT(value_.use_count() == static_cast<int>(stamps_.size()) + 1);
    std::map<int, int> order;
    for (auto [id, stamp] : stamps_) order[stamp] = id;
    for (const Side& side : sides_) {
      auto keys = side.keys(map_).template cast<Array<Any>>();
      EXPECT(keys.size() == order.size());
      int64_t i = 0;
      for (auto entry : order) EXPECT(AnyEqual()(keys[i++], Key(entry.second)));
      for (int id = 0; id < range_; ++id) {
        EXPECT(side.get(map_, Key(id)).same_as(value_) == (stamps_.count(id) != 0));
      }
    }
  }

  void Finish() {
    map_ = Ref();
    EXPECT(value_.unique());
  }

 private:
  void Edit(int side, const char* op, int id) {
    Any edited = sides_[side].edit(RValueRef<Ref>(std::move(map_)), op, Key(id), value_);
    map_ = std::move(edited).cast<Ref>();
  }

  Side sides_[2];
  std::mt19937 random_;
  int range_;
  Shape value_;
  Ref map_;
  std::map<int, int> stamps_;
  int clock_ = 0;
};

template <typename Ref>
void ExchangeMappings(const char* kind) {
  for (int maker = 0; maker < 2; ++maker) {
    for (unsigned seed = 0; seed < 60; ++seed) {
      MappingRun<Ref> run(kind, maker, static_cast<int>(seed % 10), seed);
      for (unsigned step = 0; step < seed; ++step) {
        run.Step(7);
        run.Verify();
      }
      if (seed % 7 == 0) run.Clear(maker);
      run.Finish();
    }
    MappingRun<Ref> run(kind, maker, 10000, maker);
    run.Verify();
    for (int step = 0; step < 20000; ++step) run.Step(3);
    run.Verify();
    // From nothing to past 10,000 again, through every size of table.
    run.Clear(1 - maker);
    for (int step = 0; step < 25000; ++step) run.Step(9);
    run.Verify();
    run.Finish();
  }
}

template <typename Ref>
void ExchangeSequences(const char* kind) {
  const Side sides[] = {{"OURS", kind}, {"THEIRS", kind}};
  std::mt19937 random(1);
  Shape object;
  for (int size : {0, 0, 1, 1, 4, 4, 5, 5, 10000, 10000}) {
    static int maker = 0;
    std::vector<Any> model(size, object);
    Ref seq = sides[maker++ % 2].make(Array<Any>(model)).template cast<Ref>();
    for (int step = 0; step < 300; ++step) {
      auto edit = [&](const char* op, int64_t index, const Any& value) {
        seq = sides[random() % 2]
                  .edit(RValueRef<Ref>(std::move(seq)), op, index, value)
                  .template cast<Ref>();
      };
      Any value = step % 2 == 0 ? Any(step) : Any(object);
      auto at = static_cast<int64_t>(random() % (model.size() + 1));
      if (step == 200) {
        edit("clear", 0, value);
        model.clear();
      } else if (step % 50 == 49) {
        edit("resize", at + 3, value);
        model.resize(at + 3);
      } else if (at == static_cast<int64_t>(model.size())) {
        edit("push", 0, value);
        model.push_back(value);
      } else if (step % 5 == 0) {
        edit("set", at, value);
        model[at] = value;
      } else if (step % 5 == 1) {
        edit("erase", at, value);
        model.erase(model.begin() + at);
      } else {
        edit("insert", at, value);
        model.insert(model.begin() + at, value);
      }
      EXPECT(std::equal(model.begin(), model.end(), seq.begin(), seq.end(), AnyEqual()));
    }
  }
  EXPECT(object.unique());
}

}  // namespace

TEST(exchange_Map) { ExchangeMappings<Map<Any, Any>>("Map"); }
TEST(exchange_Dict) { ExchangeMappings<Dict<Any, Any>>("Dict"); }
TEST(exchange_Array) { ExchangeSequences<Array<Any>>("Array"); }
TEST(exchange_List) { ExchangeSequences<List<Any>>("List"); }
