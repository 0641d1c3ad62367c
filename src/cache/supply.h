// The fills that one reader is counting on.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "cache/fill.h"
#include "cache/locked.h"
#include "policy/fetch_plan.h"

namespace ebbcache::cache {

// What else to bring along when a read has to go to the origin.
struct Widening {
  std::vector<BlockSpan> blocks{};
  policy::Bridging bridging{};
  bool may_add_requests = false;  // If not, only what shares a GET with the read is fetched.
};

// Holding a fill keeps its buffer, so that its bytes do not depend on either tier taking them.
// `spans` are sorted, and do not overlap.
class Supply {
 public:
  Supply(Core& core, std::shared_ptr<Version> version, Purpose purpose)
      : core_(core), version_(std::move(version)), purpose_(purpose) {}

  // Whether any block of `spans` is nowhere but at the origin.
  bool Lacks(std::span<const BlockSpan> spans) const;
  // Joins the fills under way for `spans`, and starts GETs for what nobody has.
  void Fetch(Locked& lock, std::span<const BlockSpan> spans, const Widening& widening = {});
  // Joins the fills under way for `spans`, and starts loading what only the disk has.
  void Load(Locked& lock, std::span<const BlockSpan> spans);
  // Holds the fills of `other` that have any of `span`.
  void Share(const Supply& other, BlockSpan span);

  // The held fill that has `block`, or null.
  std::shared_ptr<Fill> Find(std::uint32_t block) const;
  // Lets go of the fills that end by `offset`, and of loads that failed.
  void DropBefore(std::uint64_t offset);
  void DropComplete();

  const std::vector<std::shared_ptr<Fill>>& fills() const { return fills_; }
  Version& version() const { return *version_; }
  Purpose purpose() const { return purpose_; }
  // Whether it has had to wait for the origin, or has used what was fetched on a guess.
  bool missed() const { return missed_; }
  bool used_a_guess() const { return used_a_guess_; }

  // Set while Core::NoteRead is still to come. It will touch the blocks, and must be the only one
  // to.
  bool before_the_read = false;

 private:
  // Reading ahead is not asking.
  std::span<const BlockSpan> Asked(std::span<const BlockSpan> spans) const {
    return purpose_.operation == Operation::kReadAhead ? spans.first(0) : spans;
  }
  void Join(Locked& lock, std::span<const BlockSpan> spans);
  void Hold(const std::shared_ptr<Fill>& fill);

  Core& core_;
  const std::shared_ptr<Version> version_;
  const Purpose purpose_;
  std::vector<std::shared_ptr<Fill>> fills_;
  bool missed_ = false;
  bool used_a_guess_ = false;
};

// The GETs that would bring `spans`, given what the cache has or is loading, and `also`.
std::vector<BlockSpan> PlanMissing(const Core& core, Version& version,
                                   std::span<const BlockSpan> spans,
                                   const policy::Bridging& bridging = {},
                                   std::span<const std::shared_ptr<Fill>> also = {});

}  // namespace ebbcache::cache
