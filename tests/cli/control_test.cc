// `ebbcache warm`, `status` and `purge`, against running caches.
#include <algorithm>
#include <boost/json/parse.hpp>

#include "cli/output.h"
#include "cli/program.h"
#include "server/client/client.h"
#include "support/mock_s3.h"
#include "support/parquet_file.h"

namespace ebbcache::testing {
namespace {

struct Control : ::testing::Test {
  Control() {
    for (const char* name : {"t/day=1/a b+.parquet", "t/day=2/b.parquet"})
      origin.Put("lake", name, file.bytes);
    origin.Put("lake", "t/_SUCCESS", "");
    origin.Put("lake", "t/day=1/", "");
    origin.Put("lake", "other\x1b", "0123456789");
  }

  static std::string UrlOf(Program& cache) {
    return "http://127.0.0.1:" + std::to_string(cache.port());
  }

  // The exit status, and then all that the command wrote.
  std::string Run(Words words) {
    words.insert(words.end(), {"--endpoint", UrlOf(serve)});
    Program command(words, key_variables);
    const int status = command.Wait();
    return std::to_string(status) + ": " + command.out() + command.err();
  }

  boost::json::value Json(Words words) {
    words.emplace_back("--json");
    const std::string text = Run(words);
    EXPECT_TRUE(text.starts_with("0: ")) << text;
    return boost::json::parse(text.substr(3));
  }

  std::ptrdiff_t ObjectGets() {
    return std::ranges::count_if(origin.Requests(), [](const MockRequest& request) {
      return request.method == "GET" && request.query.empty();
    });
  }

  const ParquetFile file = MakeParquetFile({.columns = {"ts", "user_id", "url"},
                                            .row_groups = 2,
                                            .chunk_bytes = [](auto, auto) { return 1_MiB; }});
  const Credentials key = *MockS3Options().key;
  const Words key_variables = KeyVariables(key.access_key_id, key.secret_access_key);
  MockS3 origin;
  Program serve{ServeWords(origin.url(), {"--read-ahead", "off"}), key_variables};
};

TEST_F(Control, AWarmedColumnIsReadWithoutTheOriginUntilItIsPurged) {
  const std::string text = Run({"warm", "s3://lake/t/", "--columns", "user_id"});
  EXPECT_TRUE(text.starts_with("0: Skipped t/_SUCCESS: not a Parquet file")) << text;
  EXPECT_TRUE(Says(text, "Warmed 4.12 MiB of 2 objects"));

  const auto read = [&] {
    const ByteRange chunk = file.chunks[1][1];
    const std::string range =
        "bytes=" + std::to_string(chunk.offset) + "-" + std::to_string(chunk.end() - 1);
    EXPECT_TRUE(
        Client(serve.port(), {key}).Get("/lake/t/day=2/b.parquet", {{"range", range}}).body ==
        file.bytes.substr(chunk.offset, chunk.length));
  };
  const auto gets = ObjectGets();
  read();
  EXPECT_EQ(Json({"warm", "lake/t/", "--columns", "user_id"}).at("fetched_bytes"), 0);
  EXPECT_EQ(ObjectGets(), gets);

  const auto status = Json({"status", "s3://lake/t/day", "--columns"});
  EXPECT_EQ(status.at("entries").at(0).at("name"), "s3://lake/t/day=1/");
  EXPECT_EQ(status.at("columns").at(2).at("name"), "user_id");
  EXPECT_EQ(status.at("columns").at(2).at("cached_bytes"), 4_MiB);
  EXPECT_LT(status.at("columns").at(0).at("cached_bytes").as_int64(), 2 << 20);
  const std::string by_column = Run({"status", "s3://lake/t/day", "--columns"});
  EXPECT_LT(by_column.find("user_id"), by_column.find("url")) << by_column;
  EXPECT_TRUE(Says(Run({"status", "--objects"}), "s3://lake/t/day=1/a b+.parquet"));

  EXPECT_TRUE(Says(Run({"purge", "s3://lake/t/day=2/"}), "0: Purged 1 object,"));
  EXPECT_EQ(Run({"status", "s3://lake/t/day=2"}), "0: Nothing is cached under s3://lake/t/day=2\n");
  read();
  EXPECT_GT(ObjectGets(), gets);
}

TEST_F(Control, StatusShowsOnlyTheMostCachedColumnsOfAWideFile) {
  std::vector<std::string> columns;
  while (columns.size() < 50) columns.push_back("c" + std::to_string(columns.size()));
  origin.Put("lake", "wide.parquet", MakeParquetFile({.columns = columns}).bytes);
  EXPECT_TRUE(Run({"warm", "s3://lake/wide", "--columns", "c7"}).starts_with("0: "));
  EXPECT_TRUE(Says(Run({"status", "s3://lake/wide", "--columns"}), "of 10 other columns"));
  EXPECT_EQ(Json({"status", "s3://lake/wide", "--columns"}).at("columns").as_array().size(), 50);
}

TEST_F(Control, ADryRunFetchesNothingAndForetellsTheRealOne) {
  const auto plan = Json({"warm", "s3://lake/t/day", "--ranges", "-64KiB,0+1MiB", "--dry-run"});
  EXPECT_EQ(ObjectGets(), 0);
  EXPECT_EQ(plan.at("declared_bytes"), 2 * (1_MiB + 64_KiB));
  EXPECT_GT(plan.at("cost").as_double(), 0);
  const auto real = Json({"warm", "s3://lake/t/day", "--ranges", "-64KiB,0+1MiB"});
  EXPECT_EQ(real.at("fetched_bytes"), plan.at("fetched_bytes"));
  EXPECT_EQ(plan.at("requests"), ObjectGets());
}

TEST_F(Control, EveryPageOfTheListingIsWarmed) {
  origin.Intercept([](MockRequest& request) {
    request.query.push_back({"max-keys", "2"});
    return std::nullopt;
  });
  EXPECT_EQ(Json({"warm", "s3://lake"}).at("declared_bytes"), 2 * file.bytes.size() + 10);
  EXPECT_TRUE(Says(Run({"status"}), "'s3://lake/other\\x1b'"));
}

TEST_F(Control, WarmStopsAfter64FailuresInARow) {
  const std::string bytes = MakeParquetFile({.columns = {"ts"}}).bytes;
  for (int i = 0; i < 70; ++i) origin.Put("lake", "many/" + std::to_string(i) + ".parquet", bytes);
  EXPECT_TRUE(Says(Run({"warm", "s3://lake/many/", "--columns", "tz", "--jobs", "1"}),
                   "64 of 70 objects failed, and 6 were not tried"));
}

TEST_F(Control, WarmSaysWhatTheCacheCannotKeep) {
  const auto warm = [&](const char* ram) {
    Program small(ServeWords(origin.url(), {"--disk", "0", "--ram", ram}), key_variables);
    Program command({"warm", "s3://lake/t/day=2/", "--endpoint", UrlOf(small)}, key_variables);
    const int status = command.Wait();
    return std::to_string(status) + ": " + command.err();
  };
  EXPECT_TRUE(Says(warm("2MiB"), "0: ebbcache: one cache keeps at most 2 MiB"));
  EXPECT_TRUE(Says(warm("0"), "neither RAM nor disk"));
}

TEST_F(Control, PurgeDoesNotTakeAGlobForAnEmptyPrefix) {
  EXPECT_TRUE(Says(Run({"purge", "s3://lake/t/*"}), "1: ebbcache: nothing is cached under"));
}

TEST_F(Control, AMistakeIsNamedInOneLine) {
  const auto warm = [&](const Words& words, const Words& variables) {
    Words all{"warm", "--endpoint", UrlOf(serve)};
    all.insert(all.end(), words.begin(), words.end());
    return Program(all, variables);
  };
  EXPECT_TRUE(Refuses(warm({"s3://lake/t/day", "--columns", "userid"}, key_variables), "user_id"));
  EXPECT_TRUE(Refuses(warm({"s3://lake/t/", "--columns", ""}, key_variables), "--columns"));
  EXPECT_TRUE(Refuses(warm({"s3://lake/t/", "--ranges", "9-1"}, key_variables), "FIRST-LAST"));
  EXPECT_TRUE(Refuses(warm({"s3://lake/t/*.parquet"}, key_variables), "not a glob"));
  EXPECT_TRUE(Refuses(warm({"https://lake/t"}, key_variables), "s3://BUCKET/PREFIX"));
  EXPECT_TRUE(Refuses(warm({"s3://lake"}, KeyVariables("A", "b")), "refuses the key"));
  EXPECT_TRUE(Refuses(warm({"s3://lake"}, {}), "AWS_ACCESS_KEY_ID"));
  EXPECT_TRUE(Refuses(Program({"status", "s3://lake", "--endpoint", origin.url()}, key_variables),
                      "not an ebbcache endpoint"));
}

TEST_F(Control, StatusAddsUpTheShardsAndPurgeReachesThoseThatAreUp) {
  Program other(ServeWords(origin.url()), key_variables);
  EXPECT_TRUE(Run({"warm", "s3://lake/t/day=1/"}).starts_with("0: "));
  EXPECT_EQ(
      Program({"warm", "s3://lake/t/day=2/", "--endpoint", UrlOf(other)}, key_variables).Wait(), 0);
  const auto status =
      Json({"status", "s3://lake", "--endpoint", UrlOf(other), "--endpoint", UrlOf(other) + "/"});
  EXPECT_EQ(status.at("total").at("cached_bytes"), 2 * file.bytes.size());
  EXPECT_EQ(status.at("entries").at(0).at("objects"), 2);

  MockS3 down;
  down.GoDown();
  const std::string text =
      Run({"purge", "s3://lake", "--endpoint", down.url() + "," + UrlOf(other)});
  EXPECT_TRUE(Says(text, "1: Purged 2 objects"));
  EXPECT_TRUE(Says(text, "not purged: " + down.url()));
}

}  // namespace
}  // namespace ebbcache::testing
