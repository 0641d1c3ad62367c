#include "parquet/footer.h"

#include <gtest/gtest.h>

#include <random>

#include "support/expect.h"
#include "support/parquet_file.h"

namespace ebbcache::parquet {
namespace {

using testing::AsBytes;
using testing::Fails;
using testing::ThriftWriter;
using Names = std::vector<std::string>;
using Ranges = std::vector<ByteRange>;

constexpr std::uint64_t kFileSize = 100_MiB;

Result<Footer> Parse(const ThriftWriter& out) {
  return ParseFooter(AsBytes(out.Footer()), kFileSize);
}

void Group(ThriftWriter& out, std::string_view name, std::int64_t children) {
  out.Element().String(4, name).Integer(5, children).End();
}
void Leaf(ThriftWriter& out, std::string_view name) {
  out.Element().Integer(1, 2).String(4, name).End();
}

// A footer of one row group, up to where its chunks go.
ThriftWriter BeforeChunks(std::int64_t columns) {
  ThriftWriter out;
  Group(out.StructList(2, columns + 1), "schema", columns);
  for (const std::string& name : testing::NumberedColumns(columns)) Leaf(out, name);
  out.StructList(4, 1).Element().StructList(1, columns);
  return out;
}

// Two chunks with dictionaries, indexes and filters. Only the second filter states its length.
ThriftWriter IndexedFooter() {
  ThriftWriter out = BeforeChunks(2);
  out.Element().Struct(3).Integer(7, 96).Integer(9, 50).Integer(11, 4).Integer(14, 300).End();
  out.Integer(4, 700).Integer(5, 10).Integer(6, 600).Integer(7, 20).End();
  out.Element().Struct(3).Integer(7, 200).Integer(9, 100).Integer(11, 0);
  out.Integer(14, 400).Integer(15, 64).End().End();
  return out.End();
}

TEST(Footer, GivesEveryChunkOfEveryRowGroup) {
  const auto file = testing::MakeParquetFile({
      .columns = testing::NumberedColumns(40),
      .row_groups = 3,
      .chunk_bytes = [](std::size_t group, std::size_t column) { return 100 * group + column + 1; },
  });
  const auto bytes = AsBytes(file.bytes);
  const auto place = LocateFooter(bytes.last(kTrailerBytes), bytes.size());
  ASSERT_OK(place);
  EXPECT_EQ(*place, file.footer);
  const auto footer = ParseFooter(bytes.subspan(place->offset), bytes.size());
  ASSERT_OK(footer);
  EXPECT_EQ(footer->columns, testing::NumberedColumns(40));
  ASSERT_EQ(footer->row_groups, 3U);
  for (std::size_t i = 0; i < 120; ++i) {
    EXPECT_EQ(footer->Chunk(i / 40, i % 40), file.chunks[i / 40][i % 40]);
  }
  EXPECT_TRUE(footer->bloom_filters.empty());
}

TEST(Footer, NamesNestedLeavesByPathAndIgnoresEmptyGroups) {
  ThriftWriter out;
  Group(out.StructList(2, 7), "schema", 3);
  Group(out, "user", 2);
  Group(out, "tags", 1);
  Leaf(out, "element");
  Leaf(out, "id");
  Group(out, "nothing", 0);
  Leaf(out, "time");
  const auto footer = Parse(out);
  ASSERT_OK(footer);
  EXPECT_EQ(footer->columns, (Names{"user.tags.element", "user.id", "time"}));
}

TEST(Footer, ColumnsIncludeDictionariesIndexesAndFilters) {
  const auto footer = Parse(IndexedFooter());
  ASSERT_OK(footer);
  EXPECT_EQ(ColumnRanges(*footer, std::vector<std::size_t>{0}),
            (Ranges{{4, 96}, {300, 100}, {600, 20}, {700, 10}}));
  EXPECT_EQ(ColumnRanges(*footer, std::vector<std::size_t>{1}), (Ranges{{100, 200}, {400, 64}}));
  EXPECT_EQ(ColumnRanges(*footer, std::vector<std::size_t>{1, 0}),
            (Ranges{{4, 460}, {600, 20}, {700, 10}}));
}

TEST(Footer, ChunkInAnotherFileIsEmpty) {
  ThriftWriter out = BeforeChunks(1);
  out.Element().String(1, "part-0").Struct(3).Integer(7, 1_GiB).Integer(9, 4).End().End().End();
  const auto footer = Parse(out);
  ASSERT_OK(footer);
  EXPECT_EQ(footer->Chunk(0, 0).length, 0U);
}

TEST(Footer, SkipsUnknownFieldsOfEveryType) {
  using namespace std::string_view_literals;
  ThriftWriter out = IndexedFooter();
  out.Struct(100).Raw(
      "\x11\x13z\x17"
      "12345678\x19\x21\x01\x02\x1b\x01\x85\x01k\x02\x1b\0"sv);
  EXPECT_OK(Parse(out.Raw("\x1d"
                          "0123456789abcdef")
                      .End()));
}

TEST(Footer, RefusesOtherFilesByName) {
  const auto locate = [](std::string_view tail, std::uint64_t size) {
    return LocateFooter(AsBytes(tail), size);
  };
  EXPECT_TRUE(Fails(locate("PAR1", 4), ErrorCode::kUnsupported, "too short"));
  EXPECT_TRUE(Fails(locate("a,b\n1,2\n", 100), ErrorCode::kUnsupported, "not a Parquet file"));
  EXPECT_TRUE(Fails(locate("1111PARE", 1_GiB), ErrorCode::kUnsupported, "encrypted"));
  EXPECT_TRUE(Fails(locate("1111PAR1", 100), ErrorCode::kCorrupt, "longer than its file"));
  EXPECT_TRUE(Fails(locate("1111PAR1", 1_GiB), ErrorCode::kUnsupported, "limit is 64"));
  EXPECT_TRUE(Fails(Parse(IndexedFooter().Struct(8).End()), ErrorCode::kUnsupported, "encrypted"));
}

TEST(Footer, RefusesChunksOutsideTheFile) {
  for (const std::int64_t length : {std::int64_t{-1}, std::int64_t{kFileSize}, INT64_MAX}) {
    ThriftWriter out = BeforeChunks(1);
    out.Element().Struct(3).Integer(7, length).Integer(9, 4).End().End().End();
    EXPECT_TRUE(Fails(Parse(out), ErrorCode::kCorrupt, "outside the file")) << length;
  }
}

TEST(Footer, RefusesHugeCountsWithoutAllocating) {
  EXPECT_TRUE(Fails(Parse(ThriftWriter().StructList(2, 1_GiB)), ErrorCode::kCorrupt, "length"));
  ThriftWriter square;
  square.StructList(4, 50'000).Element().StructList(1, 50'000).Raw(std::string(50'000, '\0'));
  EXPECT_TRUE(Fails(Parse(square), ErrorCode::kUnsupported, "memory"));
}

TEST(Footer, RefusesALongNameRepeatedInManyPaths) {
  ThriftWriter out;
  Group(out.StructList(2, 10'002), "schema", 1);
  Group(out, std::string(100'000, 'x'), 10'000);
  for (int i = 0; i < 10'000; ++i) Leaf(out, "y");
  EXPECT_TRUE(Fails(Parse(out), ErrorCode::kUnsupported, "memory"));
}

TEST(Footer, BoundsNesting) {
  const auto nested = [](std::size_t depth) {
    ThriftWriter out;
    out.StructList(2, depth + 2);
    for (std::size_t i = 0; i <= depth; ++i) Group(out, "g", 1);
    Leaf(out, "leaf");
    return Parse(out);
  };
  EXPECT_OK(nested(kMaxSchemaDepth));
  EXPECT_TRUE(Fails(nested(kMaxSchemaDepth + 1), ErrorCode::kUnsupported, "nested too deeply"));
  for (const char opener : {'\x1c', '\x19'}) {
    EXPECT_TRUE(Fails(Parse(ThriftWriter().Raw(std::string(1_MiB, opener))),
                      ErrorCode::kUnsupported, "nested too deeply"));
  }
}

TEST(Footer, DamagedBytesFailOrKeepTheInvariants) {
  const std::string original = IndexedFooter().Footer();
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 30'000; ++round) {
    std::string body = original.substr(0, original.size() - kTrailerBytes - 1);
    for (auto edits = 1 + random() % 3; edits > 0; --edits) {
      body.replace(random() % body.size(), random() % 3, random() % 3, static_cast<char>(random()));
    }
    const auto footer = Parse(ThriftWriter().Raw(body));
    if (!footer) continue;
    ++accepted;
    ASSERT_EQ(footer->chunks.size(), footer->row_groups * footer->columns.size());
    const auto leaves = FindColumns(*footer, footer->columns);
    ASSERT_OK(leaves);
    for (const ByteRange range : ColumnRanges(*footer, *leaves)) ASSERT_LE(range.end(), kFileSize);
  }
  EXPECT_GT(accepted, 100);
}

TEST(Footer, ARowGroupCannotMakeUpForTheChunksThatAnotherLacks) {
  ThriftWriter out;
  Group(out.StructList(2, 2), "schema", 1);
  Leaf(out, "a");
  out.StructList(4, 2).Element().StructList(1, 2);
  for (const int offset : {4, 14})
    out.Element().Struct(3).Integer(7, 10).Integer(9, offset).End().End();
  out.End().Element().End();
  EXPECT_TRUE(Fails(Parse(out), ErrorCode::kCorrupt, "do not match its schema"));
}

TEST(FindColumns, GroupStandsForAllBelowIt) {
  const Footer footer{.columns = {"user.id", "user-agent", "user.tags.element", "users", "time"}};
  const auto leaves = FindColumns(footer, Names{"time", "user", "user.id"});
  ASSERT_OK(leaves);
  EXPECT_EQ(*leaves, (std::vector<std::size_t>{0, 2, 4}));
}

TEST(FindColumns, UnknownNameGetsNearMatches) {
  const Footer footer{.columns = {"country", "items.list.element.price", "items.list.element.sku"}};
  const auto message = [&](const std::string& name) {
    return FindColumns(footer, Names{name}).error().message;
  };
  EXPECT_EQ(message("COUNTRY"), "no column 'COUNTRY'; near matches: 'country'");
  EXPECT_EQ(message("itmes"), "no column 'itmes'; near matches: 'items'");
  EXPECT_EQ(message("price"), "no column 'price'; near matches: 'items.list.element.price'");
  EXPECT_NE(message("zzzzzzzz").find("such as"), std::string::npos);
}

}  // namespace
}  // namespace ebbcache::parquet
