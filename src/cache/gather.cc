#include "cache/gather.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "cache/core.h"
#include "policy/costs.h"

namespace ebbcache::cache {
namespace {

constexpr std::uint64_t kGroupBytes = 32_MiB;
constexpr std::size_t kGroupPieces = 512;

class ScatterSink final : public ByteSink {
 public:
  ScatterSink(std::uint64_t position, std::span<const Piece> pieces)
      : position_(position), pieces_(pieces) {}

  std::size_t Write(const Bytes& bytes) override {
    for (const Piece& piece : pieces_) {
      const std::uint64_t from = std::max(position_, piece.range.offset);
      const std::uint64_t to = std::min(position_ + bytes.size, piece.range.end());
      if (from >= to || piece.out == nullptr) continue;
      Bytes part = bytes;
      part.offset += from - position_;
      if (part.data != nullptr) part.data += from - position_;
      part.CopyTo(piece.out + (from - piece.range.offset), to - from);
    }
    position_ += bytes.size;
    return bytes.size;
  }

 private:
  std::uint64_t position_;
  std::span<const Piece> pieces_;
};

// Either pumps one reader into all of the pieces, or makes a reader for each in turn.
class Gathering : public std::enable_shared_from_this<Gathering> {
 public:
  Gathering(Core& core, std::vector<Piece> pieces, Callback<void> done)
      : core_(core.shared_from_this()), pieces_(std::move(pieces)), done_(std::move(done)) {}

  void From(Reader reader) {
    reader_.emplace(std::move(reader));
    next_ = pieces_.size();
    sink_.emplace(reader_->range().offset, pieces_);
    Step();
  }

  void From(std::shared_ptr<Version> version, Operation operation, BlockStream::Reach reach) {
    version_ = std::move(version);
    reach_ = reach;
    std::erase_if(pieces_, [](const Piece& piece) { return piece.range.length == 0; });
    std::ranges::sort(pieces_, {}, [](const Piece& piece) { return piece.range.offset; });
    purpose_.operation = operation;
    for (const Piece& piece : pieces_) purpose_.read_bytes += piece.range.length;
    Step();
  }

 private:
  void Step() {
    while (reader_ || next_ < pieces_.size()) {
      if (!reader_) OpenNext();
      const Result<Reader::Progress> progress = reader_->Pump(*sink_);
      if (!progress) return Finish(progress.error());
      if (*progress == Reader::Progress::kWaiting) {
        return reader_->OnReady(
            [self = shared_from_this()] { self->core_->executor->Post([self] { self->Step(); }); });
      }
      reader_.reset();
    }
    Finish({});
  }

  void Finish(Result<void> outcome) {
    reader_.reset();
    group_.reset();
    done_(std::move(outcome));
  }

  // Starts the loads and fetches for as many of the next pieces as there is room for.
  void PlanGroup(Locked& lock) {
    group_.emplace(*core_, version_, purpose_);
    const std::uint64_t room =
        std::min(kGroupBytes, core_->transit.Room(Fill::Source::kOrigin, false));
    std::vector<BlockSpan> spans;
    std::uint64_t bytes = 0;
    for (group_end_ = next_; group_end_ < pieces_.size() && spans.size() < kGroupPieces;
         ++group_end_) {
      const BlockSpan span = version_->layout.Covering(pieces_[group_end_].range);
      if (bytes + version_->layout.Bytes(span).length > room) break;
      bytes += version_->layout.Bytes(span).length;
      spans.push_back(span);
    }
    spans = policy::Merged(spans);
    group_->Load(lock, spans);
    if (reach_ == BlockStream::Reach::kCacheOnly) return;
    Widening widening{.bridging = BridgingByPrice(*core_)};
    widening.bridging.total_bytes = room - bytes;
    group_->Fetch(lock, spans, widening);
  }

  void OpenNext() {
    const Piece& piece = pieces_[next_];
    const auto stream =
        std::make_shared<BlockStream>(*core_, version_, piece.range, purpose_, reach_);
    {
      Locked lock(*core_);
      if (next_ >= group_end_) PlanGroup(lock);
      group_->DropBefore(piece.range.offset);
      stream->supply().Share(*group_, version_->layout.Covering(piece.range));
    }
    sink_.emplace(piece.range.offset, std::span(&piece, 1));
    const Selection all{.range = piece.range, .has_body = true};
    reader_.emplace(Reply{core_.get(), nullptr, all, version_, stream}.ToReader());
    ++next_;
  }

  const std::shared_ptr<Core> core_;
  std::vector<Piece> pieces_;
  Callback<void> done_;
  std::shared_ptr<Version> version_;
  Purpose purpose_;
  BlockStream::Reach reach_ = BlockStream::Reach::kAnywhere;
  std::size_t next_ = 0;
  std::size_t group_end_ = 0;
  std::optional<Supply> group_;
  std::optional<ScatterSink> sink_;
  std::optional<Reader> reader_;
};

}  // namespace

policy::Bridging BridgingByPrice(const Core& core) {
  // Bridged bytes wait in RAM, paying up to a request's worth of rent, so they cost twice.
  return {.gap_bytes =
              core.ram.enabled() ? policy::BytesWorthARequest(core.options.prices) / 2 : 0};
}

void Gather(Core& core, std::shared_ptr<Version> version, std::vector<Piece> pieces,
            Operation operation, BlockStream::Reach reach, Callback<void> done) {
  std::make_shared<Gathering>(core, std::move(pieces), std::move(done))
      ->From(std::move(version), operation, reach);
}

void Scatter(Core& core, Reader reader, std::vector<Piece> pieces, Callback<void> done) {
  std::make_shared<Gathering>(core, std::move(pieces), std::move(done))->From(std::move(reader));
}

}  // namespace ebbcache::cache
