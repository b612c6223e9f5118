cubesim_room(kernels PUBLIC cubesim_model PRIVATE nlohmann_json::nlohmann_json)
