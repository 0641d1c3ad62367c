#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/running_cache.h"

namespace ebbcache::cli {
namespace {

struct PurgeArgs {
  S3Prefix target;
  Endpoints endpoints;
};

Result<void> PurgeCaches(const PurgeArgs& args) {
  const auto caches = args.endpoints.Connect();
  EBB_TRY(caches);
  std::uint64_t objects = 0;
  std::uint64_t bytes = 0;
  const auto purge = [&](const RunningCache& cache) -> Result<void> {
    const auto targets = cache.Expand(args.target);
    EBB_TRY(targets);
    for (const auto& [bucket, prefix] : *targets) {
      const auto answer =
          cache.Ask("purge", {.method = "POST", .bucket = bucket, .query = {{"prefix", prefix}}});
      EBB_TRY(answer);
      objects += CountIn(*answer, "objects");
      bytes += CountIn(*answer, "bytes");
    }
    return {};
  };

  // One shard that is down must not keep the others from forgetting.
  std::vector<std::string> failures;
  for (const RunningCache& cache : *caches) {
    if (const Result<void> done = purge(cache); !done) failures.push_back(done.error().message);
  }
  if (failures.empty() && objects == 0 && args.target.prefix.find('*') != std::string::npos) {
    return Error{ErrorCode::kNotFound, "nothing is cached under " + Printable(args.target.Url()) +
                                           " (it is a prefix, not a glob)"};
  }
  if (failures.size() < caches->size()) {
    fmt::print("Purged {}, {}, under {}\n", Counted(objects, "object"), FormatSize(bytes),
               Printable(args.target.Url()));
  }
  if (failures.empty()) return {};
  return Error{.message = fmt::format("not purged: {}", fmt::join(failures, "; "))};
}

}  // namespace

Command PurgeCommand() {
  auto args = std::make_shared<PurgeArgs>();
  Command command{
      .name = "purge",
      .summary = "Make a running cache forget objects",
      .details =
          "The origin is not touched. The key in the AWS variables or files must be one that "
          "the cache lets write under PREFIX.",
      .examples = {{"Forget one table", "ebbcache purge s3://lake/events/"},
                   {"Forget a bucket on two shards",
                    "ebbcache purge s3://lake --endpoint http://a:9080 --endpoint http://b:9080"}},
      .flags = {{.name = "PREFIX",
                 .help = "s3://BUCKET/PREFIX, or s3:// for every bucket",
                 .set = Into(args->target, ParseS3Prefix)}},
      .run = [args] { return PurgeCaches(*args); }};
  args->endpoints.AddFlags(command.flags, true);
  return command;
}

}  // namespace ebbcache::cli
