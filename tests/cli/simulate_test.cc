// `ebbcache simulate` and `ebbcache train` as a user runs them.
#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <string>

#include "base/whole_file.h"
#include "cli/output.h"
#include "cli/program.h"

namespace ebbcache::testing {
namespace {

struct Simulate : ::testing::Test {
  std::string PathOf(const std::string& name) const { return folder.path() / name; }
  std::string File(const std::string& name, std::string_view text) const {
    EXPECT_OK(WriteWholeFile(PathOf(name), text));
    return PathOf(name);
  }
  // What a run that must succeed printed.
  static std::string Output(const Words& words) {
    Program program(words);
    EXPECT_EQ(program.Wait(), 0) << program.err();
    return program.out();
  }
  // A new object of 1 MiB each minute, read `reads` times a second apart.
  std::string Minutes(int minutes, int reads) const {
    std::string text;
    for (int i = 0; i < minutes * reads; ++i) {
      text += fmt::format("{},{},1MiB\n", i / reads * 60 + i % reads, i / reads);
    }
    return File(fmt::format("{}x{}.csv", minutes, reads), text);
  }

  TempDir folder;
};

TEST_F(Simulate, PrintsJsonWithAResultForEachPolicyAndCapacity) {
  const std::string trace = File("t.csv", "time,key,size\n0,x,1GiB\n4,x,1GiB\n40,x,1GiB\n");
  EXPECT_EQ(Output({"simulate", trace, "--policy", "lru,opt", "--capacity", "2GiB", "--miss-cost",
                    "1", "--rent", "900", "--measure-from", "half", "--json"}),
            "{\"results\": [\n"
            R"(  {"policy": "lru", "capacity": 2147483648, "requests": 2, "misses": 0, )"
            R"("miss_bytes": 0, "byte_seconds": 77309411328, "cost": 18},)"
            "\n"
            R"(  {"policy": "opt", "capacity": null, "requests": 2, "misses": 2, )"
            R"("miss_bytes": 2147483648, "byte_seconds": 0, "cost": 2})"
            "\n]}\n");
}

TEST_F(Simulate, RecommendsFlagsThatServeAccepts) {
  const std::string model = PathOf("reads.model");
  Output({"train", Minutes(300, 20), "--prices", "cross-region", "--output", model});
  const std::string advice =
      Output({"simulate", Minutes(300, 20), "--prices", "cross-region", "--ram-rent", "0.1",
              "--eviction", "s3fifo", "--blocks", "64KiB", "--model", model});
  EXPECT_TRUE(Says(advice, "--model " + model + " --eviction s3fifo --blocks 64KiB,64KiB,64KiB"));
  EXPECT_FALSE(Says(advice, "lru") || Says(advice, "gdsf")) << advice;
  EXPECT_TRUE(Says(advice, "a month against $17.50 with no cache"));
  const std::string start = "ebbcache serve --origin aws";
  ASSERT_TRUE(Says(advice, start));
  std::istringstream flags(advice.substr(advice.find(start) + start.size()));
  Words more;
  for (std::string word; flags >> word;) std::erase(more.emplace_back(word), '\'');
  Program serve(ServeWords(folder.path(), more), KeyVariables("id", "secret"));
  EXPECT_NE(serve.port(), 0) << serve.err();
}

TEST_F(Simulate, AdviceForWholeObjectsNamesTrustAndTheBillWithoutIt) {
  // 100 GETs of 5 objects in a thousandth of a month, at $1 each. Without trust, all are billed.
  const auto advice_for = [&](int object_size) {
    std::string text = "time,key,size,offset,object_size\n";
    for (int i = 0; i < 100; ++i) {
      text += fmt::format("{},{},1000,0,{}\n", i == 99 ? 2628 : i, i % 5, object_size);
    }
    std::string advice = Output({"simulate", File("t.csv", text), "--miss-cost", "1"});
    std::ranges::replace(advice, '\n', ' ');
    return advice;
  };
  const std::string whole = advice_for(1000);
  EXPECT_TRUE(Says(whole, "for $5000.00 a month against $100000.00 with no cache"));
  EXPECT_TRUE(Says(whole, "These figures need --trust"));
  EXPECT_TRUE(Says(whole, "the bill is $100000.00 a month, so the cache does not pay for itself"));
  EXPECT_TRUE(Says(whole, " --trust 'BUCKET/PREFIX*=forever'"));
  EXPECT_FALSE(Says(advice_for(2000), "--trust"));
}

TEST_F(Simulate, OnlyAdviceChargesTinyObjectsWholePages) {
  std::string text;
  for (int i = 0; i < 12000; ++i) text += fmt::format("{}e-2,{},200\n", i, i % 4000);
  const std::string trace = File("tiny.csv", text);
  const std::string advice = Output({"simulate", trace});
  EXPECT_TRUE(Says(advice, "  16 MiB  ")) << "4,000 pages of 4 KiB";
  EXPECT_FALSE(Says(advice, "--ram 1MiB"));
  EXPECT_TRUE(Says(Output({"simulate", trace, "--policy", "lru", "--capacity", "1MiB", "--json"}),
                   R"("misses": 4000,)"));
}

TEST_F(Simulate, AFreeDiskIsAsSmallAsSavesTheMost) {
  // Three objects of 1 GiB are read again a day later, and then 60 others once.
  std::string text;
  for (int i = 0; i < 66; ++i) text += fmt::format("{},{},1GiB\n", i * 28800, i < 6 ? i % 3 : i);
  const std::string trace = File("t.csv", text);
  EXPECT_TRUE(Says(Output({"simulate", trace}), "disk at $0.00011 a GiB-hour"));
  const std::string advice =
      Output({"simulate", trace, "--disk-rent", "0", "--prices", "internet"});
  EXPECT_TRUE(Says(advice, "disk at $0 a GiB-hour"));
  EXPECT_TRUE(Says(advice, "The disk is free"));
  EXPECT_TRUE(Says(advice, "--disk 4GiB"));
}

TEST_F(Simulate, StartsFromTheModelThatTrainSaves) {
  const std::string model = PathOf("scan.model");
  EXPECT_TRUE(Says(Output({"train", Minutes(2000, 1), "--output", model}), "keep for 0.000"));
  Words words = {"simulate", Minutes(3, 2), "--policy", "learned", "--json"};
  EXPECT_TRUE(Says(Output(words), R"("misses": 3,)"));
  words.insert(words.end(), {"--model", model});
  EXPECT_TRUE(Says(Output(words), R"("misses": 6,)"));
}

TEST_F(Simulate, RefusesBadInputAndOutputsBeforeItRuns) {
  const std::string trace = Minutes(3, 2);
  EXPECT_TRUE(Refuses(Program({"simulate", File("bad.csv", "0,x,1\n1,y,big\n")}),
                      "bad.csv', line 2: size: 'big'"));
  EXPECT_TRUE(Refuses(Program({"simulate", trace, "--model", trace}), "not an ebbcache model"));
  EXPECT_TRUE(Refuses(Program({"simulate", trace, "--report", trace}), "is the trace"));
  EXPECT_TRUE(Refuses(Program({"simulate", trace, "--report", PathOf("a/b")}), "no such folder"));
  EXPECT_TRUE(Refuses(Program({"train", trace, "--rent", "0"}), "give --rent"));
  EXPECT_TRUE(Refuses(Program({"simulate", trace, "--report", folder.path()}), "is a folder"));
  EXPECT_TRUE(Refuses(Program({"simulate", trace, "--report", PathOf("m"), "--model", PathOf("m")}),
                      "is the model"));
  EXPECT_TRUE(Refuses(Program({"train", trace, "--output", PathOf("m"), "--export", PathOf("./m")}),
                      "name two files"));
  EXPECT_TRUE(Refuses(Program({"simulate", trace, "--capacity", "0"}), "cannot be 0"));
  EXPECT_TRUE(Refuses(Program({"simulate", trace, "--capacity", "1,000"}), "not thousands"));
}

TEST_F(Simulate, MeasuresFromNoTimeBeforeTheTraceStarts) {
  const std::string trace = File("t.csv", "1000,x,1\n1100,x,1\n");
  const auto from = [&](const std::string& when) -> Words {
    return {"simulate", trace, "--policy", "opt", "--json", "--measure-from", when};
  };
  EXPECT_TRUE(Refuses(Program(from("90")), "before the trace starts"));
  EXPECT_TRUE(Says(Output(from("90s")), R"("requests": 1,)"));
  EXPECT_TRUE(Says(Output(from("1000")), R"("requests": 2,)"));
}

}  // namespace
}  // namespace ebbcache::testing
