ebb_test(sim ebb_sim)
