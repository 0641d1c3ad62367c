// Assertions on Results, and scratch folders.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/check.h"
#include "ebbcache/result.h"

namespace ebbcache::testing {

template <typename T>
::testing::AssertionResult IsOk(const Result<T>& result) {
  if (result) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << result.error().message;
}

// Passes if `result` failed with `code`, and its message contains `words`.
template <typename T>
::testing::AssertionResult Fails(const Result<T>& result, ErrorCode code,
                                 const std::string& words = "") {
  if (result) return ::testing::AssertionFailure() << "it succeeded";
  const Error& error = result.error();
  if (error.code == code && error.message.find(words) != std::string::npos) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure()
         << "it failed with code " << static_cast<int>(error.code) << ": " << error.message;
}

// A new folder that is removed with this object.
class TempDir {
 public:
  TempDir() {
    std::string name = std::filesystem::temp_directory_path() / "ebbcache-test-XXXXXX";
    EBB_CHECK(mkdtemp(name.data()) != nullptr);
    path_ = name;
  }
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace ebbcache::testing

#define ASSERT_OK(result) ASSERT_TRUE(::ebbcache::testing::IsOk(result))
#define EXPECT_OK(result) EXPECT_TRUE(::ebbcache::testing::IsOk(result))
