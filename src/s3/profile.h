// AWS's environment variables, and its shared config and credentials files.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache::s3 {

inline constexpr std::size_t kMaxAwsFileBytes = 4_MiB;

// Gives a variable's value, or "" if it is not set.
using Environment = std::function<std::string(const char* name)>;
std::string ProcessEnvironment(const char* name);

struct Profile {
  std::string name;
  bool exists = false;
  std::map<std::string, std::string> settings{};

  // "" if it is not set.
  std::string Get(const std::string& setting) const;
};

// Reads both files afresh, the credentials file winning. An empty `name` means AWS_PROFILE, or else
// "default". Any other profile must exist.
Result<Profile> LoadProfile(const Environment& environment, std::string name = "");

}  // namespace ebbcache::s3
