ebb_library(trace ebb_base)
