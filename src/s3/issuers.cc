#include "s3/issuers.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <boost/json/parse.hpp>
#include <cerrno>
#include <csignal>
#include <pugixml.hpp>

#include "base/check.h"
#include "base/text.h"
#include "base/whole_file.h"
#include "s3/curl_loop.h"
#include "s3/endpoint.h"
#include "s3/errors.h"
#include "s3/sigv4.h"

namespace ebbcache::s3 {
namespace {

constexpr std::size_t kMaxIssuedBytes = 64_KiB;

struct IssuerRequest {
  const char* method = "GET";
  std::string url;
  std::vector<Header> headers{};
  std::string body{};
  std::chrono::milliseconds timeout = std::chrono::seconds(2);
  bool local = true;  // The service is on this machine's own link, so no proxy may see the request.
};

// The body of a 200 reply. An error's http_status is 0 if nothing answered.
Result<std::string> AskIssuer(const IssuerContext& context, const IssuerRequest& request) {
  for (const Header& header : request.headers) {
    if (header.value.find_first_of("\r\n") != std::string::npos) {
      return Error{.message = "the value for " + header.name + " has a line break"};
    }
  }
  CurlHandle curl(request.url, request.headers, context.ca_bundle);
  std::string body;
  curl.Set(CURLOPT_CUSTOMREQUEST, request.method);
  if (request.method != std::string_view("GET")) curl.Set(CURLOPT_POSTFIELDS, request.body.c_str());
  if (request.local) curl.Set(CURLOPT_NOPROXY, "*");
  curl.Set(CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout.count()));
  curl.Set(CURLOPT_WRITEDATA, &body);
  curl.Set(
      CURLOPT_WRITEFUNCTION, +[](char* data, std::size_t, std::size_t size, void* into) {
        const std::string& text = static_cast<std::string*>(into)->append(data, size);
        return text.size() > kMaxIssuedBytes ? 0 : size;
      });
  if (const CURLcode code = curl_easy_perform(curl.get())) {
    return Error{ErrorCode::kUnavailable, curl.Describe(code)};
  }
  long status = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status == 200) return body;
  // Only the code is repeated: a message may quote the request's token.
  Error error = ParseErrorReply(static_cast<int>(status), body);
  error.message = Trimmed(fmt::format("HTTP status {} {}", status, error.s3_code));
  return error;
}

// `field` gives the value of each of the names that all issuers use.
template <typename Field>
Result<IssuedCredentials> ReadIssued(const Field& field) {
  IssuedCredentials issued{{field("AccessKeyId"), field("SecretAccessKey"), field("SessionToken")}};
  if (issued.credentials.session_token.empty()) issued.credentials.session_token = field("Token");
  if (const std::string expiration = field("Expiration"); !expiration.empty()) {
    const auto time = ParseIsoDate(expiration);
    if (!time) return Error{.message = "their Expiration is not an RFC 3339 date"};
    using std::chrono::sys_seconds;
    constexpr auto kLast = std::chrono::floor<std::chrono::seconds>(Instant::max());
    issued.expiry = std::clamp(*time, sys_seconds(), kLast);
  }
  return issued;
}

Result<IssuedCredentials> ReadIssuedJson(const Result<std::string>& text) {
  EBB_TRY(text);
  return ParseIssuedJson(*text);
}

Result<IssuedCredentials> AskSts(const IssuerContext& context, const std::string& action,
                                 std::vector<Parameter> form, const Credentials* caller) {
  std::string address = context.environment("AWS_ENDPOINT_URL_STS");
  if (address.empty()) address = "https://" + AwsHost("sts", context.region);
  const Result<Url> url = ParseUrl(address);
  if (!url) return url.error().In("AWS_ENDPOINT_URL_STS");

  form.insert(form.begin(), {{"Action", action}, {"Version", "2011-06-15"}});
  const std::string path = url->path + "/";
  IssuerRequest request{
      .method = "POST",
      .url = url->scheme + "://" + url->authority + Encoded(path, Slash::kKeep),
      .headers = {{"host", url->authority}, {"content-type", "application/x-www-form-urlencoded"}},
      .body = EncodeQuery(form),
      .timeout = std::chrono::seconds(10),
      .local = false};
  if (caller != nullptr) {
    const auto now = std::chrono::floor<std::chrono::seconds>(context.clock->Calendar());
    const auto added =
        SigV4().Sign({"POST", path, {}, ViewsOf(request.headers)},
                     {*caller, context.region, now, Hex(Sha256(request.body)), "sts"});
    request.headers.insert(request.headers.end(), added.begin(), added.end());
  }
  const Result<std::string> reply = AskIssuer(context, request);
  if (!reply) return reply.error().In(action);
  return ParseIssuedXml(*reply, action);
}

// Starts `command` in a process group of its own, writing to `output`.
Result<pid_t> SpawnShell(std::string command, int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  std::string shell = "/bin/sh";
  std::string option = "-c";
  const std::array<char*, 4> words{shell.data(), option.data(), command.data(), nullptr};
  pid_t child = 0;
  const int failure = posix_spawn(&child, words[0], &files, &attributes, words.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (failure != 0) return SystemError("cannot start the program", failure);
  return child;
}

Result<std::string> OutputOf(const std::string& command, Duration limit) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("cannot make a pipe", errno);
  const UniqueFd output(ends[0]);
  const Result<pid_t> child = SpawnShell(command, UniqueFd(ends[1]).get());
  EBB_TRY(child);

  const auto deadline = CurlLoop::Now() + limit;
  constexpr int kPollMilliseconds = 5;
  pollfd readable{.fd = output.get(), .events = POLLIN};
  std::string text;
  int status = 0;
  for (bool exited = false; text.size() <= kMaxIssuedBytes && CurlLoop::Now() < deadline;) {
    if (poll(&readable, 1, exited ? 0 : kPollMilliseconds) > 0) {
      std::array<char, 4_KiB> buffer;
      const ssize_t count = read(readable.fd, buffer.data(), buffer.size());
      if (count > 0) text.append(buffer.data(), count);
      if (count == 0) readable.fd = -1;
    } else if (!exited) {
      exited = waitpid(*child, &status, WNOHANG) != 0;
    } else if (status != 0) {
      return Error{
          .message = fmt::format("the program failed with status {}",
                                 WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status))};
    } else {
      return text;
    }
  }
  if (waitpid(*child, &status, WNOHANG) == 0) {
    kill(-*child, SIGKILL);
    waitpid(*child, &status, 0);
  }
  return Error{.message = "the program ran too long, or wrote too much"};
}

}  // namespace

Result<IssuedCredentials> ParseIssuedJson(std::string_view text) {
  boost::json::error_code error;
  const boost::json::value json = boost::json::parse(text, error);
  if (!json.is_object()) return Error{.message = "the answer is not a JSON object"};
  return ReadIssued([&](const char* name) {
    const boost::json::value* value = json.get_object().if_contains(name);
    return value != nullptr && value->is_string() ? std::string(value->get_string()) : "";
  });
}

Result<IssuedCredentials> ParseIssuedXml(std::string_view text, const std::string& action) {
  pugi::xml_document document;
  document.load_buffer(text.data(), text.size());
  const pugi::xml_node issued =
      document.document_element().child((action + "Result").c_str()).child("Credentials");
  return ReadIssued(
      [&](const char* name) { return std::string(Trimmed(issued.child_value(name))); });
}

Result<IssuedCredentials> FromWebIdentity(const IssuerContext& context, std::vector<Parameter> role,
                                          const std::string& token_file) {
  const Result<std::string> token = ReadWholeFile(token_file, kMaxAwsFileBytes);
  EBB_TRY(token);
  role.push_back({"WebIdentityToken", std::string(Trimmed(*token))});
  return AskSts(context, "AssumeRoleWithWebIdentity", std::move(role), nullptr);
}

Result<IssuedCredentials> FromAssumedRole(const IssuerContext& context, std::vector<Parameter> role,
                                          const Credentials& caller) {
  return AskSts(context, "AssumeRole", std::move(role), &caller);
}

bool HasContainerAgent(const Environment& environment) {
  return !environment("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI").empty() ||
         !environment("AWS_CONTAINER_CREDENTIALS_FULL_URI").empty();
}

bool MayCarryContainerToken(const Url& url) {
  return url.scheme == "https" || url.IsLoopback() || url.host == "169.254.170.2" ||
         url.host == "169.254.170.23" || url.host == "[fd00:ec2::23]";
}

Result<IssuedCredentials> FromContainer(const IssuerContext& context) {
  const Environment& environment = context.environment;
  const std::string relative = environment("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  IssuerRequest request{.url = relative.empty() ? environment("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                                                : "http://169.254.170.2" + relative};
  const Result<Url> url = ParseUrl(request.url);
  EBB_TRY(url);
  if (!MayCarryContainerToken(*url)) {
    return Error{.message = "the URL must be https, or name loopback or the container's agent"};
  }
  Result<std::string> token = environment("AWS_CONTAINER_AUTHORIZATION_TOKEN");
  if (const std::string file = environment("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
      !file.empty()) {
    token = ReadWholeFile(file, kMaxAwsFileBytes);
    EBB_TRY(token);
  }
  if (!token->empty()) request.headers.push_back({"authorization", std::string(Trimmed(*token))});
  return ReadIssuedJson(AskIssuer(context, request));
}

Result<IssuedCredentials> FromInstanceMetadata(const IssuerContext& context) {
  const Environment& environment = context.environment;
  if (EqualsIgnoringCase(environment("AWS_EC2_METADATA_DISABLED"), "true")) {
    return Error{ErrorCode::kNotFound, "AWS_EC2_METADATA_DISABLED is set"};
  }
  std::string base = environment("AWS_EC2_METADATA_SERVICE_ENDPOINT");
  if (base.empty()) {
    const bool v6 =
        EqualsIgnoringCase(environment("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"), "ipv6");
    base = v6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
  }
  if (base.ends_with('/')) base.pop_back();

  const Result<std::string> token =
      AskIssuer(context, {.method = "PUT",
                          .url = base + "/latest/api/token",
                          .headers = {{"x-aws-ec2-metadata-token-ttl-seconds", "60"}},
                          .timeout = std::chrono::seconds(1)});
  if (!token) return Error{ErrorCode::kNotFound, token.error().message};

  IssuerRequest request{.url = base + "/latest/meta-data/iam/security-credentials/",
                        .headers = {{"x-aws-ec2-metadata-token", std::string(Trimmed(*token))}}};
  const Result<std::string> roles = AskIssuer(context, request);
  EBB_TRY(roles);
  std::string_view lines = *roles;
  request.url += Trimmed(TakeUntil(lines, '\n'));
  return ReadIssuedJson(AskIssuer(context, request));
}

Result<IssuedCredentials> FromProcess(const std::string& command, Duration limit) {
  return ReadIssuedJson(OutputOf(command, limit));
}

}  // namespace ebbcache::s3
