# `cmake --install` makes a root like CANN's, which find_package(cubesim) also finds. A wheel holds one too.
include(CMakeDependentOption)
include(CMakePackageConfigHelpers)

set_target_properties(cubesim PROPERTIES INSTALL_RPATH "$ORIGIN/../lib64")
install(TARGETS cubesim_engine ascendcl cubesim_ascendc cubesim cubesim-cc EXPORT cubesim RUNTIME_DEPENDENCY_SET needed
        LIBRARY DESTINATION lib64 RUNTIME DESTINATION bin)
install(EXPORT cubesim NAMESPACE cubesim:: FILE cubesimConfig.cmake DESTINATION share/cmake/cubesim)
write_basic_package_version_file("${PROJECT_BINARY_DIR}/cubesimConfigVersion.cmake" COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/cubesimConfigVersion.cmake" DESTINATION share/cmake/cubesim)

# For `cubesim examples`.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/cubesim")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/examples" "${PROJECT_BINARY_DIR}/share/cubesim/examples" SYMBOLIC)
install(DIRECTORY examples DESTINATION share/cubesim PATTERN __pycache__ EXCLUDE)

# They stay out of lib64, which goes on users' LD_LIBRARY_PATH.
cmake_dependent_option(CUBESIM_BUNDLE "Put the libraries that a bare system lacks into the wheel" ON SKBUILD OFF)
if(CUBESIM_BUNDLE)
  set_property(TARGET cubesim_engine ascendcl cubesim_ascendc cubesim cubesim-cc APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../bundled")
  install(RUNTIME_DEPENDENCY_SET needed DESTINATION bundled
          PRE_EXCLUDE_REGEXES "^lib(c|m|dl|pthread|gcc_s|stdc\\+\\+)\\.so" "^ld-")
endif()
