// A small library that knows nothing of Tether.
#ifndef TETHER_TESTS_CLASSES_GEOMETRY_H_
#define TETHER_TESTS_CLASSES_GEOMETRY_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace geo {

inline std::atomic<int64_t> live{0};

struct Counted {
  Counted() { ++live; }
  Counted(const Counted& /*other*/) { ++live; }
  Counted& operator=(const Counted&) = default;
  ~Counted() { --live; }
};

enum class Fill : uint8_t { kNone, kSolid, kHatched = 7 };
enum class Side : uint8_t { kLeft = 1, kRight = 2, kTop = 4 };
enum Level : int8_t { kLow = -1, kHigh = 1 };

struct Point {
  double x = 0, y = 0;
  Counted counted{};

  Point operator+(const Point& other) const { return {x + other.x, y + other.y}; }
  Point operator-() const { return {-x, -y}; }
  Point& operator+=(const Point& other) { return *this = *this + other; }
  bool operator==(const Point& other) const { return x == other.x && y == other.y; }
  bool operator<(const Point& other) const { return x < other.x; }
  friend Point operator*(double k, const Point& p) { return {k * p.x, k * p.y}; }
};

class Shape {
 public:
  virtual ~Shape() = default;
  virtual double Area() const = 0;
  virtual std::string Name() const { return "shape"; }
  virtual void Move(Point* /*where*/) {}
  virtual std::unique_ptr<Shape> Clone() const { return nullptr; }
  Fill fill() const { return fill_; }
  Shape& set_fill(Fill fill) { return fill_ = fill, *this; }

  static inline int64_t precision = 6;
  Point anchor;

 private:
  Fill fill_ = Fill::kNone;
};

// Puts the Shape of a Circle away from its start.
struct Tagged {
  virtual ~Tagged() = default;
  int64_t tag = 42;
};

struct Circle : Tagged, Shape {
  explicit Circle(double r) : radius(r) {}
  double Area() const override { return 3 * radius * radius; }
  std::string Name() const override { return "circle"; }
  double radius;
};

struct Ring : Circle {
  using Circle::Circle;
};

class Scene {
 public:
  void Add(std::shared_ptr<Shape> shape) { shared.push_back(std::move(shape)); }
  void Own(std::unique_ptr<Shape> shape, int64_t /*layer*/) { owned.push_back(std::move(shape)); }
  std::unique_ptr<Shape> Release() {
    std::unique_ptr<Shape> last = std::move(owned.at(owned.size() - 1));
    owned.pop_back();
    return last;
  }
  Point& Mark(double x) { return marks.emplace_back(Point{x, 0}); }
  double Total() const {
    double sum = watched != nullptr ? watched->Area() : 0;
    for (const auto& shape : shared) sum += shape->Area();
    for (const auto& shape : owned) sum += shape->Area();
    return sum;
  }
  void Clear() { *this = Scene(); }

  Scene() = default;
  Scene(Scene&&) = default;  // NOLINT(performance-noexcept-move-constructor): a deque allocates.
  Scene& operator=(Scene&&) = default;

  Point origin;
  std::deque<Point> marks;
  std::vector<std::shared_ptr<Shape>> shared;
  std::vector<std::unique_ptr<Shape>> owned;
  Shape* watched = nullptr;
};

struct Node : std::enable_shared_from_this<Node> {
  void Follow(Node& parent) { parent.next = shared_from_this(); }
  std::shared_ptr<Node> next;
  Counted counted;
};

struct ParseError : std::runtime_error {
  ParseError(const std::string& text, int at) : runtime_error(text), line(at) {}
  int line;
};

struct EndOfInput : ParseError {
  using ParseError::ParseError;
};

struct Legacy {
  std::string Text() const { return "code " + std::to_string(code); }
  int code;
};

}  // namespace geo

#endif  // TETHER_TESTS_CLASSES_GEOMETRY_H_
