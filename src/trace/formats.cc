#include "trace/formats.h"

#include <boost/endian/conversion.hpp>
#include <chrono>
#include <string>

#include "base/check.h"
#include "base/text.h"
#include "trace/cells.h"

namespace ebbcache::trace {
namespace {

// libCacheSim's: u32 seconds, u64 id, u32 size, and the next access, which is not trusted.
Result<void> ReadOracleGeneral(Input& input, Sink& sink) {
  constexpr std::size_t kRecordBytes = 24;
  std::uint64_t number = 1;
  const auto fail = [&](const char* cause) {
    return Error{ErrorCode::kInvalidArgument,
                 input.name() + ", record " + std::to_string(number) + ": " + cause};
  };
  while (!input.chunk().empty()) {
    for (auto rest = input.chunk(); !rest.empty(); rest.remove_prefix(kRecordBytes), ++number) {
      if (rest.size() < kRecordBytes) {
        return fail("the file is cut short, or is not oracleGeneral, whose records have 24 bytes");
      }
      const auto* record = reinterpret_cast<const unsigned char*>(rest.data());
      Request& request = sink.Begin();
      request.time = Instant(std::chrono::seconds(boost::endian::load_little_u32(record)));
      request.key = boost::endian::load_little_u64(record + 4);
      request.size = boost::endian::load_little_u32(record + 12);
      if (const char* problem = sink.Commit()) return fail(problem);
    }
    EBB_TRY(input.Advance());
  }
  return {};
}

}  // namespace

Result<Format> ParseFormat(std::string_view name) {
  const std::string simple = Simplified(name);
  if (simple == "auto") return Format::kAuto;
  if (simple == "csv" || simple == "tsv") return Format::kTable;
  if (simple == "oraclegeneral") return Format::kOracleGeneral;
  if (simple == "msr") return Format::kMsr;
  if (simple == "s3") return Format::kS3Log;
  return Error{ErrorCode::kInvalidArgument,
               "unknown format " + Quoted(name) + ": use csv, tsv, oracleGeneral, msr or s3"};
}

Result<void> ReadAnyFormat(Input& input, const ReadOptions& options, Sink& sink) {
  const bool automatic = options.format == Format::kAuto;
  const bool binary = input.chunk().substr(0, 24).find('\0') != std::string_view::npos;
  if (options.format == Format::kOracleGeneral ||
      (automatic && binary && Simplified(input.name()).find("oracle") != std::string::npos)) {
    return ReadOracleGeneral(input, sink);
  }
  if (binary) {
    return input.ErrorAt(1,
                         "this is not UTF-8 text: save UTF-16 as UTF-8, or give --format "
                         "oracleGeneral for such a binary trace");
  }
  input.SkipByteOrderMark();
  if (options.format == Format::kS3Log || (automatic && LooksLikeS3Log(input.chunk()))) {
    return ReadS3Log(input, sink);
  }
  return ReadTable(input, options, sink);
}

}  // namespace ebbcache::trace
