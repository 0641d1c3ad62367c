#include "cache/index_journal.h"

#include <algorithm>
#include <utility>

#include "store/index_rows.h"

namespace ebbcache::cache {

std::uint64_t IndexJournal::RowOf(const Version& version, std::uint32_t block) {
  return version.Key(block - block % store::kBlocksPerRow);
}

void IndexJournal::NotePresence(const Version& version, std::uint32_t block) {
  presence_.insert(presence_.end(), RowOf(version, block));
}

void IndexJournal::NoteRead(const Version& version, std::uint32_t block) {
  const std::uint64_t row = RowOf(version, block);
  if (std::exchange(last_read_row_, row) == row) return;
  if (read_is_queued_.emplace(row, true).second) reads_.push_back(row);
}

void IndexJournal::Rebuild(std::uint64_t row, std::vector<IndexChange>& changes) {
  const std::uint32_t first = Version::BlockOf(row);
  std::vector<store::BlockRecord> records;
  if (Version* version = catalog_.FindVersion(Version::IdOf(row))) {
    for (const Block& block : version->blocks.In({first, first + store::kBlocksPerRow})) {
      if (block.disk != OnDisk::kYes) continue;
      records.push_back({block.index, block.checksum, block.last_read_ms});
    }
    if (!records.empty() && !std::exchange(version->recorded, true)) {
      changes.push_back(store::PutObject(
          version->id, {version->entry->name().Copy(), std::string(version->etag()),
                        version->size(), version->layout.sizes()}));
    }
  }
  changes.push_back(store::PutBlocks(Version::IdOf(row), first / store::kBlocksPerRow, records));
}

std::vector<IndexChange> IndexJournal::Take(Reads reads) {
  std::vector<IndexChange> changes = std::exchange(ready_, {});
  for (const std::uint64_t row : std::exchange(presence_, {})) Rebuild(row, changes);
  std::size_t rows = reads == Reads::kAll ? reads_.size() : 0;
  if (reads == Reads::kSome) rows = std::clamp<std::size_t>(reads_.size() / 64, 128, 4096);
  for (; rows > 0 && !reads_.empty(); reads_.pop_front()) {
    read_is_queued_.erase(reads_.front());
    last_read_row_ = 0;
    // Rows of versions that have gone cost nothing, or churn could outrun the trickle for ever.
    if (catalog_.FindVersion(Version::IdOf(reads_.front())) == nullptr) continue;
    Rebuild(reads_.front(), changes);
    --rows;
  }
  return changes;
}

void IndexJournal::Untake(std::vector<IndexChange> changes) {
  // Only the last change to a row matters, which keeps them bounded while the index is down.
  std::map<std::string, std::optional<std::string>> last;
  for (auto* batch : {&changes, &ready_}) {
    for (IndexChange& change : *batch) last[std::move(change.key)] = std::move(change.value);
  }
  ready_.clear();
  for (auto& [key, value] : last) ready_.push_back({key, std::move(value)});
}

}  // namespace ebbcache::cache
