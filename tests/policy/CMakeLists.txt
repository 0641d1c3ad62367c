ebb_test(policy ebb_policy)
target_compile_definitions(policy_test PRIVATE EBBCACHE_CXX="${CMAKE_CXX_COMPILER}")
