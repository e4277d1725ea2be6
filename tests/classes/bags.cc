// Classes that keep raw pointers, call back while they change, and have virtual bases.
#include <tvm/ffi/extra/stl.h>
#include <tvm/ffi/reflection/class.h>

#include <algorithm>
#include <list>

#include "geometry.h"

namespace bags {

struct Item {
  int64_t weight = 0;
  geo::Counted counted{};
};

struct Label {
  Item* item = nullptr;
};

struct Bag {
  Item& Add() { return items.emplace_back(); }
  // Leaves the items that are named.
  void Empty(const std::vector<Item*>& spared, const std::function<void()>& observer) {
    items.remove_if(
        [&](Item& item) { return std::count(spared.begin(), spared.end(), &item) == 0; });
    observer();
  }

  std::list<Item> items;
  std::vector<Item*> pointers;
  Label label;
  std::vector<Label> labels;
};

Bag spare;

int64_t Weigh(const Item& item) { return item.weight; }

struct Top {
  virtual ~Top() = default;
  virtual int64_t Id() const { return 0; }
};
struct Left : virtual Top {};
struct Right : virtual Top {
  int64_t Id() const override { return 2; }
};
struct Bottom : Left, Right {};
struct Unbound : Bottom {};

struct PyBottom : Bottom {
  int64_t Id() const override { TVM_FFI_OVERRIDE(Bottom, Id, "id"); }
};

enum class Mode : int8_t { kRead = 1, kWrite = 2, kAll = -1 };

}  // namespace bags

TVM_FFI_DECLARE_CLASS(bags::Item, "bags.Item");
TVM_FFI_DECLARE_CLASS(bags::Label, "bags.Label");
TVM_FFI_DECLARE_CLASS(bags::Bag, "bags.Bag");
TVM_FFI_DECLARE_CLASS(bags::Top, "bags.Top");
TVM_FFI_DECLARE_CLASS(bags::Left, "bags.Left");
TVM_FFI_DECLARE_CLASS(bags::Right, "bags.Right");
TVM_FFI_DECLARE_CLASS(bags::Bottom, "bags.Bottom");
TVM_FFI_DECLARE_ENUM(bags::Mode, "bags.Mode");

TVM_FFI_DLL_EXPORT_TYPED_FUNC(weigh, bags::Weigh);

TVM_FFI_STATIC_INIT_BLOCK() {
  using namespace bags;
  namespace refl = tvm::ffi::reflection;
  using refl::init;
  refl::EnumOf<Mode>(refl::is_flag())
      .value("READ", Mode::kRead)
      .value("WRITE", Mode::kWrite)
      .value("ALL", Mode::kAll);
  refl::Class<Item>().def(init<int64_t>()).def_rw("weight", &Item::weight);
  refl::Class<Label>().def(init<>()).def_rw("item", &Label::item).def_copy();
  refl::Class<Bag>()
      .def(init<>())
      .def("add", &Bag::Add, refl::view_of_self())
      .def("empty", &Bag::Empty, refl::invalidates_views())
      .def(
          "hold", [](Bag& /*bag*/, const tvm::ffi::Any& /*value*/) {}, refl::keep_alive<1, 2>())
      .def(
          "ends", [](Bag& bag) { return std::array{&bag.items.front(), &bag.items.back()}; },
          refl::view_of_self())
      .def(
          "echo", [](Bag& /*bag*/, tvm::ffi::Any value) { return value; }, refl::view_of_self())
      .def_rw("pointers", &Bag::pointers)
      .def_rw("label", &Bag::label)
      .def_rw("labels", &Bag::labels)
      .def_rw_static("spare", &spare);
  refl::Class<Top>().def("id", &Top::Id);
  refl::Class<Left, Top>();
  refl::Class<Right, Top>();
  refl::Class<Bottom, Left, PyBottom>().def(init<>());
  refl::GlobalDef()
      .def("bags.live", [] { return geo::live.load(); })
      .def("bags.destroy", [](std::unique_ptr<Item> /*item*/) {})
      .def("bags.count", [](int64_t n) { return n; })
      .def("bags.count", [](const std::vector<Item*>& items) { return items.size(); })
      .def(
          "bags.wait", [](const Item& /*item*/) {}, refl::release_gil())
      .def("bags.pass_on", [](std::unique_ptr<Top> top) { return top; })
      .def("bags.unbound", []() -> std::shared_ptr<Top> { return std::make_shared<Unbound>(); })
      .def("bags.mode", [](Mode mode) { return mode; });
}
