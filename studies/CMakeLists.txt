cubesim_room(studies PUBLIC cubesim_sim nlohmann_json::nlohmann_json PRIVATE Boost::headers)
cubesim_embed(cubesim_studies probe_kit.inc FILENAME probe/kit/*)
