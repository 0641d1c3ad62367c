# The fuzzers share the build that has AddressSanitizer, where the parsers also record coverage.
add_library(ebb_fuzz_driver OBJECT EXCLUDE_FROM_ALL driver.cc)
ebb_configure(ebb_fuzz_driver)
target_include_directories(ebb_fuzz_driver PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(ebb_fuzz_driver PUBLIC ebb_base)
target_link_options(ebb_fuzz_driver PUBLIC -fsanitize=fuzzer)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND EBBCACHE_SANITIZE MATCHES address)
  foreach(folder base policy store parquet trace s3 server)
    target_compile_options(ebb_${folder} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
endif()

# ebb_fuzzer(NAME LIBRARY...): the program fuzz/NAME, which the target `fuzzers` builds.
add_custom_target(fuzzers)
function(ebb_fuzzer name)
  ebb_benchmark(fuzz_${name} ${name}.cc ebb_fuzz_driver ${ARGN})
  set_target_properties(fuzz_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

ebb_fuzzer(footer ebb_parquet)
ebb_fuzzer(trace ebb_trace)
ebb_fuzzer(request ebb_server)
ebb_fuzzer(reply ebb_server)
ebb_fuzzer(text ebb_server)
