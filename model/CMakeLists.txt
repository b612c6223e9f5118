cubesim_library(model PUBLIC cubesim_base PRIVATE tomlplusplus::tomlplusplus Boost::headers)
cubesim_embed(cubesim_model soc_descriptions.inc STEM chip/socs/*.toml)
