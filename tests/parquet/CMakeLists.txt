ebb_test(parquet ebb_parquet)
