find_package(GTest REQUIRED)
include(GoogleTest)
ebb_add_subfolders(tests)
