ebb_library(parquet ebb_base)
