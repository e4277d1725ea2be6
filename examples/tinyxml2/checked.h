// tinyxml2 returns error codes. Both bindings turn them into this exception.
#ifndef EXAMPLES_TINYXML2_CHECKED_H_
#define EXAMPLES_TINYXML2_CHECKED_H_

#include <tinyxml2.h>

#include <stdexcept>
#include <string>

struct ParseError : std::runtime_error {
  explicit ParseError(const tinyxml2::XMLDocument& document)
      : runtime_error(document.ErrorStr()), line(document.ErrorLineNum()) {}
  int line;
};

inline void Parse(tinyxml2::XMLDocument& document, const std::string& text) {
  if (document.Parse(text.data(), text.size()) != tinyxml2::XML_SUCCESS) throw ParseError(document);
}

inline std::string Print(const tinyxml2::XMLNode& node, bool compact) {
  tinyxml2::XMLPrinter printer(nullptr, compact);
  node.Accept(&printer);
  return printer.CStr();
}

#endif  // EXAMPLES_TINYXML2_CHECKED_H_
