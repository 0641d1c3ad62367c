ebb_test(cache ebb_cache)
