// zipf_trace REQUESTS OBJECTS BINARY CSV: writes one trace in both formats.
//
// Popularity is Zipf with exponent 1, sizes are uniform from 1 to 64 KiB, and 1,000 requests come
// each second.
#include <fmt/os.h>

#include <boost/endian/buffers.hpp>
#include <boost/random/discrete_distribution.hpp>
#include <cstdio>
#include <exception>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "trace/request.h"

namespace {

struct OracleGeneralRecord {
  boost::endian::little_uint32_buf_t time;
  boost::endian::little_uint64_buf_t id;
  boost::endian::little_uint32_buf_t size;
  boost::endian::little_int64_buf_t next_access;
};

void WriteTrace(std::uint64_t requests, std::uint32_t objects, const char* binary_path,
                const char* csv_path) {
  std::vector<double> weights(objects);
  for (std::uint32_t rank = 0; rank < objects; ++rank) weights[rank] = 1.0 / (rank + 1);
  const boost::random::discrete_distribution<std::uint32_t> draw(weights);
  std::mt19937_64 random(1);
  std::ofstream binary;
  binary.exceptions(std::ios::failbit | std::ios::badbit);
  binary.open(binary_path, std::ios::binary);
  auto csv = fmt::output_file(csv_path);
  csv.print("time,key,size\n");
  for (std::uint64_t i = 0; i < requests; ++i) {
    const std::uint64_t id = 1 + draw(random) * 1'000'003ULL % objects;  // Unrelated to rank.
    const std::uint64_t size = 1024 + ebbcache::trace::CombineKeys(id, 0) % (63 * 1024);
    OracleGeneralRecord record{};
    record.time = i / 1000;
    record.id = id;
    record.size = size;
    record.next_access = -1;
    binary.write(reinterpret_cast<const char*>(&record), sizeof(record));
    csv.print("{},{},{}\n", i / 1000, id, size);
  }
  binary.close();
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 5) throw std::invalid_argument("usage: zipf_trace REQUESTS OBJECTS BINARY CSV");
    WriteTrace(std::stoull(argv[1]), std::stoul(argv[2]), argv[3], argv[4]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
