// The plain C++ classes that benchmarks/classes.py calls.
#ifndef TETHER_BENCHMARKS_CLASSES_H_
#define TETHER_BENCHMARKS_CLASSES_H_

#include <cmath>
#include <cstdint>

struct Vector {
  Vector(double across, double up) : x(across), y(up) {}
  double Dot(double a, double b) const { return a * x + b * y; }
  double Length() const { return std::sqrt(x * x + y * y); }
  Vector operator+(const Vector& other) const { return {x + other.x, y + other.y}; }
  double x, y;
};

struct Corner {
  Corner(double across, double up) : x(across), y(up) {}
  double x, y;
};

enum class Fill : uint8_t { kNone, kSolid };

struct Figure {
  virtual ~Figure() = default;
  virtual double Area() const { return 0; }
};

inline double TotalArea(const Figure& figure, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += figure.Area();
  return sum;
}

struct Box : Figure {
  double Area() const override { return corner.x * corner.y; }
  Fill Flip(Fill fill) const { return fill == Fill::kNone ? Fill::kSolid : Fill::kNone; }
  int64_t layer = 0;
  Corner corner{1, 2};
};

#endif  // TETHER_BENCHMARKS_CLASSES_H_
