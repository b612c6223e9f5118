file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cubesim ${sources})
target_link_libraries(cubesim PRIVATE cubesim_engine Boost::program_options)
target_compile_definitions(cubesim PRIVATE CUBESIM_VERSION="${PROJECT_VERSION}")
