# An ELF filter stands in for a link to libascendcl.so. It lists the same functions for the linker, and the loader takes
# their code from the real library.
add_custom_command(
  OUTPUT functions.cpp
  COMMAND "${CMAKE_NM}" --dynamic --defined-only $<TARGET_FILE:ascendcl>
          | sed -n [[s/.* T \(.*\)/extern "C" void \1() {}/p]] > functions.cpp
  DEPENDS ascendcl
  VERBATIM)
add_library(cubesim_acl_functions OBJECT "${CMAKE_CURRENT_BINARY_DIR}/functions.cpp")

# Installs one filter in a folder of the root, under each of the names that follow.
function(cubesim_install_filters folder)
  string(MAKE_C_IDENTIFIER "filter_in_${folder}" filter)
  file(RELATIVE_PATH real "/${folder}" /lib64/libascendcl.so)
  add_custom_target(${filter} ALL
    COMMAND "${CMAKE_LINKER}" -shared -s -soname libascendcl.so --filter "$ORIGIN/${real}"
            $<TARGET_OBJECTS:cubesim_acl_functions> -o ${filter}.so
    DEPENDS cubesim_acl_functions
    VERBATIM)
  foreach(name IN LISTS ARGN)
    install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/${filter}.so" DESTINATION ${folder} RENAME lib${name}.so)
  endforeach()
endfunction()
