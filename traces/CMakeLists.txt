find_library(CSV_LIBRARY csv REQUIRED)
cubesim_room(traces PUBLIC cubesim_kernels PRIVATE nlohmann_json::nlohmann_json "${CSV_LIBRARY}")
