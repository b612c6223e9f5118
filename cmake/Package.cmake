# `cmake --install` makes a root like CANN's, which find_package(cubesim) also finds.
include(CMakePackageConfigHelpers)

set_target_properties(cubesim PROPERTIES INSTALL_RPATH "$ORIGIN/../lib64")
install(TARGETS cubesim_engine EXPORT cubesim LIBRARY DESTINATION lib64)
install(TARGETS cubesim EXPORT cubesim RUNTIME DESTINATION bin)
install(EXPORT cubesim NAMESPACE cubesim:: FILE cubesimConfig.cmake DESTINATION share/cmake/cubesim)
write_basic_package_version_file("${PROJECT_BINARY_DIR}/cubesimConfigVersion.cmake" COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/cubesimConfigVersion.cmake" DESTINATION share/cmake/cubesim)
