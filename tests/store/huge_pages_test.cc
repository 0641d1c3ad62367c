// A punch inside a huge page would zero bytes that sendfile has queued, and free nothing.
#include <sys/sendfile.h>
#include <sys/socket.h>

#include <array>

#include "store/memory_file.h"
#include "support/expect.h"
#include "support/fake_origin.h"

namespace ebbcache::testing {
namespace {

using store::MemoryFile;

struct HugePages : ::testing::Test {
  void SetUp() override {
    ASSERT_OK(file.Write(0, std::as_bytes(std::span(bytes))));
    for (const std::uint64_t offset : {0_MiB, 2_MiB, 4_MiB}) {
      if (!file.spliceable() || file.Fuse(offset) != MemoryFile::Fused::kYes) {
        GTEST_SKIP() << "the kernel made no huge page";
      }
    }
  }

  bool Holds(ByteRange range) const {
    std::string read(range.length, '\0');
    file.Read(range.offset, std::as_writable_bytes(std::span(read)));
    return read == bytes.substr(range.offset, range.length);
  }

  MemoryFile file = *MemoryFile::Create(8_MiB);
  const std::string bytes = PatternBytes(6_MiB);
};

TEST_F(HugePages, APunchFreesExactlyItsRangeAndKeepsTheRest) {
  EXPECT_FALSE(file.Splits({2_MiB, 2_MiB}));
  EXPECT_TRUE(file.Splits({2_MiB, 3_MiB}));
  file.Punch({1_MiB, 4_MiB});
  EXPECT_EQ(file.AllocatedBytes(), 2_MiB);
  EXPECT_TRUE(Holds({0, 1_MiB}));
  EXPECT_TRUE(Holds({5_MiB, 1_MiB}));
  EXPECT_FALSE(file.Splits({3_MiB, 2_MiB + 4_KiB}));
}

TEST_F(HugePages, BytesQueuedForASlowReaderSurviveAPunchAndReuse) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const UniqueFd near(ends[0]);
  const UniqueFd far(ends[1]);
  off_t offset = 1_MiB;
  ASSERT_EQ(sendfile(near.get(), file.fd(), &offset, 48_KiB), 48_KiB);

  file.Punch({1_MiB, 16_KiB});
  EXPECT_EQ(file.AllocatedBytes(), 6_MiB - 16_KiB);
  const std::string other = PatternBytes(16_KiB, 2);
  ASSERT_OK(file.Write(1_MiB, std::as_bytes(std::span(other))));
  std::string received(48_KiB, '\0');
  ASSERT_EQ(recv(far.get(), received.data(), received.size(), MSG_WAITALL), 48_KiB);
  EXPECT_TRUE(received == bytes.substr(1_MiB, 48_KiB));
}

}  // namespace
}  // namespace ebbcache::testing
