#include "policy/costs.h"

#include <algorithm>

#include "base/text.h"
#include "policy/fetch_plan.h"

namespace ebbcache {

Result<Prices> Prices::Named(std::string_view name) {
  if (name == "same-region") return Prices{};
  if (name == "cross-region") return Prices{.per_gib = {0.02}};
  if (name == "internet") return Prices{.per_gib = {0.09}};
  return Error{ErrorCode::kInvalidArgument,
               "unknown prices " + Quoted(name) + ": use same-region, cross-region or internet"};
}

namespace policy {

Money WaitCost(const Prices& prices, double seconds) {
  return prices.per_hour_waited * (seconds / 3600);
}

Money BilledCost(const Prices& prices, std::uint64_t gets, std::uint64_t bytes) {
  return prices.per_get * static_cast<double>(gets) +
         prices.per_gib * (static_cast<double>(bytes) / 1_GiB);
}

Money RequestCost(const Prices& prices) {
  return prices.per_get + WaitCost(prices, Seconds(prices.origin_latency));
}

Money TransferCost(const Prices& prices, std::uint64_t bytes) {
  return BilledCost(prices, 0, bytes) +
         WaitCost(prices, static_cast<double>(bytes) / prices.origin_bytes_per_second);
}

Money RefetchCost(const Prices& prices, std::uint64_t block_bytes, std::uint64_t read_bytes,
                  double share) {
  const std::uint64_t shared = std::max({std::min(read_bytes, kPartBytes), block_bytes, 1UL});
  return RequestCost(prices) *
             (share * static_cast<double>(block_bytes) / static_cast<double>(shared)) +
         TransferCost(prices, block_bytes);
}

Money DiskReadCost(const Prices& prices, std::uint64_t block_bytes) {
  return WaitCost(prices, 100e-6 + static_cast<double>(block_bytes) / 1_GiB);
}

std::uint64_t BytesWorthARequest(const Prices& prices) {
  const Money request = RequestCost(prices);
  const Money part = TransferCost(prices, kPartBytes);
  if (request.usd == 0) return 0;
  return part <= request ? kPartBytes : static_cast<std::uint64_t>(request / part * kPartBytes);
}

}  // namespace policy
}  // namespace ebbcache
