// What is stored or typed: the index, models, key files, AWS profiles, settings and their values.
#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "fuzz/driver.h"
#include "policy/block_layout.h"
#include "policy/predictor.h"
#include "policy/training.h"
#include "policy/tree.h"
#include "s3/endpoint.h"
#include "s3/profile.h"
#include "server/client_keys.h"
#include "server/listener.h"
#include "server/toml_file.h"
#include "support/scenario.h"

namespace ebbcache::fuzz {
namespace {

using testing::Scenario;

constexpr std::uint64_t kObjectBytes = 20_KiB;

CacheOptions SmallCache() {
  CacheOptions options;
  options.blocks = {4_KiB, 4_KiB, 4_KiB};
  return options;
}

void PutObjects(Scenario& s) {
  s.origin->Put("a", std::string(kObjectBytes, 'a'));
  s.origin->Put("b", std::string(kObjectBytes, 'b'));
}

// What a cache leaves on its disk after it has read both objects.
const testing::FakeDisk& WarmDisk() {
  static const auto disk = [] {
    Scenario s(SmallCache());
    PutObjects(s);
    EBB_CHECK(s.Get({.key = "a"}) && s.Get({.key = "b"}));
    s.Stop();
    return s.disk;
  }();
  return *disk;
}

// A key and a value for each row, each after its length in one byte.
std::string IndexSeed() {
  std::string bytes;
  for (const auto& [key, value] : WarmDisk().index) {
    for (const std::string& field : {key, value}) bytes += static_cast<char>(field.size()) + field;
  }
  return bytes;
}

// Whatever its index says, a cache starts and serves the right bytes. Accepts if they were hits.
bool CheckIndex(std::string_view bytes) {
  const auto take_field = [&] {
    const std::size_t length = TakeByte(bytes);
    const std::string_view field = bytes.substr(0, length);
    bytes.remove_prefix(field.size());
    return std::string(field);
  };
  Scenario s(SmallCache());
  s.Stop();
  PutObjects(s);
  s.disk->files = WarmDisk().files;
  s.disk->index.clear();
  while (!bytes.empty()) {
    const std::string key = take_field();
    s.disk->index[key] = take_field();
  }
  s.Start();
  for (const char* key : {"a", "b"}) {
    const auto body = s.Get({.key = key});
    EBB_CHECK(body && *body == s.Truth(key));
  }
  return s.cache->Stats().origin_bytes == 0;
}

bool CheckModel(std::string_view saved) {
  const auto tree = policy::Tree::Parse(saved);
  if (!Accepted(tree)) return false;
  const auto again = policy::Tree::Parse(tree->Save());
  EBB_CHECK(again && again->Save() == tree->Save());
  EBB_CHECK(policy::DescribeModel(saved) && policy::ExportModel(saved));
  policy::Features features{};
  features.fill(saved.size() % policy::kLastCode);
  EBB_CHECK(policy::Predictor(*tree).Predict(features) < policy::kBinCount);
  return true;
}

std::string ModelSeed() {
  policy::Tree tree;
  tree.nodes[1] = {.feature = policy::kOperation, .code = 1};
  tree.nodes[3] = {.feature = policy::Feature{}, .code = 40};
  return tree.Save();
}

// Every key has an id, a secret and a right.
bool CheckKeys(std::string_view toml) {
  const auto keys = server::ParseClientKeys(toml);
  if (!Accepted(keys)) return false;
  for (const auto& [id, key] : *keys) {
    EBB_CHECK(!id.empty() && !key.secret.empty() && key.read.size() + key.write.size() > 0);
    EBB_CHECK(!key.unrestricted() || toml.find_first_of("*\\") != std::string_view::npos);
  }
  return true;
}

bool CheckSettings(std::string_view toml) {
  const auto tables = server::ParseToml(toml);
  EBB_CHECK(Accepted(tables) ? tables->at(0).name.empty()
                             : tables.error().message.starts_with("line "));
  return tables.ok();
}

// A file's settings, written out plainly, read the same.
bool CheckProfile(std::string_view text) {
  const auto load = [](std::string_view contents) {
    const std::string path = FileHolding(contents);
    return s3::LoadProfile(
        [&](std::string_view name) { return name == "AWS_CONFIG_FILE" ? path : ""; }, "dev");
  };
  const auto profile = load(text);
  if (!Accepted(profile)) return false;
  std::string plain = "[profile dev]\n";
  for (const auto& [name, value] : profile->settings) plain += fmt::format("{}={}\n", name, value);
  const auto again = load(plain);
  EBB_CHECK(again && again->settings == profile->settings);
  return true;
}

// What we print of an amount reads back as that amount, to the three digits that are printed.
bool CheckAmount(std::string_view text) {
  const auto near = [](double a, double b) { return std::abs(a - b) <= a / 100; };
  const auto size = ParseSize(text);
  if (Accepted(size)) EBB_CHECK(near(*size, *ParseSize(FormatSize(*size))));
  const auto duration = ParseDuration(text);
  if (Accepted(duration)) {
    EBB_CHECK(near(Seconds(*duration), Seconds(*ParseDuration(FormatDuration(*duration)))));
  }
  const auto money = ParseMoney(text);
  if (Accepted(money)) EBB_CHECK(money->usd >= 0 && ParseMoney(FormatMoney(*money)));
  return size || duration || money;
}

bool CheckFlagValue(std::string_view text) {
  const auto sizes = BlockSizes::Parse(text);
  if (Accepted(sizes)) {
    const policy::BlockLayout layout(1_GiB + 1, *sizes);
    EBB_CHECK(layout.Bytes(layout.count() - 1).end() == 1_GiB + 1);
  }
  const auto address = server::Address::Parse(text);
  if (Accepted(address)) {
    const auto again = server::Address::Parse(address->ToString());
    EBB_CHECK(again && again->host == address->host && again->port == address->port);
  }
  const auto rule = TrustRule::Parse(text);
  EBB_CHECK(!Accepted(rule) || rule->duration >= Duration::zero());
  const bool is_endpoint = Accepted(s3::Endpoint::Parse(std::string(text)));
  return sizes || address || rule || is_endpoint;
}

}  // namespace

std::vector<Parser> Parsers() {
  return {
      {CheckIndex, {IndexSeed()}},
      {CheckModel, {ModelSeed()}},
      {CheckKeys,
       {"[[key]]\nid = \"a\"\nsecret = 's'\nread = [\"lake/out/*\"]\n"
        "[[key]]\nid = \"b\"\nsecret = \"t\"\nread = \"*\"\nwrite = \"s3://lake\"\n"}},
      {CheckSettings,
       {"# note\nram = \"1GiB\"\nthreads = 2\n[serve]\nram_rent = 4e-3\nquiet = true\n"
        "trust = [\"*=forever\"]\n"}},
      {CheckProfile, {"[default]\na = 1\n; note\n[profile \"dev\"]\nRegion = x\ns3 =\n  b: 2\n"}},
      {CheckAmount, {"64MiB", "1.5 gb", "500ms", "2e2h", "$0.04"}},
      {CheckFlagValue,
       {"16KiB,256KiB,1MiB", "[::1]:9080", "lake/*.parquet=1h", "http://localhost:9000/base/"}}};
}

}  // namespace ebbcache::fuzz
