// Requests that pass the cache by.

#include "s3/digest.h"
#include "s3/s3_scenario.h"
#include "s3/upload_buffer.h"
#include "s3/uploading.h"
#include "s3/xml.h"

namespace ebbcache::s3 {
namespace {

ForwardRequest PutOf(std::size_t size, std::string trailer = "") {
  return {.method = "PUT",
          .bucket = "b",
          .key = "k",
          .body_length = size,
          .trailer_name = std::move(trailer)};
}

int StatusOfCall(const S3Scenario& s, const ForwardRequest& request, std::string_view body = "") {
  const Result<Reply> reply = Call(s.upstream(), request, body, 1_MiB);
  return reply ? reply->head.status : -1;
}

TEST(Forward, ReplacesTheClientsSignatureAndFramingAndDropsWhatS3DoesNotDefine) {
  S3Scenario s;
  ForwardRequest request = PutOf(0);
  request.query = {{"X-Amz-Signature", "theirs"}, {"X-Amz-Algorithm", "x"}, {"x-id", "PutObject"}};
  request.headers = {{"Authorization", "theirs"},   {"Host", "cache"},
                     {"X-Amz-Date", "yesterday"},   {"x-amz-security-token", "theirs"},
                     {"Content-Length", "99"},      {"Content-Encoding", "aws-chunked, gzip"},
                     {"x-minio-force-delete", "1"}, {"X-Amz-Meta-Empty", ""}};
  ASSERT_EQ(StatusOfCall(s, request, "hello"), 200);

  const MockRequest seen = s.server.Requests()[0];
  EXPECT_EQ(seen.target, "/b/k?x-id=PutObject");
  EXPECT_EQ(seen.header("content-encoding"), "gzip");
  for (const char* name : {"x-amz-security-token", "x-minio-force-delete", "content-type"}) {
    EXPECT_FALSE(FindHeader(seen.headers, name)) << name;
  }
  EXPECT_EQ(s.server.Find("b", "k")->bytes, "hello");
  EXPECT_EQ(s.server.Find("b", "k")->headers, (std::vector<Header>{{"x-amz-meta-empty", ""}}));
}

TEST(Forward, ACopySourceMeansTheSameToEveryOrigin) {
  S3Scenario s;
  s.server.Put("b", "a b#c", "hello");
  EXPECT_EQ(StatusOfCall(s, {"PUT", "b", "k", {}, {{"x-amz-copy-source", "b/a+b#c"}}}), 200);
  EXPECT_EQ(s.server.Requests()[0].header("x-amz-copy-source"), "b/a%20b%23c");
  EXPECT_EQ(ParseCopySource("b/a+b#c")->key, "a b#c");
}

TEST(Forward, PassesRepliesOfAnyStatusAndCountsThem) {
  S3Scenario s;
  const std::string etag = s.server.Put("b", "k", "hello");
  EXPECT_EQ(Call(s.upstream(), {"HEAD", "b", "k"}, "", 0)->head.content_length, 5U);
  EXPECT_EQ(StatusOfCall(s, {"GET", "b", "k", {}, {{"if-none-match", etag}}}), 304);
  EXPECT_TRUE(
      Fails(Call(s.upstream(), {"GET", "b", "k"}, "", 4), ErrorCode::kUnavailable, "longer"));
  EXPECT_EQ(StatusOfCall(s, {"GET", "b", "", {{"list-type", "2"}}}), 200);
  EXPECT_EQ(StatusOfCall(s, {"DELETE", "b", "k"}), 204);
  EXPECT_NE(Call(s.upstream(), {"GET", "b", "k"}, "", 1_KiB)->body.find("NoSuchKey"),
            std::string::npos);
  const UpstreamStats stats = s.upstream().Stats();
  EXPECT_EQ(std::tuple(stats.forwarded_lists, stats.forwarded_reads, stats.forwarded_writes),
            std::tuple(1U, 4U, 1U));
}

TEST(Forward, StreamsBodiesOfEverySizeWithAndWithoutATrailer) {
  S3Scenario s;
  for (const std::size_t size : {0_KiB, 1_KiB / 1024, 256_KiB, 512_KiB, 512_KiB + 1, 5_MiB + 3}) {
    for (const std::string trailer : {"", "x-amz-checksum-crc32"}) {
      const std::string bytes = NoiseBytes(size, trailer.size() + 1);
      const auto crc = Checksum::Named("x-amz-checksum-crc32");
      crc->Add(bytes);
      const std::string value = trailer.empty() ? "" : crc->TakeBase64();
      Uploader upload(s.upstream(), PutOf(size, trailer));
      ASSERT_TRUE(upload.Write(bytes));
      upload.exchange().Finish(value);
      ASSERT_EQ(*upload.Wait(), 200) << size << trailer;
      EXPECT_TRUE(s.server.Find("b", "k")->bytes == bytes);
      EXPECT_EQ(FindHeader(s.server.Find("b", "k")->headers, trailer).value_or(""), value);
    }
  }
}

TEST(Forward, AnUploadThatIsNeverFinishedLeavesTheOldObject) {
  S3Scenario s;
  s.server.Put("b", "k", "old");
  for (const std::size_t size : {10_KiB, 3_MiB}) {
    Uploader upload(s.upstream(), PutOf(size));
    ASSERT_TRUE(upload.Write(NoiseBytes(size)));
    EXPECT_EQ(s.Read(), "old");
    upload.exchange().Cancel();
    EXPECT_TRUE(Fails(upload.Wait(), ErrorCode::kCancelled));
  }
  s.server.GoDown();  // Which waits for it to deal with all that it has received.
  EXPECT_EQ(s.server.Find("b", "k")->bytes, "old");
}

TEST(UploadBuffer, HoldsBackTheLastByteAndPausesAWriterThatIsAhead) {
  UploadBuffer buffer(1_MiB, "");
  EXPECT_FALSE(buffer.Write(std::string(500_KiB, 'a')).full);
  EXPECT_TRUE(buffer.Write(std::string(24_KiB, 'a')).full);
  std::string out(2_MiB, '\0');
  EXPECT_TRUE(buffer.Read(out).room);
  EXPECT_FALSE(buffer.Finish("").ok);
  EXPECT_TRUE(buffer.Write(std::string(500_KiB, 'a')).ok);
  EXPECT_FALSE(buffer.Write("a").ok);
  EXPECT_EQ(buffer.Read(out).bytes, 500_KiB - 1);
  EXPECT_EQ(buffer.Read(out).bytes, 0U);
  EXPECT_FALSE(buffer.Rewind());
  EXPECT_TRUE(buffer.Finish("").wake);
  EXPECT_EQ(buffer.Read(out).bytes, 1U);
}

TEST(Forward, ALargeUploadThatIsRefusedEndsWithoutItsBody) {
  S3Scenario s;
  s.server.Intercept([](MockRequest&) { return MockError(403, "AccessDenied"); });
  Uploader upload(s.upstream(), PutOf(1_GiB));
  EXPECT_EQ(*upload.Wait(), 403);
  EXPECT_FALSE(upload.Write("more"));
}

TEST(Forward, AWriteIsRepeatedOnlyIfItCannotHaveBeenApplied) {
  for (const std::size_t size : {10_KiB, 2_MiB}) {
    S3Scenario s({.region = "eu-west-2"});
    s.server.Intercept([first = std::make_shared<std::atomic<bool>>(true)](MockRequest&) {
      return first->exchange(false) ? std::optional(MockError(503, "SlowDown")) : std::nullopt;
    });
    const std::string bytes = NoiseBytes(size);
    Uploader upload(s.upstream(), PutOf(size));
    ASSERT_TRUE(upload.Write(bytes));
    upload.exchange().Finish("");
    EXPECT_EQ(*upload.Wait(), 200);
    EXPECT_TRUE(s.server.Find("b", "k")->bytes == bytes);
    EXPECT_EQ(s.server.Requests().size(), 3U);

    s.server.Tamper(
        [](const MockRequest&, MockReply& reply) { reply = MockError(500, "InternalError"); });
    EXPECT_EQ(StatusOfCall(s, PutOf(0), "new"), 500);
    EXPECT_EQ(s.server.Requests().size(), 4U);
  }
}

TEST(Forward, AReplyThatIsCutShortFailsVisibly) {
  S3Scenario s;
  s.server.Tamper(
      [](const MockRequest&, MockReply& reply) { reply = {200, {}, "hello", Fault::kClose, 2}; });
  EXPECT_TRUE(Fails(Call(s.upstream(), {"GET", "b"}, "", 1_KiB), ErrorCode::kUnavailable));
  EXPECT_EQ(s.server.Requests().size(), 1U);
}

TEST(Forward, AnErrorThatQuotesTheOriginsTokenDoesNotReachTheClient) {
  S3Scenario s;
  s.server.Tamper([](const MockRequest&, MockReply& reply) {
    reply = {400, {}, "<Error><Code>ExpiredToken</Code><Token-0>hunter2</Token-0></Error>"};
  });
  const Result<Reply> reply = Call(s.upstream(), {"GET", "b"}, "", 1_KiB);
  ASSERT_OK(reply);
  EXPECT_NE(reply->body.find("ExpiredToken"), std::string::npos);
  EXPECT_EQ(reply->body.find("hunter2"), std::string::npos);
  EXPECT_EQ(reply->head.content_length, reply->body.size());
}

}  // namespace
}  // namespace ebbcache::s3
