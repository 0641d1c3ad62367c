#include "cli/flags.h"

#include <fmt/format.h>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>

namespace ebbcache::cli {
namespace {

Result<Money> ParsePerThousand(std::string_view text) {
  const auto money = ParseMoney(text);
  EBB_TRY(money);
  return *money * 1e-3;
}

}  // namespace

Setter Into(bool& target) {
  return [&target](std::string_view text) -> Result<void> {
    const auto is = [text](std::string_view word) { return boost::iequals(word, text); };
    target = is("true") || is("yes") || is("on") || is("1");
    if (target || is("false") || is("no") || is("off") || is("0")) return {};
    return Error{ErrorCode::kInvalidArgument, Quoted(text) + " is not true or false"};
  };
}

Setter Onto(std::vector<std::string>& target) {
  return [&target](std::string_view text) { return Into(target.emplace_back())(text); };
}

Setter ListOnto(std::vector<std::string>& target) {
  return [&target](std::string_view text) -> Result<void> {
    std::vector<std::string> items;
    boost::split(items, text, [](char c) { return c == ','; });
    for (const std::string& item : items) {
      if (target.emplace_back(boost::trim_copy(item)).empty()) {
        return Error{ErrorCode::kInvalidArgument, Quoted(text) + " has an empty item"};
      }
    }
    return {};
  };
}

Result<Rent> ParseRent(std::string_view text) {
  const auto money = ParseMoney(text);
  EBB_TRY(money);
  return Rent{money->usd};
}

std::function<Result<std::uint64_t>(std::string_view)> Between(std::uint64_t least,
                                                               std::uint64_t most) {
  return [least, most](std::string_view text) -> Result<std::uint64_t> {
    std::uint64_t number = 0;
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
    if (error == std::errc() && rest == text.end() && number >= least && number <= most) {
      return number;
    }
    return Error{ErrorCode::kInvalidArgument,
                 fmt::format("{} is not a whole number from {} to {}", Quoted(text), least, most)};
  };
}

void AddPriceFlags(std::vector<Flag>& flags, Prices& prices) {
  const Prices usual;
  const auto add = [&flags](const char* name, const char* help, Setter set, std::string fallback) {
    flags.push_back({name, "USD", help, std::move(set), std::move(fallback)});
  };
  flags.push_back({.name = "--prices",
                   .value = "NAME",
                   .help = "Where the origin is, which sets the prices of requests and bytes",
                   .set = Into(prices, Prices::Named),
                   .fallback = "same-region",
                   .choices = {"same-region", "cross-region", "internet"}});
  add("--get-price", "The price of 1,000 GETs or HEADs, if not that of --prices",
      Into(prices.per_get, ParsePerThousand), "");
  add("--list-price", "The price of 1,000 listings or writes, if not that of --prices",
      Into(prices.per_list, ParsePerThousand), "");
  add("--transfer-price", "The price of a GiB from the origin, if not that of --prices",
      Into(prices.per_gib, ParseMoney), "");
  add("--ram-rent", "The price of a GiB-hour of RAM; 0 means no expiry",
      Into(prices.ram_rent, ParseRent), fmt::to_string(usual.ram_rent.usd_per_gib_hour));
  add("--disk-rent", "The price of a GiB-hour of disk; 0 means no expiry",
      Into(prices.disk_rent, ParseRent), fmt::to_string(usual.disk_rent.usd_per_gib_hour));
  add("--wait-price", "The price of an hour that readers spend waiting",
      Into(prices.per_hour_waited, ParseMoney), fmt::to_string(usual.per_hour_waited.usd));
}

}  // namespace ebbcache::cli
