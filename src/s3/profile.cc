#include "s3/profile.h"

#include <fmt/format.h>

#include <cstdlib>

#include "base/check.h"
#include "base/text.h"
#include "base/whole_file.h"
#include "s3/http.h"

namespace ebbcache::s3 {
namespace {

// "[profile a]" in the config file, and "[a]" in the credentials file.
bool IsSectionOf(std::string_view section, const std::string& profile, bool in_config) {
  if (!in_config || section == "default") return section == profile;
  if (TakeUntil(section, ' ') != "profile") return false;
  section = Trimmed(section);
  if (section.size() > 1 && (section.starts_with('"') || section.starts_with('\''))) {
    section = section.substr(1, section.size() - 2);
  }
  return section == profile;
}

// inih will not do: it cuts section names at 49 bytes and lines at 200, and tokens are longer.
Result<void> ReadProfileFile(const std::string& path, bool in_config, Profile& profile) {
  const Result<std::string> contents = ReadWholeFile(path, kMaxAwsFileBytes);
  if (!contents) {
    return contents.error().code == ErrorCode::kNotFound ? Result<void>() : contents.error();
  }
  std::string_view text = *contents;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  bool wanted = false;
  std::size_t setting_indent = std::string_view::npos;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view raw = TakeUntil(text, '\n');
    std::string_view line = Trimmed(raw);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[')) {
      line.remove_prefix(1);
      wanted = IsSectionOf(Trimmed(TakeUntil(line, ']')), profile.name, in_config);
      profile.exists |= wanted;
      setting_indent = std::string_view::npos;
      continue;
    }
    const std::size_t indent = raw.find_first_not_of(" \t");
    if (!wanted || indent > setting_indent) continue;  // Nested under the setting above.
    setting_indent = indent;
    const std::size_t equals = line.find_first_of("=:");
    if (equals == std::string_view::npos) {
      return Error{.message =
                       fmt::format("{}, line {}: expected NAME = VALUE", Quoted(path), number)};
    }
    profile.settings[Lowered(Trimmed(line.substr(0, equals)))] = Trimmed(line.substr(equals + 1));
  }
  return {};
}

}  // namespace

std::string ProcessEnvironment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string Profile::Get(const std::string& setting) const {
  const auto found = settings.find(setting);
  return found == settings.end() ? "" : found->second;
}

Result<Profile> LoadProfile(const Environment& environment, std::string name) {
  if (name.empty()) name = environment("AWS_PROFILE");
  if (name.empty()) name = environment("AWS_DEFAULT_PROFILE");
  Profile profile{.name = name.empty() ? "default" : name};
  const auto read = [&](const char* variable, const char* usual, bool in_config) -> Result<void> {
    std::string path = environment(variable);
    if (path.empty()) path = usual;
    if (path.starts_with("~/")) {
      if (environment("HOME").empty()) return {};
      path.replace(0, 1, environment("HOME"));
    }
    return ReadProfileFile(path, in_config, profile);
  };
  EBB_TRY(read("AWS_CONFIG_FILE", "~/.aws/config", true));
  EBB_TRY(read("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", false));
  if (!profile.exists && profile.name != "default") {
    return Error{.message = "the AWS profile " + Quoted(profile.name) + " does not exist"};
  }
  return profile;
}

}  // namespace ebbcache::s3
