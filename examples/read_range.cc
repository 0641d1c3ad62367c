// Prints part of an object. A second run finds it in the cache directory.
#include <ebbcache/object_cache.h>
#include <ebbcache/origins.h>

#include <filesystem>
#include <iostream>
#include <span>
#include <string>

namespace {

ebbcache::Result<void> PrintRange(char** args) {
  auto origin = std::filesystem::is_directory(args[0])
                    ? ebbcache::OpenDirectoryOrigin(args[0])
                    : ebbcache::OpenS3Origin({.endpoint = args[0]});
  if (!origin) return origin.error();
  auto cache = ebbcache::ObjectCache::Open(*origin, {.directory = args[1]});
  if (!cache) return cache.error();

  std::string text(std::stoull(args[5]), '\0');
  const auto size = (*cache)->Read({.bucket = args[2], .key = args[3]}, std::stoull(args[4]),
                                   std::as_writable_bytes(std::span(text)));
  if (!size) return size.error();
  std::cout << text.substr(0, *size);
  std::cerr << (*cache)->Stats().origin_bytes << " bytes came from the origin\n";
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 7) {
    std::cerr << "usage: read_range aws|URL|DIRECTORY CACHE_DIRECTORY BUCKET KEY OFFSET LENGTH\n";
    return 2;
  }
  const auto printed = PrintRange(argv + 1);
  if (!printed) std::cerr << printed.error().message << '\n';
  return printed ? 0 : 1;
}
