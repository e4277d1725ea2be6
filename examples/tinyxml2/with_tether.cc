#include <tvm/ffi/reflection/class.h>

#include "checked.h"

using namespace tinyxml2;
namespace refl = tvm::ffi::reflection;
using refl::arg;

TVM_FFI_DECLARE_CLASS(XMLNode, "tinyxml.Node");
TVM_FFI_DECLARE_CLASS(XMLDocument, "tinyxml.Document");
TVM_FFI_DECLARE_CLASS(XMLElement, "tinyxml.Element");
TVM_FFI_DECLARE_CLASS(XMLText, "tinyxml.Text");
TVM_FFI_DECLARE_CLASS(XMLAttribute, "tinyxml.Attribute");
TVM_FFI_DECLARE_CLASS(XMLVisitor, "tinyxml.Visitor");
TVM_FFI_DECLARE_ENUM(Whitespace, "tinyxml.Whitespace");

struct PyVisitor : XMLVisitor {
  using XMLVisitor::Visit, XMLVisitor::VisitEnter, XMLVisitor::VisitExit;
  bool VisitEnter(const XMLElement& element, const XMLAttribute* first) override {
    TVM_FFI_OVERRIDE(XMLVisitor, VisitEnter, "enter", element, first);
  }
  bool VisitExit(const XMLElement& element) override {
    TVM_FFI_OVERRIDE(XMLVisitor, VisitExit, "leave", element);
  }
  bool Visit(const XMLText& text) override { TVM_FFI_OVERRIDE(XMLVisitor, Visit, "text", text); }
};

TVM_FFI_STATIC_INIT_BLOCK() {
  const refl::view_of_self view;
  refl::EnumOf<Whitespace>()
      .value("PRESERVE", PRESERVE_WHITESPACE)
      .value("COLLAPSE", COLLAPSE_WHITESPACE);
  refl::Exception<ParseError>("tinyxml.ParseError", "ValueError").def_ro("line", &ParseError::line);
  refl::Class<XMLVisitor, PyVisitor>().def(refl::init<>());
  refl::Class<XMLAttribute>()
      .def_prop_ro("name", &XMLAttribute::Name)
      .def_prop_ro("value", &XMLAttribute::Value)
      .def_prop_ro("next", &XMLAttribute::Next);
  refl::Class<XMLNode>()
      .def_prop_ro("value", &XMLNode::Value)
      .def_prop_ro("line", &XMLNode::GetLineNum)
      .def_prop_ro("parent", refl::overload_cast<>(&XMLNode::Parent))
      .def_prop_ro("first_child", refl::overload_cast<>(&XMLNode::FirstChild))
      .def_prop_ro("next_sibling", refl::overload_cast<>(&XMLNode::NextSibling))
      .def("find", refl::overload_cast<const char*>(&XMLNode::FirstChildElement), arg("name"), view)
      .def("remove", &XMLNode::DeleteChild, arg("child"), refl::invalidates_views())
      .def("accept", &XMLNode::Accept, arg("visitor"))
      .def("print", Print, refl::kw_only(), arg("compact") = true);
  refl::Class<XMLText, XMLNode>().def_prop("is_cdata", &XMLText::CData, &XMLText::SetCData);
  refl::Class<XMLElement, XMLNode>()
      .def_prop("text", &XMLElement::GetText,
                refl::overload_cast<const char*>(&XMLElement::SetText))
      .def(
          "get", [](XMLElement& e, const char* name) { return e.Attribute(name); }, arg("name"))
      .def("set", refl::overload_cast<const char*, const char*>(&XMLElement::SetAttribute))
      .def("set", refl::overload_cast<const char*, int64_t>(&XMLElement::SetAttribute))
      .def("set", refl::overload_cast<const char*, bool>(&XMLElement::SetAttribute))
      .def("append", &XMLElement::InsertNewChildElement, arg("name"), view);
  refl::Class<XMLDocument, XMLNode>()
      .def(refl::init<bool, Whitespace>(), arg("entities") = true,
           arg("whitespace") = PRESERVE_WHITESPACE)
      .def_prop_ro("whitespace", &XMLDocument::WhitespaceMode)
      .def_prop_ro("root", refl::overload_cast<>(&XMLDocument::RootElement))
      .def("parse", Parse, arg("text"), refl::invalidates_views())
      .def("clear", &XMLDocument::Clear, refl::invalidates_views());
}
