# The Python package, if the interpreter has nanobind. scripts/setup makes a .venv that does.
if(NOT SKBUILD AND EXISTS "${PROJECT_SOURCE_DIR}/.venv/bin/python")
  set(Python_EXECUTABLE "${PROJECT_SOURCE_DIR}/.venv/bin/python")
endif()
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(Python_FOUND)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT SKBUILD AND NOT nanobind_ROOT)
  message(STATUS "No Python with nanobind: building without the package, `cubesim calibrate` and `cubesim report`")
  return()
endif()

find_package(nanobind CONFIG REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS binding/*.cpp)
set(unity ${CMAKE_UNITY_BUILD})
set(CMAKE_UNITY_BUILD OFF)  # nanobind's own sources do not allow it
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
set_target_properties(_core PROPERTIES UNITY_BUILD "${unity}")
target_link_libraries(_core PRIVATE cubesim_engine)
target_compile_definitions(_core PRIVATE CUBESIM_VERSION="${PROJECT_VERSION}")

# The stub of _core, with a TypedDict of keywords for each study.
if(SKBUILD)
  set(stub "${CMAKE_CURRENT_BINARY_DIR}/_core.pyi")
else()
  set(stub "${PROJECT_BINARY_DIR}/python/cubesim/_core.pyi")
endif()
set(patterns "${CMAKE_CURRENT_BINARY_DIR}/stub_patterns.txt")
add_custom_command(OUTPUT "${patterns}" DEPENDS _core cubesim_engine stub_patterns.py
                   COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/stub_patterns.py" $<TARGET_FILE_DIR:_core> "${patterns}")
nanobind_add_stub(stub MODULE _core OUTPUT "${stub}" PYTHON_PATH $<TARGET_FILE_DIR:_core> PATTERN_FILE "${patterns}" DEPENDS _core)

if(SKBUILD)
  install(FILES "${stub}" DESTINATION "${SKBUILD_PLATLIB_DIR}/cubesim")
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/root/lib64;$ORIGIN/root/bundled")
  install(TARGETS _core LIBRARY DESTINATION "${SKBUILD_PLATLIB_DIR}/cubesim")
  return()
endif()

# In the build folder, python/ is the package with links to its sources, and bin/ has its commands.
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/python/cubesim")
file(GLOB_RECURSE modules RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS
     cubesim/*.py cubesim/*.[ch]pp cubesim/*.txt cubesim/PKG-INFO cubesim/npu-smi)
file(REMOVE_RECURSE "${PROJECT_BINARY_DIR}/python/cubesim/torch_npu/site")  # where even a stale link has an effect
foreach(path IN LISTS modules)
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/python/${folder}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${path}" "${PROJECT_BINARY_DIR}/python/${path}" SYMBOLIC)
endforeach()
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/python/cubesim/root")
file(CREATE_LINK "${PROJECT_BINARY_DIR}/bin" "${PROJECT_BINARY_DIR}/python/cubesim/root/bin" SYMBOLIC)
set(commands torch-files calibrate report tune-source)
set(mains cubesim.torch_files cubesim.calibrate cubesim.report cubesim.source_tuning)
foreach(command module IN ZIP_LISTS commands mains)
  configure_file(launcher.py.in "${PROJECT_BINARY_DIR}/bin/cubesim-${command}" @ONLY
                 FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endforeach()
