// Binds geometry.h under "geo", and gives two Objects the same kinds of members under "obj".
#include "geometry.h"

#include <tvm/ffi/extra/stl.h>
#include <tvm/ffi/reflection/class.h>

#include <future>

TVM_FFI_DECLARE_CLASS(geo::Point, "geo.Point");
TVM_FFI_DECLARE_CLASS(geo::Shape, "geo.Shape");
TVM_FFI_DECLARE_CLASS(geo::Circle, "geo.Circle");
TVM_FFI_DECLARE_CLASS(geo::Scene, "geo.Scene");
TVM_FFI_DECLARE_CLASS(geo::Node, "geo.graph.Node");
TVM_FFI_DECLARE_CLASS(geo::Tagged, "geo.Tagged");  // never registered
TVM_FFI_DECLARE_ENUM(geo::Fill, "geo.Fill");
TVM_FFI_DECLARE_ENUM(geo::Side, "geo.Shape.Side");
TVM_FFI_DECLARE_ENUM(geo::Level, "geo.Level");

namespace {

using namespace geo;
using namespace tvm::ffi;
namespace refl = reflection;
using refl::arg, refl::self;

struct PyShape : Shape {
  double Area() const override { TVM_FFI_OVERRIDE_PURE(Shape, Area, "area"); }
  std::string Name() const override { TVM_FFI_OVERRIDE(Shape, Name, "name"); }
  void Move(Point* where) override { TVM_FFI_OVERRIDE(Shape, Move, "move", where); }
  std::unique_ptr<Shape> Clone() const override { TVM_FFI_OVERRIDE(Shape, Clone, "clone"); }
};

void DefineShapes() {
  refl::EnumOf<Fill>("How to paint.")
      .value("NONE", Fill::kNone)
      .value("SOLID", Fill::kSolid)
      .value("FULL", Fill::kSolid)
      .value("HATCHED", Fill::kHatched);
  refl::EnumOf<Side>(refl::is_flag())
      .value("LEFT", Side::kLeft)
      .value("RIGHT", Side::kRight)
      .value("TOP", Side::kTop);
  refl::EnumOf<Level>(refl::is_arithmetic()).value("LOW", kLow).value("HIGH", kHigh);
  refl::Class<Point>("A place.")
      .def(refl::init<double, double>(), arg("x") = 0.0, arg("y") = 0.0)
      .def_rw("x", &Point::x, "Across.")
      .def_ro("y", &Point::y)
      .def_constant("UNIT", Point{1, 1})
      .def(self + self)
      .def(self += self)
      .def(double() * self)
      .def(-self)
      .def(self == self)  // NOLINT(misc-redundant-expression)
      .def(self < self)   // NOLINT(misc-redundant-expression)
      .def("__repr__", [](const Point& p) { return "Point " + std::to_string(int(p.x)); })
      .def(
          "each", [](Point& p, const Function& f) { f(p); }, refl::release_gil())
      .def(
          "wipe", [](Point& /*p*/) {}, refl::invalidates_views())
      .def(
          "erase", [](Point& /*p*/) {}, refl::invalidates_self())
      .def_pickle([](const Point& p) { return std::tuple(p.x, p.y); },
                  [](std::array<double, 2> state) { return Point{state[0], state[1]}; });
  refl::Class<Shape, PyShape>()
      .def(refl::init<>())
      .def("area", &Shape::Area)
      .def("name", &Shape::Name)
      .def("title", [](const Shape& shape) { return shape.Name(); })
      .def("title_from_a_thread",
           [](const Shape& shape) {
             // The caller keeps the GIL, so the other thread can finish only if it needs none.
             return std::async(std::launch::async, [&] { return shape.Name(); }).get();
           })
      .def("cloned", &Shape::Clone)
      .def("moved", [](Shape& shape, Point start) { return shape.Move(&start), start; })
      .def_prop("fill", &Shape::fill, &Shape::set_fill)
      .def_rw("anchor", &Shape::anchor)
      .def_rw_static("precision", &Shape::precision)
      .def_copy();
  refl::Class<Circle, Shape>()
      .def(refl::init<double>(), arg("radius"))
      .def(refl::init(
          [](const std::string& text) { return std::make_shared<Circle>(std::stod(text)); }))
      .def_rw("radius", &Circle::radius)
      .def(
          "label",
          [prefix = std::string("a circle that is ")](const Circle& /*c*/, const std::string& how) {
            return prefix + how;
          },
          refl::Metadata{{"since", 3}}, "Words for it.")
      .def("grow", [](Circle& c, double by) { return c.radius += by; })
      .def("grow", [](Circle& c, const Circle& by) { return c.radius += by.radius; })
      .def_ro("tag", &Circle::tag);
}

void DefineOwners() {
  refl::Class<Scene>()
      .def(refl::init<>())
      .def("add", &Scene::Add)
      .def("own", &Scene::Own, arg("shape"), arg("layer") = 0)
      .def("release", &Scene::Release, refl::invalidates_views())
      .def("mark", &Scene::Mark, refl::view_of_self())
      .def("total", &Scene::Total)
      .def("clear", &Scene::Clear, refl::invalidates_views())
      .def(
          "trim",
          [](Scene& s, size_t count) {
            s.marks.erase(s.marks.begin() + 1, s.marks.end());
            s.marks.at(count);
          },
          refl::invalidates_views())
      .def("__len__", [](const Scene& s) { return s.marks.size(); })
      .def("__iter__", [](Scene& s) { return refl::iterate(s.marks.begin(), s.marks.end()); })
      .def(
          "owned",
          [](Scene& s, size_t i) { return i < s.owned.size() ? s.owned[i].get() : nullptr; },
          refl::view_of_self())
      .def(
          "all_marks",
          [](Scene& s) {
            std::vector<Point*> all;
            all.reserve(s.marks.size());
            for (Point& p : s.marks) all.push_back(&p);
            return all;
          },
          refl::view_of_self())
      .def(
          "origin_copy", [](Scene& s) -> Point& { return s.origin; }, refl::copy_result())
      .def("visit",
           [](Scene& s, const Function& f) {
             for (const Point& p : s.marks) f(p);
           })
      .def(
          "watch", [](Scene& s, Shape* shape) { s.watched = shape; }, refl::keep_alive<1, 2>())
      .def_ro("shared", &Scene::shared)
      .def_ro("origin", &Scene::origin);
  refl::Class<Node>().def(refl::init<>()).def("follow", &Node::Follow).def_ro("next", &Node::next);
}

void DefineFunctions() {
  refl::Exception<ParseError>("geo.ParseError", "ValueError", "Bad text.")
      .def_ro("line", &ParseError::line);
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing): it declares the class.
  refl::Exception<EndOfInput>("geo.EndOfInput", "geo.ParseError");
  refl::Exception<Legacy>("geo.Legacy").message(&Legacy::Text).def_ro("code", &Legacy::code);
  refl::GlobalDef(refl::hold_gil())
      .def("geo.live", [] { return live.load(); })
      .def_constant("geo.TAU", 6.25)
      .def("geo.shared_ring",
           [](double r) -> std::shared_ptr<Shape> { return std::make_shared<Ring>(r); })
      .def("geo.unique_circle",
           [](double r) -> std::unique_ptr<Shape> { return std::make_unique<Circle>(r); })
      .def(
          "geo.raw_circle", []() -> Shape* { return new Circle(1); }, refl::take_ownership())
      .def(
          "geo.pole",
          []() -> Point& {
            static auto* pole = new Point{0, 90};
            return *pole;
          },
          refl::view_of_static())
      .def("geo.consume",
           [](std::unique_ptr<Shape> gone, const Shape& kept) { return gone.reset(), kept.Area(); })
      .def("geo.maybe",
           [](std::optional<const Shape*> shape) { return shape ? (*shape)->Name() : "none"; })
      .def("geo.unregistered", [] { return Tagged(); })
      .def("geo.fill_of", [](int value) { return static_cast<Fill>(value); })
      .def("geo.fills", [](const Array<Fill>& fills) { return fills; })
      .def("geo.sides", [](Side side) { return side; })
      .def("geo.level", [](Level level) { return level; })
      .def(
          "geo.paint",
          [](Fill fill, const Point& at, int64_t coats) { return std::tuple(fill, at.x, coats); },
          arg("fill") = Fill::kSolid, arg("at") = Point{3, 4}, refl::kw_only(), arg("coats") = 1)
      .def(
          "geo.kind", [](bool) { return "bool"; }, arg("flag"))
      .def(
          "geo.kind", [](double, int64_t) { return "float"; }, arg("x"), arg("n") = 0)
      .def(
          "geo.kind", [](int64_t) { return "int"; }, arg("i"))
      .def("geo.kind", [](const Shape&) { return "shape"; })
      .def(
          "geo.kind", [](Fill) { return "fill"; }, refl::release_gil())
      .def("geo.fail", [](int which) {
        if (which == 0) throw ParseError("bad", 3);
        if (which == 1) throw EndOfInput("short", 9);
        throw Legacy{which};  // NOLINT(bugprone-std-exception-baseclass)
      });
}

struct Number : Object {
  explicit Number(int64_t n) : value(n) {}
  virtual ~Number() = default;
  virtual int64_t Weight() const { return value; }
  int64_t value;
  Fill fill = Fill::kNone;
  Point at;
  std::vector<int64_t> digits{1, 2, 3};

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO("obj.Number", Number, Object);
};

struct PyNumber : Number {
  using Number::Number;
  explicit PyNumber(const Number& other) : Number(other) {}
  int64_t Weight() const override { TVM_FFI_OVERRIDE(Number, Weight, "weight"); }
};

struct Cursor : Object {
  String text;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("obj.Cursor", Cursor, Object);
};

struct Style : Object {
  Fill fill = Fill::kNone;
  TVM_FFI_DECLARE_OBJECT_INFO("obj.Style", Style, Object);
};

void DefineObjects() {
  const auto make = [](int64_t n) { return make_object<Number>(n); };
  refl::ObjectDef<Number, PyNumber>(refl::hold_gil())
      .def(refl::init([](int64_t n) { return make_object<Number>(2 * n); }), arg("half"))
      .def_ro("value", &Number::value)
      .def_rw("fill", &Number::fill)
      .def_prop(
          "negated", [](const Number* n) { return -n->value; },
          [](Number* n, int64_t v) { n->value = -v; })
      .def_constant("BASE", 10)
      .def("heft", &Number::Weight, refl::release_gil())
      .def("heft_from_a_thread",
           [](const Number* n) {
             return std::async(std::launch::async, [&] { return n->Weight(); }).get();
           })
      .def(
          "at", [](Number* n) -> Point& { return n->at; }, refl::view_of_self())
      .def(
          "forget", [](Number* n) { n->digits = {}; }, refl::invalidates_views())
      .def("__iter__",
           [](const Number* n) { return refl::iterate(n->digits.begin(), n->digits.end()); })
      .def("down",
           [](const Number* n) {
             return refl::generate([left = n->value]() mutable {
               return left > 0 ? std::optional(left--) : std::nullopt;
             });
           })
      .def("__add__",
           [make](const Number* a, const Number* b) { return make(a->value + b->value); })
      .def("__mul__", [](const Number* /*a*/, const Function& f) { return f(); })
      .def("__eq__", [](const Number* a, const Number* b) { return a->value == b->value; })
      .def("__lt__", [](const Number* a, const Number* b) { return a->value < b->value; })
      .def("__hash__", [](const Number* n) { return n->value; })
      .def("__str__", [](const Number* n) { return std::to_string(n->value); })
      .def("__repr__", [](const Number* /*n*/) { return "<number>"; })
      .def("__copy__", [make](const Number* n) { return make(n->value + 100); })
      .def_pickle([](const Number* n) { return n->value; }, make);
  refl::ObjectDef<Cursor>()
      .def_ro("text", &Cursor::text)
      .def("__eq__", [](const Cursor* a, const Cursor* b) { return a->text == b->text; })
      .refuse_copy_and_pickle();
  refl::ObjectDef<Style>().def_ro("fill", &Style::fill);
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  DefineShapes();
  DefineOwners();
  DefineFunctions();
  DefineObjects();
}
