#include "cache/footer_reader.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "cache/core.h"
#include "cache/gather.h"

namespace ebbcache::cache {

void ReadFooter(Core& core, const std::shared_ptr<Version>& version, Operation operation,
                BlockStream::Reach reach, Callback<LocatedFooter> done,
                std::atomic<std::int64_t>* budget) {
  using Tail = std::function<void(std::span<const std::byte>)>;
  const auto read_tail = [&core, version, operation, reach, done](std::uint64_t length, Tail then) {
    const auto bytes = std::make_shared<std::vector<std::byte>>(length);
    const Piece piece{{version->size() - length, length}, bytes->data()};
    Gather(core, version, {piece}, operation, reach,
           [&core, bytes, done, then = std::move(then)](const Result<void>& read) {
             if (!read) return done(read.error());
             core.executor->Post([alive = core.shared_from_this(), bytes, then] { then(*bytes); });
           });
  };
  const std::uint64_t size = version->size();
  read_tail(std::min(size, parquet::kTrailerBytes),
            [=, alive = core.shared_from_this(), done = std::move(done)](auto trailer) {
              const Result<ByteRange> range = parquet::LocateFooter(trailer, size);
              if (!range) return done(range.error());
              std::shared_ptr<void> loan;
              if (budget != nullptr) {
                const auto length = static_cast<std::int64_t>(range->length);
                loan = {nullptr, [alive, budget, length](void*) { *budget += length; }};
                const std::int64_t left = *budget -= length;
                if (left < 0) return done(Error{ErrorCode::kOverloaded, "no room for a footer"});
              }
              read_tail(range->length, [=, loan = std::move(loan), range = *range](auto bytes) {
                Result<parquet::Footer> footer = parquet::ParseFooter(bytes, size);
                if (!footer) return done(footer.error());
                done(LocatedFooter{range, std::move(*footer)});
              });
            });
}

}  // namespace ebbcache::cache
