ebb_test(replay ebb_cache ebb_sim)
