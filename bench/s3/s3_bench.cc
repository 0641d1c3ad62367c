// What it costs to check a request's signature and its body, and to send one to the origin.
#include <benchmark/benchmark.h>

#include "base/check.h"
#include "base/text.h"
#include "s3/digest.h"
#include "s3/reading.h"
#include "s3/sigv4.h"
#include "support/mock_http.h"

namespace ebbcache::s3 {
namespace {

// A ranged GET with the headers that an AWS SDK sends.
void VerifyRangedGet(benchmark::State& state) {
  const Credentials key{"AKIAIOSFODNN7EXAMPLE", std::string(40, 's')};
  const std::chrono::sys_seconds now(std::chrono::seconds(1'700'000'000));
  const std::string path = "/lake/events/day=2024-01-01/part-00017.parquet";
  std::vector<Header> headers{{"Host", "127.0.0.1:9080"}, {"Range", "bytes=1048576-1114111"}};
  SigV4 sigv4;
  const auto added = sigv4.Sign({"GET", path, {}, ViewsOf(headers)}, {key, "us-east-1", now});
  headers.insert(headers.end(), {{"Accept", "*/*"}, {"User-Agent", "aws-sdk-cpp/1.11"}});
  headers.insert(headers.end(), added.begin(), added.end());
  const std::vector<HeaderView> views = ViewsOf(headers);
  const RequestView request{"GET", path, {}, views};
  while (state.KeepRunning()) {
    const Result<Authorization> claim = ParseAuthorization(request);
    EBB_CHECK(sigv4.Verify(request, *claim, key.secret_access_key, now));
  }
}
BENCHMARK(VerifyRangedGet);

// From Origin::Get until a server on loopback has the request, over a connection that is open.
void GetToWire(benchmark::State& state) {
  using Steady = std::chrono::steady_clock;
  std::atomic<Steady::time_point> arrived;
  const testing::MockHttp server({.answer = [&](testing::MockRequest&) {
    arrived = Steady::now();
    return testing::MockReply{.body = "x"};
  }});
  const auto origin = *OpenS3Origin({.endpoint = server.url(), .credentials = {{"KEY", "secret"}}});
  while (state.KeepRunning()) {
    const Steady::time_point began = Steady::now();
    EBB_CHECK(Fetch(*origin, {{"lake", "events/part-00017.parquet"}, Range{0, 1}}));
    state.SetIterationTime(Seconds(arrived.load() - began));
  }
}
BENCHMARK(GetToWire)->UseManualTime()->Unit(benchmark::kMicrosecond);

void CheckBody(benchmark::State& state, const char* header) {
  const auto checksum = Checksum::Named(header);
  const std::string bytes(256_KiB, 'x');
  while (state.KeepRunning()) checksum->Add(bytes);
  state.SetBytesProcessed(state.iterations() * std::ssize(bytes));
}
BENCHMARK_CAPTURE(CheckBody, crc32, "x-amz-checksum-crc32");
BENCHMARK_CAPTURE(CheckBody, crc64nvme, "x-amz-checksum-crc64nvme");
BENCHMARK_CAPTURE(CheckBody, sha256, "x-amz-checksum-sha256");

}  // namespace
}  // namespace ebbcache::s3
