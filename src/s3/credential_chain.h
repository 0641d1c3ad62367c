// Finds settings and credentials where AWS's tools find them.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ebbcache/origins.h"
#include "ebbcache/result.h"
#include "s3/credentials.h"
#include "s3/profile.h"

namespace ebbcache::s3 {

struct AwsSettings {
  std::string region;
  std::string ca_bundle;                         // Empty for the system's.
  std::unique_ptr<CredentialCache> credentials;  // Null if requests go unsigned.
};

// Fills in what `options` leaves open. The first source that is configured is the one used: if it
// fails, so does this. Blocks.
Result<AwsSettings> FindAwsSettings(const S3Options& options, const Environment& environment);

// AWS_ACCESS_KEY_ID and its companions. Half a key is an error.
Result<std::optional<Credentials>> KeyInEnvironment(const Environment& environment);

}  // namespace ebbcache::s3
