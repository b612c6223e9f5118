find_library(SYSTEMC_LIBRARY systemc REQUIRED)
find_path(SYSTEMC_INCLUDE_DIR systemc.h REQUIRED)
cubesim_library(sim PUBLIC cubesim_traces PRIVATE "${SYSTEMC_LIBRARY}")
target_include_directories(cubesim_sim SYSTEM PRIVATE "${SYSTEMC_INCLUDE_DIR}")

# SystemC's headers link only when told the C++ standard that its library was built with, which a symbol's name gives.
file(STRINGS "${SYSTEMC_LIBRARY}" api_symbol REGEX "sc_api_version_[0-9_]+cxx[0-9]+L" LIMIT_COUNT 1)
string(REGEX REPLACE ".*_cxx([0-9]+L).*" "\\1" systemc_standard "${api_symbol}")
target_compile_definitions(cubesim_sim PRIVATE SC_CPLUSPLUS=${systemc_standard})
