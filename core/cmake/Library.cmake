# Functions that set up a client's library target.

# Sets `out` to a command that runs a module of this very installation of tvm_ffi. An isolated
# build or a checkout may not have it on Python's path.
function(_tvm_ffi_python_command out module)
  if(NOT Python_EXECUTABLE)
    message(FATAL_ERROR "${module} needs Python; set Python_EXECUTABLE")
  endif()
  get_filename_component(site "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../../.." ABSOLUTE)
  set(path "${site}")
  if(NOT "$ENV{PYTHONPATH}" STREQUAL "")
    string(APPEND path ":$ENV{PYTHONPATH}")
  endif()
  set(${out} "${CMAKE_COMMAND}" -E env "PYTHONPATH=${path}" "${Python_EXECUTABLE}" -m ${module}
      PARENT_SCOPE)
endfunction()

# Makes file names in errors and debug information relative to `path`.
function(tvm_ffi_add_prefix_map target path)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX>:-ffile-prefix-map=${path}/=>")
endfunction()

# Keeps the symbols of static libraries out of the target's exports.
function(tvm_ffi_hide_static_linked_lib_symbols target)
  target_link_options(${target} PRIVATE "LINKER:--exclude-libs,ALL")
endfunction()

# Portable projects call these three, which have work to do only on macOS or Windows.
function(tvm_ffi_add_apple_dsymutil target)
endfunction()
function(tvm_ffi_add_msvc_flags target)
endfunction()
function(tvm_ffi_install target)
endfunction()

# Makes <name>_static, <name>_shared and <name>_testing in lib/ from an object library.
function(tvm_ffi_add_target_from_obj name objects)
  add_library(${name}_static STATIC $<TARGET_OBJECTS:${objects}>)
  add_library(${name}_shared SHARED $<TARGET_OBJECTS:${objects}>)
  add_library(${name}_testing SHARED)
  add_library(${name}::static ALIAS ${name}_static)
  add_library(${name}::shared ALIAS ${name}_shared)
  set_target_properties(${name}_shared PROPERTIES OUTPUT_NAME ${name})
  set_target_properties(
    ${name}_static ${name}_shared ${name}_testing
    PROPERTIES ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib"
               LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib")
endfunction()

function(_tvm_ffi_generate_stubs target folder init package prefix)
  get_filename_component(folder "${folder}" ABSOLUTE)
  set(arguments "${folder}" --dlls "$<TARGET_FILE:${target}>")
  if(init)
    if(package STREQUAL "" AND SKBUILD_PROJECT_NAME)
      set(package "${SKBUILD_PROJECT_NAME}")
    elseif(package STREQUAL "")
      set(package "${target}")
    endif()
    if(prefix STREQUAL "")
      set(prefix "${package}.")
    endif()
    list(APPEND arguments --init-lib ${target} --init-pypkg "${package}" --init-prefix "${prefix}")
  endif()
  _tvm_ffi_python_command(stubgen tvm_ffi.stub.cli)
  add_custom_command(TARGET ${target} POST_BUILD COMMAND ${stubgen} ${arguments}
                     COMMENT "Generating stubs for ${target}" VERBATIM)
endfunction()

# Links `target` to tvm_ffi, and with STUB_DIR refreshes the Python stubs there after each build.
function(tvm_ffi_configure_target target)
  set(switches LINK_SHARED LINK_HEADER DEBUG_SYMBOL MSVC_FLAGS STUB_INIT)
  set(values STUB_DIR STUB_PKG STUB_PREFIX STUB_TARGET)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "${switches};${values}" "")
  set(call "tvm_ffi_configure_target(${target})")
  if(NOT TARGET ${target})
    message(FATAL_ERROR "${call}: there is no such target")
  elseif(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "${call}: unknown arguments ${arg_UNPARSED_ARGUMENTS}")
  elseif(arg_STUB_INIT AND NOT DEFINED arg_STUB_DIR)
    message(FATAL_ERROR "${call}: STUB_INIT needs STUB_DIR")
  elseif((DEFINED arg_STUB_PKG OR DEFINED arg_STUB_PREFIX) AND NOT arg_STUB_INIT)
    message(FATAL_ERROR "${call}: STUB_PKG and STUB_PREFIX need STUB_INIT ON")
  elseif(DEFINED arg_STUB_TARGET AND NOT arg_STUB_TARGET STREQUAL "python")
    message(FATAL_ERROR "${call}: STUB_TARGET can only be python")
  endif()

  tvm_ffi_add_prefix_map(${target} "${CMAKE_CURRENT_SOURCE_DIR}")
  if(arg_LINK_HEADER OR NOT DEFINED arg_LINK_HEADER)
    target_link_libraries(${target} PRIVATE tvm_ffi::header)
  endif()
  if(arg_LINK_SHARED OR NOT DEFINED arg_LINK_SHARED)
    target_link_libraries(${target} PRIVATE tvm_ffi::shared)
  endif()
  if(DEFINED arg_STUB_DIR)
    _tvm_ffi_generate_stubs(${target} "${arg_STUB_DIR}" "${arg_STUB_INIT}" "${arg_STUB_PKG}"
                            "${arg_STUB_PREFIX}")
  endif()
endfunction()

# Writes the Python module <NAME>.py and its stub <NAME>.pyi beside the library after each build.
# With PORTABLE the module runs on Apache TVM FFI too, which takes one more file. With DESTINATION,
# installs the library and those files there.
function(tvm_ffi_add_python_module target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "PORTABLE" "NAME;DESTINATION" "")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR NOT DEFINED arg_NAME)
    message(FATAL_ERROR "tvm_ffi_add_python_module(${target}): give NAME <module>, and optionally "
                        "DESTINATION <folder> and PORTABLE")
  endif()
  set(folder "$<TARGET_FILE_DIR:${target}>")
  set(files "${folder}/${arg_NAME}.py" "${folder}/${arg_NAME}.pyi")
  _tvm_ffi_python_command(stubgen tvm_ffi.stub.cli)
  if(arg_PORTABLE)
    list(APPEND stubgen --portable)
    string(REGEX REPLACE "^_+" "" stem "${arg_NAME}")
    list(APPEND files "${folder}/_${stem}_portable.py")
  endif()
  add_custom_command(TARGET ${target} POST_BUILD
                     COMMAND ${stubgen} --library "$<TARGET_FILE:${target}>" --name "${arg_NAME}"
                             -o "${folder}"
                     COMMENT "Generating ${arg_NAME}.py and ${arg_NAME}.pyi" VERBATIM)
  if(DEFINED arg_DESTINATION)
    install(TARGETS ${target} LIBRARY DESTINATION "${arg_DESTINATION}")
    install(FILES ${files} DESTINATION "${arg_DESTINATION}")
  endif()
endfunction()
