#include "cache/batch.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "cache/core.h"
#include "cache/gather.h"
#include "cache/opening.h"
#include "cache/owned_request.h"

namespace ebbcache::cache {
namespace {

Error PastTheEnd(const ObjectInfo& info) {
  return {ErrorCode::kInvalidRange,
          fmt::format("a range of the batch passes the object's end, at {}", info.size)};
}

void GatherBatch(Core& core, const std::shared_ptr<Version>& version, std::vector<Piece> pieces,
                 Callback<void> done) {
  {
    Locked lock(core);
    for (const Piece& piece : pieces) {
      const BlockSpan blocks = version->layout.Covering(piece.range);
      core.stats.hits += PlanMissing(core, *version, {&blocks, 1}).empty() ? 1 : 0;
      core.NoteRead(lock, *version, piece.range, policy::Classify(piece.range, version->size()),
                    lock.now());
    }
  }
  Gather(core, version, std::move(pieces), Operation::kRange, BlockStream::Reach::kAnywhere,
         std::move(done));
}

}  // namespace

void ReadBatch(Core& core, const ObjectName& name, std::span<const RangeBuffer> ranges,
               const Callback<void>& done) {
  std::vector<Piece> pieces;
  std::uint64_t from = UINT64_MAX;
  std::uint64_t to = 0;
  for (const RangeBuffer& range : ranges) {
    if (range.out.empty()) continue;
    pieces.push_back(
        {{std::min(range.offset, UINT64_MAX / 2), range.out.size()}, range.out.data()});
    from = std::min(from, pieces.back().range.offset);
    to = std::max(to, pieces.back().range.end());
  }
  if (pieces.empty()) return done({});

  const auto request_for = [range = Range{from, to - from}](const ObjectName& object) {
    ReadRequest request = RequestFor(object);
    request.range = range;
    return request;
  };
  Open(core, request_for(name), Goal::kVersion, [=, &core](const Result<Reply>& reply) {
    if (!reply) return done(reply.error());
    if (to > reply->info->size) return done(PastTheEnd(*reply->info));
    if (reply->version) return GatherBatch(core, reply->version, pieces, done);
    // Only a single GET is sure to be all of one version.
    Open(core, request_for(name), Goal::kRead, [=, &core](Result<Reply> whole) {
      if (!whole) return done(whole.error());
      if (to > whole->info->size) return done(PastTheEnd(*whole->info));
      Scatter(core, std::move(*whole).ToReader(), pieces, done);
    });
  });
}

}  // namespace ebbcache::cache
