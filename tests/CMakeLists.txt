find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(cubesim_test_support STATIC ${support})
target_link_libraries(cubesim_test_support PUBLIC cubesim_kernels GTest::gmock GTest::gtest_main rapidcheck)
target_compile_definitions(cubesim_test_support PRIVATE CUBESIM_REFERENCE_DIR="${CUBESIM_REFERENCE_DIR}")

# One program per room, from the *_test.cpp files in the folder of the same name.
foreach(room model kernels traces sim studies)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${room}/*_test.cpp)
  if(sources)
    add_executable(${room}_tests ${sources})
    set_target_properties(${room}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
    target_link_libraries(${room}_tests PRIVATE cubesim_${room} cubesim_test_support)
    add_test(NAME ${room} COMMAND ${room}_tests)
  endif()
endforeach()
