find_package(Boost 1.81 REQUIRED COMPONENTS url)
ebb_benchmark(model_origin model_origin.cc ebb_base Boost::url)
ebb_benchmark(load load.cc ebb_base)
