#include <sys/sendfile.h>
#include <sys/socket.h>

#include <array>

#include "store/buffer_pool.h"
#include "store/index_rows.h"
#include "store/memory_file.h"
#include "store/pages.h"
#include "support/expect.h"
#include "support/fake_origin.h"

namespace ebbcache::testing {
namespace {

std::span<const std::byte> BytesOf(std::string_view text) { return std::as_bytes(std::span(text)); }

TEST(Checksum, IsCrc32c) { EXPECT_EQ(store::Checksum(BytesOf("123456789")), 0xe3069283U); }

TEST(MemoryFile, PunchingGivesTheMemoryBack) {
  store::MemoryFile file = *store::MemoryFile::Create(8_MiB);
  const std::uint64_t region = file.Reserve(1000_GiB);
  ASSERT_OK(file.Write(region + 500_GiB, BytesOf(PatternBytes(8_MiB))));
  EXPECT_EQ(file.AllocatedBytes(), 8_MiB);
  file.Punch({region + 500_GiB, 6_MiB});
  EXPECT_EQ(file.AllocatedBytes(), 2_MiB);
}

TEST(MemoryFile, BytesQueuedForASlowReaderSurviveAPunchAndReuse) {
  store::MemoryFile file = *store::MemoryFile::Create(8_MiB);
  if (!file.spliceable()) GTEST_SKIP() << "this kernel uses huge pages, so hits are copied";
  const std::string sent = PatternBytes(50'000);
  ASSERT_OK(file.Write(0, BytesOf(sent)));
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const UniqueFd near(ends[0]);
  const UniqueFd far(ends[1]);
  off_t offset = 0;
  ASSERT_EQ(sendfile(near.get(), file.fd(), &offset, sent.size()), 50'000);

  file.Punch({0, sent.size()});
  ASSERT_OK(file.Write(0, BytesOf(PatternBytes(50'000, 2))));
  std::string received(sent.size(), '\0');
  ASSERT_EQ(recv(far.get(), received.data(), received.size(), MSG_WAITALL), 50'000);
  EXPECT_TRUE(received == sent);
}

TEST(BufferPool, ReusedBufferIsPaddedWithZerosAndNotAnotherObjectsBytes) {
  const auto pool = std::make_shared<store::BufferPool>();
  std::ranges::fill(std::span(pool->Lend(8192).get(), 8192), std::byte{7});
  const store::BufferPool::Buffer buffer = pool->Lend(5000);
  EXPECT_EQ(std::ranges::count(std::span(buffer.get() + 5000, 3192), std::byte{0}), 3192);
  EXPECT_EQ(pool->lent_bytes(), 8192U);
}

// Directories that users have stored must stay readable, so these bytes may never change.
TEST(IndexRows, Format1IsFixed) {
  using namespace std::string_literals;
  const IndexChange object = store::PutObject(0x0102, {{"b", "k", ""}, "e", 0x30000, {}});
  EXPECT_EQ(object.key, "\0\0\0\1\2\0\0\0"s);
  EXPECT_EQ(*object.value,
            "\0\0\0\0\0\3\0\0\0\0\x40\0\0\4\0\0\0\x10\0\0\0\0\0\1b\0\0\0\1k\0\0\0\0\0\0\0\1e"s);
  const store::BlockRecord block{.index = 66, .checksum = 0x11223344, .last_read_ms = 0x0506};
  const IndexChange blocks = store::PutBlocks(0x0102, 1, {&block, 1});
  EXPECT_EQ(blocks.key, "\0\0\0\1\2\0\0\2"s);
  EXPECT_EQ(*blocks.value, "\2\x11\x22\x33\x44\0\0\0\0\5\6"s);
}

}  // namespace
}  // namespace ebbcache::testing
