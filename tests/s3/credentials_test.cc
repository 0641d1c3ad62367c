// Every source of credentials, each against a mock on loopback.
#include <fstream>
#include <thread>

#include "s3/credential_chain.h"
#include "s3/issuers.h"
#include "s3/s3_scenario.h"
#include "s3/sigv4.h"
#include "support/fake_clock.h"

namespace ebbcache::s3 {
namespace {

using namespace std::chrono_literals;

class FindingCredentials : public ::testing::Test {
 protected:
  // As STS, a container's agent and the metadata service, it issues KEY1, KEY2... for an hour each.
  MockReply Issue(MockRequest& request) {
    const std::lock_guard lock(mutex);
    asked.push_back(request);
    if (refusal) return *refusal;
    if (request.path == "/latest/api/token") return {.body = "imds-token"};
    if (request.path.starts_with("/latest") &&
        request.header("x-aws-ec2-metadata-token") != "imds-token") {
      return {.status = 401};
    }
    if (request.path.ends_with("security-credentials/")) return {.body = "the-role\n"};
    const std::string key = "KEY" + std::to_string(++issued);
    const std::string expiry =
        FormatIsoDate(std::chrono::floor<std::chrono::seconds>(clock->Now() + 1h));
    if (request.method == "GET") {
      return {.body = R"({"SecretAccessKey": "s", "Token": "t", "AccessKeyId": ")" + key +
                      R"(", "Expiration": ")" + expiry + "\"}"};
    }
    const std::string result = Form(request, "Action") + "Result>";
    return {.body =
                "<Response><" + result + "<Credentials><AccessKeyId>" + key +
                "</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>"
                "<Expiration>" +
                expiry + "</Expiration></Credentials></" + result + "</Response>"};
  }

  static std::string Form(const MockRequest& request, const char* name) {
    Query form;
    EBB_CHECK(form.Parse(request.body));
    return std::string(form.Find(name).value_or(""));
  }

  void Refuse(std::optional<MockReply> reply) {
    const std::lock_guard lock(mutex);
    refusal = std::move(reply);
  }

  std::string Save(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories(home.path() / ".aws");
    std::ofstream(home.path() / name) << text;
    return home.path() / name;
  }

  Environment With(std::map<std::string, std::string> variables) const {
    variables.insert({{"HOME", home.path()}, {"AWS_ENDPOINT_URL_STS", issuer.url()}});
    return Variables(variables);
  }

  Result<void> Find(const std::map<std::string, std::string>& variables = {}) {
    Result<AwsSettings> result = FindAwsSettings({.clock = clock}, With(variables));
    EBB_TRY(result);
    found = std::move(*result);
    return {};
  }

  // "KEY/SECRET/TOKEN", or the error's message.
  std::string Current() const {
    const auto promise = std::make_shared<std::promise<std::string>>();
    found.credentials->Get([promise](const Result<CredentialCache::Shared>& key) {
      promise->set_value(key ? (*key)->access_key_id + "/" + (*key)->secret_access_key + "/" +
                                   (*key)->session_token
                             : key.error().message);
    });
    return promise->get_future().get();
  }

  // Waits for a refresh in the background.
  bool Becomes(const std::string& expected) const {
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    while (Current() != expected && std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();
    return Current() == expected;
  }

  const std::shared_ptr<testing::FakeClock> clock = std::make_shared<testing::FakeClock>();
  const testing::TempDir home;
  std::mutex mutex;
  std::vector<MockRequest> asked;
  std::optional<MockReply> refusal;
  int issued = 0;
  testing::MockHttp issuer{{.answer = [this](MockRequest& request) { return Issue(request); }}};
  const std::map<std::string, std::string> container{
      {"AWS_CONTAINER_CREDENTIALS_FULL_URI", issuer.url() + "/creds"}};
  AwsSettings found;
};

TEST_F(FindingCredentials, WithNoSourceRequestsGoUnsigned) {
  ASSERT_OK(Find());
  EXPECT_EQ(found.credentials, nullptr);
  EXPECT_EQ(found.region, "us-east-1");
}

TEST_F(FindingCredentials, TheEnvironmentComesFirstAndIsStatic) {
  Save(".aws/credentials", "[default]\naws_access_key_id=FILE\naws_secret_access_key=s");
  ASSERT_OK(
      Find({{"AWS_ACCESS_KEY_ID", "ENV"}, {"AWS_SECRET_ACCESS_KEY", "s"}, {"AWS_REGION", "r-1"}}));
  EXPECT_EQ(found.credentials->StaticKey(), (Credentials{"ENV", "s"}));
  EXPECT_EQ(found.region, "r-1");
  EXPECT_TRUE(Fails(Find({{"AWS_ACCESS_KEY_ID", "ENV"}}), ErrorCode::kInvalidArgument, "only one"));
  EXPECT_TRUE(Fails(Find({{"AWS_REGION", "a.b/"}}), ErrorCode::kInvalidArgument, "region"));
}

TEST_F(FindingCredentials, ProfilesAreReadAsPeopleSaveThem) {
  const std::string name(80, 'p');
  Save(".aws/config", "\xEF\xBB\xBF# Mine\r\n[default]\r\nregion=wrong\r\n\r\n[profile  " + name +
                          "] ; note\r\n  Region = eu-west-1\r\n  s3 =\r\n    region = nested\r\n");
  Save(".aws/credentials", "[" + name + "]\nAWS_ACCESS_KEY_ID = A\naws_secret_access_key= s=;#\n");
  ASSERT_OK(Find({{"AWS_PROFILE", name}}));
  EXPECT_EQ(found.region, "eu-west-1");
  EXPECT_EQ(found.credentials->StaticKey(), (Credentials{"A", "s=;#"}));
  EXPECT_TRUE(
      Fails(Find({{"AWS_PROFILE", "typo"}}), ErrorCode::kInvalidArgument, "'typo' does not"));

  Save(".aws/credentials", "[default]\nhunter2\n");
  EXPECT_TRUE(Find().error().message.ends_with("credentials', line 2: expected NAME = VALUE"));
  Save(".aws/credentials", "[default]\nsso_session = work\n");
  EXPECT_TRUE(Fails(Find(), ErrorCode::kUnsupported, "export-credentials"));
}

TEST_F(FindingCredentials, ASessionInAFileIsReadAgainWhenAToolRewritesIt) {
  const std::string head =
      "[default]\naws_access_key_id=A\naws_secret_access_key=s\naws_session_token=";
  Save(".aws/credentials", head + "one");
  ASSERT_OK(Find());
  EXPECT_FALSE(found.credentials->StaticKey());
  Save(".aws/credentials", head + std::string(2000, 't'));
  clock->Advance(1min);
  EXPECT_TRUE(Becomes("A/s/" + std::string(2000, 't')));
}

TEST_F(FindingCredentials, AProcessIsRunAndItsOutputStaysOutOfErrors) {
  const std::string output =
      Save("out", R"({"Version": 1, "AccessKeyId": "P", "SecretAccessKey": "s"})");
  Save(".aws/config", "[default]\ncredential_process = cat \"" + output + "\"\n");
  ASSERT_OK(Find());
  EXPECT_EQ(found.credentials->StaticKey(), (Credentials{"P", "s"}));

  Save("out", "hunter2");
  EXPECT_EQ(Find().error().message,
            "credentials from the credential_process of the profile 'default': the answer is not a "
            "JSON object");
  Save("out",
       R"({"AccessKeyId": "P", "SecretAccessKey": "s", "Expiration": "2001-01-01T00:00:00Z"})");
  EXPECT_TRUE(Fails(Find(), ErrorCode::kUnavailable, "expired"));
  EXPECT_TRUE(Fails(FromProcess("exit 3"), ErrorCode::kInvalidArgument, "status 3"));
  EXPECT_TRUE(Fails(FromProcess("sleep 60", 20ms), ErrorCode::kInvalidArgument, "too long"));
  EXPECT_TRUE(Fails(FromProcess("yes"), ErrorCode::kInvalidArgument, "too much"));
}

TEST_F(FindingCredentials, AWebIdentityIsReadAfreshForEachExchange) {
  const std::map<std::string, std::string> variables{
      {"AWS_WEB_IDENTITY_TOKEN_FILE", Save("token", "jwt+1\n")}, {"AWS_ROLE_ARN", "arn:role"}};
  ASSERT_OK(Find(variables));
  EXPECT_EQ(Current(), "KEY1/s/t");
  EXPECT_FALSE(found.credentials->StaticKey());
  Save("token", "jwt+2");
  clock->Advance(2h);
  EXPECT_EQ(Current(), "KEY2/s/t");
  EXPECT_EQ(Form(asked[0], "WebIdentityToken"), "jwt+1");
  EXPECT_EQ(Form(asked[1], "WebIdentityToken"), "jwt+2");
  EXPECT_EQ(Form(asked[1], "RoleArn"), "arn:role");

  Refuse({{400,
           {},
           "<ErrorResponse><Error><Code>InvalidIdentityToken</Code><Message>jwt+2</Message></"
           "Error></ErrorResponse>"}});
  EXPECT_EQ(Find(variables).error().message,
            "credentials from the web identity: AssumeRoleWithWebIdentity: HTTP status 400 "
            "InvalidIdentityToken");
}

TEST_F(FindingCredentials, ARoleIsAssumedWithTheSourceProfilesSignature) {
  Save(".aws/config",
       "[default]\nrole_arn=arn:role\nsource_profile=base\nexternal_id=x\n"
       "[profile base]\naws_access_key_id=BASE\naws_secret_access_key=secret\n"
       "[profile a]\nrole_arn=r\nsource_profile=b\n[profile b]\nrole_arn=r\nsource_profile=a\n");
  ASSERT_OK(Find());
  EXPECT_EQ(Current(), "KEY1/s/t");
  EXPECT_EQ(Form(asked[0], "ExternalId"), "x");
  const auto headers = ViewsOf(asked[0].headers);
  const RequestView request{"POST", "/", {}, headers};
  Authorization claim = *ParseAuthorization(request);
  const std::string hash = Hex(Sha256(asked[0].body));
  claim.payload_hash = hash;
  EXPECT_TRUE(claim.access_key_id == "BASE" && claim.scope.ends_with("/sts/aws4_request"));
  EXPECT_OK(SigV4().Verify(request, claim, "secret", clock->Now()));
  EXPECT_TRUE(Fails(Find({{"AWS_PROFILE", "a"}}), ErrorCode::kInvalidArgument, "loop"));
}

TEST_F(FindingCredentials, AContainersAgentIsShownItsToken) {
  auto variables = container;
  variables["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = Save("token", "pod-token\n");
  ASSERT_OK(Find(variables));
  EXPECT_EQ(Current(), "KEY1/s/t");
  EXPECT_EQ(asked[0].header("authorization"), "pod-token");
  EXPECT_FALSE(MayCarryContainerToken(*ParseUrl("http://127.0.0.1.example.com/")));
  EXPECT_TRUE(MayCarryContainerToken(*ParseUrl("https://example.com/")));
}

TEST_F(FindingCredentials, TheInstancesRoleComesLast) {
  std::map<std::string, std::string> variables{{"AWS_EC2_METADATA_SERVICE_ENDPOINT", issuer.url()}};
  ASSERT_OK(Find(variables));
  EXPECT_TRUE(Current().starts_with("KEY"));
  EXPECT_EQ(asked.front().method, "PUT");
  EXPECT_EQ(asked.back().path, "/latest/meta-data/iam/security-credentials/the-role");

  Refuse({{.status = 404}});
  ASSERT_OK(Find(variables));
  EXPECT_EQ(found.credentials, nullptr);
  asked.clear();
  variables["AWS_EC2_METADATA_DISABLED"] = "TRUE";
  ASSERT_OK(Find(variables));
  EXPECT_TRUE(asked.empty());
}

TEST_F(FindingCredentials, TheyAreRefreshedFifteenMinutesEarlyWhileTheOldOnesServe) {
  ASSERT_OK(Find(container));
  clock->Advance(44min);
  EXPECT_EQ(Current(), "KEY1/s/t");
  clock->Advance(1min);
  EXPECT_EQ(Current(), "KEY1/s/t");
  EXPECT_TRUE(Becomes("KEY2/s/t"));
  found.credentials->Stop();
  EXPECT_EQ(asked.size(), 2U);
}

TEST_F(FindingCredentials, AnIssuerThatIsDownFailsRequestsOnlyOnceTheyExpire) {
  ASSERT_OK(Find(container));
  Refuse({{.status = 500}});
  clock->Advance(59min);
  EXPECT_EQ(Current(), "KEY1/s/t");
  clock->Advance(1min);
  EXPECT_EQ(Current(), "credentials from the container's agent: HTTP status 500");
  Refuse(std::nullopt);
  EXPECT_NE(Current(), "KEY2/s/t");
  clock->Advance(5s);
  EXPECT_EQ(Current(), "KEY2/s/t");
}

TEST_F(FindingCredentials, ARequestAfterALongIdleWaitsForNewOnes) {
  testing::MockS3 server({.key = Credentials{"KEY2", "s"}, .clock = clock});
  server.Put("b", "k", "x");
  const auto backend = OpenS3Backend({.endpoint = server.url(), .clock = clock}, With(container));
  ASSERT_OK(backend);
  EXPECT_FALSE(backend->static_key);
  clock->Advance(5h);
  EXPECT_EQ(Fetched(*backend->origin, {{"b", "k"}}), "x");
  EXPECT_EQ(server.Requests()[0].header("x-amz-security-token"), "t");
}

}  // namespace
}  // namespace ebbcache::s3
