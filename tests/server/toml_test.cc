#include <gtest/gtest.h>

#include <string>

#include "server/toml_file.h"
#include "support/expect.h"

namespace ebbcache::server {
namespace {

TEST(Toml, WhatTheLibraryTakesForImpossibleIsRefused) {
  for (const char* text : {"[:a]", "[[=]]", "a = é", "é = 1", "a = 1 あ"}) {
    EXPECT_TRUE(testing::Fails(ParseToml(text), ErrorCode::kInvalidArgument, "not valid TOML"));
  }
}

TEST(Toml, ALetterAfterAContinuedLineIsKept) {
  const auto tables = ParseToml("a = \"\"\"caf\\\n  é\"\"\"");
  ASSERT_OK(tables);
  EXPECT_EQ(tables->at(0).settings.at(0).values.at(0), "café");
}

TEST(Toml, ANameTooDeepForTheStackIsRefused) {
  std::string text = "\n";
  for (int i = 0; i < 400'000; ++i) text += "a.";
  EXPECT_TRUE(testing::Fails(ParseToml(text + "a = 1"), ErrorCode::kInvalidArgument,
                             "line 2: a line may have at most 1000 dots"));
}

}  // namespace
}  // namespace ebbcache::server
