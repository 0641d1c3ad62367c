// One reader for each format. Each reads its input to the end, and accounts to the sink for every
// row. Errors name the file, the line and the cause.
#pragma once

#include <string_view>

#include "ebbcache/result.h"
#include "trace/input.h"
#include "trace/read_options.h"
#include "trace/sink.h"

namespace ebbcache::trace {

// Reads the format that the options name, or else the one that the file's name or first lines show.
Result<void> ReadAnyFormat(Input& input, const ReadOptions& options, Sink& sink);

// CSV, TSV, recorded traces and MSR.
Result<void> ReadTable(Input& input, const ReadOptions& options, Sink& sink);

// Amazon S3 server access logs.
Result<void> ReadS3Log(Input& input, Sink& sink);
bool LooksLikeS3Log(std::string_view text);

}  // namespace ebbcache::trace
