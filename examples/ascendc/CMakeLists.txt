# eval "$(cubesim env)" && cmake -S examples/ascendc -B ascendc-build
cmake_minimum_required(VERSION 3.16)
find_package(ASC REQUIRED)
project(w8a8_matmul LANGUAGES ASC CXX)

add_executable(w8a8_matmul main.asc)
target_compile_options(w8a8_matmul PRIVATE $<$<COMPILE_LANGUAGE:ASC>:--npu-arch=dav-2201>)
