find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
list(FILTER support EXCLUDE REGEX "/main.cpp$")
add_library(cubesim_test_support STATIC ${support})
target_link_libraries(cubesim_test_support PUBLIC cubesim_kernels GTest::gmock rapidcheck)
target_compile_definitions(cubesim_test_support PRIVATE CUBESIM_REFERENCE_DIR="${CUBESIM_REFERENCE_DIR}"
                           CUBESIM_GOLDEN_ANSWERS="${CMAKE_CURRENT_SOURCE_DIR}/golden/answers")

# An object, so that SystemC's main is not the one that is found.
add_library(cubesim_test_main OBJECT support/main.cpp)
target_link_libraries(cubesim_test_main PUBLIC GTest::gtest)

add_custom_target(test_programs)

# One program for each folder of *_test.cpp files. Tests that go through the command line or Python are pytest's.
function(cubesim_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} cubesim_test_support cubesim_test_main)
  target_compile_options(${folder}_tests PRIVATE $<$<CONFIG:Release>:-O1>)  # they compile in half the time
  add_dependencies(test_programs ${folder}_tests)
  add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)
endfunction()

foreach(library base model kernels traces sim device studies)
  cubesim_tests(${library} cubesim_${library})
endforeach()
cubesim_tests(acl ascendcl cubesim_engine)

cubesim_tests(fuzz cubesim_studies)
target_sources(fuzz_tests PRIVATE fuzz/targets.cpp)
foreach(tests fuzz_tests studies_tests)
  target_compile_definitions(${tests} PRIVATE CUBESIM_FUZZ_CASES="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/cases")
endforeach()
if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(fuzzer fuzz/fuzzer.cpp fuzz/targets.cpp)
  target_link_libraries(fuzzer PRIVATE -fsanitize=fuzzer cubesim_studies)
endif()

# A project of its own builds it for users; here it is compiled so that it is checked.
add_executable(quant_matmul_example ../examples/quant_matmul.cpp)
target_link_libraries(quant_matmul_example PRIVATE cubesim::ascendcl)

find_package(benchmark QUIET)
find_library(DNNL_LIBRARY dnnl)
if(benchmark_FOUND AND DNNL_LIBRARY)
  add_executable(speed_benchmark benchmarks/speed_benchmark.cpp)
  target_link_libraries(speed_benchmark PRIVATE cubesim_studies benchmark::benchmark "${DNNL_LIBRARY}" -l:libgomp.so.1)
  target_compile_definitions(speed_benchmark PRIVATE CUBESIM_COMMAND="$<TARGET_FILE:cubesim>")
  add_dependencies(speed_benchmark cubesim)
endif()
