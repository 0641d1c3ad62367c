ebb_benchmark(learner_score score.cc ebb_sim)
ebb_benchmark(learner_workloads workloads.cc ebb_policy)
ebb_benchmark(tier_speed tier_speed.cc ebb_policy)
