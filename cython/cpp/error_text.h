// An error in words, for a framework that carries only text.
#ifndef TETHER_CYTHON_ERROR_TEXT_H_
#define TETHER_CYTHON_ERROR_TEXT_H_

#include <tvm/ffi/c_api.h>

#include <string>

namespace tether {

inline std::string ErrorText(TVMFFIObjectHandle error) {
  if (error == nullptr) return "a native function failed without saying why";
  const TVMFFIErrorCell* cell = TVMFFIErrorGetCellPtr(error);
  return std::string(cell->kind.data, cell->kind.size) + ": " +
         std::string(cell->message.data, cell->message.size);
}

}  // namespace tether

#endif  // TETHER_CYTHON_ERROR_TEXT_H_
