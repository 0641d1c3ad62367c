#include "sim/layouts.h"

#include <boost/unordered/unordered_flat_set.hpp>
#include <memory>

#include "base/check.h"
#include "sim/replay.h"

namespace ebbcache::sim {
namespace {

using KeySet = boost::unordered_flat_set<std::uint64_t>;

void AddFile(LayoutUse& use, std::uint64_t bytes) {
  ++use.gets;
  ++use.inodes;
  use.fetched_bytes += bytes;
  use.disk_bytes += InWholePages(bytes);
}

class KeptForever final : public Keeper {
 public:
  explicit KeptForever(std::uint64_t& disk_bytes) : disk_bytes_(&disk_bytes) {}

  bool Holds(const policy::Access& access) override { return blocks_.contains(access.key); }
  bool Read(const policy::Access& access) override {
    if (!blocks_.insert(access.key).second) return true;
    *disk_bytes_ += access.size;
    return false;
  }

 private:
  std::uint64_t* disk_bytes_;
  KeySet blocks_;
};

}  // namespace

Result<LayoutComparison> CompareLayouts(const trace::Trace& trace, const BlockSizes& blocks) {
  LayoutComparison use;
  const Conditions conditions{.blocks = blocks};
  Replay sparse({.kind = Candidate::Kind::kElastic}, conditions,
                std::make_unique<KeptForever>(use.sparse_files.disk_bytes));
  KeySet objects;
  KeySet ranges;
  EBB_TRY(trace.Read([&](std::span<const trace::Request> requests) {
    sparse.Feed(requests);
    for (const trace::Request& request : requests) {
      const std::uint64_t object = trace::CombineKeys(request.key, request.object_size);
      const std::uint64_t range =
          trace::CombineKeys(trace::CombineKeys(object, request.offset), request.size);
      if (objects.insert(object).second) AddFile(use.whole_objects, request.object_size);
      if (ranges.insert(range).second) AddFile(use.file_per_range, request.size);
    }
  }));
  const auto outcome = sparse.Finish();
  EBB_TRY(outcome);
  use.no_cache = {.gets = trace.summary().requests, .fetched_bytes = trace.summary().bytes};
  use.sparse_files.gets = outcome->gets;
  use.sparse_files.fetched_bytes = outcome->miss_bytes;
  use.sparse_files.inodes = objects.size();
  return use;
}

}  // namespace ebbcache::sim
