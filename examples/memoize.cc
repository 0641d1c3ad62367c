// Keeps rendered pages for as long as their memory is cheaper than rendering them again.
#include <ebbcache/elastic_cache.h>

#include <iostream>
#include <string>

using Pages = ebbcache::ElasticCache<std::string, std::string>;

int main() {
  auto pages = Pages::Create({.rent = {.usd_per_gib_hour = 0.0044}});
  if (!pages) {
    std::cerr << pages.error().message << '\n';
    return 1;
  }

  for (const std::string path : {"/", "/about", "/", "/"}) {
    const auto page = pages->GetOrLoad(path, [&] {
      const std::string html = "<h1>" + path + "</h1>";
      // Say that rendering takes 20 ms of a core that costs $0.04 an hour.
      return Pages::Loaded{html, {.size = html.size(), .miss_cost = {0.04 * 0.020 / 3600}}};
    });
    if (page) std::cout << **page << '\n';
  }

  const ebbcache::ElasticStats stats = pages->Stats();
  std::cout << stats.hits << " hits, " << stats.misses << " misses, $" << stats.bill().usd << '\n';
}
