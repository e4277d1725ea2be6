// The benchmark's functions for pybind11. Its arrays are NumPy's only.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl_bind.h>

#include "work.h"

namespace py = pybind11;
using Text = std::string_view;
using Numbers = std::vector<int32_t>;
PYBIND11_MAKE_OPAQUE(Numbers);

struct PyCost : work::Cost {
  int64_t Of(int64_t n) const override { PYBIND11_OVERRIDE_NAME(int64_t, work::Cost, "of", Of, n); }
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): inside pybind11's macro
PYBIND11_MODULE(with_pybind11, m, py::mod_gil_not_used()) {
  m.def("nothing", work::Nothing);
  m.def("add", work::Add);
  m.def("add_released", work::Add, py::call_guard<py::gil_scoped_release>());
  m.def("add_named", work::Add, py::arg("a"), py::arg("b"));
  m.def("launch", [](const py::array& x, const py::array& y, py::array out) {
    work::Launch(x.data(), y.data(), out.mutable_data());
  });
  m.def("length", [](Text text) { return text.size(); });
  m.def("total", work::Sum<std::vector<int64_t>>);
  m.def("total_values", work::SumValues<std::map<Text, int64_t>>);
  m.def("repeat", [](py::handle f, int64_t count) {
    return work::Repeat(count, [&](int64_t i) { return f(i).cast<int64_t>(); });
  });
  m.def("fail", [] { throw py::value_error("failed"); });
  m.def("same", [](work::Pair* pair) { return pair; }, py::return_value_policy::reference);
  m.def("mixed", [](int64_t a, int64_t b, int64_t c, int64_t d, double e, double f, bool g, bool h,
                    Text i, Text j, const py::array& k, const py::array& l) {
    return work::Mixed(a, b, c, d, e, f, g, h, i, j, k.data(), l.data());
  });
  m.def("make_tensor", [] { return py::array_t<float>({4, 4}); });
  m.def("total_cost", work::TotalCost);
  py::bind_vector<Numbers>(m, "Numbers");
  py::class_<work::Pair>(m, "Pair")
      .def(py::init<int64_t, int64_t>())
      .def_readwrite("a", &work::Pair::a)
      .def("sum", &work::Pair::Sum);
  py::class_<work::Cost, PyCost>(m, "Cost").def(py::init<>()).def("of", &work::Cost::Of);
}
