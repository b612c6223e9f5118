cubesim_room(studies PUBLIC cubesim_sim nlohmann_json::nlohmann_json)
