#include <tvm/ffi/reflection/class.h>

#include "classes.h"

TVM_FFI_DECLARE_CLASS(Vector, "bench_classes.Vector");
TVM_FFI_DECLARE_CLASS(Corner, "bench_classes.Corner");
TVM_FFI_DECLARE_CLASS(Figure, "bench_classes.Figure");
TVM_FFI_DECLARE_CLASS(Box, "bench_classes.Box");
TVM_FFI_DECLARE_ENUM(Fill, "bench_classes.Fill");

struct PyFigure : Figure {
  double Area() const override { TVM_FFI_OVERRIDE(Figure, Area, "area"); }
};

TVM_FFI_STATIC_INIT_BLOCK() {
  namespace refl = tvm::ffi::reflection;
  refl::EnumOf<Fill>().value("NONE", Fill::kNone).value("SOLID", Fill::kSolid);
  refl::Class<Vector>()
      .def(refl::init<double, double>())
      .def("dot", &Vector::Dot)
      .def_prop_ro("length", &Vector::Length)
      .def_rw("x", &Vector::x)
      .def(refl::self + refl::self);
  refl::Class<Corner>().def(refl::init<double, double>()).def_rw("x", &Corner::x);
  refl::Class<Figure, PyFigure>()
      .def(refl::init<>())
      .def("area", &Figure::Area)
      .def("total", TotalArea);
  refl::Class<Box, Figure>()
      .def(refl::init<>())
      .def("flip", &Box::Flip)
      .def_rw("corner", &Box::corner);
}
