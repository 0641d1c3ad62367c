ebb_library(elastic ebb_policy)
