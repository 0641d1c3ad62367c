ebb_benchmark(week_bills week.cc ebb_cache)
