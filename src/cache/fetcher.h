// Everything that is asked of the origin, and what is learned from its answers.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "cache/fill.h"
#include "cache/locked.h"

namespace ebbcache::cache {

using Answer = Result<std::shared_ptr<const ObjectInfo>>;

// A request to the origin, until its headers or its failure arrive.
struct Ask {
  using Waiter = std::function<void(Locked&, const Ask&, const Answer&)>;

  std::shared_ptr<Entry> entry;  // Null while the cache is not ready.
  Ticket sent;
  bool head = false;
  std::optional<Range> probe{};  // Set for a GET of an object whose size was unknown.
  std::vector<Waiter> waiters{};
  bool answered = false;
};

class Fetcher {
 public:
  // Ends an exchange early, when the cache closes.
  using Abort = std::function<void(Locked&)>;

  explicit Fetcher(Core& core) : core_(core) {}

  std::shared_ptr<Ask> Head(Locked& lock, const ObjectName& name);
  // Fetches `wanted` of an object that has no known version, and as much around it as rounds to
  // blocks. Null if that cannot be done without its size, or there is no room.
  std::shared_ptr<Ask> Probe(Locked& lock, const ObjectName& name, Range wanted);
  // Fetches `blocks` under If-Match. Those in `wanted` (sorted) are asked for, the rest a guess.
  // What is not in `expected` (sorted) is only a gap that the GET runs across.
  std::shared_ptr<Fill> Fetch(Locked& lock, Version& version, BlockSpan blocks, Purpose purpose,
                              std::span<const BlockSpan> wanted,
                              std::span<const BlockSpan> expected);

  // The steps of an exchange, in order. Learn and Notify go together, and do nothing the second
  // time.
  std::shared_ptr<Ask> Begin(Locked& lock, const ObjectName& name, bool head);
  void Send(Locked& lock, const Ask& ask, GetRequest request, std::shared_ptr<GetHandler> handler,
            Abort abort, std::function<void(std::shared_ptr<Transfer>)> started = {});
  // `asked_for` is the version that the request named, if any.
  Answer Learn(Locked& lock, Ask& ask, const Result<ObjectInfo>& outcome,
               const Version* asked_for = nullptr);
  static void Notify(Locked& lock, Ask& ask, const Answer& answer);
  void End(Locked& lock, const Ask& ask, std::uint64_t bytes);

  // Applies a failure that says something of the object.
  void LearnFailure(Locked& lock, Entry& entry, Ticket sent, const Error& error,
                    const Version* asked_for);
  void MarkWanted(Fill& fill, std::span<const BlockSpan> wanted);

  std::size_t in_flight() const { return aborts_.size(); }
  void AbortAll(Locked& lock);

 private:
  void LearnInfo(Locked& lock, const std::shared_ptr<Entry>& entry, Ticket sent,
                 const std::shared_ptr<const ObjectInfo>& info);
  void NoteChange(Locked& lock, Entry& entry);

  Core& core_;
  std::map<std::uint64_t, Abort> aborts_;  // By their asks' order.
};

}  // namespace ebbcache::cache
