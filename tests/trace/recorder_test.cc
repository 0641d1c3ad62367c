#include "trace/recorder.h"

#include <gtest/gtest.h>

#include <chrono>
#include <filesystem>
#include <string>

#include "support/trace_files.h"

namespace ebbcache::trace {
namespace {

class Recording : public ::testing::Test, public testing::TraceFiles {
 public:
  static ReadEvent ReadOf(std::string_view key, std::string_view etag = "\"1\"") {
    return {Instant(Duration(1'700'000'000'000'000'001)),
            "lake",
            key,
            etag,
            100,
            {90, 10},
            Operation::kFooter};
  }
  Result<Trace> ReadBack() const { return Trace::Open({path}, {}, {}); }

  const std::string path = PathOf("reads.csv");
};

TEST_F(Recording, AnyKeyComesBackAsItself) {
  {
    const auto recorder = Recorder::Open(path);
    ASSERT_OK(recorder);
    for (const char* key : {"a,\"b\"\n=c ", "a,\"b\"\n=c", "a b", "a%20b", "a,\"b\"\n=c "}) {
      (*recorder)->Record(ReadOf(key));
    }
    (*recorder)->Record(ReadOf("a b", "\"2\""));
  }
  const auto trace = ReadBack();
  ASSERT_OK(trace);
  EXPECT_TRUE(trace->summary().notes.empty());
  const auto requests = testing::RequestsOf(*trace);
  ASSERT_EQ(requests.size(), 6U);
  EXPECT_EQ(requests[0].key, requests[4].key);
  EXPECT_NE(requests[0].key, requests[1].key);
  EXPECT_NE(requests[2].key, requests[3].key);
  EXPECT_NE(requests[2].key, requests[5].key);
  EXPECT_EQ(requests[0].time, ReadOf("").time);
  EXPECT_EQ((ByteRange{requests[0].offset, requests[0].size}), ReadOf("").range);
  EXPECT_EQ(requests[0].object_size, 100U);
  EXPECT_EQ(requests[0].operation, static_cast<int>(Operation::kFooter));
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);
}

TEST_F(Recording, GoesOnAfterACrashCutALineShort) {
  (*Recorder::Open(path))->Record(ReadOf("a"));
  Write("reads.csv", *ReadWholeFile(path, 1_MiB) + "1700000001.0,s3://la");
  (*Recorder::Open(path))->Record(ReadOf("b"));
  const auto trace = ReadBack();
  ASSERT_OK(trace);
  EXPECT_EQ(trace->summary().requests, 2U);
  EXPECT_EQ(trace->summary().notes.at("reads were lost while recording"), 1U);
}

TEST_F(Recording, LeavesOtherFilesUntouched) {
  for (const char* contents : {"my notes\n", "# ebbcache trace 2\nsomething new"}) {
    Write("reads.csv", contents);
    EXPECT_TRUE(testing::Fails(Recorder::Open(path), ErrorCode::kInvalidArgument, "other than"));
    EXPECT_EQ(*ReadWholeFile(path, 1_MiB), contents);
  }
  const auto first = Recorder::Open(PathOf("busy.csv"));
  EXPECT_TRUE(testing::Fails(Recorder::Open(PathOf("busy.csv")), ErrorCode::kInvalidArgument,
                             "another process"));
}

TEST_F(Recording, ReadsThatOverflowTheBufferAreCounted) {
  std::string warning;
  {
    const auto recorder = Recorder::Open(
        path, {.buffer_bytes = 1, .on_warning = [&](std::string_view text) { warning = text; }});
    for (int i = 0; i < 20000; ++i) (*recorder)->Record(ReadOf("a"));
  }
  const auto trace = ReadBack();
  ASSERT_OK(trace);
  const Summary& summary = trace->summary();
  EXPECT_EQ(summary.requests + summary.notes.at("reads were lost while recording"), 20000U);
  EXPECT_NE(warning.find("were lost"), std::string::npos);
}

}  // namespace
}  // namespace ebbcache::trace
