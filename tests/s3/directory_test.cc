// The directory origin, and the adapter that it is built on.
#include "s3/directory.h"

#include <algorithm>
#include <fstream>
#include <set>

#include "s3/reading.h"
#include "s3/xml.h"
#include "support/expect.h"
#include "support/fake_clock.h"

namespace ebbcache::s3 {
namespace {

namespace fs = std::filesystem;
using testing::Fails;

class DirectoryOrigin : public ::testing::Test {
 protected:
  void Save(const std::string& key, const std::string& bytes) const {
    fs::create_directories((bucket / key).parent_path());
    std::ofstream(bucket / key) << bytes;
  }

  Reply Ask(const ForwardRequest& request) const {
    return *Call(*backend.upstream, request, "", 1_MiB);
  }

  // Every entry of every page, in order.
  std::vector<std::string> List(const std::vector<Parameter>& query) const {
    std::vector<std::string> entries;
    std::string token;
    do {
      ForwardRequest request{.bucket = "b", .query = query};
      const char* name = FindParameter(query, "list-type") ? "continuation-token" : "marker";
      if (!token.empty()) request.query.insert(request.query.begin(), {name, token});
      const ListingPage page = *ParseListing("b", request.query, Ask(request).body);
      std::vector<std::string> names = page.listing.common_prefixes;
      for (const auto& object : page.listing.objects) names.push_back(object.key);
      std::ranges::inplace_merge(names, names.begin() + std::ssize(page.listing.common_prefixes));
      entries.insert(entries.end(), names.begin(), names.end());
      token = page.next_token;
    } while (!token.empty());
    return entries;
  }

  const testing::TempDir dir;
  const fs::path bucket = dir.path() / "root/b";
  const bool made = fs::create_directories(bucket);
  const std::shared_ptr<testing::FakeClock> clock =
      std::make_shared<testing::FakeClock>(SystemClock()->Calendar() - std::chrono::seconds(1));
  const Backend backend = *OpenDirectoryBackend(dir.path() / "root", clock);
  Origin& origin = *backend.origin;
};

TEST_F(DirectoryOrigin, ReadsRangesByS3sRules) {
  const std::string bytes = NoiseBytes(1_MiB);
  Save("a/k", bytes);
  Save("empty", "");
  EXPECT_TRUE(Fetched(origin, {{"b", "a/k"}, Range{5, 700'000}}) == bytes.substr(5, 700'000));
  EXPECT_EQ(Fetched(origin, {{"b", "empty"}, Range::Last(4)}), "");
  EXPECT_TRUE(Fails(Fetch(origin, {{"b", "empty"}, Range{0}}), ErrorCode::kInvalidRange));
  EXPECT_TRUE(Fails(Fetch(origin, {{"b", "a/k"}, {}, "other"}), ErrorCode::kPreconditionFailed));
  EXPECT_EQ(Describe(origin, {"b", "a"}).error().s3_code, "NoSuchKey");
  EXPECT_EQ(Describe(origin, {"c", "a"}).error().s3_code, "NoSuchBucket");
  EXPECT_EQ(Describe(origin, {"b", "a/k", "v1"}).error().s3_code, "NoSuchVersion");
}

TEST_F(DirectoryOrigin, AFileIsNotCacheableUntilItHasSettled) {
  Save("k", "x");
  fs::last_write_time(bucket / "k", fs::file_time_type::clock::now() - std::chrono::hours(1));
  EXPECT_FALSE(Describe(origin, {"b", "k"})->cacheable);
  clock->Advance(SystemClock()->Calendar() - clock->Now() + std::chrono::seconds(2));
  EXPECT_TRUE(Describe(origin, {"b", "k"})->cacheable);
}

TEST_F(DirectoryOrigin, AFileThatChangesDuringAReadCutsItShort) {
  const std::string bytes = NoiseBytes(1_MiB);
  for (const bool in_place : {true, false}) {
    Save("k", bytes);
    fs::last_write_time(bucket / "k", fs::file_time_type::clock::now() - std::chrono::hours(1));
    const auto download = std::make_shared<Download>(Flow::kPause);
    const auto transfer = origin.Get({{"b", "k"}}, download);
    ASSERT_TRUE(download->AwaitPause());
    Save(in_place ? "k" : "new", NoiseBytes(1_MiB, 2));
    if (!in_place) fs::rename(bucket / "new", bucket / "k");
    while (download->AwaitPause()) download->Resume(*transfer);
    EXPECT_TRUE(Fails(download->Wait(), ErrorCode::kPreconditionFailed));
    EXPECT_TRUE(bytes.starts_with(download->bytes));
  }
}

TEST_F(DirectoryOrigin, ServesNothingOutsideItsRootAndNothingButFiles) {
  Save("a/k", "inside");
  Save("../../secret", "outside");
  fs::create_symlink("../../secret", bucket / "relative");
  fs::create_symlink(dir.path() / "secret", bucket / "absolute");
  fs::create_directory_symlink("../..", bucket / "up");
  fs::create_directory_symlink("..", dir.path() / "root/out");
  fs::create_directory_symlink(".", bucket / "loop");
  fs::create_symlink("self", bucket / "self");
  fs::create_symlink("a/k", bucket / "link");
  ASSERT_EQ(mkfifo((bucket / "fifo").c_str(), 0600), 0);

  for (const ObjectName& name : std::vector<ObjectName>{{"b", "../../secret"},
                                                        {"..", "secret"},
                                                        {"b", "relative"},
                                                        {"b", "absolute"},
                                                        {"b", "up/secret"},
                                                        {"out", "secret"},
                                                        {"b", "self"},
                                                        {"b", "fifo"},
                                                        {"b", "a//k"},
                                                        {"b", "a/./k"},
                                                        {"b", "a/k/"},
                                                        {"b", "/a/k"},
                                                        {"b/a", "k"},
                                                        {"", "b/a/k"},
                                                        {"b", std::string("a/k\0x", 5)},
                                                        {"b", std::string(1024, 'k')}}) {
    EXPECT_TRUE(Fails(Fetch(origin, {name}), ErrorCode::kNotFound)) << name.key;
  }
  EXPECT_EQ(Fetched(origin, {{"b", "link"}}), "inside");
  EXPECT_EQ(List({}), (std::vector<std::string>{"a/k", "link"}));
  EXPECT_TRUE(List({{"prefix", "../"}}).empty());
  EXPECT_EQ(*ParseBuckets(Ask({}).body), std::vector<std::string>{"b"});
}

TEST_F(DirectoryOrigin, ListingsAgreeWithASortedSetOfKeys) {
  std::mt19937 random(7);
  const std::vector<std::string> parts{"a", "a-", "a0", "b c", "é&<", "x=1+%"};
  const auto pick = [&] { return parts[random() % parts.size()]; };
  std::set<std::string> keys;
  for (int i = 0; i < 60; ++i) {
    std::string key;
    for (auto depth = random() % 3; depth > 0; --depth) key += pick() + "/";
    Save(*keys.insert(key + pick() + ".f").first, "");
  }
  fs::create_directories(bucket / "empty/folder");

  for (int round = 0; round < 150; ++round) {
    const auto cut = [&] {
      return std::next(keys.begin(), random() % keys.size())->substr(0, random() % 6);
    };
    const std::string prefix = round % 2 == 0 ? "" : cut();
    const std::string after = round % 5 == 0 ? cut() : "";
    const std::string delimiter = std::vector{"", "/", "/", "a", "/a"}[random() % 5];
    std::set<std::string> expected;
    for (const std::string& key : keys) {
      if (!key.starts_with(prefix) || key <= after) continue;
      const std::size_t at =
          delimiter.empty() ? std::string::npos : key.find(delimiter, prefix.size());
      expected.insert(at == std::string::npos ? key : key.substr(0, at + delimiter.size()));
    }
    expected.erase(after);

    const bool v2 = random() % 2 == 0;
    std::vector<Parameter> query{{"prefix", prefix},
                                 {"delimiter", delimiter},
                                 {v2 ? "start-after" : "marker", after},
                                 {"max-keys", std::to_string(1 + random() % 20)}};
    if (v2) query.push_back({"list-type", "2"});
    if (random() % 2 == 0) query.push_back({"encoding-type", "url"});
    EXPECT_EQ(List(query), std::vector(expected.begin(), expected.end())) << EncodeQuery(query);
  }
}

TEST_F(DirectoryOrigin, AListingGivesTheVersionThatAReadDoes) {
  Save("k", "hello");
  const auto listed = ParseListing("b", {}, Ask({.bucket = "b"}).body)->listing.objects.at(0);
  const ObjectInfo info = *Describe(origin, {"b", "k"});
  EXPECT_EQ(std::tie(listed.size, listed.etag, listed.last_modified),
            std::tie(info.size, info.etag, info.last_modified));
}

TEST_F(DirectoryOrigin, AnswersBucketCallsAndSaysThatItIsReadOnly) {
  EXPECT_EQ(Ask({"HEAD", "b"}).head.status, 200);
  EXPECT_EQ(Ask({"HEAD", "c"}).head.status, 404);
  EXPECT_NE(Ask({"GET", "b", "", {{"location"}}}).body.find("LocationConstraint"),
            std::string::npos);
  EXPECT_EQ(Ask({"GET", "b", "", {{"policy"}}}).head.status, 501);
  EXPECT_EQ(Ask({"GET", "b", "", {{"max-keys", "-1"}}}).head.status, 400);
  EXPECT_EQ(Ask({"GET", "b", "", {{"list-type", "2"}, {"continuation-token", "z"}}}).head.status,
            400);
  EXPECT_NE(Ask({"PUT", "b", "k"}).body.find("read-only"), std::string::npos);
  EXPECT_FALSE(fs::exists(bucket / "k"));
  EXPECT_TRUE(Fails(OpenBackend({.endpoint = "localhost:9000"}), ErrorCode::kNotFound, "http://"));
}

// Holds "0123456789", and changes version under its first `races` reads.
struct RacyStore final : BlockingStore {
  Result<ObjectInfo> Stat(const ObjectName& name) override {
    if (name.key == "throw") throw std::runtime_error("no such luck");
    return ObjectInfo{.size = 10, .etag = "v" + std::to_string(races)};
  }
  Result<void> Read(const ObjectName&, const ObjectInfo& version, std::uint64_t offset,
                    std::span<std::byte> out) override {
    if (races > 0) --races;
    if (version.etag != "v" + std::to_string(races))
      return Error{ErrorCode::kPreconditionFailed, ""};
    std::ranges::copy(AsBytes("0123456789").subspan(offset, out.size()), out.begin());
    return {};
  }

  std::atomic<int> races = 0;
};

TEST(BlockingOrigin, TwoBlockingCallsMakeAnOrigin) {
  const auto store = std::make_shared<RacyStore>();
  const auto origin = MakeOrigin(store, {.identity = "mine", .max_read_bytes = 3});
  EXPECT_EQ(Describe(*origin, {"b", "k"})->etag, "\"v0\"");
  EXPECT_EQ(Fetched(*origin, {{"b", "k"}, Range{1, 8}, "\"v0\""}), "12345678");
  EXPECT_TRUE(Fails(Fetch(*origin, {{"b", "throw"}}), ErrorCode::kUnavailable, "no such luck"));
  store->races = 2;
  EXPECT_EQ(Fetched(*origin, {{"b", "k"}}), "0123456789");
  store->races = 100;
  EXPECT_TRUE(Fails(Fetch(*origin, {{"b", "k"}}), ErrorCode::kPreconditionFailed));
}

TEST(BlockingOrigin, APausedTransferHoldsNoThreadAndEndsWithTheOrigin) {
  auto origin = MakeOrigin(std::make_shared<RacyStore>(), {.identity = "mine", .threads = 1});
  const auto paused = std::make_shared<Download>(Flow::kPause);
  const auto transfer = origin->Get({{"b", "k"}}, paused);
  ASSERT_TRUE(paused->AwaitPause());
  EXPECT_EQ(Fetched(*origin, {{"b", "k"}}), "0123456789");
  origin.reset();
  EXPECT_TRUE(Fails(paused->Wait(), ErrorCode::kCancelled));
  transfer->Resume();
  transfer->Cancel();
}

}  // namespace
}  // namespace ebbcache::s3
