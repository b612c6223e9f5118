find_library(CSV_LIBRARY csv REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
cubesim_library(base PUBLIC cubesim_headers PRIVATE Boost::headers "${CSV_LIBRARY}")
target_include_directories(cubesim_base SYSTEM PRIVATE "${CSV_INCLUDE_DIR}")
