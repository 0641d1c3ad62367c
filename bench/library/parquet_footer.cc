// Prints each Parquet file's column chunks, and how long its footer takes to parse.
// compare_footers.py checks them against pyarrow.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <vector>

#include "base/text.h"
#include "parquet/footer.h"

namespace ebbcache {
namespace {

void DescribeFooter(const char* path) {
  const std::uint64_t size = std::filesystem::file_size(path);
  std::ifstream file(path, std::ios::binary);
  const auto tail = [&](std::uint64_t length) {
    std::vector<std::byte> bytes(length);
    file.seekg(static_cast<std::streamoff>(size - length));
    file.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(length));
    return bytes;
  };
  fmt::print("file\t{}\n", path);
  const auto place = parquet::LocateFooter(tail(std::min(size, parquet::kTrailerBytes)), size);
  const std::vector<std::byte> bytes = tail(place ? place->length : 0);
  const auto start = std::chrono::steady_clock::now();
  const auto footer = place ? parquet::ParseFooter(bytes, size) : place.error();
  const Duration took = std::chrono::steady_clock::now() - start;
  if (!footer) {
    fmt::print("refused\t{}\n", footer.error().message);
    return;
  }
  fmt::print("parsed\t{}\t{}\n", bytes.size(), Seconds(took));
  for (const std::string& column : footer->columns) fmt::print("column\t{}\n", column);
  for (const ByteRange chunk : footer->chunks) {
    fmt::print("chunk\t{}\t{}\n", chunk.offset, chunk.length);
  }
}

}  // namespace
}  // namespace ebbcache

int main(int argc, char** argv) try {
  for (int i = 1; i < argc; ++i) ebbcache::DescribeFooter(argv[i]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
