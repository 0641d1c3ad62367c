// Who may read what, on the endpoint and on the admin port.
#include "base/whole_file.h"
#include "server/scenario.h"

namespace ebbcache::server {
namespace {

constexpr std::string_view kKeyFile = R"(
[[key]]
id = "ADMIN"
secret = "ADMIN-secret"
read = "*"
write = "*"

[[key]]
id = "TEAM"
secret = "TEAM-secret"
read = ["lake/open/", "s3://lake/out/*"]
write = ["lake/out/"]
)";

// lake/open/k and lake/shut/k are both hits.
struct Keys : ::testing::Test, Scenario {
  Keys()
      : Scenario([](ServerOptions& options, CacheOptions& cache_options) {
          TrustAll(options, cache_options);
          options.keys = Must(ParseClientKeys(kKeyFile));
          options.host_names = {"Cache.Example"};
        }) {
    for (const std::string key : {"open/k", "shut/k"}) {
      origin.Put("lake", key, "of " + key);
      EXPECT_EQ(Get("/lake/" + key).status, 200);
    }
  }
};

TEST_F(Keys, ACachedObjectIsRefusedWithoutTheRightSignature) {
  const Ask ask{.target = "/lake/open/k"};
  EXPECT_EQ(Call(ask, "").outcome(), "403 AccessDenied");
  EXPECT_EQ(Call(ask, "NOBODY").outcome(), "403 InvalidAccessKeyId");
  EXPECT_EQ(
      Client(server->address().port, {Credentials{"ADMIN", "guess"}, clock}).Call(ask).outcome(),
      "403 SignatureDoesNotMatch");

  Client client = Connect();
  const std::string head = client.Head(ask);
  client.Send(std::string(head).replace(head.find("open"), 4, "shut"));
  EXPECT_EQ(client.Read().outcome(), "403 SignatureDoesNotMatch");
  clock->Advance(16min);
  client = Connect();
  client.Send(head);
  EXPECT_EQ(client.Read().outcome(), "403 RequestTimeTooSkewed");
}

TEST_F(Keys, APresignedUrlWorksUntilItExpires) {
  const Ask ask{.target = Connect().Presigned("/lake/open/k", 1h)};
  EXPECT_EQ(Call(ask, "").body, "of open/k");
  EXPECT_EQ(origin.Requests().size(), 2);
  clock->Advance(61min);
  EXPECT_EQ(Call(ask, "").outcome(), "403 AccessDenied");
}

TEST_F(Keys, LimitsHoldForEveryKindOfRequest) {
  const auto batch = [](const std::string& key) {
    return Ask{"POST",
               "/lake?delete",
               {},
               "<Delete><Object><Key>out/a</Key></Object><Object><Key>" + key +
                   "</Key></Object></Delete>"};
  };
  for (const Ask& ask :
       std::vector<Ask>{{"GET", "/lake/shut/k"},
                        {"HEAD", "/lake/shut/k"},
                        {"GET", "/lake/shut/k?tagging"},
                        {"GET", "/lake/open/../shut/k"},
                        {"GET", "/lake2/open/k"},
                        {"GET", "/k", {{"host", "lake.localhost"}}},
                        {"GET", "/"},
                        {"GET", "/lake?list-type=2"},
                        {"GET", "/lake?prefix=open"},
                        {"GET", "/lake?versions&prefix=shut/"},
                        {"GET", "/lake?uploads"},
                        {"GET", "/lake?policy&prefix=open/"},
                        {"HEAD", "/other"},
                        {"PUT", "/lake?versioning", {}, "<x/>"},
                        {"DELETE", "/lake"},
                        {"PUT", "/lake/open/k", {}, "new"},
                        {"DELETE", "/lake/open/k"},
                        {"PUT", "/lake/out/c", {{"x-amz-copy-source", "lake/shut/k"}}},
                        {"PUT", "/lake/out/c?X-Amz-Copy-Source=lake/shut/k"},
                        batch("open/k"),
                        {"POST", "/lake/shut/k?ebbcache=warm", {}, "{}"},
                        {"GET", "/lake?ebbcache=status&prefix="},
                        {"POST", "/lake?ebbcache=purge&prefix=open/"}}) {
    EXPECT_EQ(Call(ask, "TEAM").status, 403) << ask.method << ' ' << ask.target;
  }
  EXPECT_EQ(Call({"GET", "/lake?prefix=open/&prefix="}, "TEAM").status, 400);
  EXPECT_EQ(origin.Requests().size(), 2);

  for (const Ask& ask :
       std::vector<Ask>{{"GET", "/lake/open/k"},
                        {"GET", "/lake?list-type=2&prefix=open/&delimiter=/"},
                        {"GET", "/lake?versions&prefix=open/"},
                        {"GET", "/lake?location"},
                        {"HEAD", "/lake"},
                        {"PUT", "/lake/out/a", {}, "new"},
                        {"PUT", "/lake/out/c", {{"x-amz-copy-source", "lake/open/k"}}},
                        batch("out/c"),
                        {"POST", "/lake/open/k?ebbcache=warm", {}, "{}"},
                        {"GET", "/lake?ebbcache=status&prefix=open/"},
                        {"POST", "/lake?ebbcache=purge&prefix=out/"}}) {
    EXPECT_EQ(Call(ask, "TEAM").outcome(), "200") << ask.method << ' ' << ask.target;
  }
}

TEST_F(Keys, OneThatIsWithdrawnStopsWorkingOnOpenConnections) {
  Client client = Connect("TEAM");
  ASSERT_EQ(client.Get("/lake/open/k").status, 200);
  server->SetKeys({});
  EXPECT_EQ(client.Get("/lake/open/k").outcome(), "403 InvalidAccessKeyId");
}

TEST_F(Keys, TheBucketMayComeFromTheHost) {
  for (const std::string host :
       {"lake.localhost:80", "lake.cache.example", "lake.CACHE.example."}) {
    EXPECT_EQ(Get("/open/k", {{"host", host}}).body, "of open/k") << host;
    EXPECT_TRUE(Holds(Get("/?list-type=2", {{"host", host}}).body, "shut/k"));
  }
  for (const std::string host : {"cache.example", "[::1]:9", "elsewhere.test", "mycache.example"}) {
    EXPECT_EQ(Get("/lake/open/k", {{"host", host}}).body, "of open/k") << host;
  }
}

TEST_F(Keys, TheAdminPortNamesOnlyWhatTheCallerMayRead) {
  for (const std::string path : {"/", "/stats", "/metrics", "/dashboard.json"}) {
    const Heard heard = Admin().Get(path);
    EXPECT_EQ(heard.status, 200);
    EXPECT_FALSE(Holds(heard.body, "lake")) << path;
  }
  const std::string limited = Admin("TEAM").Get("/dashboard.json").body;
  EXPECT_TRUE(Holds(limited, "lake/open/"));
  EXPECT_FALSE(Holds(limited, "shut"));
  EXPECT_TRUE(Holds(Admin("ADMIN").Get("/dashboard.json").body, "lake/shut/"));
  EXPECT_EQ(Admin("NOBODY").Get("/dashboard.json").status, 403);
}

TEST_F(Keys, TheAdminPortChangesNothingAndKnowsItsOwnNames) {
  EXPECT_EQ(Admin("ADMIN").Call({"POST", "/stats"}).status, 405);
  EXPECT_EQ(Admin("ADMIN").Get("/lake/open/k").status, 404);
  EXPECT_EQ(Admin().Get("/stats", {{"host", "cache.example:1"}}).status, 200);
  EXPECT_EQ(Admin().Get("/stats", {{"host", "elsewhere.test"}}).status, 403);
  EXPECT_EQ(Admin().Get("/stats", {{"host", "127.0.0.1.elsewhere.test"}}).status, 403);
  Client checker = Admin();
  checker.Send("GET /healthz HTTP/1.0\r\n\r\n");
  EXPECT_EQ(checker.Read().body, "ok\n");
  EXPECT_TRUE(checker.Ends());
}

TEST(Anonymous, ClientsMayOnlyReadAndOnlyUnderOurOwnNames) {
  Scenario s([](ServerOptions& options, CacheOptions&) { options.allow_anonymous = true; });
  s.origin.Put("b", "k", "bytes");
  EXPECT_EQ(s.Call({"GET", "/b/k"}, "").body, "bytes");
  EXPECT_EQ(s.Call({"GET", "/k", {{"host", "b.localhost"}}}, "").body, "bytes");
  EXPECT_EQ(s.Call({"GET", "/b"}, "").status, 200);
  EXPECT_EQ(s.Call({"GET", "/"}, "").status, 200);
  EXPECT_EQ(s.Call({"GET", "/b?ebbcache=status"}, "").status, 200);
  for (const Ask& ask : std::vector<Ask>{{"GET", "/b/k", {{"host", "elsewhere.test"}}},
                                         {"PUT", "/b/k", {}, "new"},
                                         {"DELETE", "/b/k"},
                                         {"POST", "/b?delete", {}, "<Delete/>"},
                                         {"GET", "/b?policy"},
                                         {"GET", "/minio/admin/v3/info"},
                                         {"POST", "/b?ebbcache=purge&prefix="}}) {
    EXPECT_EQ(s.Call(ask, "").status, 403) << ask.method << ' ' << ask.target;
  }
  EXPECT_EQ(s.Call({"GET", "/b/k?response-content-type=text/html"}, "").status, 400);
}

TEST(KeyFile, AMistakeIsNamedByItsLineAndNeverShowsTheSecret) {
  const std::string good = "[[key]]\nid = 'a'\nsecret = 'hush'\nread = 'b'\n";
  EXPECT_EQ(Must(ParseClientKeys("\xEF\xBB\xBF# Keys\r\n" + good)).at("a").secret, "hush");
  for (const auto& [text, words] : std::vector<std::pair<std::string, std::string>>{
           {"[[key]]\nid = 'a'\nsecret = hush\n", "line 3: not valid TOML"},
           {"[[key]]\nid = 'a'\nsecret = 1_000\n", "line 3: secret must be text"},
           {"[[key]]\nid = 'a'\nsecret = 'hush'\n", "line 1: a key needs read or write"},
           {"[[key]]\nid = 'a'\nread = '*'\n", "line 1: a key needs an id and a secret"},
           {good + "wirte = 'b'\n", "line 5: a key has only"},
           {good + "write = ['b/*/x']\n", "line 5: 'b/*/x' is not"},
           {good + "write = ['']\n", "line 5: '' is not"},
           {good + good, "line 5: the id 'a' is used twice"},
           {"hush = 'hush'\n", "line 1: each key must begin"}}) {
    const auto keys = ParseClientKeys(text);
    ASSERT_TRUE(testing::Fails(keys, ErrorCode::kInvalidArgument, words)) << text;
    EXPECT_FALSE(Holds(keys.error().message, "hush"));
  }
}

TEST(AccessLog, HasALineOfJsonForEachRequestAndNoSecret) {
  const testing::TempDir folder;
  const std::filesystem::path path = folder.path() / "log";
  {
    AccessLog log([](std::string_view warning) { ADD_FAILURE() << warning; });
    ASSERT_OK(log.Open(path));
    Scenario s([&](ServerOptions& options, CacheOptions&) { options.access_log = &log; });
    s.origin.Put("b", "k", "bytes");
    Client client = s.Connect("");
    client.Get(s.Connect().Presigned("/b/k", 1h), {{"range", "bytes=0-1"}});
    client.Get("/b/\"\xff", {{"x-amz-server-side-encryption-customer-key", "hush"}});
  }
  const std::string text = Must(ReadWholeFile(path, 1_MiB));
  EXPECT_FALSE(Holds(text, "Signature") || Holds(text, "hush"));
  const auto first = boost::json::parse(text.substr(0, text.find('\n')));
  EXPECT_TRUE(first.at("key_id") == "ADMIN" && first.at("path") == "/b/k" &&
              first.at("status") == 206 && first.at("range") == "bytes=0-1" &&
              first.at("client") == "127.0.0.1" && first.at("time") == "2023-11-14T22:13:20.000Z" &&
              first.at("complete") == true)
      << text;
  const auto second = boost::json::parse(text.substr(text.find('\n')));
  EXPECT_TRUE(second.at("path") == "/b/\"%FF" && second.at("error") == "AccessDenied") << text;
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms(0600));
}

}  // namespace
}  // namespace ebbcache::server
