# eval "$(cubesim env)" && cmake -S examples -B example-build
cmake_minimum_required(VERSION 3.16)
project(quant_matmul_example LANGUAGES CXX)

find_package(cubesim REQUIRED)
add_executable(quant_matmul quant_matmul.cpp)
target_link_libraries(quant_matmul PRIVATE cubesim::ascendcl)
