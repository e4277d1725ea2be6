# Functions that compile device code to a cubin or fatbin, and put one into a host library.

# CMake calls nvcc's output an object file whatever it holds, so <target>_bin copies it to
# <stem>.<kind> in the current binary directory.
function(_tvm_ffi_add_device_image kind target)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" CUDA "")
  if(NOT arg_CUDA)
    message(FATAL_ERROR "add_tvm_ffi_${kind}(${target}): name the source with CUDA <file>")
  endif()
  add_library(${target} OBJECT "${arg_CUDA}")
  target_link_libraries(${target} PRIVATE tvm_ffi::header)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--${kind}>")
  get_filename_component(stem "${arg_CUDA}" NAME_WE)
  set(image "${CMAKE_CURRENT_BINARY_DIR}/${stem}.${kind}")
  add_custom_command(OUTPUT "${image}"
                     COMMAND "${CMAKE_COMMAND}" -E copy "$<TARGET_OBJECTS:${target}>" "${image}"
                     DEPENDS ${target} "$<TARGET_OBJECTS:${target}>" VERBATIM)
  add_custom_target(${target}_bin DEPENDS "${image}")
endfunction()

function(add_tvm_ffi_cubin target)
  _tvm_ffi_add_device_image(cubin ${target} ${ARGN})
endfunction()

function(add_tvm_ffi_fatbin target)
  _tvm_ffi_add_device_image(fatbin ${target} ${ARGN})
endfunction()

# Gives TVM_FFI_EMBED_CUBIN(<SYMBOL>) in `target` the bytes of the file BIN. They are linked as an
# object of their own, so the target may have many sources and is relinked when BIN changes.
function(tvm_ffi_embed_bin_into target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SYMBOL;BIN" "")
  if(NOT arg_SYMBOL OR NOT arg_BIN)
    message(FATAL_ERROR "tvm_ffi_embed_bin_into(${target}): give SYMBOL <name> and BIN <file>")
  endif()
  if(NOT arg_BIN MATCHES "^\\$<")
    get_filename_component(arg_BIN "${arg_BIN}" ABSOLUTE)
  endif()
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${target}_${arg_SYMBOL}_image.o")
  _tvm_ffi_python_command(embed tvm_ffi.utils.embed_cubin)
  add_custom_command(OUTPUT "${object}"
                     COMMAND ${embed} --name ${arg_SYMBOL} --cubin "${arg_BIN}" --output-obj "${object}"
                     DEPENDS "${arg_BIN}" VERBATIM)
  target_sources(${target} PRIVATE "${object}")
endfunction()
