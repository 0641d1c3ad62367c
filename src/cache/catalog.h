// The names that the cache knows, and the version that it holds of each.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <forward_list>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cache/block_table.h"
#include "cache/freshness.h"
#include "cache/packed_text.h"
#include "cache/reply.h"
#include "ebbcache/file_system.h"
#include "ebbcache/stats.h"
#include "policy/fetch_plan.h"
#include "store/pages.h"

namespace ebbcache::cache {

struct Ask;
struct Entry;
struct Fill;
struct Scan;

struct NameView {
  std::string_view bucket;
  std::string_view key;
  std::string_view version_id{};

  static NameView Of(const ObjectName& name) { return {name.bucket, name.key, name.version_id}; }
  ObjectName Copy() const {
    return {std::string(bucket), std::string(key), std::string(version_id)};
  }
  auto operator<=>(const NameView&) const = default;
  std::uint64_t Hash() const;
};

// One version of an object: the same bytes for ever. Its id names its sparse file.
//
// Every cached object has one, and an Entry, so both are kept small.
struct Version : std::enable_shared_from_this<Version> {
  static constexpr std::uint64_t kNoRegion = UINT64_MAX;

  Version(FileId number, std::shared_ptr<Entry> of, std::string_view tag, policy::BlockLayout cut)
      : id(number), entry(std::move(of)), packed_etag({tag}), layout(cut) {}

  const FileId id;
  const std::shared_ptr<Entry> entry;
  const PackedText<1> packed_etag;
  [[no_unique_address]] const policy::BlockLayout layout;

  bool recorded = false;  // The index has its object row.
  std::uint32_t ram_blocks = 0;
  [[no_unique_address]] BlockTable blocks;
  std::uint32_t disk_blocks = 0;
  std::uint64_t ram_region = kNoRegion;            // Where it starts in the RAM tier's file.
  std::uint64_t disk_allocated = 0;                // Only the disk's writer uses it.
  std::forward_list<std::shared_ptr<Fill>> fills;  // Those loading or waiting to be stored.

  std::string_view etag() const { return packed_etag[0]; }
  std::uint64_t size() const { return layout.object_size(); }
  // False once it has been replaced or purged. It can still be read, but gains no blocks.
  inline bool current() const;
  // Whether `info` describes these bytes.
  bool Is(const ObjectInfo& info) const {
    return info.size == size() && SameEtag(info.etag, etag());
  }
  bool empty() const { return ram_blocks == 0 && disk_blocks == 0 && fills.empty(); }

  // What a block takes in either tier.
  std::uint64_t Charge(std::uint32_t block) const {
    return store::WholePages(layout.Bytes(block).length);
  }
  // A block's name in the policies.
  std::uint64_t Key(std::uint32_t block) const { return id << 24U | block; }
  static FileId IdOf(std::uint64_t key) { return key >> 24U; }
  static std::uint32_t BlockOf(std::uint64_t key) { return key & 0xffffffU; }
};

// What `spans`, which do not overlap, take in either tier.
inline std::uint64_t BytesIn(const Version& version, std::span<const BlockSpan> spans) {
  std::uint64_t bytes = 0;
  for (const BlockSpan span : spans) bytes += store::WholePages(version.layout.Bytes(span).length);
  return bytes;
}

// The objects that share a prefix up to the last "/".
struct Folder {
  PrefixStats stats;
  std::weak_ptr<Scan> scan;  // For those that no listing has shown.
};

// What is known of a name that has been used since the cache opened. None of it is stored.
struct Activity {
  Activity(Duration lease, Duration trust) : freshness(lease, trust) {}

  Freshness freshness;
  std::shared_ptr<const ObjectInfo> info;  // If there is a version too, it describes that.
  std::vector<std::shared_ptr<Ask>> asks;  // Sent to the origin, and not yet answered.
  std::shared_ptr<Folder> folder;
  Instant used{};
  std::list<std::shared_ptr<Entry>>::iterator turn;  // Its entry, in the catalog's rotation.

  // Read-ahead's.
  std::shared_ptr<Scan> scan;
  std::uint32_t place_in_scan = 0;
  policy::RequestSharing sharing;
};

struct Entry {
  explicit Entry(NameView of) : packed_name({of.bucket, of.key, of.version_id}) {}

  NameView name() const { return {packed_name[0], packed_name[1], packed_name[2]}; }

  const PackedText<3> packed_name;
  std::shared_ptr<Version> version;
  std::unique_ptr<Activity> activity;
};

bool Version::current() const { return entry->version.get() == this; }

// Invariants: an entry has a version, activity, or both, and either keeps it alive. A version can
// be found by its id until it is neither current nor pinned.
class Catalog {
 public:
  using ActiveEntries = std::map<NameView, std::shared_ptr<Entry>>;

  // Past this many active names, the longest idle lose their activity.
  static constexpr std::size_t kMaxActive = 200'000;

  explicit Catalog(const CacheOptions& options) : options_(options) {}
  Catalog(const Catalog&) = delete;
  Catalog& operator=(const Catalog&) = delete;
  ~Catalog();

  Entry* Find(NameView name) const;
  Version* FindVersion(FileId id) const;

  // The entry for `name`, with activity, made if need be.
  const std::shared_ptr<Entry>& Activate(NameView name, Instant now);
  // In name order.
  const ActiveEntries& active() const { return active_; }

  // Gives `entry` a new version with no blocks. Requires: it has none.
  Version& AddVersion(const std::shared_ptr<Entry>& entry, std::string_view etag,
                      std::uint64_t size);
  // Adds a version from the index, with an entry of its own. Requires: its name is not known.
  void Restore(const std::shared_ptr<Version>& version);
  // Makes room for this many versions and their names.
  void Reserve(std::size_t count);
  // No new version gets this id or a lower one.
  void ReserveId(FileId id) { last_id_ = std::max(last_id_, id); }

  // Takes the version from `entry`, and forgets the entry if that was all it had.
  void Detach(Entry& entry);
  void ForgetVersion(FileId id) { versions_.erase(id); }
  // Call when a version has lost blocks: it tidies them, and forgets an inactive name with none.
  void Shrank(Version& version);

  // Looks at a bounded number of active names, and drops the activity of the idle.
  void Age(Instant now);

  void ForEachVersion(const std::function<void(Version&)>& visit) const;
  std::vector<PrefixStats> FolderStats() const;

 private:
  struct ByName {
    using is_transparent = void;
    static NameView View(NameView name) { return name; }
    static NameView View(const Entry* entry) { return entry->name(); }
    std::size_t operator()(const auto& name) const { return View(name).Hash(); }
    bool operator()(const auto& a, const auto& b) const { return View(a) == View(b); }
  };

  struct ById {
    using is_transparent = void;
    static FileId IdOf(FileId id) { return id; }
    static FileId IdOf(const Version* version) { return version->id; }
    std::size_t operator()(const auto& id) const { return IdOf(id); }
    bool operator()(const auto& a, const auto& b) const { return IdOf(a) == IdOf(b); }
  };

  void Deactivate(const std::shared_ptr<Entry>& entry);
  // Looks at the next `count` active names, and drops the activity of those idle for `idle`.
  void Sweep(std::size_t count, Duration idle, Instant now);

  const CacheOptions& options_;
  boost::unordered_flat_set<Entry*, ByName, ByName> entries_;
  boost::unordered_flat_set<Version*, ById, ById> versions_;
  ActiveEntries active_;
  std::list<std::shared_ptr<Entry>> rotation_;  // The active entries, next to be looked at first.
  std::map<std::string, std::shared_ptr<Folder>, std::less<>> folders_;
  FileId last_id_ = 0;
};

}  // namespace ebbcache::cache
