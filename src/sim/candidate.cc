#include "sim/candidate.h"

#include "policy/per_page.h"
#include "policy/tier.h"

namespace ebbcache::sim {

Result<Candidate> Candidate::Parse(std::string_view name, std::string_view eviction) {
  Candidate candidate{.name = std::string(name)};
  if (name == "none") return candidate;
  if (name == "opt") {
    candidate.kind = Kind::kOptimal;
    return candidate;
  }
  if (policy::Tier::Create({.eviction = candidate.name})) {
    candidate.kind = Kind::kFixed;
    candidate.eviction = name;
    return candidate;
  }
  const std::size_t plus = name.find('+');
  candidate.kind = Kind::kElastic;
  candidate.rental = name.substr(0, plus);
  candidate.eviction = plus == std::string_view::npos ? eviction : name.substr(plus + 1);
  const auto tier = policy::Tier::Create({.rental = candidate.rental,
                                          .eviction = candidate.eviction,
                                          .per_page = policy::PerPageTrainer().Fit(Rent{1})});
  if (tier) return candidate;
  Error error = tier.error();
  if (name.find_first_of("+:") == std::string_view::npos)
    error.message += "; or lru, gdsf, s3fifo, opt or none";
  return error;
}

Candidate Candidate::WithCapacity(std::uint64_t bytes) const {
  Candidate changed = *this;
  if (takes_capacity()) changed.capacity = bytes;
  return changed;
}

Candidate Candidate::WithRent(Rent price) const {
  Candidate changed = *this;
  changed.rent = price;
  return changed;
}

}  // namespace ebbcache::sim
