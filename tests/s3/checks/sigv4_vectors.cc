// sigv4_vectors DIR: signs and verifies each case of AWS's SigV4 test suite, as aws-c-auth lays it
// out, in a header and presigned.
#include <fmt/format.h>

#include <boost/json/parse.hpp>
#include <filesystem>

#include "base/check.h"
#include "base/whole_file.h"
#include "s3/sigv4.h"

namespace ebbcache::s3 {
namespace {

struct VectorRequest {
  std::string method;
  std::string path;
  Query query;
  std::vector<Header> headers;
  std::string body;

  explicit VectorRequest(std::string_view text) {
    std::string_view line = TakeUntil(text, '\n');
    method = TakeUntil(line, ' ');
    line = line.substr(0, line.rfind(' '));
    EBB_CHECK(AppendDecoded(path, TakeUntil(line, '?')) && query.Parse(line));
    while (!(line = TakeUntil(text, '\n')).empty()) {
      if (line.starts_with(' ')) {
        headers.back().value += line;
      } else {
        const std::string name(TakeUntil(line, ':'));
        headers.push_back({name, std::string(line)});
      }
    }
    body = text;
  }
};

Result<void> CheckVector(const std::filesystem::path& folder) {
  const auto read = [&](const std::string& name) { return *ReadWholeFile(folder / name, 1_MiB); };
  const boost::json::object context = boost::json::parse(read("context.json")).as_object();
  const auto text = [](const boost::json::value& from, const char* name) {
    const auto* value = from.as_object().if_contains(name);
    return value == nullptr ? "" : std::string(value->as_string());
  };
  // S3 signs its token. The suite also has a service that adds it afterwards.
  const auto* omit = context.if_contains("omit_session_token");
  const bool late_token = omit != nullptr && omit->as_bool();
  const Credentials key{text(context.at("credentials"), "access_key_id"),
                        text(context.at("credentials"), "secret_access_key"),
                        late_token ? "" : text(context.at("credentials"), "token")};
  VectorRequest request(read("request.txt"));
  const std::string hash = Hex(Sha256(request.body));
  const std::string region = text(context, "region");
  const std::string service = text(context, "service");
  const SigningParameters parameters{key, region, *ParseIsoDate(text(context, "timestamp")), hash,
                                     service};

  SigV4 signer;
  const auto query = request.query.parameters();
  const std::string presigned =
      signer
          .Presign({request.method, request.path, query, ViewsOf(request.headers)}, parameters,
                   std::chrono::seconds(context.at("expiration_in_seconds").as_int64()))
          .back()
          .value;
  if (presigned != Trimmed(read("query-signature.txt"))) return Error{.message = "presigning"};
  if (context.at("sign_body").as_bool()) request.headers.push_back({"x-amz-content-sha256", hash});
  const auto added =
      signer.Sign({request.method, request.path, query, ViewsOf(request.headers)}, parameters);
  if (!added.back().value.ends_with(Trimmed(read("header-signature.txt")))) {
    return Error{.message = "signing"};
  }

  for (const std::string form : {"header", "query"}) {
    const VectorRequest sent(read(form + "-signed-request.txt"));
    const std::vector<HeaderView> headers = ViewsOf(sent.headers);
    const RequestView view{sent.method, sent.path, sent.query.parameters(), headers};
    Result<Authorization> claim = ParseAuthorization(view);
    EBB_TRY(claim);
    claim->payload_hash = hash;  // Other services than S3 hash the body themselves.
    if (signer.Verify(view, *claim, key.secret_access_key, parameters.time).ok() == late_token) {
      return Error{.message = "verifying the " + form};
    }
  }
  return {};
}

}  // namespace
}  // namespace ebbcache::s3

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: sigv4_vectors DIR");
  int cases = 0;
  int passed = 0;
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    if (!entry.is_directory()) continue;
    const auto checked = ebbcache::s3::CheckVector(entry.path());
    if (!checked) fmt::print("{}: {}\n", entry.path().string(), checked.error().message);
    ++cases;
    passed += checked ? 1 : 0;
  }
  fmt::print("{} of {} cases pass\n", passed, cases);
  return cases > 0 && passed == cases ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
