cubesim_room(traces PUBLIC cubesim_kernels PRIVATE nlohmann_json::nlohmann_json)
