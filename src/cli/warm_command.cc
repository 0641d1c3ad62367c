#include <fmt/format.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <mutex>

#include "base/thread_pool.h"
#include "cli/commands.h"
#include "cli/running_cache.h"
#include "cli/simulate_input.h"
#include "s3/http.h"

namespace ebbcache::cli {
namespace {

struct WarmArgs {
  S3Prefix target;
  Endpoints endpoints;
  std::vector<std::string> columns;
  std::vector<std::string> ranges;  // As Range headers.
  std::uint64_t jobs = 0;
  bool dry_run = false;
  bool json = false;
};

// "FIRST-LAST", "FIRST-", "-LENGTH" or "FIRST+LENGTH", each number a size.
Result<Range> ParseSizeRange(std::string_view text) {
  const Error wrong{.message =
                        Quoted(text) + " is not FIRST-LAST, FIRST+LENGTH, FIRST- or -LENGTH"};
  const std::size_t mark = text.find_first_of("-+");
  if (mark == std::string_view::npos) return wrong;
  const Result<std::uint64_t> left = ParseSize(text.substr(0, mark));
  const Result<std::uint64_t> right = ParseSize(text.substr(mark + 1));
  if (text[mark] == '+') {
    if (left && right && *right > 0) return Range{.offset = *left, .length = *right};
  } else if (mark == 0) {
    if (right && *right > 0) return Range::Last(*right);
  } else if (left && mark + 1 == text.size()) {
    return Range{.offset = *left};
  } else if (left && right && *left <= *right) {
    return Range{.offset = *left, .length = *right - *left + 1};
  }
  return wrong;
}

Setter RangesOnto(std::vector<std::string>& headers) {
  return [&headers](std::string_view text) -> Result<void> {
    do {
      const Result<Range> range = ParseSizeRange(s3::Trimmed(s3::TakeUntil(text, ',')));
      EBB_TRY(range);
      headers.push_back(s3::FormatRange(*range));
    } while (!text.empty());
    return {};
  };
}

// An empty list, as from an unset shell variable, must not come to mean whole objects.
Setter ColumnsOnto(std::vector<std::string>& columns) {
  return [&columns](std::string_view text) -> Result<void> {
    EBB_TRY(ListOnto(columns)(text));
    if (columns.empty()) return Error{.message = "no column is named"};
    return {};
  };
}

// Adds up the cache's answers, and shows them as they come. Thread-safe.
class WarmTally {
 public:
  explicit WarmTally(std::size_t listed) : listed_(listed) {}

  // Whether so many have failed in a row that the rest would too, as with a misspelt column.
  bool hopeless() {
    const std::lock_guard lock(mutex_);
    return failures_in_a_row_ >= kMaxFailuresInARow;
  }

  void Add(const std::string& key, const Result<boost::json::object>& answer) {
    const std::lock_guard lock(mutex_);
    if (!answer) {
      failed_.push_back({key, answer.error().message});
      ++failures_in_a_row_;
    } else if (const auto* reason = answer->if_contains("skipped"); reason && reason->is_string()) {
      skipped_.push_back({key, std::string(reason->get_string())});
    } else {
      ++warmed_;
      if (failures_in_a_row_ < kMaxFailuresInARow) failures_in_a_row_ = 0;
      declared_bytes_ += CountIn(*answer, "declared_bytes");
      requests_ += CountIn(*answer, "requests");
      capacity_ = std::max(capacity_, CountIn(*answer, "capacity"));
      fetched_bytes_ += CountIn(*answer, "fetched_bytes");
      const auto* cost = answer->if_contains("cost");
      if (cost != nullptr && cost->is_double()) cost_ += Money{cost->get_double()};
    }
    if (progress_.Due()) ShowProgress();
  }

  // Requires: nothing more is added.
  Result<void> Report(const WarmArgs& args, Duration elapsed) {
    progress_.Erase();
    std::ranges::sort(skipped_);
    std::ranges::sort(failed_);
    args.json ? PrintJson(args) : PrintText(args, elapsed);
    if (declared_bytes_ > capacity_) {
      fmt::print(stderr, "ebbcache: one cache keeps at most {} of these {}\n",
                 FormatSize(capacity_), FormatSize(declared_bytes_));
    }
    if (!failed_.empty()) {
      const std::size_t untried = listed_ - answered();
      return Error{.message = fmt::format(
                       "{} of {} failed{}; {}: {}", failed_.size(), Counted(listed_, "object"),
                       untried == 0 ? "" : fmt::format(", and {} were not tried", untried),
                       Printable(failed_[0].key), Printable(failed_[0].reason))};
    }
    if (warmed_ == 0) return Error{.message = "every object was skipped"};
    return {};
  }

 private:
  static constexpr std::size_t kMaxFailuresInARow = 64;

  struct Note {
    std::string key;
    std::string reason;
    auto operator<=>(const Note&) const = default;
  };

  std::size_t answered() const { return warmed_ + skipped_.size() + failed_.size(); }

  void ShowProgress() {
    constexpr std::size_t kWidth = 30;
    progress_.Show(fmt::format("[{:-<{}}] {}/{} objects, {}",
                               std::string(kWidth * answered() / listed_, '#'), kWidth, answered(),
                               listed_, FormatSize(fetched_bytes_)));
  }

  void PrintText(const WarmArgs& args, Duration elapsed) const {
    constexpr std::size_t kMostShown = 10;
    for (const Note& note : std::span(skipped_).first(std::min(skipped_.size(), kMostShown))) {
      fmt::print("Skipped {}: {}\n", Printable(note.key), Printable(note.reason));
    }
    if (skipped_.size() > kMostShown) {
      fmt::print("Skipped {} more; --json lists them all\n", skipped_.size() - kMostShown);
    }
    if (warmed_ == 0) return;
    fmt::print("{} {} of {}: {} from the origin in {}, costing {}{}\n",
               args.dry_run ? "Would warm" : "Warmed", FormatSize(declared_bytes_),
               Counted(warmed_, "object"), FormatSize(fetched_bytes_), Counted(requests_, "GET"),
               FormatMoney(cost_), args.dry_run ? "" : " (" + FormatDuration(elapsed) + ")");
  }

  void PrintJson(const WarmArgs& args) const {
    const auto list = [](const std::vector<Note>& notes) {
      boost::json::array array;
      for (const Note& note : notes) array.push_back({{"key", note.key}, {"reason", note.reason}});
      return array;
    };
    fmt::print("{}\n",
               boost::json::serialize(boost::json::object{{"dry_run", args.dry_run},
                                                          {"objects", warmed_},
                                                          {"declared_bytes", declared_bytes_},
                                                          {"requests", requests_},
                                                          {"fetched_bytes", fetched_bytes_},
                                                          {"cost", cost_.usd},
                                                          {"skipped", list(skipped_)},
                                                          {"failed", list(failed_)}}));
  }

  const std::size_t listed_;
  std::mutex mutex_;
  ProgressLine progress_;
  std::uint64_t warmed_ = 0;
  std::uint64_t declared_bytes_ = 0;
  std::uint64_t requests_ = 0;
  std::uint64_t capacity_ = 0;
  std::uint64_t fetched_bytes_ = 0;
  Money cost_;
  std::vector<Note> skipped_;
  std::vector<Note> failed_;
  std::size_t failures_in_a_row_ = 0;
};

Result<void> WarmPrefix(const WarmArgs& args) {
  if (args.target.bucket.empty()) return Error{.message = "name a bucket: s3://BUCKET/PREFIX"};
  const auto began = std::chrono::steady_clock::now();
  const auto caches = args.endpoints.Connect();
  EBB_TRY(caches);
  const RunningCache& cache = caches->front();
  const auto objects = cache.List(args.target);
  EBB_TRY(objects);
  if (objects->empty()) {
    const bool glob = args.target.prefix.find('*') != std::string::npos;
    return Error{ErrorCode::kNotFound, "there is no object under " + Printable(args.target.Url()) +
                                           (glob ? " (it is a prefix, not a glob)" : "")};
  }

  const std::string order =
      boost::json::serialize(boost::json::object{{"columns", boost::json::value_from(args.columns)},
                                                 {"ranges", boost::json::value_from(args.ranges)},
                                                 {"dry_run", args.dry_run}});
  WarmTally tally(objects->size());
  ThreadPool senders(args.jobs);
  for (const Listing::Object& object : *objects) {
    // On the object's own path, so that a balancer sends it where it sends that object's reads.
    senders.Post([&, &key = object.key] {
      if (tally.hopeless()) return;
      tally.Add(key, cache.Ask("warm", {"POST", args.target.bucket, key}, order));
    });
  }
  senders.Stop();
  return tally.Report(args, std::chrono::steady_clock::now() - began);
}

}  // namespace

Command WarmCommand() {
  auto args = std::make_shared<WarmArgs>();
  Command command{
      .name = "warm",
      .summary = "Fill a running cache with columns, ranges or whole objects",
      .details =
          "With neither --columns nor --ranges, objects are fetched whole. Only what the cache "
          "lacks is fetched. With --columns, files that are not Parquet are skipped.\n"
          "Requests are signed with the key in the AWS variables or files.",
      .examples = {{"Two columns of a table",
                    "ebbcache warm s3://lake/events/ --columns ts,user_id"},
                   {"What a whole table would cost", "ebbcache warm s3://lake/events/ --dry-run"},
                   {"Both ends of each file",
                    "ebbcache warm s3://lake/logs/ --ranges 0+1MiB,-64KiB"}},
      .flags = {{.name = "PREFIX",
                 .help = "s3://BUCKET/PREFIX",
                 .set = Into(args->target, ParseS3Prefix)},
                {.name = "--columns",
                 .value = "A,B",
                 .help = "Parquet columns by dotted path; a group stands for all below it",
                 .set = ColumnsOnto(args->columns),
                 .repeatable = true},
                {.name = "--ranges",
                 .value = "A,B",
                 .help = "Bytes of each object: FIRST-LAST, FIRST+LENGTH, FIRST- or -LENGTH",
                 .set = RangesOnto(args->ranges),
                 .repeatable = true},
                {.name = "--dry-run",
                 .help = "Print the requests, bytes and cost, and fetch only footers",
                 .set = Into(args->dry_run)},
                {.name = "--jobs",
                 .value = "N",
                 .help = "How many objects to warm at once",
                 .set = Into(args->jobs, Between(1, 256)),
                 .fallback = "16"},
                {.name = "--json", .help = "Print JSON", .set = Into(args->json)}},
      .run = [args] { return WarmPrefix(*args); }};
  args->endpoints.AddFlags(command.flags, false);
  return command;
}

}  // namespace ebbcache::cli
