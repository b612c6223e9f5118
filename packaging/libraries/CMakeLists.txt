# The libraries that the manylinux wheel needs and conda-forge lacks, or has only as shared C++ libraries, which would
# need a newer libstdc++ than old systems have. scripts/wheel builds them from the sources in Debian's archive.
cmake_minimum_required(VERSION 3.22)
project(cubesim_libraries LANGUAGES NONE)
include(ExternalProject)

# Installs one library, and its licence files. The other arguments go to ExternalProject_Add.
function(from_debian name archive sha256 notices)
  ExternalProject_Add(${name}
    URL "${DEBIAN_MIRROR}/pool/main/${archive}"
    URL_HASH SHA256=${sha256}
    SOURCE_DIR "${PROJECT_BINARY_DIR}/${name}"
    CMAKE_ARGS -DCMAKE_INSTALL_PREFIX=${CMAKE_INSTALL_PREFIX} -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=Release
               -DCMAKE_CXX_STANDARD=17 -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DBUILD_SHARED_LIBS=OFF
    ${ARGN})
  list(TRANSFORM notices PREPEND "${PROJECT_BINARY_DIR}/${name}/")
  install(FILES ${notices} DESTINATION notices/${name})
endfunction()

from_debian(systemc s/systemc/systemc_3.0.1.orig.tar.xz
            10804a3635ca8130e6a816b99f223811b5921ec7da8040f35900bdb539ef6605 "LICENSE;NOTICE"
            CMAKE_ARGS -DENABLE_EXAMPLES=OFF)

from_debian(fmt f/fmtlib/fmtlib_10.1.1+ds1.orig.tar.gz
            7000f214d2628f04174822f8048c573f1608194408d7931121595a03f1c18a17 LICENSE.rst
            CMAKE_ARGS -DFMT_TEST=OFF -DFMT_DOC=OFF)

from_debian(boost b/boost1.83/boost1.83_1.83.0.orig.tar.xz
            404df4b4072fc7f2d4483d4fc2d61ff6f554dd80c9a812652684d5952e881c91 LICENSE_1_0.txt
            LIST_SEPARATOR , CMAKE_ARGS -DBOOST_INCLUDE_LIBRARIES=algorithm,icl,interprocess,program_options,range)

# It is under the LGPL, so it stays a shared library that users can replace.
from_debian(libcsv libc/libcsv/libcsv_3.0.3+dfsg.orig.tar.gz
            06fddfaca720a4be7603bad63eb1833bca5b6c5a69b42b1c518a02cda2a73aef "COPYING;COPYING.LESSER"
            CONFIGURE_COMMAND <SOURCE_DIR>/configure --prefix=${CMAKE_INSTALL_PREFIX} --disable-static
            BUILD_COMMAND make INSTALL_COMMAND make install)
