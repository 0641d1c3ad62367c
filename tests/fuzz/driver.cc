// libFuzzer's entry points. The flag --seeds=FOLDER writes the seeds there before the run.
#include "fuzz/driver.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <span>

#include "base/text.h"
#include "base/unique_fd.h"
#include "base/whole_file.h"

namespace ebbcache::fuzz {
namespace {

const std::vector<Parser>& TheParsers() {
  static const std::vector<Parser> parsers = Parsers();
  return parsers;
}

void WriteSeeds(std::string_view folder) {
  char choice = 0;
  int number = 0;
  for (const Parser& parser : TheParsers()) {
    for (const std::string& seed : parser.seeds) {
      const bool accepted = parser.check(seed);
      if (!accepted) fmt::print(stderr, "this seed was refused: {}\n", Quoted(seed));
      EBB_CHECK(accepted);
      EBB_CHECK(WriteWholeFile(fmt::format("{}/seed-{}", folder, ++number), choice + seed));
    }
    ++choice;
  }
}

}  // namespace

unsigned TakeByte(std::string_view& input) {
  if (input.empty()) return 0;
  const auto byte = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  return byte;
}

std::string FileHolding(std::string_view contents) {
  static const UniqueFd file(memfd_create("input", MFD_CLOEXEC));
  EBB_CHECK(ftruncate(file.get(), 0) == 0 && lseek(file.get(), 0, SEEK_SET) == 0);
  EBB_CHECK(WriteFully(file.get(), contents));
  return fmt::format("/proc/self/fd/{}", file.get());
}

// NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer sets the signature.
extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
  constexpr std::string_view kFlag = "--seeds=";
  for (const std::string_view word : std::span(*words, *count)) {
    if (word.starts_with(kFlag)) WriteSeeds(word.substr(kFlag.size()));
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string_view input(reinterpret_cast<const char*>(data), size);
  const unsigned choice = TakeByte(input);
  if (choice >= TheParsers().size()) return -1;
  TheParsers()[choice].check(input);
  return 0;
}

}  // namespace ebbcache::fuzz
