// The benchmark's functions for nanobind, each in the fastest form that its manual gives.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/bind_vector.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <nanobind/trampoline.h>

#include <cstdlib>

#include "work.h"

namespace nb = nanobind;
using Array = nb::ndarray<>;
using Text = std::string_view;
using Numbers = std::vector<int32_t>;
NB_MAKE_OPAQUE(Numbers);

struct PyCost : work::Cost {
  NB_TRAMPOLINE(work::Cost);
  int64_t Of(int64_t n) const override { NB_OVERRIDE_NAME("of", Of, n); }
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): inside nanobind's macro
NB_MODULE(with_nanobind, m) {
  m.def("nothing", work::Nothing);
  m.def("add", work::Add);
  m.def("add_released", work::Add, nb::call_guard<nb::gil_scoped_release>());
  m.def("add_named", work::Add, nb::arg("a"), nb::arg("b"));
  m.def("launch", [](const Array& x, const Array& y, const Array& out) {
    work::Launch(x.data(), y.data(), out.data());
  });
  m.def("length", [](Text text) { return text.size(); });
  m.def("total", work::Sum<std::vector<int64_t>>);
  m.def("total_values", work::SumValues<std::map<Text, int64_t>>);
  m.def("repeat", [](nb::handle f, int64_t count) {
    return work::Repeat(count, [&](int64_t i) { return nb::cast<int64_t>(f(i)); });
  });
  m.def("fail", [] { throw nb::value_error("failed"); });
  m.def("same", [](work::Pair* pair) { return pair; }, nb::rv_policy::reference);
  m.def("mixed", [](int64_t a, int64_t b, int64_t c, int64_t d, double e, double f, bool g, bool h,
                    Text i, Text j, const Array& k, const Array& l) {
    return work::Mixed(a, b, c, d, e, f, g, h, i, j, k.data(), l.data());
  });
  m.def("make_tensor", [] {
    void* data = std::malloc(16 * sizeof(float));
    const nb::capsule owner(data, [](void* memory) noexcept { std::free(memory); });
    return nb::ndarray<nb::array_api, float>(data, {4, 4}, owner);
  });
  m.def("total_cost", work::TotalCost);
  nb::bind_vector<Numbers>(m, "Numbers");
  nb::class_<work::Pair>(m, "Pair")
      .def(nb::init<int64_t, int64_t>())
      .def_rw("a", &work::Pair::a)
      .def("sum", &work::Pair::Sum, nb::lock_self());
  nb::class_<work::Cost, PyCost>(m, "Cost").def(nb::init<>()).def("of", &work::Cost::Of);
}
