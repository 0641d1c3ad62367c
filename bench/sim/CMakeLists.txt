ebb_benchmark(zipf_trace zipf_trace.cc ebb_trace)
