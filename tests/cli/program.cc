#include "cli/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "base/whole_file.h"
#include "server/client/client.h"

namespace ebbcache::testing {
namespace {

std::vector<char*> Pointers(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Program::Program(const Words& arguments, const Words& environment, const std::string& executable) {
  Words words = arguments;
  words.insert(words.begin(), executable);
  Words variables = environment;
  variables.insert(variables.end(), {"HOME=" + home().string(), "AWS_EC2_METADATA_DISABLED=true",
                                     std::string("PATH=") + std::getenv("PATH")});
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, 1, (home() / "out").c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&files, 2, (home() / "err").c_str(), O_WRONLY | O_CREAT, 0600);
  EBB_CHECK(posix_spawnp(&pid_, executable.c_str(), &files, nullptr, Pointers(words).data(),
                         Pointers(variables).data()) == 0);
  posix_spawn_file_actions_destroy(&files);
}

Program::~Program() {
  if (status_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Program::Signal(int signal) const {
  if (!status_) kill(pid_, signal);
}

bool Program::Ended() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return status_.has_value();
}

int Program::Wait() {
  return Eventually([this] { return Ended(); }) ? *status_ : -1;
}

std::string Program::out() const { return *ReadWholeFile(home() / "out", 64_MiB); }
std::string Program::err() const { return *ReadWholeFile(home() / "err", 64_MiB); }

std::uint16_t Program::PortAfter(const std::string& words) {
  Eventually([this] { return out().find('\n') != std::string::npos || Ended(); });
  const std::string text = out();
  const std::size_t colon = text.find(".1:", text.find(words));
  return colon == std::string::npos ? 0 : std::stoi(text.substr(colon + 3));
}

Words ServeWords(const std::string& origin, const Words& more) {
  Words words = {"serve", "--origin", origin, "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

Words KeyVariables(const std::string& id, const std::string& secret) {
  return {"AWS_ACCESS_KEY_ID=" + id, "AWS_SECRET_ACCESS_KEY=" + secret};
}

}  // namespace ebbcache::testing
