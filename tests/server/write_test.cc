// Writes pass through, and no later read is older than they are.
#include <fmt/format.h>

#include <atomic>
#include <future>
#include <thread>

#include "s3/digest.h"
#include "server/scenario.h"

namespace ebbcache::server {
namespace {

// The cache holds b/k as "old", and would never ask about it again.
struct Write : ::testing::Test, Scenario {
  Write() : Scenario(TrustAll) {
    origin.Put("b", "k", "old");
    EXPECT_EQ(Get("/b/k").body, "old");
  }
};

std::string Chunked(std::string_view bytes, std::size_t piece) {
  std::string out;
  for (; !bytes.empty(); bytes.remove_prefix(std::min(piece, bytes.size()))) {
    out += fmt::format("{:x}\r\n{}\r\n", std::min(piece, bytes.size()), bytes.substr(0, piece));
  }
  return out + "0\r\n";
}

TEST_F(Write, EachKindIsSeenByTheNextRead) {
  const Heard put = Call({"PUT", "/b/k", {{"x-amz-meta-a", "1"}}, "put"});
  EXPECT_EQ(put.header("etag"), origin.Find("b", "k")->etag);
  EXPECT_EQ(Get("/b/k").body, "put");
  EXPECT_EQ(Get("/b/k").header("x-amz-meta-a"), "1");

  origin.Put("b", "source", "copied");
  EXPECT_EQ(Call({"PUT", "/b/k", {{"x-amz-copy-source", "/b/source"}}}).status, 200);
  EXPECT_EQ(Get("/b/k").body, "copied");

  EXPECT_TRUE(Holds(Call({"POST", "/b/k?uploads"}).body, "upload-0"));
  EXPECT_EQ(Call({"PUT", "/b/k?partNumber=1&uploadId=upload-0", {}, "parts"}).status, 200);
  EXPECT_EQ(Get("/b/k").body, "copied");
  EXPECT_EQ(Call({"POST", "/b/k?uploadId=upload-0", {}, "<CompleteMultipartUpload/>"}).status, 200);
  EXPECT_EQ(Get("/b/k").body, "parts");

  EXPECT_EQ(Call({"PUT", "/b/k", {{"if-none-match", "*"}}, "no"}).outcome(),
            "412 PreconditionFailed");
  EXPECT_EQ(Call({"PUT", "/b/k"}).status, 200);
  EXPECT_EQ(Get("/b/k").header("content-length"), "0");

  EXPECT_EQ(Call({"DELETE", "/b/k"}).status, 204);
  EXPECT_EQ(Get("/b/k").status, 404);
}

TEST_F(Write, AQuietBatchDeleteInvalidatesEachKey) {
  const std::string xml = "<Delete><Quiet>true</Quiet><Object><Key>k</Key></Object></Delete>";
  EXPECT_EQ(Call({"POST", "/b?delete", {}, xml}).status, 200);
  EXPECT_EQ(Get("/b/k").status, 404);
  EXPECT_EQ(Call({"POST", "/b?delete", {}, "<Delete>"}).outcome(), "400 MalformedXML");
}

TEST_F(Write, DeletingABucketForgetsItsObjects) {
  origin.Delete("b", "k");
  EXPECT_EQ(Call({"DELETE", "/b"}).status, 200);
  EXPECT_EQ(Get("/b/k").status, 404);
}

TEST_F(Write, OneWhoseOutcomeIsUnknownStillInvalidates) {
  origin.Tamper([](const MockRequest& request, MockReply& reply) {
    if (request.method == "PUT") reply.fault = MockReply::Fault::kReset;
  });
  EXPECT_GE(Call({"PUT", "/b/k", {}, "new"}).status, 500);
  EXPECT_EQ(Get("/b/k").body, "new");
}

TEST_F(Write, OneThatOutlivesItsClientStillInvalidates) {
  std::promise<void> client_gone;
  origin.Intercept([gone = client_gone.get_future().share()](MockRequest& request) {
    if (request.method == "PUT") gone.wait();
    return std::nullopt;
  });
  Client client = Connect();
  client.Send(client.Head({"PUT", "/b/k", {}, "new"}) + "new");
  EXPECT_TRUE(Eventually([&] { return AtOrigin("PUT") == 1; }));
  server->Drain(0s);
  client = Admin();
  std::string bytes = "???";
  EXPECT_OK(cache->Read({"b", "k"}, 0, std::as_writable_bytes(std::span(bytes))));
  EXPECT_EQ(bytes, "old");

  client_gone.set_value();
  EXPECT_TRUE(Eventually([&] {
    return cache->Read({"b", "k"}, 0, std::as_writable_bytes(std::span(bytes))) && bytes == "new";
  }));
}

TEST_F(Write, ALargeBodyIsStreamedAfterOneHundredContinue) {
  const std::string bytes = Noise(12_MiB);
  Client client = Connect();
  client.Send(client.Head({"PUT", "/b/k", {{"expect", "100-continue"}}, bytes}));
  ASSERT_EQ(client.ReadHead().status, 100);
  client.Send(bytes);
  ASSERT_EQ(client.Read().status, 200);
  EXPECT_TRUE(client.Get("/b/k").body == bytes);
}

TEST_F(Write, ABodyThatIsWrongOrShortLeavesTheOldObject) {
  for (const std::size_t size : {0_KiB, 1_KiB, 3_MiB}) {
    const Ask wrong{"PUT", "/b/k", {}, Noise(size), s3::Hex(s3::Sha256("other"))};
    EXPECT_EQ(Call(wrong).outcome(), "400 XAmzContentSHA256Mismatch") << size;
  }
  Client client = Connect();
  const std::string bytes = Noise(3_MiB);
  client.Send(client.Head({"PUT", "/b/k", {}, bytes, "UNSIGNED-PAYLOAD"}) + bytes.substr(1));
  client.EndSending();
  EXPECT_EQ(client.Read().outcome(), "400 IncompleteBody");
  EXPECT_EQ(origin.Find("b", "k")->bytes.size(), 3);
}

TEST_F(Write, ChunkedFramingIsNotStoredAndABadTrailerChangesNothing) {
  const std::string bytes = Noise(2_MiB + 1);
  const auto put = [&](const std::string& checksum) {
    const std::string framed =
        Chunked(bytes, 65'537) + "x-amz-checksum-crc32:" + checksum + "\r\n\r\n";
    return Call({"PUT",
                 "/b/k",
                 {{"transfer-encoding", "chunked"},
                  {"content-encoding", "aws-chunked"},
                  {"x-amz-trailer", "x-amz-checksum-crc32"},
                  {"x-amz-decoded-content-length", std::to_string(bytes.size())}},
                 Chunked(framed, 10'000) + "\r\n",
                 "STREAMING-UNSIGNED-PAYLOAD-TRAILER"});
  };
  EXPECT_EQ(put("AAAAAA==").status, 400);
  EXPECT_EQ(origin.Find("b", "k")->bytes.size(), 3);

  const auto crc = s3::Checksum::Named("x-amz-checksum-crc32");
  crc->Add(bytes);
  EXPECT_EQ(put(crc->TakeBase64()).status, 200);
  EXPECT_TRUE(Get("/b/k").body == bytes);
}

TEST_F(Write, SignedChunksAreStoredBareAndABadLastOneChangesNothing) {
  const std::string bytes = Noise(1_MiB + 1);
  const auto put = [&](bool trailer, bool intact) {
    const std::string form = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD";
    Ask ask{"PUT",
            "/b/k",
            {{"transfer-encoding", "chunked"},
             {"content-encoding", "aws-chunked"},
             {"x-amz-decoded-content-length", std::to_string(bytes.size())}},
            "",
            trailer ? form + "-TRAILER" : form};
    if (trailer) ask.headers.push_back({"x-amz-trailer", "x-amz-checksum-crc32"});
    Client client = Connect();
    const std::string head = client.Head(ask);
    HttpRequest request;
    Must(ParseHead(head, request));
    s3::ChunkSigner signer(Must(s3::ParseAuthorization({"PUT", "/b/k", {}, request.headers()})),
                           "ADMIN-secret");
    std::string body;
    const std::string_view all = bytes;
    for (const std::string_view chunk :
         {all.substr(0, 1_MiB), all.substr(1_MiB), all.substr(0, 0)}) {
      const bool spoilt = chunk.empty() && !intact;
      body += fmt::format("{:x};chunk-signature={}\r\n", chunk.size(),
                          signer.SignChunk(s3::Sha256(spoilt ? "other" : chunk)));
      if (!chunk.empty()) body.append(chunk) += "\r\n";
    }
    if (trailer) {
      const auto crc = s3::Checksum::Named("x-amz-checksum-crc32");
      crc->Add(bytes);
      const std::string line = "x-amz-checksum-crc32:" + crc->TakeBase64();
      body += fmt::format("{}\r\nx-amz-trailer-signature:{}\r\n", line,
                          signer.SignTrailer(s3::Sha256(line + '\n')));
    }
    client.Send(head + Chunked(body + "\r\n", 100'000) + "\r\n");
    return client.Read().outcome();
  };
  for (const bool trailer : {false, true}) {
    origin.Put("b", "k", "old");
    EXPECT_EQ(put(trailer, false), "403 SignatureDoesNotMatch");
    EXPECT_EQ(origin.Find("b", "k")->bytes.size(), 3);
    EXPECT_EQ(put(trailer, true), "200");
    EXPECT_TRUE(origin.Find("b", "k")->bytes == bytes);
    EXPECT_EQ(Get("/b/k").header("content-encoding"), "");
  }
}

TEST_F(Write, AnOriginsEarlyRefusalReachesAClientThatIsStillSending) {
  origin.Intercept([](MockRequest&) { return testing::MockError(403, "AccessDenied"); });
  const Heard heard = Call({"PUT", "/b/k", {}, Noise(16_MiB), "UNSIGNED-PAYLOAD"});
  EXPECT_EQ(heard.outcome(), "403 AccessDenied");
  EXPECT_EQ(heard.header("connection"), "close");
}

TEST_F(Write, AStalledOriginHoldsTheClientBackRatherThanFillingMemory) {
  std::promise<void> go_on;
  origin.Intercept([signal = go_on.get_future().share()](MockRequest& request) {
    if (request.method == "PUT") signal.wait();
    return std::nullopt;
  });
  const std::string piece = Noise(1_MiB);
  constexpr int kPieces = 96;
  std::atomic<int> sent = 0;
  Client client = Connect();
  client.Send(client.Head({"PUT",
                           "/b/big",
                           {{"content-length", std::to_string(kPieces * 1_MiB)}},
                           "",
                           "UNSIGNED-PAYLOAD"}));
  std::thread sender([&] {
    while (sent < kPieces && client.Send(piece)) ++sent;
  });
  for (int turns = 0; turns < 1000; ++turns) EXPECT_EQ(Get("/b/k").status, 200);
  EXPECT_LT(sent, kPieces / 2);
  go_on.set_value();
  sender.join();
  EXPECT_EQ(client.Read().status, 200);
}

TEST_F(Write, AReplyOfUnknownLengthIsChunkedAndOneCutShortStaysSo) {
  std::atomic<bool> cut = false;
  origin.Tamper([&](const MockRequest&, MockReply& reply) {
    reply.SetHeader("transfer-encoding", "chunked");
    reply.body = Chunked("   <Error><Code>InternalError</Code></Error>", 3) + "\r\n";
    if (cut) reply = {reply.status, reply.headers, reply.body, MockReply::Fault::kClose, 20};
  });
  Client client = Connect();
  const Ask copy{"PUT", "/b/k2", {{"x-amz-copy-source", "b/k"}}};
  const Heard heard = client.Call(copy);
  EXPECT_TRUE(heard.whole);
  EXPECT_EQ(heard.body, "   <Error><Code>InternalError</Code></Error>");
  cut = true;
  const Heard broken = client.Call(copy);
  EXPECT_FALSE(broken.whole && broken.status == 200);
}

TEST_F(Write, OnesThatChangeObjectsWhichTheyDoNotNameAreRefused) {
  EXPECT_EQ(Call({"PUT", "/b/to?renameObject", {{"x-amz-rename-source", "b/k"}}}).status, 501);
  EXPECT_EQ(Call({"POST", "/b", {{"content-type", "multipart/form-data"}}, "form"}).status, 501);
  EXPECT_EQ(Call({"PATCH", "/b/k"}).status, 405);
  EXPECT_EQ(origin.Requests().size(), 1);
}

}  // namespace
}  // namespace ebbcache::server
