#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "cache/check.h"
#include "cli/commands.h"

namespace ebbcache::cli {
namespace {

Result<void> CheckAndReport(const std::filesystem::path& directory) {
  constexpr std::size_t kMostNamed = 20;
  const Result<cache::CheckReport> report = cache::CheckDirectory(*LocalFileSystem(), directory);
  EBB_TRY(report);
  fmt::print("objects: {}\nblocks: {} ({})\ndamaged blocks: {}\n", report->objects, report->blocks,
             FormatSize(report->bytes), report->bad_blocks);
  for (std::size_t i = 0; i < std::min(report->damaged.size(), kMostNamed); ++i) {
    fmt::print("  in {}\n", Quoted(report->damaged[i].bucket + "/" + report->damaged[i].key));
  }
  if (report->damaged.size() > kMostNamed) {
    fmt::print("  and in {} more objects\n", report->damaged.size() - kMostNamed);
  }
  fmt::print("files outside the index: {}\nbytes outside the index: {}\nstray index rows: {}\n",
             report->orphan_files, FormatSize(report->orphan_bytes), report->stray_rows);
  if (report->sound()) return {};
  return Error{ErrorCode::kCorrupt,
               "the cache is damaged. It is safe to serve: those blocks will be fetched again"};
}

}  // namespace

Command CheckCommand() {
  auto directory = std::make_shared<std::filesystem::path>();
  return {.name = "check",
          .summary = "Verify a stopped cache, changing nothing",
          .details =
              "Reads every cached block and compares it with its checksum. Exits with 1 if "
              "any is damaged. Bytes outside the index and stray rows are what a crash may "
              "leave, and the next start removes them.",
          .examples = {{"Verify the directory that serve named when it started",
                        "ebbcache check /var/cache/ebbcache"}},
          .flags = {{.name = "DIR", .help = "The cache's directory", .set = Into(*directory)}},
          .run = [directory] { return CheckAndReport(*directory); }};
}

}  // namespace ebbcache::cli
