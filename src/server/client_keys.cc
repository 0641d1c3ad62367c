#include "server/client_keys.h"

#include <algorithm>
#include <cctype>

#include "base/check.h"
#include "base/text.h"
#include "base/whole_file.h"
#include "s3/http.h"
#include "server/toml_file.h"

namespace ebbcache::server {
namespace {

bool CoversAll(const std::vector<Scope>& scopes) {
  return std::ranges::any_of(scopes, [](const Scope& scope) { return scope.bucket.empty(); });
}

// S3 takes ".." literally, but a gateway over a file system, or a proxy, may resolve it.
bool Climbs(std::string_view key) {
  const auto ends_segment = [key](std::size_t i) {
    return i >= key.size() || key[i] == '/' || key[i] == '\\';
  };
  for (auto i = key.find(".."); i != std::string_view::npos; i = key.find("..", i + 1)) {
    if ((i == 0 || ends_segment(i - 1)) && ends_segment(i + 2)) return true;
  }
  return false;
}

Result<void> AddKey(const TomlTable& table, ClientKeys& keys) {
  std::string id;
  ClientKey key;
  for (const TomlSetting& setting : table.settings) {
    if (setting.name == "id" || setting.name == "secret") {
      if (setting.values.size() != 1 || !setting.quoted) {
        return AtLine(setting.line, setting.name + " must be text in quotes");
      }
      (setting.name == "id" ? id : key.secret) = setting.values[0];
    } else if (setting.name == "read" || setting.name == "write") {
      for (const std::string& value : setting.values) {
        const auto scope = Scope::Parse(value);
        if (!scope) return AtLine(setting.line, scope.error().message);
        (setting.name == "read" ? key.read : key.write).push_back(*scope);
      }
    } else {
      return AtLine(setting.line, "a key has only id, secret, read and write");
    }
  }
  if (id.empty() || key.secret.empty()) return AtLine(table.line, "a key needs an id and a secret");
  if (id.find_first_of("/, ") != std::string::npos) {
    return AtLine(table.line, "an id cannot hold a slash, a comma or a space");
  }
  if (key.read.empty() && key.write.empty()) {
    return AtLine(table.line, R"(a key needs read or write, such as read = ["bucket/prefix/"])");
  }
  if (!keys.emplace(id, std::move(key)).second) {
    return AtLine(table.line, "the id " + Quoted(id) + " is used twice");
  }
  return {};
}

}  // namespace

bool IsBucketName(std::string_view name) {
  const auto fits = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_' || c == ':';
  };
  return !name.empty() && name.size() <= 255 && name[0] != '.' && std::ranges::all_of(name, fits);
}

Result<Scope> Scope::Parse(std::string_view text) {
  std::string_view rest = text;
  if (rest.starts_with("s3://")) rest.remove_prefix(5);
  if (rest == "*") return Scope{};
  const std::string_view bucket = s3::TakeUntil(rest, '/');
  if (rest.ends_with('*')) rest.remove_suffix(1);
  if (!IsBucketName(bucket) || rest.find('*') != std::string_view::npos) {
    return Error{ErrorCode::kInvalidArgument,
                 Quoted(text) + R"( is not "*", "BUCKET" or "BUCKET/PREFIX")"};
  }
  return Scope{std::string(bucket), std::string(rest)};
}

bool ClientKey::Allows(Access access, std::string_view bucket, std::string_view key) const {
  return std::ranges::any_of(access == Access::kRead ? read : write, [&](const Scope& scope) {
    // MinIO keeps its administration under this name, and would take the origin's key for it.
    if (scope.bucket.empty()) return bucket != "minio" || unrestricted();
    return scope.bucket == bucket && key.starts_with(scope.prefix) && !Climbs(key);
  });
}

bool ClientKey::Knows(std::string_view bucket) const {
  const auto within = [bucket](const Scope& s) { return s.bucket.empty() || s.bucket == bucket; };
  return std::ranges::any_of(read, within) || std::ranges::any_of(write, within);
}

bool ClientKey::unrestricted() const { return CoversAll(read) && CoversAll(write); }

Result<ClientKeys> ParseClientKeys(std::string_view toml) {
  const auto tables = ParseToml(toml);
  EBB_TRY(tables);
  ClientKeys keys;
  for (const TomlTable& table : *tables) {
    if (table.name == "key") {
      EBB_TRY(AddKey(table, keys));
    } else if (!table.name.empty() || !table.settings.empty()) {
      return AtLine(table.name.empty() ? table.settings[0].line : table.line,
                    "each key must begin with the line [[key]]");
    }
  }
  return keys;
}

Result<ClientKeys> ReadClientKeys(const std::filesystem::path& path) {
  const auto text = ReadWholeFile(path, kMaxSettingsBytes);
  EBB_TRY(text);
  auto keys = ParseClientKeys(*text);
  if (!keys) return keys.error().In(Quoted(path.string()));
  return keys;
}

}  // namespace ebbcache::server
