// An S3 server in memory, on loopback. Link ebb_mock_s3.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "ebbcache/origins.h"
#include "support/mock_http.h"

namespace ebbcache::testing {

MockReply MockError(int status, std::string_view code);

struct MockS3Options {
  std::optional<Credentials> key = Credentials{"ORIGINKEY", "origin-secret"};  // Empty if public.
  std::string region = "us-east-1";
  std::filesystem::path certificate{};           // If set, it speaks HTTPS.
  std::shared_ptr<Clock> clock = SystemClock();  // For signatures and dates.
};

// Checks signatures and bodies, and answers GET, HEAD, PUT, copy, DELETE, DeleteObjects, multipart
// uploads and listings, with ranges and ETag conditions. Every bucket exists. Thread-safe.
class MockS3 {
 public:
  struct Object {
    std::string bytes;
    std::vector<Header> headers{};
    std::string etag{};
    std::chrono::sys_seconds modified{};
  };

  explicit MockS3(MockS3Options options = {});

  std::string url() const { return http_.url(); }
  // Options that reach this server with its key, and retry without delay.
  S3Options ClientOptions() const;

  // Changes made behind the cache's back. Put returns the ETag.
  std::string Put(const std::string& bucket, const std::string& key, std::string bytes,
                  std::vector<Header> headers = {});
  void Delete(const std::string& bucket, const std::string& key);
  std::optional<Object> Find(const std::string& bucket, const std::string& key);

  // Every request so far, without its body.
  std::vector<MockRequest> Requests();
  int connections() const { return http_.connections(); }
  void GoDown() { http_.Stop(); }

  // Scripts. Each replaces the last of its kind, runs on the connection's thread with no lock held,
  // and may block.
  using Interceptor = std::function<std::optional<MockReply>(MockRequest&)>;
  using Tamperer = std::function<void(const MockRequest&, MockReply&)>;
  // Sees a request once its signature has passed, before its body is read. It may change the
  // request, or answer in the server's place.
  void Intercept(Interceptor interceptor);
  // Sees the server's reply, once the request has taken effect, and may change it.
  void Tamper(Tamperer tamperer);

 private:
  using Bucket = std::map<std::string, Object>;

  std::optional<MockReply> Admit(MockRequest& request);
  MockReply Answer(MockRequest& request);
  Result<void> DecodeBody(MockRequest& request) const;
  // These need the lock.
  MockReply OnBucket(const MockRequest& request, const std::string& bucket);
  MockReply OnObject(const MockRequest& request, Bucket& bucket, const std::string& key);
  MockReply OnUpload(const MockRequest& request, Bucket& bucket, const std::string& key);
  std::string Store(Bucket& bucket, const std::string& key, Object object) const;

  const MockS3Options options_;
  std::mutex mutex_;
  std::map<std::string, Bucket> buckets_;
  std::map<std::string, std::map<int, std::string>> uploads_;
  std::vector<MockRequest> requests_;
  Interceptor interceptor_;
  Tamperer tamperer_;
  MockHttp http_;
};

}  // namespace ebbcache::testing
