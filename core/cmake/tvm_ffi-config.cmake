# The package that `find_package(tvm_ffi CONFIG)` reads. It lies in <tvm_ffi>/share/cmake/tvm_ffi
# and finds the headers and the library from there, so they always belong to one installation.

# Stub generation and cubin embedding run Python.
find_package(Python QUIET COMPONENTS Interpreter)

get_filename_component(_tvm_ffi_package "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(tvm_ffi_INCLUDE_DIR "${_tvm_ffi_package}/include")
set(tvm_ffi_DLPACK_INCLUDE_DIR "${tvm_ffi_INCLUDE_DIR}")
set(tvm_ffi_LIB_FILES "${_tvm_ffi_package}/lib/libtvm_ffi.so")
unset(_tvm_ffi_package)

if(NOT EXISTS "${tvm_ffi_LIB_FILES}")
  set(tvm_ffi_FOUND FALSE)
  set(tvm_ffi_NOT_FOUND_MESSAGE
      "${tvm_ffi_LIB_FILES} is missing. Set tvm_ffi_ROOT to what `tvm-ffi-config --cmakedir` prints.")
  return()
endif()

# A second, static copy of the runtime would not share the framework's state.
if(NOT DEFINED CMAKE_CUDA_RUNTIME_LIBRARY)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
endif()

if(NOT TARGET tvm_ffi::header)
  # The names with underscores are older. They are not aliases, whose properties cannot be set.
  foreach(_tvm_ffi_prefix IN ITEMS tvm_ffi:: tvm_ffi_)
    add_library(${_tvm_ffi_prefix}header INTERFACE IMPORTED)
    add_library(${_tvm_ffi_prefix}shared SHARED IMPORTED)
    set_target_properties(
      ${_tvm_ffi_prefix}header ${_tvm_ffi_prefix}shared
      PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${tvm_ffi_INCLUDE_DIR}"
                 INTERFACE_COMPILE_FEATURES cxx_std_17)
    set_target_properties(
      ${_tvm_ffi_prefix}shared
      PROPERTIES IMPORTED_LOCATION "${tvm_ffi_LIB_FILES}" IMPORTED_SONAME libtvm_ffi.so)
  endforeach()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/Library.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/EmbedCubin.cmake")
