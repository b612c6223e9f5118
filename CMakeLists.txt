cmake_minimum_required(VERSION 3.22)
project(cubesim VERSION 0.3.0 LANGUAGES CXX)

option(CUBESIM_TESTS "Build the tests and benchmarks" ON)
option(CUBESIM_PYTHON "Build the Python package, if nanobind is there" ON)
set(CUBESIM_REFERENCE_DIR "${PROJECT_SOURCE_DIR}/../shared" CACHE PATH
    "Vendor tables and published device runs; tests that need them are skipped without it")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20)

# The device rounds every multiplication and addition on its own, so the host must never fuse them.
add_compile_options(-ffp-contract=off -fopenmp-simd -Wall -Wextra -Wno-missing-field-initializers)

# Nothing replaces the engine's functions, so they may be inlined although they are exported.
add_compile_options(-fno-semantic-interposition)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # In a unity build it takes every source for a header.
  add_compile_options(-Wno-subobject-linkage)
  if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC 12 can take a function whose loop it has rewritten for one without effects, and then drops calls to it.
    add_compile_options(-fno-ipa-modref -fno-ipa-pure-const)
  endif()
else()
  # Clang warns of every simd loop that a sanitizer keeps scalar, and of libstdc++ 12's own stable_sort.
  add_compile_options(-Wno-pass-failed -Wno-deprecated-declarations)
endif()

find_package(Boost 1.74 REQUIRED COMPONENTS program_options)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(Threads REQUIRED)

# What compiling against our headers takes.
add_library(cubesim_headers INTERFACE)
target_include_directories(cubesim_headers INTERFACE "${PROJECT_SOURCE_DIR}")
target_link_libraries(cubesim_headers INTERFACE fmt::fmt Threads::Threads nlohmann_json::nlohmann_json)

include(cmake/Libraries.cmake)

# Each library may use only those above it.
add_subdirectory(base)
add_subdirectory(model)
add_subdirectory(kernels)
add_subdirectory(traces)
add_subdirectory(sim)
add_subdirectory(device)
add_subdirectory(studies)
include(cmake/Engine.cmake)
add_subdirectory(frontends/cli)
add_subdirectory(frontends/acl)
add_subdirectory(frontends/ascendc)
include(cmake/Package.cmake)
if(CUBESIM_PYTHON)
  add_subdirectory(frontends/python)
endif()

if(CUBESIM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
