# The libraries that the manylinux wheel needs and conda-forge lacks, or has only as shared C++ libraries, which would
# need a newer libstdc++ than old systems have. scripts/wheel builds them from the sources in Debian's archive.
cmake_minimum_required(VERSION 3.22)
project(cubesim_libraries LANGUAGES C CXX)
include(FetchContent)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_LIBDIR lib)
set(BUILD_SHARED_LIBS OFF CACHE BOOL "")
set(ENABLE_EXAMPLES OFF CACHE BOOL "")
set(FMT_INSTALL ON CACHE BOOL "")

# Unpacks a source archive, builds it if it is a CMake project, and installs the licence files that follow.
macro(from_debian name archive sha256)
  FetchContent_Declare(${name} URL "${DEBIAN_MIRROR}/pool/main/${archive}" URL_HASH SHA256=${sha256})
  FetchContent_MakeAvailable(${name})
  foreach(notice ${ARGN})
    install(FILES "${${name}_SOURCE_DIR}/${notice}" DESTINATION notices/${name})
  endforeach()
endmacro()

from_debian(systemc s/systemc/systemc_3.0.1.orig.tar.xz
            10804a3635ca8130e6a816b99f223811b5921ec7da8040f35900bdb539ef6605 LICENSE NOTICE)

from_debian(fmt f/fmtlib/fmtlib_10.1.1+ds1.orig.tar.gz
            7000f214d2628f04174822f8048c573f1608194408d7931121595a03f1c18a17 LICENSE.rst)

# It is under the LGPL, so it stays a shared library that users can replace.
from_debian(libcsv libc/libcsv/libcsv_3.0.3+dfsg.orig.tar.gz
            06fddfaca720a4be7603bad63eb1833bca5b6c5a69b42b1c518a02cda2a73aef COPYING COPYING.LESSER)
add_library(csv SHARED "${libcsv_SOURCE_DIR}/libcsv.c")
install(FILES "${libcsv_SOURCE_DIR}/csv.h" TYPE INCLUDE)

# The headers are conda-forge's, of the same version.
find_package(Boost 1.83 EXACT REQUIRED)
from_debian(boost b/boost1.83/boost1.83_1.83.0.orig.tar.xz
            404df4b4072fc7f2d4483d4fc2d61ff6f554dd80c9a812652684d5952e881c91 LICENSE_1_0.txt)
file(GLOB sources "${boost_SOURCE_DIR}/libs/program_options/src/*.cpp")
add_library(boost_program_options STATIC ${sources})
target_link_libraries(boost_program_options PRIVATE Boost::headers)

install(TARGETS csv boost_program_options)
