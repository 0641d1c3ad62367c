// What a miss costs, from the prices. All of these include waiting unless they say "billed".
#pragma once

#include <cstdint>

#include "ebbcache/prices.h"
#include "ebbcache/units.h"

namespace ebbcache::policy {

Money WaitCost(const Prices& prices, double seconds);

// What the origin bills for `gets` requests that bring `bytes` in all.
Money BilledCost(const Prices& prices, std::uint64_t gets, std::uint64_t bytes);

// One more request, whatever it brings.
Money RequestCost(const Prices& prices);
// `bytes` more on a request that is sent anyway.
Money TransferCost(const Prices& prices, std::uint64_t bytes);

// Fetching a block again, as part of a read of `read_bytes` whose blocks share the request's price,
// or `share` of it where reads share requests too.
Money RefetchCost(const Prices& prices, std::uint64_t block_bytes, std::uint64_t read_bytes,
                  double share = 1);
// Reading a block from the disk tier instead of RAM.
Money DiskReadCost(const Prices& prices, std::uint64_t block_bytes);

// The most bytes that are cheaper to fetch than another request is.
std::uint64_t BytesWorthARequest(const Prices& prices);

}  // namespace ebbcache::policy
