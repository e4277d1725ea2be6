cmake_minimum_required(VERSION 3.18)
project(signal_kit LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND "${Python_EXECUTABLE}" -m tvm_ffi.config --cmakedir
                OUTPUT_VARIABLE tvm_ffi_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(tvm_ffi CONFIG REQUIRED)

add_library(signal_kit SHARED src/signal_kit.cc)
tvm_ffi_configure_target(signal_kit)
tvm_ffi_add_python_module(signal_kit NAME _native DESTINATION signal_kit)
