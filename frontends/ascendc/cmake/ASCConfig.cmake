# After `find_package(ASC)`, a project can name ASC among its languages, as the vendor's samples do.
list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")
