find_package(Boost 1.81 REQUIRED COMPONENTS url)
ebb_benchmark(model_origin model_origin.cc ebb_base Boost::url)
ebb_benchmark(load load.cc ebb_base)
ebb_benchmark(big_index big_index.cc ebb_store)

add_library(faulty_disk MODULE EXCLUDE_FROM_ALL faulty_disk.cc)
ebb_configure(faulty_disk)
set_target_properties(faulty_disk PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
