find_package(SQLite3 REQUIRED)
cubesim_library(traces PUBLIC cubesim_model PRIVATE SQLite::SQLite3)
