cubesim_room(model PUBLIC fmt::fmt Threads::Threads PRIVATE tomlplusplus::tomlplusplus Boost::headers)
cubesim_embed(cubesim_model soc_descriptions.inc STEM chip/socs/*.toml)
