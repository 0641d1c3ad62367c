ebb_library(cache ebb_policy ebb_store ebb_parquet)
