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
  add_library(${filter} MODULE $<TARGET_OBJECTS:cubesim_acl_functions>)
  target_link_options(${filter} PRIVATE -nostdlib -s LINKER:-soname,libascendcl.so "LINKER:--filter,$ORIGIN/${real}")
  foreach(name IN LISTS ARGN)
    install(PROGRAMS $<TARGET_FILE:${filter}> DESTINATION ${folder} RENAME lib${name}.so)
  endforeach()
endfunction()
