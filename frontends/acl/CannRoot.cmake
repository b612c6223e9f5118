# Makes the build folder, and an install prefix, a root like CANN's.

# A relative link, so that a root can be moved.
function(cubesim_root_link path target)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(RELATIVE_PATH target BASE_DIRECTORY "${folder}")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")
  file(CREATE_LINK "${target}" "${PROJECT_BINARY_DIR}/${path}" SYMBOLIC)
  install(FILES "${PROJECT_BINARY_DIR}/${path}" DESTINATION "${folder}")
endfunction()

file(GLOB_RECURSE headers RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS include/*.h)
set(custom opp/vendors/customize/op_api)
foreach(header IN LISTS headers)
  configure_file(${header} "${PROJECT_BINARY_DIR}/${header}" COPYONLY)
  if(header MATCHES "^include/aclnnop/(.*)$")
    # CANN 8 has these in level2/ as well, and a project of custom operators looks for them under opp/.
    set(name ${CMAKE_MATCH_1})
    file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/include/aclnnop/level2/${name}" CONTENT "#include \"../${name}\"\n")
    file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/${custom}/include/${name}" CONTENT "#include \"../../../../../${header}\"\n")
  endif()
endforeach()
install(DIRECTORY "${PROJECT_BINARY_DIR}/include/" DESTINATION include)
install(DIRECTORY "${PROJECT_BINARY_DIR}/${custom}/include/" DESTINATION ${custom}/include)

# CANN's other names are links to the one library, so they share its state.
foreach(name acl_rt acl_op_compiler nnopbase opapi opapi_nn opapi_math cust_opapi)
  cubesim_root_link(lib64/lib${name}.so lib64/libascendcl.so)
endforeach()
cubesim_root_link(${custom}/lib/libcust_opapi.so lib64/libascendcl.so)

foreach(folder runtime acllib ${CMAKE_SYSTEM_PROCESSOR}-linux)
  cubesim_root_link(${folder}/include include)
  cubesim_root_link(${folder}/lib64 lib64)
endforeach()

configure_file(set_env.sh "${PROJECT_BINARY_DIR}/set_env.sh" COPYONLY)
install(FILES set_env.sh DESTINATION .)
cubesim_root_link(bin/setenv.bash set_env.sh)
