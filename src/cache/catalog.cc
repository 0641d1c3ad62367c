#include "cache/catalog.h"

#include <chrono>
#include <utility>

#include "base/check.h"
#include "store/index_rows.h"

namespace ebbcache::cache {
namespace {

std::string FolderOf(NameView name) {
  return std::string(name.bucket) + "/" + std::string(name.key.substr(0, name.key.rfind('/') + 1));
}

}  // namespace

std::uint64_t NameView::Hash() const {
  const std::hash<std::string_view> hash;
  return hash(key) + 31 * hash(bucket) + (version_id.empty() ? 0 : 961 * hash(version_id));
}

Catalog::~Catalog() {
  for (Entry* entry : entries_) {  // Each of these points back at its entry.
    const std::shared_ptr<Version> version = std::move(entry->version);
    entry->activity.reset();
  }
}

Entry* Catalog::Find(NameView name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : *found;
}

Version* Catalog::FindVersion(FileId id) const {
  const auto found = versions_.find(id);
  return found == versions_.end() ? nullptr : *found;
}

const std::shared_ptr<Entry>& Catalog::Activate(NameView name, Instant now) {
  Entry* entry = Find(name);
  if (entry == nullptr || !entry->activity) {
    if (active_.size() >= kMaxActive) Sweep(4, Duration(1), now);
    rotation_.push_back(entry != nullptr ? entry->version->entry : std::make_shared<Entry>(name));
    entry = rotation_.back().get();
    entries_.insert(entry);
    entry->activity =
        std::make_unique<Activity>(options_.lease, TrustFor(options_.trust, name.Copy()));
    entry->activity->turn = std::prev(rotation_.end());
    const std::string prefix = FolderOf(name);
    std::shared_ptr<Folder>& folder = folders_[prefix];
    if (!folder) folder = std::make_shared<Folder>(Folder{.stats = {.prefix = prefix}});
    entry->activity->folder = folder;
    active_.emplace(entry->name(), rotation_.back());
  }
  entry->activity->used = now;
  return *entry->activity->turn;
}

Version& Catalog::AddVersion(const std::shared_ptr<Entry>& entry, std::string_view etag,
                             std::uint64_t size) {
  EBB_CHECK(!entry->version && last_id_ + 1 < store::kFileIdLimit);
  entry->version = std::make_shared<Version>(++last_id_, entry, etag,
                                             policy::BlockLayout(size, options_.blocks));
  versions_.insert(entry->version.get());
  return *entry->version;
}

void Catalog::Restore(const std::shared_ptr<Version>& version) {
  version->entry->version = version;
  EBB_CHECK(entries_.insert(version->entry.get()).second);
  versions_.insert(version.get());
}

void Catalog::Reserve(std::size_t count) {
  entries_.reserve(count);
  versions_.reserve(count);
}

void Catalog::Detach(Entry& entry) {
  const std::shared_ptr<Version> version = std::move(entry.version);  // It keeps the entry alive.
  if (entry.activity) {
    entry.activity->info.reset();
  } else {
    entries_.erase(&entry);
  }
}

void Catalog::Shrank(Version& version) {
  version.blocks.Tidy();
  if (version.empty() && version.current() && !version.entry->activity) {
    ForgetVersion(version.id);
    Detach(*version.entry);
  }
}

void Catalog::Deactivate(const std::shared_ptr<Entry>& entry) {
  active_.erase(entry->name());
  if (entry->activity->folder.use_count() == 2) folders_.erase(FolderOf(entry->name()));
  entry->activity.reset();
  if (entry->version) {
    Shrank(*entry->version);
  } else {
    entries_.erase(entry.get());
  }
}

void Catalog::Sweep(std::size_t count, Duration idle, Instant now) {
  for (count = std::min(count, rotation_.size()); count > 0; --count) {
    const std::shared_ptr<Entry>& entry = rotation_.front();
    const Activity& activity = *entry->activity;
    const bool crowded = active_.size() >= kMaxActive;
    const bool cached = entry->version && !entry->version->empty();
    // A name with no blocks is only a listing's hint or a failure, and goes first.
    const bool expendable = cached ? crowded && now - activity.used >= std::chrono::minutes(1)
                                   : now - activity.used >= idle;
    if (expendable && activity.asks.empty() && !activity.freshness.protects_readers(now)) {
      Deactivate(entry);
      rotation_.pop_front();
    } else {
      rotation_.splice(rotation_.end(), rotation_, rotation_.begin());
    }
  }
}

void Catalog::Age(Instant now) { Sweep(256, std::chrono::hours(24), now); }

void Catalog::ForEachVersion(const std::function<void(Version&)>& visit) const {
  for (Version* version : versions_) visit(*version);
}

std::vector<PrefixStats> Catalog::FolderStats() const {
  std::vector<PrefixStats> stats;
  for (const auto& [prefix, folder] : folders_) {
    const PrefixStats& one = folder->stats;
    if (one.reads + one.origin_gets + one.origin_heads > 0) stats.push_back(one);
  }
  return stats;
}

}  // namespace ebbcache::cache
