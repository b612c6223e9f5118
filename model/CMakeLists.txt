cubesim_library(model PUBLIC cubesim_base PRIVATE tomlplusplus::tomlplusplus Boost::headers)
cubesim_embed(cubesim_model soc_descriptions.inc STEM chip/socs/*.toml)
# With errno, a loop of square roots would not be vectorised.
target_compile_options(cubesim_model PRIVATE $<$<CONFIG:Release>:-fno-math-errno>)
