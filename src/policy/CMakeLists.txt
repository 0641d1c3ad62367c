ebb_library(policy ebb_base)
