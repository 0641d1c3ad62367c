#include "cache/listing.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "cache/core.h"

namespace ebbcache::cache {
namespace {

// The listing shows something other than what we hold, or nothing. Whoever reads next has opened
// the object as it is now.
void Contradict(Entry& entry, Ticket sent) {
  Freshness& freshness = entry.activity->freshness;
  if (!freshness.IsNews(sent)) return;
  freshness.Unconfirm(sent);
  freshness.ForgetReaders();
}

void ApplyListed(Core& core, Locked& lock, const std::shared_ptr<Entry>& entry,
                 const Listing::Object& object, Ticket sent) {
  Activity& activity = *entry->activity;
  const ObjectInfo listed{.size = object.size, .etag = object.etag};
  const bool same = entry->version && entry->version->Is(listed);
  if (same || activity.freshness.IsNews(sent)) activity.freshness.NoteOpen(lock.now());
  if (!same) activity.freshness.Doubt(core.TakeTicket(lock));
  if (!activity.freshness.IsNews(sent)) return;
  if (same && activity.info && activity.info->last_modified == object.last_modified) {
    activity.freshness.ConfirmByListing(sent);
  } else if (!same || activity.info) {
    Contradict(*entry, sent);
  }
  // The size lets the first GET be cut to blocks, and the ETag guards it. Cached blocks stay until
  // a GET or a HEAD has the last word.
  if (!same && IsCacheable(listed) && (!entry->version || entry->version->empty())) {
    core.Retire(lock, *entry);
    const bool quoted = object.etag.starts_with('"');
    activity.info.reset();
    core.catalog.AddVersion(entry, quoted ? object.etag : '"' + object.etag + '"', object.size);
  }
}

// Unconfirms the names in the page's interval that it does not show.
void ApplyAbsences(Core& core, const Listing& listing, Ticket sent) {
  std::vector<std::string_view> shown(listing.common_prefixes.begin(),
                                      listing.common_prefixes.end());
  for (const Listing::Object& object : listing.objects) shown.emplace_back(object.key);
  std::ranges::sort(shown);
  if (listing.truncated && shown.empty()) return;

  const Catalog::ActiveEntries& active = core.catalog.active();
  auto next = active.lower_bound({listing.bucket, std::max(listing.prefix, listing.after)});
  while (next != active.end()) {
    const auto& [name, entry] = *next++;
    if (name.bucket != listing.bucket || !name.key.starts_with(listing.prefix)) break;
    if (listing.truncated && name.key > shown.back()) break;
    if (name.key == listing.after || !name.version_id.empty()) continue;
    const std::size_t delimiter = listing.delimiter.empty()
                                      ? std::string_view::npos
                                      : name.key.find(listing.delimiter, listing.prefix.size());
    const bool rolled_up = delimiter != std::string_view::npos;
    const std::string_view row =
        rolled_up ? name.key.substr(0, delimiter + listing.delimiter.size()) : name.key;
    if (!std::ranges::binary_search(shown, row) && row != listing.after) {
      Contradict(*entry, sent);
    } else if (rolled_up) {  // No key in UTF-8 sorts after this, under that prefix.
      const std::string past = std::string(row) + '\xff';
      if (name.key < past) next = active.lower_bound({listing.bucket, past});
    }
  }
}

}  // namespace

void ApplyListing(Core& core, Locked& lock, const Listing& listing, Ticket sent) {
  if (!core.ready) return;
  ApplyAbsences(core, listing, sent);
  std::vector<std::shared_ptr<Entry>> entries;
  for (const Listing::Object& object : listing.objects) {
    entries.push_back(core.catalog.Activate({listing.bucket, object.key}, lock.now()));
    ApplyListed(core, lock, entries.back(), object, sent);
  }
  core.read_ahead.OnListing(listing, entries);
}

void ApplyWrite(Core& core, Locked& lock, const ObjectName& name) {
  const Ticket now = core.TakeTicket(lock);
  const Catalog::ActiveEntries& active = core.catalog.active();
  for (auto next = active.lower_bound({name.bucket, name.key});
       next != active.end() && next->first.bucket == name.bucket && next->first.key == name.key;
       ++next) {
    Contradict(*next->second, now);
  }
}

}  // namespace ebbcache::cache
