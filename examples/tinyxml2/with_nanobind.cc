#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/trampoline.h>

#include "checked.h"

using namespace tinyxml2;
namespace nb = nanobind;
using nb::arg;

// NB_OVERRIDE would copy the nodes, which tinyxml2 forbids.
struct PyVisitor : XMLVisitor {
  NB_TRAMPOLINE(XMLVisitor);
  using XMLVisitor::Visit, XMLVisitor::VisitEnter, XMLVisitor::VisitExit;
  template <typename... Args>
  bool Ask(const char* name, const Args*... args) {
    const nb::object method = nb::getattr(nb::find<const XMLVisitor*>(this), name, nb::none());
    return method.is_none() || nb::cast<bool>(method(args...));
  }
  bool VisitEnter(const XMLElement& element, const XMLAttribute* first) override {
    return Ask("enter", &element, first);
  }
  bool VisitExit(const XMLElement& element) override { return Ask("leave", &element); }
  bool Visit(const XMLText& text) override { return Ask("text", &text); }
};

NB_MODULE(tinyxml, m) {
  const auto view = nb::rv_policy::reference_internal;
  nb::enum_<Whitespace>(m, "Whitespace")
      .value("PRESERVE", PRESERVE_WHITESPACE)
      .value("COLLAPSE", COLLAPSE_WHITESPACE);
  const nb::exception<ParseError> error(m, "ParseError", PyExc_ValueError);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* cls) {
        try {
          std::rethrow_exception(thrown);
        } catch (const ParseError& caught) {
          const nb::object exception = nb::handle(static_cast<PyObject*>(cls))(caught.what());
          exception.attr("line") = caught.line;
          PyErr_SetObject(static_cast<PyObject*>(cls), exception.ptr());
        }
      },
      error.ptr());
  nb::class_<XMLVisitor, PyVisitor>(m, "Visitor").def(nb::init<>());
  nb::class_<XMLAttribute>(m, "Attribute")
      .def_prop_ro("name", &XMLAttribute::Name)
      .def_prop_ro("value", &XMLAttribute::Value)
      .def_prop_ro("next", &XMLAttribute::Next);
  nb::class_<XMLNode>(m, "Node")
      .def_prop_ro("value", &XMLNode::Value)
      .def_prop_ro("line", &XMLNode::GetLineNum)
      .def_prop_ro("parent", nb::overload_cast<>(&XMLNode::Parent))
      .def_prop_ro("first_child", nb::overload_cast<>(&XMLNode::FirstChild))
      .def_prop_ro("next_sibling", nb::overload_cast<>(&XMLNode::NextSibling))
      .def("find", nb::overload_cast<const char*>(&XMLNode::FirstChildElement), arg("name"), view)
      .def("remove", &XMLNode::DeleteChild, arg("child"))
      .def("accept", &XMLNode::Accept, arg("visitor"))
      .def("print", Print, nb::kw_only(), arg("compact") = true);
  nb::class_<XMLText, XMLNode>(m, "Text").def_prop_rw("is_cdata", &XMLText::CData,
                                                      &XMLText::SetCData);
  nb::class_<XMLElement, XMLNode>(m, "Element")
      .def_prop_rw("text", &XMLElement::GetText,
                   nb::overload_cast<const char*>(&XMLElement::SetText))
      .def(
          "get", [](XMLElement& e, const char* name) { return e.Attribute(name); }, arg("name"))
      .def("set", nb::overload_cast<const char*, const char*>(&XMLElement::SetAttribute))
      .def("set", nb::overload_cast<const char*, int64_t>(&XMLElement::SetAttribute))
      .def("set", nb::overload_cast<const char*, bool>(&XMLElement::SetAttribute))
      .def("append", &XMLElement::InsertNewChildElement, arg("name"), view);
  nb::class_<XMLDocument, XMLNode>(m, "Document")
      .def(nb::init<bool, Whitespace>(), arg("entities") = true,
           arg("whitespace") = PRESERVE_WHITESPACE)
      .def_prop_ro("whitespace", &XMLDocument::WhitespaceMode)
      .def_prop_ro("root", nb::overload_cast<>(&XMLDocument::RootElement))
      .def("parse", Parse, arg("text"))
      .def("clear", &XMLDocument::Clear);
}
