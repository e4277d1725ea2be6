# cmake -B build -Dtvm_ffi_ROOT="$(tvm-ffi-config --cmakedir)"
# cmake --build build
# build/main build/libcumsum.so
cmake_minimum_required(VERSION 3.18)
project(cumsum LANGUAGES CXX)

find_package(tvm_ffi CONFIG REQUIRED)

add_library(cumsum SHARED cumsum.cc)
tvm_ffi_configure_target(cumsum)

add_executable(main main.cc)
target_link_libraries(main PRIVATE tvm_ffi::shared)
