#include <nanobind/nanobind.h>
#include <nanobind/operators.h>
#include <nanobind/trampoline.h>

#include "classes.h"

struct PyFigure : Figure {
  NB_TRAMPOLINE(Figure);
  double Area() const override { NB_OVERRIDE_NAME("area", Area); }
};

NB_MODULE(classes_nanobind, m) {
  namespace nb = nanobind;
  nb::enum_<Fill>(m, "Fill").value("NONE", Fill::kNone).value("SOLID", Fill::kSolid);
  nb::class_<Vector>(m, "Vector")
      .def(nb::init<double, double>())
      .def("dot", &Vector::Dot)
      .def_prop_ro("length", &Vector::Length)
      .def_rw("x", &Vector::x)
      .def(nb::self + nb::self);
  nb::class_<Corner>(m, "Corner").def(nb::init<double, double>()).def_rw("x", &Corner::x);
  nb::class_<Figure, PyFigure>(m, "Figure")
      .def(nb::init<>())
      .def("area", &Figure::Area)
      .def("total", TotalArea);
  nb::class_<Box, Figure>(m, "Box")
      .def(nb::init<>())
      .def("flip", &Box::Flip)
      .def_rw("corner", &Box::corner);
}
