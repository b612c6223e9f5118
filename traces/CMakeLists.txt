find_package(SQLite3 REQUIRED)
cubesim_room(traces PUBLIC cubesim_model PRIVATE SQLite::SQLite3)
