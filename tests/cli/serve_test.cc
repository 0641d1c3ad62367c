// `ebbcache serve` as a user runs it.
#include <csignal>
#include <filesystem>

#include "base/whole_file.h"
#include "cli/output.h"
#include "cli/program.h"
#include "server/client/client.h"
#include "support/mock_s3.h"

namespace ebbcache::testing {
namespace {

namespace fs = std::filesystem;

struct Serve : ::testing::Test {
  Serve() { origin.Put("b", "k", "bytes"); }

  std::string File(const std::string& name, std::string_view text) const {
    EXPECT_OK(WriteWholeFile(folder.path() / name, text));
    return folder.path() / name;
  }
  Program Start(const Words& more = {}, Words variables = {}) const {
    variables.insert(variables.end(), key_variables.begin(), key_variables.end());
    return Program(ServeWords(origin.url(), more), variables);
  }

  const Credentials key = *MockS3Options().key;
  const Words key_variables = KeyVariables(key.access_key_id, key.secret_access_key);
  TempDir folder;
  MockS3 origin;
};

// The help shows the very text that an absent flag is set to, so no fixed port need be bound.
TEST_F(Serve, ListensOnLoopbackByDefault) {
  Program help({"serve", "--help"});
  ASSERT_EQ(help.Wait(), 0);
  const auto default_of = [text = help.out()](const std::string& flag) {
    const std::size_t start = text.find("(default", text.find(flag + " HOST:PORT  "));
    return text.substr(start, text.find(')', start) - start);
  };
  EXPECT_TRUE(Says(default_of("--listen"), " 127.0.0.1:"));
  EXPECT_TRUE(Says(default_of("--admin"), " 127.0.0.1:"));
}

TEST_F(Serve, TakesTheOriginsKeyStopsCleanlyAndRestartsWarm) {
  const std::string cache = folder.path() / "cache";
  const std::string trace = folder.path() / "trace";
  for (int run = 0; run < 2; ++run) {
    Program serve = Start({"--dir", cache, "--record", trace});
    EXPECT_EQ(Client(serve.port(), {key}).Get("/b/k").body, "bytes");
    EXPECT_EQ(Client(serve.port(), {}).Get("/b/k").status, 403);
    EXPECT_TRUE(Says(Client(serve.admin_port(), {}).Get("/stats").body,
                     run == 0 ? "\"origin_bytes\": 5," : "\"origin_bytes\": 0,"));
    EXPECT_TRUE(Refuses(Start({"--dir", cache}), "in use"));
    serve.Signal(SIGTERM);
    EXPECT_EQ(serve.Wait(), 0);
    EXPECT_EQ(serve.err(), "");
  }
  for (const auto& entry : fs::recursive_directory_iterator(cache)) {
    EXPECT_EQ(entry.status().permissions() & ~fs::perms::owner_all, fs::perms::none) << entry;
  }
  Program simulate({"simulate", trace, "--json"});
  EXPECT_EQ(simulate.Wait(), 0) << simulate.err();
}

TEST_F(Serve, ServesADirectoryReadOnlyAndCachesUnderHome) {
  fs::create_directory(folder.path() / "b");
  File("b/k", "bytes");
  Program serve(ServeWords(folder.path()), key_variables);
  Client client(serve.port(), {key});
  EXPECT_EQ(client.Get("/b/k").body, "bytes");
  EXPECT_TRUE(Says(client.Call({"PUT", "/b/k", {}, "new"}).body, "read-only"));
  EXPECT_FALSE(fs::is_empty(serve.home() / ".cache/ebbcache"));
  EXPECT_TRUE(Refuses(
      Program(ServeWords(folder.path(), {"--dir", folder.path() / "b/cache"}), key_variables),
      "inside the origin"));
}

TEST_F(Serve, EachMistakeGetsOneLineThatNamesIt) {
  for (const auto& [more, words] : std::vector<std::pair<Words, std::string>>{
           {{"--rma", "1GiB"}, "unknown flag '--rma'"},
           {{"extra"}, "unexpected argument 'extra'"},
           {{"--ram"}, "'--ram' needs a value"},
           {{"--dir", "--allow-anonymous"}, "'--dir' needs a value"},
           {{"--ram", "lots\nof"}, "--ram: 'lots\\x0aof' is not a size"},
           {{"--ram", "1000TiB"}, "more than the"},
           {{"--ram", "1M", "--ram", "2M"}, "--ram: given more than once"},
           {{"--lease", "10"}, "--lease: '10' is not a duration"},
           {{"--ram-rent", "-1"}, "--ram-rent: '-1' is not a price"},
           {{"--prices", "cheap"}, "same-region, cross-region, internet"},
           {{"--threads", "0"}, "--threads: '0'"},
           {{"--trust", "b/*"}, "--trust: 'b/*' is not GLOB=DURATION"},
           {{"--rental", "psychic"}, "unknown rental policy 'psychic'"},
           {{"--host-name", "a:1"}, "--host-name"},
           {{"--dir", File("mine", "text")}, "mine"},
           {{"--keys", File("none", "")}, "holds no key"},
           {{"--keys", "/nowhere"}, "/nowhere"},
           {{"--tls-cert", File("pem", "text")}, "PEM certificate"},
           {{"--tls-key", "key.pem"}, "--tls-key needs --tls-cert"},
           {{"--access-log", "/nowhere/log"}, "/nowhere/log"}}) {
    EXPECT_TRUE(Refuses(Start(more), words));
  }
  EXPECT_TRUE(Refuses(Program({"serve"}), "--origin is required"));
  EXPECT_TRUE(Refuses(Program({"sreve"}), "unknown command 'sreve'"));
  EXPECT_TRUE(Refuses(Program(ServeWords("/nowhere")), "/nowhere"));
  EXPECT_TRUE(Refuses(Program(ServeWords(origin.url())), "--allow-anonymous"));
  EXPECT_TRUE(Refuses(Program({"serve", "--origin", "/", "--listen", "80"}), "--listen: '80'"));
  EXPECT_TRUE(
      Refuses(Program({"serve", "--origin", origin.url(), "--listen", origin.url().substr(7)},
                      key_variables),
              "Address already in use"));
  const std::string issued = File("issued", R"({"Version": 1, "AccessKeyId": "A",
      "SecretAccessKey": "s", "SessionToken": "t", "Expiration": "2099-01-01T00:00:00Z"})");
  const std::string profile = File("profile", "[default]\ncredential_process = cat " + issued);
  EXPECT_TRUE(Refuses(Program(ServeWords(origin.url()), {"AWS_CONFIG_FILE=" + profile}), "rotate"));
  origin.GoDown();
  EXPECT_TRUE(Refuses(Start(), "--origin"));
}

TEST_F(Serve, FlagsOverrideVariablesWhichOverrideTheFile) {
  const std::string config =
      File("config.toml",
           "\xEF\xBB\xBF# Ours\r\nram = '1MiB'\r\ndisk = 0\r\nthreads = 5\r\n"
           "max_connections = 7\r\nallow-anonymous = true\r\nram-rent = 1e-3\r\n"
           "trust = ['a/*=1h', 'b/*=forever']\r\n");
  Program serve = Start({"--threads", "1"},
                        {"EBBCACHE_CONFIG=" + config, "EBBCACHE_RAM=32MiB", "EBBCACHE_THREADS=3"});
  for (int i = 0; i < 2; ++i) EXPECT_EQ(Client(serve.port(), {}).Get("/b/k").body, "bytes");
  EXPECT_TRUE(Says(Client(serve.admin_port(), {}).Get("/stats").body, "\"origin_heads\": 0,"));
  EXPECT_TRUE(
      Says(serve.out(), "RAM up to 32 MiB, disk up to 0 B; threads: 1; connections: up to 7"));

  EXPECT_TRUE(Refuses(Start({}, {"EBBCACHE_RAM=lots"}), "EBBCACHE_RAM: 'lots'"));
  for (const auto& [text, words] : std::vector<std::pair<std::string, std::string>>{
           {"\nram = 'lots'", "line 2: ram: 'lots'"},
           {"rma = '1GiB'", "line 1: unknown setting 'rma'"},
           {"ram = 1GiB", "line 1: not valid TOML"},
           {"[cache]\nram = '1GiB'", "unknown table 'cache'"},
           {"allow-anonymous = 'maybe'", "not true or false"},
           {"ram = '1M'\n[serve]\nRAM = '2M'", "line 3: 'ram' is set twice"}}) {
    EXPECT_TRUE(Refuses(Start({"--config", File("bad.toml", text)}), words));
  }
}

TEST_F(Serve, SighupReloadsKeysAndKeepsThemAfterAMistake) {
  const auto key_file = [this](const std::string& id) {
    return File("keys", "[[key]]\nid = '" + id + "'\nsecret = 'hush'\nread = 'b'\n");
  };
  const std::string pem = folder.path() / "tls.pem";
  const std::string log = folder.path() / "log";
  WriteTestCertificate(pem);
  Program serve = Start({"--keys", key_file("old"), "--tls-cert", pem, "--access-log", log});
  const auto status = [&](const Credentials& as) {
    return Client(serve.port(), {.key = as, .tls = true}).Get("/b/k").status;
  };
  const auto reload = [&](const std::string& words) {
    serve.Signal(SIGHUP);
    return Eventually([&] { return static_cast<bool>(Says(serve.err(), words)); });
  };
  EXPECT_EQ(status({"old", "hush"}), 200);
  EXPECT_EQ(status(key), 403);
  EXPECT_EQ(Client(serve.port(), {}).Get("/b/k").status, 0);

  key_file("new");
  fs::remove(log);
  ASSERT_TRUE(reload("client keys: 1"));
  EXPECT_EQ(status({"old", "hush"}), 403);
  EXPECT_EQ(status({"new", "hush"}), 200);

  File("keys", "[[key]]\nsecret = hush\n");
  File("tls.pem", "");
  ASSERT_TRUE(reload("keeping the old keys"));
  EXPECT_EQ(status({"new", "hush"}), 200);
  serve.Signal(SIGINT);
  EXPECT_EQ(serve.Wait(), 0);
  EXPECT_FALSE(Says(serve.err(), "hush"));
  EXPECT_TRUE(Says(*ReadWholeFile(log, 1_MiB), "\"key_id\":\"new\""));
}

TEST_F(Serve, NoSecretReachesALogATraceOrAnError) {
  const fs::path log = folder.path() / "log";
  const fs::path trace = folder.path() / "trace";
  Program serve = Start({"--access-log", log, "--record", trace});
  const Client signer(serve.port(), {key});
  const std::string presigned = signer.Presigned("/b/k", std::chrono::hours(1));
  std::string written = Client(serve.port(), {}).Get(presigned).body;
  EXPECT_EQ(written, "bytes");
  written += Client(serve.port(), {}).Get(presigned + "0").body;
  // A user who mixes up the key's two halves.
  written += Client(serve.port(), {Credentials{key.secret_access_key, "x"}}).Get("/b/k").body;
  written += Client(serve.port(), {key})
                 .Get("/b/absent", {{"x-amz-server-side-encryption-customer-key", "hush"}})
                 .body;
  serve.Signal(SIGTERM);
  ASSERT_EQ(serve.Wait(), 0);
  for (const fs::path& file : {log, trace}) {
    const std::string text = *ReadWholeFile(file, 1_MiB);
    EXPECT_TRUE(Says(text, "/b/k"));
    EXPECT_EQ(fs::status(file).permissions(), fs::perms(0600));
    written += text;
  }
  written += serve.out() + serve.err();
  const std::string signature = presigned.substr(presigned.find("X-Amz-Signature=") + 16, 64);
  for (const std::string& secret : {key.secret_access_key, signature, std::string("hush")}) {
    EXPECT_FALSE(Says(written, secret)) << secret;
  }
}

TEST_F(Serve, SigtermCutsWhatOutlastsTheDrainAndStillExitsWithZero) {
  Program serve = Start({"--drain-timeout", "10ms"});
  Client client(serve.port(), {key});
  client.Send(client.Head({"PUT", "/b/k", {{"expect", "100-continue"}}, "new"}));
  ASSERT_EQ(client.ReadHead().status, 100);
  serve.Signal(SIGTERM);
  EXPECT_EQ(serve.Wait(), 0);
  EXPECT_TRUE(Says(serve.err(), "connections cut after 10 ms: 1"));
  EXPECT_EQ(origin.Find("b", "k")->bytes, "bytes");
}

TEST(Help, TheManPageAndCompletionFollowTheFlags) {
  const auto output = [](const Words& words) {
    Program program(words);
    EXPECT_EQ(program.Wait(), 0);
    return program.out();
  };
  EXPECT_TRUE(Says(output({"--help"}), "ebbcache serve --origin aws"));
  EXPECT_TRUE(Says(output({"--version"}), "ebbcache 0."));
  EXPECT_TRUE(Says(output({"serve", "--ram", "-h"}), "(default 10s)"));
  EXPECT_TRUE(Says(output({"man"}), "\\-\\-read\\-ahead MODE"));

  const std::string script = output({"completion", "bash"});
  const auto offers = [&](const std::string& line) {
    Program bash(
        {"-c", script + "COMP_WORDS=(ebbcache " + line +
                   "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _ebbcache; echo \"${COMPREPLY[*]}\""},
        {}, "bash");
    EXPECT_EQ(bash.Wait(), 0) << bash.err();
    return bash.out();
  };
  EXPECT_EQ(offers("se"), "serve\n");
  EXPECT_EQ(offers("serve --tls"), "--tls-cert --tls-key\n");
  EXPECT_EQ(offers("serve --prices c"), "cross-region\n");
  EXPECT_EQ(offers("simulate /dev/nul"), "/dev/null\n");
}

}  // namespace
}  // namespace ebbcache::testing
