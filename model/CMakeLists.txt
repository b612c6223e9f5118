cubesim_room(model PUBLIC fmt::fmt Threads::Threads PRIVATE tomlplusplus::tomlplusplus Boost::headers)

# The SoC descriptions are compiled in, as {"name", R"(text)"} pairs.
file(GLOB descriptions CONFIGURE_DEPENDS chip/socs/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${descriptions})
set(entries "")
foreach(path IN LISTS descriptions)
  cmake_path(GET path STEM name)
  file(READ "${path}" text)
  string(APPEND entries "{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/soc_descriptions.inc CONTENT "@entries@" @ONLY)
target_include_directories(cubesim_model PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
