#include "base/text.h"

#include "support/expect.h"

namespace ebbcache::testing {
namespace {

using namespace std::chrono_literals;

TEST(Text, SizesReadAsPeopleWriteThem) {
  EXPECT_EQ(*ParseSize("4096"), 4096U);
  EXPECT_EQ(*ParseSize("64MiB"), 64_MiB);
  EXPECT_EQ(*ParseSize("1.5 gib"), 1536_MiB);
  EXPECT_EQ(*ParseSize("10GB"), 10'000'000'000U);
  for (const char* bad : {"", "-1", "ten", "10XB", "1e30", "nan", "0.5", "1,5GiB"}) {
    EXPECT_TRUE(Fails(ParseSize(bad), ErrorCode::kInvalidArgument, "is not a size")) << bad;
  }
}

TEST(Text, DurationsNeedAUnitUnlessZero) {
  EXPECT_EQ(*ParseDuration("500ms"), 500ms);
  EXPECT_EQ(*ParseDuration("1.5h"), 90min);
  EXPECT_EQ(*ParseDuration("0"), 0s);
  for (const char* bad : {"10", "-1s", "soon", "1e9d"}) {
    EXPECT_TRUE(Fails(ParseDuration(bad), ErrorCode::kInvalidArgument, "is not a duration")) << bad;
  }
}

TEST(Text, PricesAreFiniteAndNotNegative) {
  EXPECT_EQ(ParseMoney("$4e-7")->usd, 4e-7);
  for (const char* bad : {"-0.1", "inf", "free", "0,04"}) {
    EXPECT_TRUE(Fails(ParseMoney(bad), ErrorCode::kInvalidArgument, "is not a price")) << bad;
  }
}

TEST(Text, FiguresPrintToThreeDigits) {
  EXPECT_EQ(FormatSize(1536_MiB), "1.5 GiB");
  EXPECT_EQ(FormatSize(1000), "1000 B");
  EXPECT_EQ(FormatDuration(150s), "2.5 min");
  EXPECT_EQ(FormatMoney({12.3}), "$12.30");
  EXPECT_EQ(FormatMoney({0.00041234}), "$0.000412");
}

TEST(Text, QuotedTextStaysOnOneLine) { EXPECT_EQ(Quoted("a\r\nb"), "'a\\x0d\\x0ab'"); }

}  // namespace
}  // namespace ebbcache::testing
