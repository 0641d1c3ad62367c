// What a listing, or a write that passed by, tells the cache.
#pragma once

#include "cache/freshness.h"
#include "cache/locked.h"

namespace ebbcache::cache {

void ApplyListing(Core& core, Locked& lock, const Listing& listing, Ticket sent);
void ApplyWrite(Core& core, Locked& lock, const ObjectName& name);

}  // namespace ebbcache::cache
