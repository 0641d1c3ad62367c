// Which page leaves when a tier is full.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "ebbcache/result.h"
#include "policy/access.h"
#include "policy/pages.h"

namespace ebbcache::policy {

// Orders the pages that have been added to it and not removed.
class Eviction {
 public:
  // `pages` must outlive the result. Fails, listing the choices, if `name` is unknown.
  static Result<std::unique_ptr<Eviction>> Create(std::string_view name, Pages& pages);
  virtual ~Eviction() = default;

  // Returns the size of the largest page that the policy admits.
  virtual std::uint64_t SetCapacity(std::uint64_t capacity) { return capacity; }
  // The victims that follow make room for `key`.
  virtual void Expect(std::uint64_t /*key*/) {}
  virtual void Add(Slot slot, const Access& access) = 0;
  virtual void Touch(Slot slot, const Access& access) = 0;
  virtual void Remove(Slot slot) = 0;
  // Removes a page. Requires: there is one.
  virtual Slot PopVictim() = 0;
  // Gives back the memory that it keeps for slots. Requires: there is no page.
  virtual void Release() {}
  virtual void Prefetch(Slot /*slot*/) const {}
};

}  // namespace ebbcache::policy
