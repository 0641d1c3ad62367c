ebb_test(cli ebb_mock_s3 ebb_test_client)
add_dependencies(cli_test ebbcache)
target_compile_definitions(cli_test PRIVATE EBBCACHE_PROGRAM="$<TARGET_FILE:ebbcache>")
