// A Parquet file's footer.
#include "parquet/footer.h"

#include <algorithm>
#include <numeric>

#include "fuzz/driver.h"
#include "support/parquet_file.h"

namespace ebbcache::fuzz {
namespace {

using parquet::Footer;

constexpr std::uint64_t kFileBytes = 1_MiB;

bool Holds(ByteRange outer, ByteRange inner) {
  return outer.offset <= inner.offset && inner.offset <= outer.end() &&
         inner.length <= outer.end() - inner.offset;
}

// A reader of every column gets ranges that are in order, apart, and hold all that the footer
// names.
void CheckRanges(const Footer& footer) {
  std::vector<std::size_t> all(footer.columns.size());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<ByteRange> merged = parquet::ColumnRanges(footer, all);
  for (std::size_t i = 1; i < merged.size(); ++i) EBB_CHECK(merged[i - 1].end() < merged[i].offset);

  EBB_CHECK(footer.chunks.size() == footer.row_groups * footer.columns.size());
  for (const auto* ranges :
       {&footer.chunks, &footer.column_indexes, &footer.offset_indexes, &footer.bloom_filters}) {
    EBB_CHECK(ranges->empty() || ranges->size() == footer.chunks.size());
    for (const ByteRange range : *ranges) {
      EBB_CHECK(Holds({0, kFileBytes}, range));
      EBB_CHECK(range.length == 0 ||
                std::ranges::any_of(merged, [&](ByteRange outer) { return Holds(outer, range); }));
    }
  }
}

void CheckNames(const Footer& footer) {
  if (footer.columns.empty()) return;
  const std::string& last = footer.columns.back();
  const auto found = parquet::FindColumns(footer, std::vector{last});
  EBB_CHECK(found && std::ranges::is_sorted(*found) && found->back() == footer.columns.size() - 1);
  Accepted(parquet::FindColumns(footer, std::vector{last + "x"}));
}

bool CheckFooter(std::string_view bytes) {
  const auto footer = parquet::ParseFooter(testing::AsBytes(bytes), kFileBytes);
  if (!Accepted(footer)) {
    const ErrorCode code = footer.error().code;
    EBB_CHECK(code == ErrorCode::kCorrupt || code == ErrorCode::kUnsupported);
    return false;
  }
  std::uint64_t memory = footer->chunks.size() * sizeof(ByteRange);
  for (const std::string& name : footer->columns) memory += name.size();
  EBB_CHECK(memory <= parquet::kMemoryPerFooterByte * bytes.size() + parquet::kSpareFooterMemory);
  CheckRanges(*footer);
  CheckNames(*footer);
  return true;
}

// The end of a file, read as the cache does.
bool CheckTail(std::string_view tail) {
  if (tail.size() < parquet::kTrailerBytes) return false;
  const auto place = parquet::LocateFooter(testing::AsBytes(tail), kFileBytes);
  if (!Accepted(place)) return false;
  EBB_CHECK(Holds({0, kFileBytes}, *place) && place->end() == kFileBytes);
  return place->length <= tail.size() && CheckFooter(tail.substr(tail.size() - place->length));
}

// With a trailer that always agrees, so that the input can change length.
bool CheckMetadata(std::string_view metadata) {
  return CheckFooter(testing::ThriftWriter().Raw(metadata).Footer());
}

// A nested column with a dictionary, page indexes and a bloom filter, and one in another file.
std::string NestedFooter() {
  testing::ThriftWriter out;
  out.Integer(1, 2).StructList(2, 4);
  out.Element().String(4, "schema").Integer(5, 2).End();
  out.Element().String(4, "event").Integer(5, 1).End();
  out.Element().Integer(1, 2).String(4, "id").End();
  out.Element().Integer(1, 2).String(4, "far").End();
  out.StructList(4, 1).Element().StructList(1, 2);
  out.Element().Struct(3).Integer(7, 100).Integer(9, 24).Integer(11, 4);
  out.Integer(14, 200).Integer(15, 32).End();
  out.Integer(4, 300).Integer(5, 10).Integer(6, 310).Integer(7, 20).End();
  out.Element().String(1, "other.parquet").Struct(3).Integer(7, 50).Integer(9, 4).End().End();
  return out.End().String(6, "writer").Footer();
}

}  // namespace

std::vector<Parser> Parsers() {
  const auto flat = testing::MakeParquetFile({.columns = {"a", "b.c", "b.d"}, .row_groups = 2});
  const std::vector footers{flat.bytes.substr(flat.footer.offset), NestedFooter()};
  std::vector<std::string> metadata = footers;
  for (std::string& bytes : metadata) bytes.resize(bytes.size() - parquet::kTrailerBytes - 1);
  return {{CheckTail, footers}, {CheckMetadata, metadata}};
}

}  // namespace ebbcache::fuzz
