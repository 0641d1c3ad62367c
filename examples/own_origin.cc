// Caches a store of your own in RAM, and reads two ranges of it as one batch.
#include <ebbcache/object_cache.h>
#include <ebbcache/origins.h>

#include <array>
#include <iostream>
#include <string>

namespace {

using namespace ebbcache;

// Every object is the alphabet, over and over.
class Alphabet final : public BlockingStore {
 public:
  // The ETag must change whenever the bytes do.
  Result<ObjectInfo> Stat(const ObjectName&) override {
    return ObjectInfo{.size = 1_GiB, .etag = "\"v1\""};
  }

  Result<void> Read(const ObjectName&, const ObjectInfo&, std::uint64_t offset,
                    std::span<std::byte> out) override {
    for (std::byte& byte : out) byte = static_cast<std::byte>('a' + offset++ % 26);
    return {};
  }
};

Result<void> ReadTwice() {
  const auto origin = MakeOrigin(std::make_shared<Alphabet>(), {.identity = "alphabet"});
  const auto cache = ObjectCache::Open(origin, {.disk_bytes = 0, .ram_bytes = 64_MiB});
  if (!cache) return cache.error();

  std::string text(6, '?');
  const auto bytes = std::as_writable_bytes(std::span(text));
  const std::array ranges{RangeBuffer{0, bytes.first(3)},
                          RangeBuffer{26 * 1_MiB - 3, bytes.last(3)}};
  for (int pass = 0; pass < 2; ++pass) {
    if (auto read = (*cache)->ReadBatch({"letters", "all"}, ranges); !read) return read;
    std::cout << text << " after " << (*cache)->Stats().origin_gets << " GETs\n";
  }
  return {};
}

}  // namespace

int main() {
  const auto read = ReadTwice();
  if (!read) std::cerr << read.error().message << '\n';
  return read ? 0 : 1;
}
