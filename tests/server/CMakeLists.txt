find_package(OpenSSL 3 REQUIRED)
add_library(ebb_test_client STATIC client/client.cc)
ebb_configure(ebb_test_client)
target_compile_options(ebb_test_client PRIVATE -O0)
target_include_directories(ebb_test_client PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(ebb_test_client PUBLIC ebb_s3 OpenSSL::SSL)

ebb_test(server ebb_server ebb_mock_s3 ebb_test_client)
target_compile_definitions(server_test PRIVATE EBBCACHE_DOCS="${PROJECT_SOURCE_DIR}/docs")
