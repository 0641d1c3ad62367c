// Runs the ebbcache program, or another, away from the user's own settings and credentials.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/expect.h"

namespace ebbcache::testing {

using Words = std::vector<std::string>;

// A child process, which is killed with this object. Its HOME is new and empty, and its environment
// holds only PATH, that, and `environment` ("NAME=value").
class Program {
 public:
  explicit Program(const Words& arguments, const Words& environment = {},
                   const std::string& executable = EBBCACHE_PROGRAM);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  void Signal(int signal) const;
  // Its exit status, 128 plus the signal that ended it, or -1 if it is still running after 20 s.
  int Wait();

  // What it has written so far.
  std::string out() const;
  std::string err() const;
  const std::filesystem::path& home() const { return home_.path(); }

  // For `serve`. They wait for the start-up line, and are 0 if it does not come.
  std::uint16_t port() { return PortAfter(" on http"); }
  std::uint16_t admin_port() { return PortAfter("admin on http"); }

 private:
  bool Ended();
  std::uint16_t PortAfter(const std::string& words);

  TempDir home_;
  pid_t pid_ = -1;
  std::optional<int> status_;
};

// `serve` on free ports of loopback, followed by `more`.
Words ServeWords(const std::string& origin, const Words& more = {});

// The variables that hold an AWS key.
Words KeyVariables(const std::string& id, const std::string& secret);

}  // namespace ebbcache::testing
