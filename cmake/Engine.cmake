# Every library, as the one shared library that the command, the drop-in and the Python module all load. A process that
# uses two of them therefore has one engine, and one lock on SystemC's global kernel.
set(libraries cubesim_base cubesim_model cubesim_kernels cubesim_traces cubesim_sim cubesim_device cubesim_studies)
add_library(cubesim_engine SHARED)
set_target_properties(cubesim_engine PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib64")
foreach(library IN LISTS libraries)
  target_sources(cubesim_engine PRIVATE $<TARGET_OBJECTS:${library}>)
endforeach()
target_link_libraries(cubesim_engine PRIVATE ${libraries} PUBLIC $<BUILD_INTERFACE:cubesim_headers>)

# The copies of other libraries' templates stay inside, where a user's own versions of them cannot clash with ours.
target_link_options(cubesim_engine PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/engine.map"
                    LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
