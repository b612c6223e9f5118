file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(ascendcl SHARED ${sources})
add_library(cubesim::ascendcl ALIAS ascendcl)
target_link_libraries(ascendcl PRIVATE cubesim_engine)
target_include_directories(ascendcl PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" $<INSTALL_INTERFACE:include>)
target_link_options(ascendcl PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" LINKER:-z,nodelete)
set_target_properties(ascendcl PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib64" INSTALL_RPATH "$ORIGIN")

include(CannRoot.cmake)
