#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "base/text.h"
#include "ebbcache/options.h"
#include "support/trace_files.h"
#include "trace/cells.h"
#include "trace/csv_rows.h"

namespace ebbcache::trace {
namespace {

using namespace std::chrono_literals;
using testing::Fails;
using testing::RequestsOf;

// As in "0 a 10; 1.5 b 20", with keys lettered in order of appearance, or else the error.
std::string Spelled(const Result<Trace>& trace) {
  if (!trace) return trace.error().message;
  std::map<std::uint64_t, char> letters;
  std::vector<std::string> rows;
  for (const Request& request : RequestsOf(*trace)) {
    const char letter = letters.emplace(request.key, 'a' + letters.size()).first->second;
    rows.push_back(fmt::format("{} {} {}", Seconds(request.time - trace->summary().first), letter,
                               request.size));
  }
  return fmt::format("{}", fmt::join(rows, "; "));
}

std::uint64_t Noted(const Trace& trace, std::string_view words) {
  for (const auto& [what, count] : trace.summary().notes) {
    if (what.find(words) != std::string::npos) return count;
  }
  return 0;
}

std::string Packed(std::string_view text, const char* filter, const char* format = "raw") {
  std::string packed(text.size() + 65536, '\0');
  std::size_t used = 0;
  archive* writer = archive_write_new();
  archive_write_set_format_by_name(writer, format);
  if (filter != nullptr) archive_write_add_filter_by_name(writer, filter);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, packed.data(), packed.size(), &used);
  archive_entry* entry = archive_entry_new();
  archive_entry_set_pathname(entry, "inner.csv");
  archive_entry_set_filetype(entry, AE_IFREG);
  archive_entry_set_size(entry, std::ssize(text));
  archive_write_header(writer, entry);
  archive_write_data(writer, text.data(), text.size());
  archive_entry_free(entry);
  archive_write_free(writer);
  return packed.substr(0, used);
}

constexpr std::string_view kClean = "time,key,size\n0,x,1000\n1.5,y,20\n3,x,1000\n";
constexpr std::string_view kCleanSpelled = "0 a 1000; 1.5 b 20; 3 a 1000";

class Reading : public ::testing::Test, public testing::TraceFiles {};

TEST_F(Reading, FilesAsPeopleSaveThemGiveTheSameRequests) {
  for (const std::string_view text : std::initializer_list<std::string_view>{
           kClean,
           "0,x,1000\n1.5,y,20\n3,x,1000",
           "0\tx\t1000\n1.5\ty\t20\n3\tx\t1000\n",
           "0 x 1000\n1.5 y 20\n3 x 1000\n",
           "\xef\xbb\xbftime,key,size\r\n0,x,1000\r\n\r\n1.5,y,20\r\n,,\r\n3,x,1000\r\n",
           "time,key,size\r0,x,1000\r1.5,y,20\r3,x,1000\r",
           "sep=;\nTime;Key;Size\n0;x;1000\n1,5;y;20\n3;x;1000\n",
           ("Reads in March\n\n SIZE , Object ID ,note, "
            "Timestamp,\n1000,x,,0,\n20,y,hi,1.5,\n1e3,x,,3,"),
           "\"time\",\"key\",\"size\"\n0,\"x,\"\"\n\",\"1,000\"\n1.5,y,20.0\n3,\"x,\"\"\n\",1kB\n",
           "# exported\ntime|key|size\n0|x|1000\n# more\ntime|key|size\n1.5|y|20\n3|x|1000\n",
           "time\tkey\tsize\n0\tx\"\t1000\n1.5\ty\t20\n3\tx\"\t1000\n",
           ("Reads, March, all\nSaved 2024-04-01, by, cron "
            "2\ntime,key,size\n0,x,1000\n1.5,y,20\n3,x,1000"),
           "time,key,size\n3,x,1000\n1.5,y,20\n0,x,1000\n",
           ("time,key,size\n2024-02-29T23:59:59Z,x,1000\n2024-03-01 05:30:00.5+05:30,y,20\n"
            "01/Mar/2024:00:00:02 +0000,x,1000\n"),
       }) {
    EXPECT_EQ(Spelled(Open(text)), kCleanSpelled) << text;
  }
}

TEST_F(Reading, FlagsNameOtherColumnsAndUnits) {
  ReadOptions options{.time_unit = 1ms, .size_unit = 10};
  for (const char* columns : {"time=when,key=what,size=sectors", "time=2,key=3,size=1"}) {
    options.columns = *ParseColumnChoices(columns);
    EXPECT_EQ(Spelled(Open("sectors,when,what\n100,0,x\n2,1500,y\n100,3000,x\n", options)),
              kCleanSpelled);
  }
  EXPECT_EQ(Spelled(Open("100,0,x,z\n2,1500,y,z\n100,3000,x,z\n", options)), kCleanSpelled);
  EXPECT_EQ(Spelled(Open("01/02/2024,x,1\n02/02/2024,y,2\n", {.time_format = "%d/%m/%Y"})),
            "0 a 1; 86400 b 2");
  EXPECT_TRUE(Fails(ParseColumnChoices("when=1"), ErrorCode::kInvalidArgument, "object_size"));
}

TEST_F(Reading, ABadRowNamesItsFileLineAndCause) {
  const std::string head = "time,key,size\r\n0,\"two\nlines\",1\n\n";
  for (const auto& [row, cause] : std::map<std::string, std::string>{
           {"soon,x,1", "time: 'soon' is not a number or a date"},
           {"01/02/2024 10:00:00,x,1", "--time-format"},
           {"2023-02-29 10:00:00,x,1", "is not a number or a date"},
           {"1700000000000,x,1", "--time-unit ms"},
           {"-1,x,1", "negative"},
           {"nan,x,1", "is not a number"},
           {"1,,1", "key: the cell is empty"},
           {"1,x,-1", "size: '-1' is not a number of bytes"},
           {"1,x,1.000", "a decimal or a number of thousands"},
           {"1,x,1.5", "not a whole number"},
           {"1,x,99999999999999999999999", "over the limit of 32 TiB"},
           {"1,x", "has 3 columns, and this row has 2"},
           {"1,x,5,1", "has 3 columns, and this row has 4"},
           {"1,\"x,1\n2,\"y\",1", "a quote is out of place"},
           {"1,\"x,1\n2,y,1", "never closed"},
           {"1," + std::string(70000, 'x') + ",1", "over the limit of 65536 bytes"},
           {std::string(70000, ','), "over the limit of 65536 bytes"},
       }) {
    const auto trace = Open(head + row + "\n");
    EXPECT_TRUE(Fails(trace, ErrorCode::kInvalidArgument, "trace.csv', line 5: ")) << cause;
    EXPECT_TRUE(Fails(trace, ErrorCode::kInvalidArgument, cause));
  }
}

TEST_F(Reading, ATableThatLeavesDoubtIsRefused) {
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {"time,size\n0,1\n", "has no column 'key'"},
           {"size,key,when\n1,2,3\n", "has no column 'time'"},
           {"a,b,c\n1,2,3\n", "found no header"},
           {"1,2,3,4\n", "found no header"},
           {"time,url,path,size\n0,x,y,1\n", "both 'url' and 'path' could be the key"},
           {"#DIV/0!,x,1\n1,x,1\n", "line 1: time"},
           {"time\tkey\tsize\n0\t\"x\t1\n1\ty\"\t1\n", "line 2: a quote is not closed"},
           {"time,key,size,offset,object_size\n0,x,10,95,100\n", "past the object's end"},
           {"time,key,size,cost\n0,x,1,\n", "line 2: cost"},
           {"time,key,size\n", "no requests"},
           {"", "no requests"},
           {std::string("\xff\xfet\0i\0m\0e\0", 10), "not UTF-8"},
           {"# ebbcache trace 2\ntime,key,size\n0,x,1\n", "has version '2'"},
       }) {
    EXPECT_TRUE(Fails(Open(text), ErrorCode::kInvalidArgument, cause));
  }
}

TEST_F(Reading, EverySkippedRowIsCounted) {
  const auto trace = Open("Title\ntime,key,size\n2,x,1\n# a\n# b\n3,y,0\ntime,key,size\n1,x,1\n");
  ASSERT_OK(trace);
  EXPECT_EQ(trace->summary().requests, 2U);
  EXPECT_EQ(Noted(*trace, "above the table"), 1U);
  EXPECT_EQ(Noted(*trace, "comments"), 2U);
  EXPECT_EQ(Noted(*trace, "0 bytes"), 1U);
  EXPECT_EQ(Noted(*trace, "repeated headers"), 1U);
  EXPECT_EQ(Noted(*trace, "out of time order"), 1U);
}

TEST_F(Reading, OptionalColumnsReachTheRequest) {
  const auto trace = Open(
      "time,key,size,offset,object_size,cost,op\n0,x,5,10,100,$0.25,Footer\n"
      "1,y,5,40,,1e-3,scan\n2,y,5,10,,0,SCAN\n");
  ASSERT_OK(trace);
  const auto requests = RequestsOf(*trace);
  EXPECT_EQ(requests[0].offset, 10U);
  EXPECT_EQ(requests[0].object_size, 100U);
  EXPECT_EQ(requests[0].cost, Money{0.25});
  EXPECT_EQ(requests[0].operation, static_cast<int>(Operation::kFooter));
  EXPECT_EQ(requests[1].operation, requests[2].operation);
  EXPECT_GT(requests[1].operation, static_cast<int>(Operation::kReadAhead));
  EXPECT_EQ(requests[2].object_size, 45U);
  EXPECT_EQ(Noted(*trace, "objects have no size"), 1U);
}

TEST_F(Reading, OneKeyInTwoBucketsIsTwoObjects) {
  const std::string text = "time,bucket,key,size\n0,p,x,1\n1,q,x,1\n2,p,x,1\n";
  EXPECT_EQ(Spelled(Open(text)), "0 a 1; 1 b 1; 2 a 1");
  EXPECT_EQ(Spelled(Open(text, {.columns = *ParseColumnChoices("bucket=-")})),
            "0 a 1; 1 a 1; 2 a 1");
  EXPECT_EQ(Spelled(Open("bucket,key,size\n0,x,1\n1,x,1\n",
                         {.columns = *ParseColumnChoices("time=bucket")})),
            "0 a 1; 1 a 1");
}

TEST_F(Reading, IgnoredColumnsAreNamed) {
  const auto trace = Open("time,host,key,size,object_size,\n0,p,x,1,9,\n");
  ASSERT_OK(trace);
  EXPECT_EQ(Noted(*trace, "ignored ('host,object_size')"), 1U);
  EXPECT_TRUE(Open("time,key,object_size\n0,x,1\n")->summary().notes.empty());
}

TEST_F(Reading, RequestsOtherThanGetsAreSkippedAndBlockWritesAreNoted) {
  const auto trace = Open(
      "time,key,size,op\n0,x,1,GET\n1,x,2,PUT\n2,x,,delete\n3,x,-,HeadObject\n"
      "4,x,5,REST.COPY.OBJECT\n5,x,6,header\n6,x,7,POSTINGS\n7,x,8,Write\n8,x,9,\n");
  ASSERT_OK(trace);
  EXPECT_EQ(Spelled(trace), "0 a 1; 5 a 6; 6 a 7; 7 a 8; 8 a 9");
  EXPECT_EQ(Noted(*trace, "PUT, DELETE"), 4U);
  EXPECT_EQ(Noted(*trace, "counted as reads"), 1U);
  EXPECT_EQ(
      Spelled(Open("time,key,size,op\n0,x,1,PUT\n", {.columns = *ParseColumnChoices("op=-")})),
      "0 a 1");
}

TEST(Times, AreExactToTheNanosecond) {
  EXPECT_EQ(*ParseTime("1700000000.123456789", 1s), Instant(1700000000123456789ns));
  EXPECT_EQ(*ParseTime("1.5", 24h), Instant(36h));
  EXPECT_EQ(*ParseTime("1.5e3", 1ms), Instant(1500ms));
  EXPECT_EQ(*ParseTime("2023-11-14T14:13:20.25-08:00", 1s), Instant(1700000000250ms));
}

TEST_F(Reading, CompressedFilesAndArchivesAreUnpacked) {
  for (const char* filter : {"gzip", "zstd", "xz", "bzip2", "lz4"}) {
    EXPECT_EQ(Spelled(Open(Packed(kClean, filter))), kCleanSpelled) << filter;
  }
  EXPECT_EQ(Spelled(Open(Packed(kClean, nullptr, "zip"))), kCleanSpelled);
  EXPECT_EQ(Spelled(Open(Packed(kClean, "gzip", "ustar"))), kCleanSpelled);
  EXPECT_TRUE(Fails(Open(Packed("time,key,size\n0,x,y\n", nullptr, "zip")),
                    ErrorCode::kInvalidArgument, "'inner.csv' in "));
}

TEST_F(Reading, ACompressedFileThatIsCutShortIsRefused) {
  std::string text = "time,key,size\n";
  for (int i = 0; i < 30000; ++i) text += fmt::format("{},{},1\n", i, i * 7919 % 10007);
  for (const char* filter : {"gzip", "zstd", "bzip2"}) {
    const std::string packed = Packed(text, filter);
    EXPECT_TRUE(Fails(Open(packed.substr(0, packed.size() * 9 / 10)), ErrorCode::kCorrupt,
                      "trace.csv': cannot read"))
        << filter;
  }
}

TEST_F(Reading, AFileThatStartsWithZerosIsNotTakenForEmpty) {
  EXPECT_TRUE(Fails(Open(std::string(4096, '\0') + "0,x,1\n"), ErrorCode::kCorrupt, "zeros"));
}

TEST_F(Reading, AFolderIsOneTrace) {
  std::filesystem::create_directories(PathOf("logs/more"));
  Write("logs/part10.csv", "time,key,size\n1.5,z,7\n");
  Write("logs/part9.tsv.gz", Packed("1.5\ty\t20\n", "gzip"));
  Write("logs/more/first.csv", "time,key,size\n0,x,1000\n3,x,1000\n");
  Write("logs/_SUCCESS", "");
  Write("logs/.hidden", "?");
  const auto trace = Trace::Open({PathOf("logs")}, {}, {});
  EXPECT_EQ(Spelled(trace), "0 a 1000; 1.5 b 20; 1.5 c 7; 3 a 1000");
  EXPECT_EQ(Noted(*trace, "hidden"), 1U);

  Write("logs/ranges.csv", "time,key,size,offset\n9,x,1,0\n");
  EXPECT_TRUE(Fails(Trace::Open({PathOf("logs")}, {}, {}), ErrorCode::kInvalidArgument,
                    "ranges.csv', line 2: some files of this trace have offsets"));
  EXPECT_TRUE(Fails(Trace::Open({PathOf("absent")}, {}, {}), ErrorCode::kNotFound, "absent"));
}

TEST_F(Reading, APipeCanBeReplayed) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const UniqueFd reading(ends[0]);
  ASSERT_OK(WriteFully(UniqueFd(ends[1]).get(), kClean));
  const auto trace =
      Trace::Open({fmt::format("/dev/fd/{}", ends[0])}, {.requests_in_memory = 2}, {});
  EXPECT_EQ(Spelled(trace), kCleanSpelled);
  EXPECT_EQ(Spelled(trace), kCleanSpelled);
}

TEST_F(Reading, ATraceLargerThanMemoryIsSortedStably) {
  std::mt19937 random(1);
  for (const bool shuffled : {false, true}) {
    std::string text;
    for (int i = 1; i <= 20000; ++i) {
      text += fmt::format("{},some/key,{}\n", shuffled ? random() % 50 : i / 400, i);
    }
    const auto trace = Open(text, {.requests_in_memory = 3000});
    ASSERT_OK(trace);
    EXPECT_EQ(trace->streamed(), !shuffled);
    const auto requests = RequestsOf(*trace);
    ASSERT_EQ(requests.size(), 20000U);
    const auto not_before = [](const Request& a, const Request& b) {
      return std::pair(a.time, a.size) >= std::pair(b.time, b.size);
    };
    EXPECT_TRUE(std::ranges::adjacent_find(requests, not_before) == requests.end());
  }
}

TEST_F(Reading, RowsAddedAfterTheFirstPassAreLeftOut) {
  const auto trace = Open(kClean, {.requests_in_memory = 1});
  Write("trace.csv", std::string(kClean) + "4,z,1\n");
  EXPECT_EQ(Spelled(trace), kCleanSpelled);
  Write("trace.csv", "0,x,1\n");
  EXPECT_TRUE(Fails(trace->Read([](auto) {}), ErrorCode::kInvalidArgument, "shrank"));
}

TEST_F(Reading, OracleGeneralIsPackedLittleEndian) {
  const auto record = [](char time, char id, char size) {
    std::string bytes(24, '\0');
    bytes[0] = time;
    bytes[11] = id;
    bytes[13] = size;
    bytes[16] = 'x';
    return bytes;
  };
  const std::string bytes = record(5, 1, 1) + record(6, 2, 2) + record(9, 1, 1);
  EXPECT_EQ(Spelled(Open(bytes, {}, "t.oracleGeneral.bin")), "0 a 256; 1 b 512; 4 a 256");
  EXPECT_TRUE(Fails(Open(bytes), ErrorCode::kInvalidArgument, "--format oracleGeneral"));
  EXPECT_TRUE(Fails(Open(bytes + "abc", {.format = Format::kOracleGeneral}),
                    ErrorCode::kInvalidArgument, "record 4: the file is cut short"));
}

TEST_F(Reading, MsrPagesAreRangesOfDisks) {
  EXPECT_EQ(Spelled(Open("128166481000000000,web,1,Write,4096,512,90\n"
                         "128166481000000001,web,2,Read,4096,512,90\n"
                         "128166481005000000,web,1,Read,8192,512,90\n"
                         "128166481010000000,web,1,Read,4096,512,90\n")),
            "0 a 512; 1e-07 b 512; 0.5 c 512; 1 a 512");
}

TEST_F(Reading, ADamagedFirstMsrRowIsNotTakenForATitle) {
  const std::string good = "128166481000000001,web,2,Read,4096,512,90,\n";
  EXPECT_TRUE(Fails(Open("n/a,web,1,Write,0,512,90\n" + good), ErrorCode::kInvalidArgument,
                    "line 1: time: 'n/a'"));
  EXPECT_EQ(Spelled(Open("128166481000000001,web,1,Trim,0,512,90\n" + good)), "0 a 512; 0 b 512");
}

std::string LogLine(int second, std::string_view operation, std::string_view query,
                    std::string_view reply) {
  return fmt::format(
      "0wner lake [01/Mar/2024:10:00:{:02} +0000] 192.0.2.1  arn:aws:iam::1:user/u ID {} a/b "
      "\"GET /a/b{} HTTP/1.1\" {} 9 8 \"-\" \"\"Agent/1 (x)\" - id= SigV4\n",
      second, operation, query, reply);
}

TEST_F(Reading, AnS3LogGivesItsSuccessfulGetsInTimeOrder) {
  constexpr std::string_view kGet = "REST.GET.OBJECT";
  const std::string log =
      LogLine(9, kGet, "?name=\"x\"", "200 - 100 100") + LogLine(1, kGet, "", "200 - 100 100") +
      LogLine(2, kGet, "?versionId=7", "200 - 100 100") + LogLine(3, kGet, "", "206 - 10 100") +
      "\n" + LogLine(4, kGet, "", "404 NoSuchKey 300 -") +
      LogLine(5, "REST.PUT.OBJECT", "", "200 - - 100");
  const auto trace = Open(log);
  EXPECT_EQ(Spelled(trace), "0 a 100; 1 b 100; 2 a 10; 8 a 100");
  EXPECT_EQ(Noted(*trace, "no offsets"), 1U);
  EXPECT_EQ(Noted(*trace, "failed"), 1U);
  EXPECT_EQ(Noted(*trace, "other than GETs"), 1U);

  EXPECT_TRUE(Fails(Open(log + log.substr(0, 125)), ErrorCode::kInvalidArgument,
                    "line 8: the line is cut short"));
  std::string with_cr = log;
  std::ranges::replace(with_cr, '\n', '\r');
  EXPECT_TRUE(Fails(Open(with_cr), ErrorCode::kInvalidArgument, "line 1: a line ends in CR alone"));
  EXPECT_TRUE(Fails(Open(log + "hello\n"), ErrorCode::kInvalidArgument, "line 8: this is not"));
  EXPECT_TRUE(Fails(Open(log + std::string(70000, 'x')), ErrorCode::kInvalidArgument,
                    "line 8: the line is over the limit"));
}

// Fed a byte at a time, no line but an empty one is ever whole, so libcsv parses them all.
TEST(Rows, AreTheSameHoweverTheTextIsCut) {
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    constexpr std::string_view kAlphabet = "abababab,,,,\n\n\n\r \"";
    std::string text(random() % 30, ' ');
    for (char& c : text) c = kAlphabet[random() % kAlphabet.size()];
    const auto parse = [&](std::size_t step) {
      std::string seen;
      CsvRows rows(',', [&](Cells cells) -> Result<void> {
        seen += fmt::format("{}:{}\n", rows.line(), fmt::join(cells, "|"));
        return {};
      });
      for (std::size_t i = 0; i < text.size(); i += step) {
        if (!rows.Feed(text.substr(i, step))) return seen + "failed";
      }
      return rows.Finish() ? seen : seen + "failed";
    };
    ASSERT_EQ(parse(1), parse(100)) << Quoted(text);
  }
}

TEST_F(Reading, DamagedTextIsReadOrRefusedWithItsPlace) {
  const std::array<std::string, 3> samples = {
      "t\ntime,key,size,offset,object_size,cost,op\n2024-01-01 "
      "00:00:00.5+01:00,\"x\",1KiB,0,,1,a\n",
      "128166481000000000,web,1,Write,4096,512,90\n128166481000000000,web,1,Read,0,512,90\n",
      LogLine(1, "REST.GET.OBJECT", "?versionId=7", "206 - 10 100")};
  std::mt19937 random(1);
  for (int round = 0; round < 600; ++round) {
    constexpr std::string_view kAlphabet = "09,;\t \n\r\"#-.e[]\xff";
    std::string text = samples[round % samples.size()];
    for (int edits = 0; edits < 3; ++edits) {
      text.replace(random() % text.size(), random() % 4, random() % 3,
                   kAlphabet[random() % kAlphabet.size()]);
    }
    if (const auto trace = Open(text)) {
      EXPECT_EQ(RequestsOf(*trace).size(), trace->summary().requests);
    } else {
      EXPECT_TRUE(Fails(trace, ErrorCode::kInvalidArgument, "trace.csv'")) << Quoted(text);
    }
  }
}

}  // namespace
}  // namespace ebbcache::trace
