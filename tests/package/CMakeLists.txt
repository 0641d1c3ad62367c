if(EBBCACHE_INSTALL)
  foreach(way Installed Fetched)
    add_test(NAME package.${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/use_library.sh ${way}
                                         ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
    set_tests_properties(package.${way} PROPERTIES TIMEOUT 600 ENVIRONMENT
                         "CXX=${CMAKE_CXX_COMPILER};AWS_EC2_METADATA_DISABLED=true")
  endforeach()
endif()

# For tests/interop/test_lease.py.
ebb_benchmark(declare_example ${PROJECT_SOURCE_DIR}/examples/declare.cc ebbcache::ebbcache)
