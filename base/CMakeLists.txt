find_library(CSV_LIBRARY csv REQUIRED)
cubesim_room(base PUBLIC fmt::fmt Threads::Threads nlohmann_json::nlohmann_json PRIVATE Boost::headers "${CSV_LIBRARY}")
