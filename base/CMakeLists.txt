find_library(CSV_LIBRARY csv REQUIRED)
cubesim_room(base PUBLIC cubesim_headers PRIVATE Boost::headers "${CSV_LIBRARY}")
