// Traces written to a scratch folder, and read back.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/check.h"
#include "base/whole_file.h"
#include "support/expect.h"
#include "trace/trace.h"

namespace ebbcache::testing {

class TraceFiles {
 public:
  std::string PathOf(std::string_view name) const { return folder_.path() / name; }

  // Returns the file's path.
  std::string Write(std::string_view name, std::string_view contents) const {
    EBB_CHECK(WriteWholeFile(PathOf(name), contents).ok());
    return PathOf(name);
  }

  Result<trace::Trace> Open(std::string_view contents, const trace::ReadOptions& options = {},
                            std::string_view name = "trace.csv") const {
    return trace::Trace::Open({Write(name, contents)}, options, {});
  }

 private:
  TempDir folder_;
};

inline std::vector<trace::Request> RequestsOf(const trace::Trace& trace) {
  std::vector<trace::Request> all;
  EXPECT_OK(trace.Read([&](auto batch) { all.insert(all.end(), batch.begin(), batch.end()); }));
  return all;
}

}  // namespace ebbcache::testing
