file(GLOB sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(cubesim_ascendc SHARED ${sources})
target_link_libraries(cubesim_ascendc PRIVATE cubesim_engine ${CMAKE_DL_LIBS})
target_link_options(cubesim_ascendc PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
                    LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
set_target_properties(cubesim_ascendc PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib64" INSTALL_RPATH "$ORIGIN")

# `cubesim cc` hands over to this program, which a build system can also take for its compiler.
file(GLOB sources CONFIGURE_DEPENDS compiler/*.cpp)
add_executable(cubesim-cc ${sources})
target_link_libraries(cubesim-cc PRIVATE cubesim_engine)
set_target_properties(cubesim-cc PROPERTIES INSTALL_RPATH "$ORIGIN/../lib64")
add_dependencies(cubesim-cc cubesim_ascendc ascendcl)

# They join the drop-in's headers, and are installed with those.
file(GLOB_RECURSE headers RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS include/*.h)
foreach(header IN LISTS headers)
  configure_file(${header} "${PROJECT_BINARY_DIR}/${header}" COPYONLY)
endforeach()

file(GLOB modules CONFIGURE_DEPENDS cmake/*.cmake)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/cmake/ASC")
foreach(module IN LISTS modules)
  configure_file("${module}" "${PROJECT_BINARY_DIR}/share/cmake/ASC/" COPYONLY)
endforeach()
install(FILES ${modules} DESTINATION share/cmake/ASC)
