// Percent-encoding by S3's rules, and query strings.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ebbcache::s3 {

enum class Slash { kKeep, kEncode };

// Appends `text` with all but A-Z a-z 0-9 - _ . ~ percent-encoded.
void AppendEncoded(std::string& out, std::string_view text, Slash slash);
std::string Encoded(std::string_view text, Slash slash);

// Appends `text` decoded. A '+' is a space, in paths too. False if an escape is malformed.
[[nodiscard]] bool AppendDecoded(std::string& out, std::string_view text);

struct Parameter {
  std::string name;
  std::string value{};

  bool operator==(const Parameter&) const = default;
};

// The value of the first parameter called `name`.
std::optional<std::string_view> FindParameter(std::span<const Parameter> parameters,
                                              std::string_view name);

// A decoded query string. Parsing again reuses its memory.
class Query {
 public:
  static constexpr std::size_t kMaxParameters = 256;

  // `raw` is what follows the '?'. False if it is malformed, or has too many parameters.
  [[nodiscard]] bool Parse(std::string_view raw);

  std::span<const Parameter> parameters() const { return {parameters_.data(), count_}; }
  std::optional<std::string_view> Find(std::string_view name) const {
    return FindParameter(parameters(), name);
  }

 private:
  std::vector<Parameter> parameters_;
  std::size_t count_ = 0;
};

// "a=1&b=", encoded, in the order given.
std::string EncodeQuery(std::span<const Parameter> parameters);

}  // namespace ebbcache::s3
