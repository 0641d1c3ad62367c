ebb_library(policy ebb_base)
# This code runs on every access: unroll its short loops, and round in one instruction. Pairing
# neighbouring fields in vectors makes loads wait for the narrower stores before them.
target_compile_options(ebb_policy PRIVATE $<$<CONFIG:Release>:-O3> -fno-math-errno
                       -fno-tree-slp-vectorize)
# As one unit, so that the learner's path can be inlined across its files.
set_target_properties(ebb_policy PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
