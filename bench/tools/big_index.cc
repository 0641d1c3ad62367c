// Adds objects to a stopped cache's index, each with ten blocks of 16 KiB over an empty file.
//
// That is the hardest index of its size to load: the blocks are the smallest that the default
// layout has, and each was last read at a time of its own. Keys have 64 bytes, and ETags are MD5s.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "ebbcache/file_system.h"
#include "store/index_rows.h"

namespace ebbcache::bench {
namespace {

template <typename T>
void Demand(const Result<T>& result) {
  if (!result) throw std::runtime_error(result.error().message);
}

void AddObjects(Volume& volume, std::uint64_t count) {
  using namespace std::chrono_literals;
  const auto files = volume.ListFiles();
  Demand(files);
  const FileId first = 1 + (files->empty() ? 0 : std::ranges::max(*files));
  const auto day_ago = (std::chrono::system_clock::now().time_since_epoch() - 24h) / 1ms;
  std::mt19937_64 random(1);
  std::vector<IndexChange> rows;
  for (FileId id = first; id < first + count; ++id) {
    const store::ObjectRecord object{
        .name = {"data", fmt::format("warehouse/events/day={:05}/part-{:07}-{:016x}.parquet",
                                     id / 1000, id, random())},
        .etag = fmt::format("\"{:016x}{:016x}\"", random(), random()),
        .size = 8_MiB};
    std::vector<store::BlockRecord> blocks;
    for (const std::uint32_t index : {40, 41, 42, 200, 201, 202, 508, 509, 510, 511}) {
      blocks.push_back(
          {index, static_cast<std::uint32_t>(random()), day_ago - random() % (24h / 1ms)});
    }
    Demand(volume.Write(id, object.size, 0, {}));
    rows.push_back(store::PutObject(id, object));
    for (auto from = blocks.begin(); from != blocks.end();) {
      const std::uint32_t group = from->index / store::kBlocksPerRow;
      const auto to = std::find_if(from, blocks.end(), [&](const store::BlockRecord& block) {
        return block.index / store::kBlocksPerRow != group;
      });
      rows.push_back(store::PutBlocks(id, group, {std::exchange(from, to), to}));
    }
    if (rows.size() >= 4096) Demand(volume.WriteIndex(std::exchange(rows, {})));
  }
  Demand(volume.WriteIndex(rows));
}

}  // namespace
}  // namespace ebbcache::bench

int main(int argc, char** argv) try {
  using namespace ebbcache;
  if (argc != 4) {
    std::fputs("usage: big_index DIR ORIGIN OBJECTS\n", stderr);
    return 2;
  }
  const auto volume = LocalFileSystem()->Claim({argv[1], argv[2], 200_GiB});
  bench::Demand(volume);
  bench::AddObjects(**volume, std::stoull(argv[3]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "big_index: %s\n", error.what());
  return 1;
}
