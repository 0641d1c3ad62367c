// A week of queries over a table of Parquet files.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/check.h"
#include "parquet/footer.h"

namespace ebbcache::bench {

inline constexpr std::chrono::hours kWeek{7 * 24};

struct TableFile {
  explicit TableFile(const std::string& contents) : size(contents.size()) {
    const auto bytes = std::as_bytes(std::span(contents));
    const Result<ByteRange> located = parquet::LocateFooter(bytes, size);
    EBB_CHECK(located);
    footer_bytes = *located;
    Result<parquet::Footer> parsed = parquet::ParseFooter(bytes.subspan(located->offset), size);
    EBB_CHECK(parsed);
    footer = std::move(*parsed);
  }

  std::uint64_t size;
  ByteRange footer_bytes;
  parquet::Footer footer;
};

struct FileRead {
  std::size_t file;
  ByteRange range;
};

struct Query {
  Duration time;  // From the week's start.
  std::vector<FileRead> reads{};
};

// As engines do it: the last 64 KiB, the rest of the footer, then the chunks of each row group.
inline void AddReads(std::size_t number, const TableFile& file,
                     const std::set<std::size_t>& columns, std::vector<FileRead>& reads) {
  const std::uint64_t tail = file.size - std::min(file.size, 64_KiB);
  reads.push_back({number, {tail, file.size - tail}});
  if (const std::uint64_t start = file.footer_bytes.offset; start < tail) {
    reads.push_back({number, {start, tail - start}});
  }
  for (std::size_t group = 0; group < file.footer.row_groups; ++group) {
    for (const std::size_t column : columns) {
      const ByteRange chunk = file.footer.Chunk(group, column);
      if (reads.back().range.end() == chunk.offset) {
        reads.back().range.length += chunk.length;
      } else {
        reads.push_back({number, chunk});
      }
    }
  }
}

inline std::discrete_distribution<std::size_t> Zipf(std::size_t count) {
  return {count, 0, static_cast<double>(count), [](double middle) { return 1 / (middle + 0.5); }};
}

// Poisson arrivals that swing daily between 6 and 60 an hour. Each query reads 5 to 10 columns,
// drawn Zipf 1.0 in schema order, in 20 consecutive files from a Zipf 1.0 start.
inline std::vector<Query> MakeQueries(const std::vector<TableFile>& table, std::uint64_t seed) {
  constexpr std::size_t kFiles = 20;
  constexpr double kLeastRate = 6;
  constexpr double kMostRate = 60;
  EBB_CHECK(table.size() >= kFiles && table[0].footer.columns.size() >= 10);
  std::mt19937_64 random(seed);
  std::exponential_distribution gap(kMostRate);
  std::uniform_real_distribution thinning(0.0, kMostRate);
  auto column = Zipf(table[0].footer.columns.size());
  auto start = Zipf(table.size() - kFiles + 1);

  std::vector<Query> queries;
  for (std::chrono::duration<double, std::ratio<3600>> time{gap(random)}; time < kWeek;
       time += decltype(time)(gap(random))) {
    const double swing = (1 - std::cos(2 * std::numbers::pi * time.count() / 24)) / 2;
    if (thinning(random) > std::lerp(kLeastRate, kMostRate, swing)) continue;
    std::set<std::size_t> columns;
    for (const std::size_t count = 5 + random() % 6; columns.size() < count;) {
      columns.insert(column(random));
    }
    queries.push_back({std::chrono::duration_cast<Duration>(time)});
    const std::size_t first = start(random);
    for (std::size_t file = first; file < first + kFiles; ++file) {
      AddReads(file, table[file], columns, queries.back().reads);
    }
  }
  return queries;
}

}  // namespace ebbcache::bench
