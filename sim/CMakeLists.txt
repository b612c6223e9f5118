find_library(SYSTEMC_LIBRARY systemc REQUIRED)
cubesim_room(sim PUBLIC cubesim_traces PRIVATE "${SYSTEMC_LIBRARY}")

# Debian builds SystemC as C++17, and its headers refuse to link against another standard unless told.
target_compile_definitions(cubesim_sim PRIVATE SC_CPLUSPLUS=201703L)
