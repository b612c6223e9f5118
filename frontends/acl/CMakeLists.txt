# The build folder becomes a root like CANN's, with include/ and lib64/.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ascendcl SHARED ${sources})
add_library(cubesim::ascendcl ALIAS ascendcl)
target_link_libraries(ascendcl PRIVATE cubesim_studies)
target_include_directories(ascendcl PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" $<INSTALL_INTERFACE:include>)
target_link_options(ascendcl PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" LINKER:-z,nodelete)
set_target_properties(ascendcl PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib64")

file(GLOB_RECURSE headers RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS include/*.h)
foreach(header IN LISTS headers)
  configure_file(${header} "${PROJECT_BINARY_DIR}/${header}" COPYONLY)
  if(header MATCHES "^include/aclnnop/(.*)$")  # CANN 8 has these in level2/ as well
    file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/include/aclnnop/level2/${CMAKE_MATCH_1}" CONTENT "#include \"../${CMAKE_MATCH_1}\"\n")
  endif()
endforeach()

# CANN's other names are links to the one library, so they share its state.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/lib64")
foreach(name acl_rt nnopbase opapi opapi_nn opapi_math)
  file(CREATE_LINK libascendcl.so "${PROJECT_BINARY_DIR}/lib64/lib${name}.so" SYMBOLIC)
  install(FILES "${PROJECT_BINARY_DIR}/lib64/lib${name}.so" DESTINATION lib64)
endforeach()

install(TARGETS ascendcl EXPORT cubesim LIBRARY DESTINATION lib64)
install(DIRECTORY "${PROJECT_BINARY_DIR}/include/" DESTINATION include)
