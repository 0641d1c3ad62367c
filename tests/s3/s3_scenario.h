// An S3 origin in front of a mock server.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "s3/reading.h"
#include "s3/s3_origin.h"
#include "support/expect.h"
#include "support/mock_s3.h"

namespace ebbcache::s3 {

using testing::Fails;
using testing::MockError;
using testing::MockReply;
using testing::MockRequest;
using Fault = MockReply::Fault;

// An environment of just these variables. The metadata service is off unless they say where it is.
inline Environment Variables(std::map<std::string, std::string> variables = {}) {
  if (!variables.contains("AWS_EC2_METADATA_SERVICE_ENDPOINT")) {
    variables["AWS_EC2_METADATA_DISABLED"] = "true";
  }
  return
      [variables](const char* name) { return variables.contains(name) ? variables.at(name) : ""; };
}

struct S3Scenario {
  explicit S3Scenario(testing::MockS3Options mock = {},
                      const std::function<void(S3Options&)>& adjust = {})
      : server(std::move(mock)) {
    S3Options options = server.ClientOptions();
    if (adjust) adjust(options);
    backend = *OpenS3Backend(options, Variables());
  }

  Origin& origin() const { return *backend.origin; }
  Upstream& upstream() const { return *backend.upstream; }

  // Of the object b/k.
  Result<std::string> Get(std::optional<Range> range = {}) const {
    return Fetch(origin(), {{"b", "k"}, range});
  }
  std::string Read(std::optional<Range> range = {}) const {
    return Fetched(origin(), {{"b", "k"}, range});
  }

  testing::MockS3 server;
  Backend backend;
};

}  // namespace ebbcache::s3
