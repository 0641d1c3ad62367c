#include "cache/declare.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/byte_ranges.h"
#include "base/check.h"
#include "cache/await.h"
#include "cache/core.h"
#include "cache/footer_reader.h"
#include "cache/gather.h"
#include "cache/opening.h"
#include "cache/owned_request.h"
#include "policy/costs.h"

namespace ebbcache::cache {
namespace {

// What Parquet readers ask for first: Arrow 64 KiB, and DuckDB more of a large file.
std::uint64_t DeclaredTailBytes(std::uint64_t size) {
  return std::min(size, std::clamp(std::bit_ceil(size / 1000), 64_KiB, policy::kLikelyFooterBytes));
}

// The GETs that `blocks` need, added to `report`.
std::vector<BlockSpan> CountMissing(Core& core, Version& version, std::span<const BlockSpan> blocks,
                                    WarmReport& report) {
  const Locked lock(core);
  std::vector<BlockSpan> gets = PlanMissing(core, version, blocks, BridgingByPrice(core));
  report.requests += gets.size();
  for (const BlockSpan get : gets) report.fetched_bytes += version.layout.Bytes(get).length;
  return gets;
}

Result<void> Bring(Core& core, const std::shared_ptr<Version>& version,
                   std::span<const BlockSpan> blocks, Operation operation) {
  std::vector<Piece> pieces;
  for (const BlockSpan span : blocks) pieces.push_back({version->layout.Bytes(span)});
  return Await<void>(*core.executor, [&](Callback<void> done) {
    Gather(core, version, pieces, operation, BlockStream::Reach::kAnywhere, std::move(done));
  });
}

// The blocks of `spans` that pass `test`, which is given null for one that is not in the table.
template <typename Test>
std::vector<BlockSpan> BlocksWhere(Version& version, std::span<const BlockSpan> spans, Test test) {
  std::vector<BlockSpan> found;
  for (const BlockSpan span : spans) {
    for (std::uint32_t index = span.first; index < span.end; ++index) {
      if (test(version.blocks.Find(index))) AppendIndex(found, index);
    }
  }
  return found;
}

Result<void> AddColumns(Core& core, std::span<const std::string> names, Declared& declared) {
  Version& version = *declared.version;
  const std::uint64_t tail = DeclaredTailBytes(version.size());
  declared.ranges.push_back({version.size() - tail, tail});
  // One GET for the likely footer. What turns out not to be footer stays a guess.
  const BlockSpan needed = version.layout.Covering(declared.ranges.back());
  const BlockSpan likely = policy::WithLikelyFooter(version.layout, declared.ranges.back());
  if (WarmReport unused; !CountMissing(core, version, {&needed, 1}, unused).empty()) {
    EBB_TRY(Bring(core, declared.version,
                  CountMissing(core, version, {&likely, 1}, declared.footer),
                  Operation::kReadAhead));
  }
  const auto located = Await<LocatedFooter>(*core.executor, [&](Callback<LocatedFooter> done) {
    ReadFooter(core, declared.version, Operation::kDeclared, BlockStream::Reach::kAnywhere,
               std::move(done));
  });
  EBB_TRY(located);
  const auto columns = parquet::FindColumns(located->footer, names);
  EBB_TRY(columns);
  declared.ranges.push_back(located->range);
  for (const ByteRange range : parquet::ColumnRanges(located->footer, *columns)) {
    declared.ranges.push_back(range);
  }
  return {};
}

Result<Declared> Resolve(Core& core, const Declaration& declaration) {
  core.AwaitReady(kForever);
  ReadRequest request = RequestFor(declaration.name);
  request.head = true;
  const auto reply = Await<Reply>(*core.executor, [&](Callback<Reply> done) {
    Open(core, request, Goal::kVersion, std::move(done));
  });
  EBB_TRY(reply);
  if (!reply->version) {
    return Error{ErrorCode::kUnsupported,
                 HasStrongEtag(*reply->info)
                     ? "the object cannot be cached yet: it is still changing"
                     : "the object cannot be cached: the origin gives it no strong ETag"};
  }
  Declared declared{.info = reply->info, .version = reply->version};
  const std::uint64_t size = declared.version->size();
  for (const Range& range : declaration.ranges) {
    const std::optional<ByteRange> bytes = range.Within(size);
    if (!bytes) return RefusalOf({.refusal = ErrorCode::kInvalidRange}, *declared.info);
    declared.ranges.push_back(*bytes);
  }
  if (!declaration.columns.empty()) {
    EBB_TRY(AddColumns(core, declaration.columns, declared));
  } else if (declaration.ranges.empty()) {
    declared.ranges.push_back({0, size});
  }
  declared.ranges = MergedRanges(std::move(declared.ranges));
  for (const ByteRange range : declared.ranges) {
    declared.blocks.push_back(declared.version->layout.Covering(range));
  }
  declared.blocks = policy::Merged(declared.blocks);
  return declared;
}

// DuckDB reads across up to 16 KiB between columns. It also reads on to the next column that it
// holds, if that is no further than it has just read, nor than 1 MiB.
void AddGapsThatReadersCross(Declared& declared) {
  std::uint64_t run_start = declared.ranges.front().offset;
  for (std::size_t i = 1; i < declared.ranges.size(); ++i) {
    const std::uint64_t end = declared.ranges[i - 1].end();
    const ByteRange gap{end, declared.ranges[i].offset - end};
    if (gap.length <= std::clamp(end - run_start, 16_KiB, 1_MiB)) {
      declared.blocks.push_back(declared.version->layout.Covering(gap));
    }
    if (gap.length > 16_KiB) run_start = gap.end();
  }
  declared.blocks = policy::Merged(declared.blocks);
}

// Counts as a read of what is there, fetches the rest, and waits for the disk to have it.
Result<void> Complete(Core& core, const Declared& declared) {
  Version& version = *declared.version;
  std::vector<BlockSpan> missing;
  {
    Locked lock(core);
    const Purpose purpose{Operation::kDeclared, BytesIn(version, declared.blocks)};
    for (const BlockSpan span : declared.blocks) {
      for (Block& block : version.blocks.In(span)) block.offered = false;
      core.Touch(lock, version, span, purpose, lock.now());
    }
    missing = BlocksWhere(version, declared.blocks, [](const Block* block) {
      return block == nullptr || (!block->in_ram && block->disk != OnDisk::kYes);
    });
  }
  EBB_TRY(Bring(core, declared.version, missing, Operation::kDeclared));
  AwaitCall(*core.executor, [&](std::function<void()> done) { core.Flush(std::move(done)); });
  return {};
}

// Checks those of `blocks` that are on disk against their checksums. Returns the rest, and the bad.
std::vector<BlockSpan> Unverified(Core& core, Version& version, std::span<const BlockSpan> blocks) {
  const auto on_disk = [](const Block* block) {
    return block != nullptr && block->disk == OnDisk::kYes;
  };
  std::vector<BlockSpan> unverified;
  for (BlockSpan rest : blocks) {
    while (!rest.empty()) {
      const ByteRange bytes = version.layout.Bytes(rest);
      const BlockSpan step = version.layout.Covering({bytes.offset, std::min(bytes.length, 8_MiB)});
      rest.first = step.end;
      std::vector<std::shared_ptr<Fill>> loads;
      {
        Locked lock(core);
        for (const BlockSpan span : BlocksWhere(version, {&step, 1}, std::not_fn(on_disk))) {
          unverified.push_back(span);
        }
        for (const BlockSpan span : BlocksWhere(version, {&step, 1}, on_disk)) {
          core.disk_reader.Load(lock, version, span, {Operation::kDeclared, bytes.length}, loads);
        }
      }
      for (const auto& load : loads) {
        AwaitCall(*core.executor, [&](auto done) { load->arrival.WhenPast(0, std::move(done)); });
        if (!load->arrival.Past(0)) unverified.push_back(load->blocks);
      }
    }
  }
  return policy::Merged(unverified);
}

}  // namespace

Pin::~Pin() {
  Locked lock(core_);
  core_.disk.Unpin(lock, *declared_.version, declared_.blocks);
}

Result<WarmReport> Warm(Core& core, const Declaration& declaration, bool dry_run) {
  const std::uint64_t capacity = std::max(core.options.ram_bytes, core.options.disk_bytes);
  if (capacity == 0) return Error{.message = "the cache has neither RAM nor disk to keep it in"};
  Result<Declared> declared = Resolve(core, declaration);
  EBB_TRY(declared);
  if (!declaration.columns.empty()) AddGapsThatReadersCross(*declared);
  WarmReport report = declared->footer;
  report.capacity = capacity;
  for (const ByteRange range : declared->ranges) report.declared_bytes += range.length;
  CountMissing(core, *declared->version, declared->blocks, report);
  report.cost = policy::BilledCost(core.options.prices, report.requests, report.fetched_bytes);
  if (!dry_run) EBB_TRY(Complete(core, *declared));
  return report;
}

Result<std::shared_ptr<Pin>> Declare(Core& core, const Declaration& declaration) {
  Result<Declared> declared = Resolve(core, declaration);
  EBB_TRY(declared);
  Version& version = *declared->version;
  {
    Locked lock(core);
    if (!version.current()) return ObjectChanged();
    EBB_TRY(core.disk.Pin(lock, version, declared->blocks));
  }
  auto pin = std::make_shared<Pin>(core, std::move(*declared));

  // The file is handed to readers that check nothing, so every block is read back first.
  std::vector<BlockSpan> unverified = pin->declared().blocks;
  for (int failures = 0; failures < 3;) {
    EBB_TRY(Complete(core, pin->declared()));
    const std::uint64_t before = BytesIn(version, unverified);
    unverified = Unverified(core, version, unverified);
    if (unverified.empty()) {
      if (version.layout.count() == 0) EBB_TRY(core.disk.volume()->Write(version.id, 0, 0, {}));
      return pin;
    }
    failures += BytesIn(version, unverified) < before ? 0 : 1;
  }
  return Error{ErrorCode::kIo, "the cache's disk does not keep the declared blocks"};
}

}  // namespace ebbcache::cache

namespace ebbcache {

Lease::Lease(std::shared_ptr<cache::Pin> pin) : pin_(std::move(pin)) {}

const ObjectInfo& Lease::info() const { return *pin_->declared().info; }

const std::vector<ByteRange>& Lease::ranges() const { return pin_->declared().ranges; }

Result<void> Lease::Read(std::uint64_t offset, std::span<std::byte> out) const {
  if (out.empty()) return {};
  const auto range = std::ranges::upper_bound(ranges(), offset, {}, &ByteRange::end);
  if (range == ranges().end() || offset < range->offset || out.size() > range->end() - offset) {
    return Error{ErrorCode::kInvalidRange, "the range was not declared"};
  }
  cache::Core& core = pin_->core();
  const std::shared_ptr<cache::Version>& version = pin_->declared().version;
  {
    cache::Locked lock(core);
    core.NoteRead(lock, *version, {offset, out.size()}, Operation::kDeclared, lock.now());
    ++core.stats.hits;
  }
  return cache::Await<void>(*core.executor, [&](Callback<void> done) {
    cache::Gather(core, version, {{{offset, out.size()}, out.data()}}, Operation::kDeclared,
                  cache::BlockStream::Reach::kAnywhere, std::move(done));
  });
}

std::filesystem::path Lease::UncheckedPath() const {
  return pin_->core().disk.volume()->PathOf(pin_->declared().version->id);
}

}  // namespace ebbcache
