// The core's one reader of the JSON metadata of fields and functions.
#ifndef TETHER_RUNTIME_METADATA_H_
#define TETHER_RUNTIME_METADATA_H_

#include <optional>
#include <string>
#include <string_view>

namespace tether {

struct Metadata {
  // Text that is empty or malformed says nothing.
  static Metadata Read(std::string_view text);

  std::string schema_type;  // the outermost "type" of the schema
  // Whether a field's bytes are its value. Only Tether's headers say.
  std::optional<bool> is_stored_as_is;
  int call_traits = 0;
};

}  // namespace tether

#endif  // TETHER_RUNTIME_METADATA_H_
