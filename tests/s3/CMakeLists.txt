ebb_test(s3 ebb_mock_s3)

# Checks against outside material, each described in docs/origins.md.
ebb_benchmark(sigv4_vectors checks/sigv4_vectors.cc ebb_s3)
ebb_benchmark(origin_check checks/origin_check.cc ebb_s3)
