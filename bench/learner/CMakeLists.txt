ebb_benchmark(learner_score score.cc ebb_sim)
