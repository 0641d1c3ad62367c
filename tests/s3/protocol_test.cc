// Signatures, bodies, XML and dates. The expected signatures are the worked examples in Amazon S3's
// API reference.
#include <algorithm>
#include <map>

#include "s3/endpoint.h"
#include "s3/errors.h"
#include "s3/payload.h"
#include "s3/sigv4.h"
#include "s3/xml.h"
#include "support/expect.h"

namespace ebbcache::s3 {
namespace {

using namespace std::chrono_literals;

constexpr const char* kExampleSecret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY";
constexpr std::chrono::sys_seconds kExampleTime(1'369'353'600s);

template <typename T>
std::string S3CodeOf(const Result<T>& result) {
  return result ? "ok" : result.error().s3_code;
}

struct Example {
  std::string method = "GET";
  std::string path = "/test.txt";
  std::vector<Parameter> query{};
  std::vector<Header> headers{{"Host", "examplebucket.s3.amazonaws.com"}};
  Credentials key{"AKIAIOSFODNN7EXAMPLE", kExampleSecret};

  Example& Sign() {
    const auto added =
        SigV4().Sign({method, path, query, ViewsOf(headers)}, {key, "us-east-1", kExampleTime});
    headers.insert(headers.end(), added.begin(), added.end());
    return *this;
  }
  Example& Presign(std::chrono::seconds life) {
    query = SigV4().Presign({method, path, query, ViewsOf(headers)},
                            {key, "us-east-1", kExampleTime, kUnsignedPayload}, life);
    return *this;
  }
  std::string Verdict(Duration later = {}, const char* secret = kExampleSecret) const {
    static SigV4 verifier;  // Shared, so that a key that it remembers wrongly would show.
    const auto views = ViewsOf(headers);
    const RequestView request{method, path, query, views};
    const auto claim = ParseAuthorization(request);
    if (!claim) return claim.error().s3_code;
    if (claim->kind == Authorization::Kind::kAnonymous) return "anonymous";
    return S3CodeOf(verifier.Verify(request, *claim, secret, kExampleTime + later));
  }
};

TEST(SigV4, SignsThePublishedExamples) {
  Example ranged;
  ranged.headers.push_back({"Range", "bytes=0-9"});
  EXPECT_TRUE(ranged.Sign().headers.back().value.ends_with(
      "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"));
  Example listing{.path = "/", .query = {{"prefix", "J"}, {"max-keys", "2"}}};
  EXPECT_TRUE(listing.Sign().headers.back().value.ends_with(
      "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
  EXPECT_EQ(Example().Presign(24h).query.back().value,
            "aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404");
}

TEST(SigV4, AnyChangeToASignedRequestIsRefused) {
  Example original{.path = "/a b/../c=+%é", .query = {{"versionId", "1"}}};
  original.headers.push_back({"Range", "bytes=0-9"});
  original.Sign();
  EXPECT_EQ(original.Verdict(), "ok");
  EXPECT_EQ(original.Verdict({}, "another secret"), "SignatureDoesNotMatch");

  const auto changed = [&](auto change) {
    Example copy = original;
    change(copy);
    return copy.Verdict();
  };
  EXPECT_EQ(changed([](Example& e) { e.method = "DELETE"; }), "SignatureDoesNotMatch");
  EXPECT_EQ(changed([](Example& e) { e.path = "/c=+%é"; }), "SignatureDoesNotMatch");
  EXPECT_EQ(changed([](Example& e) { e.query.push_back({"acl"}); }), "SignatureDoesNotMatch");
  EXPECT_EQ(changed([](Example& e) { e.headers[1].value = "bytes=0-"; }), "SignatureDoesNotMatch");
  EXPECT_EQ(changed([](Example& e) { e.headers.push_back({"range", "x"}); }),
            "SignatureDoesNotMatch");
  EXPECT_EQ(changed([](Example& e) { e.headers.back().value.pop_back(); }),
            "SignatureDoesNotMatch");
  EXPECT_EQ(changed([](Example& e) { e.headers.push_back({"X-Amz-Acl", "x"}); }), "AccessDenied");
  EXPECT_EQ(changed([](Example& e) { e.headers.push_back({"User-Agent", "x"}); }), "ok");
  EXPECT_EQ(changed([](Example& e) { e.headers.pop_back(); }), "anonymous");
  EXPECT_EQ(changed([](Example& e) { e.headers.back().value = "AWS a:b"; }), "InvalidRequest");
  EXPECT_EQ(Example{.headers = {}}.Sign().Verdict(), "AuthorizationHeaderMalformed");
}

TEST(SigV4, EveryTruncatedAuthorizationIsRefused) {
  Example example = Example().Sign();
  for (std::string& value = example.headers.back().value; !value.empty();) {
    value.pop_back();
    EXPECT_NE(example.Verdict(), "ok") << value;
  }
}

TEST(SigV4, ClocksMayDifferByFifteenMinutes) {
  const Example example = Example().Sign();
  EXPECT_EQ(example.Verdict(15min), "ok");
  EXPECT_EQ(example.Verdict(-15min), "ok");
  EXPECT_EQ(example.Verdict(15min + 1s), "RequestTimeTooSkewed");
  EXPECT_EQ(example.Verdict(-15min - 1s), "RequestTimeTooSkewed");
}

TEST(SigV4, APresignedRequestLastsAsLongAsItSaysAndAtMostAWeek) {
  Example example = Example().Presign(1h);
  EXPECT_EQ(example.Verdict(1h), "ok");
  EXPECT_EQ(example.Verdict(1h + 1s), "AccessDenied");
  EXPECT_EQ(example.Verdict(-16min), "AccessDenied");
  std::ranges::find(example.query, "X-Amz-Expires", &Parameter::name)->value = "7200";
  EXPECT_EQ(example.Verdict(), "SignatureDoesNotMatch");
  EXPECT_EQ(Example().Presign(168h + 1s).Verdict(), "AuthorizationQueryParametersError");
  EXPECT_EQ(Example().Presign(1h).Sign().Verdict(), "InvalidArgument");
}

struct Upload {
  std::string form;
  std::vector<Header> headers;
  std::string body;
  std::string seed{};

  // The payload, or else the error's code, with the body arriving `step` bytes at a time.
  std::string Decoded(std::size_t step = SIZE_MAX) const {
    auto decoder = PayloadDecoder::Open(ViewsOf(headers),
                                        {.kind = Authorization::Kind::kHeader,
                                         .scope = "20130524/us-east-1/s3/aws4_request",
                                         .timestamp = "20130524T000000Z",
                                         .signature = seed,
                                         .payload_hash = form},
                                        kExampleSecret);
    if (!decoder) return S3CodeOf(decoder);
    std::string payload;
    for (std::string_view rest = body; !rest.empty();) {
      auto input = AsBytes(rest.substr(0, step));
      rest.remove_prefix(input.size());
      while (!input.empty()) {
        const auto part = decoder->Decode(input);
        if (!part) return S3CodeOf(part);
        payload += AsText(*part);
      }
    }
    const Result<void> finished = decoder->Finish();
    return finished ? payload : S3CodeOf(finished);
  }

  Upload With(std::string_view old_text, std::string_view new_text) const {
    Upload copy = *this;
    copy.body.replace(body.rfind(old_text), old_text.size(), new_text);
    return copy;
  }
};

std::string SignedChunks(const char* first, const char* second, const char* last) {
  return std::string("10000;chunk-signature=") + first + "\r\n" + std::string(65536, 'a') +
         "\r\n400;chunk-signature=" + second + "\r\n" + std::string(1024, 'a') +
         "\r\n0;chunk-signature=" + last + "\r\n";
}

TEST(Payload, SignedChunksAreCheckedOneByOne) {
  const Upload upload{
      "STREAMING-AWS4-HMAC-SHA256-PAYLOAD",
      {{"x-amz-decoded-content-length", "66560"}},
      SignedChunks("ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648",
                   "0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497",
                   "b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9") +
          "\r\n",
      "4f232c4386841ef735655705268965c44a0e4690baa4adea153f7db9fa80a0a9"};
  for (const std::size_t step : {1, 7, 4096, 1 << 20}) {
    EXPECT_EQ(upload.Decoded(step), std::string(66560, 'a'));
  }
  EXPECT_EQ(upload.With("aaaa", "aaba").Decoded(), "SignatureDoesNotMatch");
  EXPECT_EQ(upload.With("b6c6", "b6c7").Decoded(), "SignatureDoesNotMatch");
  EXPECT_EQ(upload.With(";chunk-signature=b6c6", "\r\n").Decoded(), "SignatureDoesNotMatch");
}

TEST(Payload, ASignedTrailerIsChecked) {
  const Upload upload{
      "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER",
      {{"x-amz-decoded-content-length", "66560"}, {"x-amz-trailer", "x-amz-checksum-crc32c"}},
      SignedChunks("b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2",
                   "1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7",
                   "2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992") +
          "x-amz-checksum-crc32c:sOO8/Q==\r\nx-amz-trailer-signature:"
          "d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435\r\n\r\n",
      "106e2a8a18243abcf37539882f36619c00e2dfc72633413f02d3b74544bfeb8e"};
  EXPECT_EQ(upload.Decoded(13), std::string(66560, 'a'));
  EXPECT_EQ(upload.With("Q==\r\n", "Q==\n\r\n").Decoded(), std::string(66560, 'a'));
  EXPECT_EQ(upload.With("d81f", "d81e").Decoded(), "SignatureDoesNotMatch");
}

Upload WithTrailer(const std::string& algorithm, const std::string& value) {
  const std::string name = "x-amz-checksum-" + algorithm;
  return {std::string(kUnsignedChunks),
          {{"x-amz-decoded-content-length", "9"}, {"x-amz-trailer", name}},
          "1\r\n1\r\n8\r\n23456789\r\n0\r\n" + name + ":" + value + "\r\n\r\n"};
}

TEST(Payload, EveryTrailerChecksumIsVerified) {
  const std::map<std::string, std::string> checks{
      {"crc32", "y/Q5Jg=="},
      {"crc32c", "4waSgw=="},
      {"crc64nvme", "rosUhgp5mIg="},
      {"sha1", "98O8HYCOBHMq32eZZczDTKeuNEE="},
      {"sha256", "FeKw08M4keuw8e9gnsQZQgwg4yDOlMZfvIwzEkSOsiU="}};
  for (const auto& [algorithm, value] : checks) {
    EXPECT_EQ(WithTrailer(algorithm, value).Decoded(), "123456789");
    EXPECT_EQ(WithTrailer(algorithm, value).Decoded(1), "123456789");
    EXPECT_EQ(WithTrailer(algorithm, value).With("2345", "2354").Decoded(), "BadDigest");
  }
  EXPECT_EQ(WithTrailer("rot13", "x").Decoded(), "InvalidRequest");
}

TEST(Payload, BrokenFramingIsRefused) {
  const Upload good = WithTrailer("crc32", "y/Q5Jg==");
  EXPECT_EQ(good.With("8\r\n", "9\r\n").Decoded(), "IncompleteBody");
  EXPECT_EQ(good.With("8\r\n", "7\r\n").Decoded(), "InvalidRequest");
  EXPECT_EQ(good.With("8\r\n", "-8\r\n").Decoded(), "InvalidRequest");
  EXPECT_EQ(good.With("8\r\n23456789\r\n", "").Decoded(), "IncompleteBody");
  EXPECT_EQ(good.With("8\r\n", std::string(2000, '0') + "8\r\n").Decoded(), "InvalidRequest");
  EXPECT_EQ(good.With("\r\n\r\n", "\r\nx-amz-acl:public\r\n").Decoded(), "InvalidRequest");
  EXPECT_EQ(good.With("\r\n\r\n", std::string(100, '\n')).Decoded(), "InvalidRequest");
  for (Upload cut = good.With("=\r\n\r\n", ""); !cut.body.empty(); cut.body.pop_back()) {
    EXPECT_NE(cut.Decoded(), "123456789") << cut.body;
  }
}

TEST(Payload, APlainBodyMustMatchItsDigestAndLength) {
  const Upload upload{"15e2b0d3c33891ebb0f1ef609ec419420c20e320ce94c65fbc8c3312448eb225",
                      {{"Content-Length", "9"}},
                      "123456789"};
  EXPECT_EQ(upload.Decoded(2), "123456789");
  EXPECT_EQ(upload.With("9", "0").Decoded(), "XAmzContentSHA256Mismatch");
  EXPECT_EQ(upload.With("9", "").Decoded(), "IncompleteBody");
  EXPECT_EQ(upload.With("9", "90").Decoded(), "IncompleteBody");
  EXPECT_EQ((Upload{"UNSIGNED-PAYLOAD", {{"transfer-encoding", "chunked"}}, "a"}.Decoded()),
            "MissingContentLength");
  EXPECT_EQ((Upload{"UNSIGNED-PAYLOAD", {{"content-encoding", "aws-chunked"}}, ""}.Decoded()),
            "InvalidRequest");
  EXPECT_EQ((Upload{"STREAMING-AWS4-ECDSA-P256-SHA256-PAYLOAD", {}, ""}.Decoded()),
            "InvalidArgument");
}

TEST(Uri, EveryByteSurvivesEncoding) {
  std::string all;
  for (int c = 0; c < 256; ++c) all += static_cast<char>(c);
  std::string decoded;
  ASSERT_TRUE(AppendDecoded(decoded, Encoded(all, Slash::kKeep)));
  EXPECT_EQ(decoded, all);
  EXPECT_EQ(Encoded("a=1/b +~é", Slash::kKeep), "a%3D1/b%20%2B~%C3%A9");
  for (const char* bad : {"%", "%4", "%4g", "%-1", "a%+1"})
    EXPECT_FALSE(AppendDecoded(decoded, bad));

  Query query;
  ASSERT_TRUE(query.Parse("a=b+c%2B=&&acl"));
  EXPECT_EQ(EncodeQuery(query.parameters()), "a=b%20c%2B%3D&acl=");
}

TEST(Http, RangesFollowS3) {
  const auto again = [](const char* text) {
    const auto range = ParseRange(text);
    return range ? FormatRange(*range) : "ignored";
  };
  for (const char* text : {"bytes=0-8", "bytes=1-1", "bytes=1-", "bytes=-2", "bytes=-0"}) {
    EXPECT_EQ(again(text), text);
  }
  for (const char* text : {"bytes=1-0", "bytes=-", "0-1", "bytes=0-1,3-4", "bytes=5", "bytes=a-"}) {
    EXPECT_EQ(again(text), "ignored");
  }
  EXPECT_EQ(again("bytes=0-18446744073709551615"), "bytes=0-");
}

TEST(Http, DatesAreReadInEverySpelling) {
  const std::chrono::sys_seconds time(784'111'777s);
  EXPECT_EQ(FormatHttpDate(time), "Sun, 06 Nov 1994 08:49:37 GMT");
  for (const char* text : {"Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT",
                           "Sun Nov  6 08:49:37 1994"}) {
    EXPECT_EQ(ParseHttpDate(text), time) << text;
  }
  for (const char* text :
       {"1994-11-06T08:49:37Z", "1994-11-06T08:49:37.999Z", "1994-11-06T10:19:37+01:30"}) {
    EXPECT_EQ(ParseIsoDate(text), time) << text;
  }
  EXPECT_EQ(ParseAmzDate(FormatAmzDate(time)), time);
  EXPECT_FALSE(ParseHttpDate("soon"));
  EXPECT_FALSE(ParseIsoDate("1994-11-06"));
  EXPECT_FALSE(ParseAmzDate("19940231T000000Z"));
}

TEST(Xml, AnErrorKeepsItsTextAsText) {
  const std::string xml = ErrorXml(S3Error(404, "NoSuchKey", "no </Message>&\"'\nkey"), "/<b>");
  const Error error = ParseErrorReply(404, xml);
  EXPECT_EQ(error.code, ErrorCode::kNotFound);
  EXPECT_EQ(error.s3_code, "NoSuchKey");
  EXPECT_EQ(error.message, "no </Message>&\"' key");
  EXPECT_EQ(ParseErrorReply(502, "<html>").message, "HTTP status 502");
  EXPECT_EQ(StatusOf(ParseErrorReply(301, "")), 503);
}

TEST(Xml, AListingIsDecoded) {
  const std::vector<Parameter> query{{"list-type", "2"}, {"prefix", "a"}, {"start-after", "a "}};
  const auto page = ParseListing("b", query, R"(<ListBucketResult><EncodingType>url</EncodingType>
    <IsTruncated>true</IsTruncated><NextContinuationToken>t+%</NextContinuationToken>
    <Contents><Key>a+b%2B</Key><Size>7</Size><ETag>&quot;e&quot;</ETag>
      <LastModified>2013-05-24T00:00:00.500Z</LastModified></Contents>
    <CommonPrefixes><Prefix>a%3D1/</Prefix></CommonPrefixes></ListBucketResult>)");
  ASSERT_OK(page);
  EXPECT_EQ(page->next_token, "t+%");
  EXPECT_EQ(page->listing.after, "a ");
  ASSERT_EQ(page->listing.objects.size(), 1U);
  EXPECT_EQ(page->listing.objects[0].key, "a b+");
  EXPECT_EQ(page->listing.objects[0].etag, "\"e\"");
  EXPECT_EQ(page->listing.objects[0].last_modified, kExampleTime);
  EXPECT_EQ(page->listing.common_prefixes, std::vector<std::string>{"a=1/"});
  EXPECT_FALSE(ParseListing("b", query, "<ListBucketResult><Contents>"));
  EXPECT_TRUE(testing::Fails(ParseListing("b", query, std::string(kMaxListingBytes + 1, ' ')),
                             ErrorCode::kUnavailable, "longer than 16"));
}

TEST(Xml, ADeleteThatAnOriginMightReadOtherwiseIsRefused) {
  const auto names = ParseDeleteRequest("b", R"(<?xml version="1.0" encoding="UTF-8"?>
    <Delete xmlns="x"> <Quiet>true</Quiet> <Object><Key> </Key></Object>
    <Object><VersionId>v</VersionId><Key>a&amp;&#13;</Key></Object></Delete>)");
  ASSERT_OK(names);
  EXPECT_EQ(*names, (std::vector<ObjectName>{{"b", " "}, {"b", "a&\r", "v"}}));

  std::string many;
  for (int i = 0; i < 1001; ++i) many += "<Object><Key>k</Key></Object>";
  for (const std::string& inside : std::vector<std::string>{
           "", many, "<Object><Key>a</Key><Key>b</Key></Object>",
           "<Object><Key>a<!---->b</Key></Object>", "<Object><Key>a<![CDATA[b]]></Key></Object>",
           "<Object><Key>a</Key><x:Key>b</x:Key></Object>", "<x:Object><Key>a</Key></x:Object>",
           "<Object><Key>a</Key></Object></Delete><Delete>"}) {
    EXPECT_EQ(S3CodeOf(ParseDeleteRequest("b", "<Delete>" + inside + "</Delete>")), "MalformedXML");
  }
  EXPECT_FALSE(
      ParseDeleteRequest("b", "<!DOCTYPE d><Delete><Object><Key>a</Key></Object></Delete>"));
  EXPECT_EQ(S3CodeOf(ParseDeleteRequest("b", std::string(kMaxDeleteBytes + 1, '<'))),
            "MaxMessageLengthExceeded");
}

TEST(Xml, ACopySourceNamesOneObject) {
  EXPECT_EQ(*ParseCopySource("/b/a%20%2B%3F?versionId=v"), (ObjectName{"b", "a +?", "v"}));
  EXPECT_EQ(*ParseCopySource("b%2Fk"), (ObjectName{"b", "k"}));
  for (const char* bad : {"b", "b/", "//k", "b/k?acl", "b/%", "arn:aws:s3:::b/k"}) {
    EXPECT_FALSE(ParseCopySource(bad)) << bad;
  }
}

TEST(Endpoint, BucketsAtAwsAreHostsWhereTheyCanBe) {
  const auto located = [](const char* origin, const char* bucket, const char* key,
                          const char* region = "eu-west-1") {
    const Url url = Endpoint::Parse(origin)->Locate(bucket, key, region);
    return url.scheme + "://" + url.authority + url.path;
  };
  EXPECT_EQ(located("aws", "lake", "/a"), "https://lake.s3.eu-west-1.amazonaws.com//a");
  EXPECT_EQ(located("aws", "lake", ""), "https://lake.s3.eu-west-1.amazonaws.com/");
  EXPECT_EQ(located("aws", "a.b", "k"), "https://s3.eu-west-1.amazonaws.com/a.b/k");
  EXPECT_EQ(located("aws", "x@y", "k"), "https://s3.eu-west-1.amazonaws.com/x@y/k");
  EXPECT_EQ(located("aws", "", "", "cn-north-1"), "https://s3.cn-north-1.amazonaws.com.cn/");
  EXPECT_EQ(located("HTTP://Host:80/", "b", ""), "http://host/b");
  EXPECT_EQ(located("https://[::1]:9000/s3/", "b", "k"), "https://[::1]:9000/s3/b/k");
}

TEST(Endpoint, AWrongUrlIsNamedWithoutItsPassword) {
  for (const char* bad : {"s3://bucket", "ftp://host", "http://", "http://host:port", "http://h/?a",
                          "http://me:hunter2@host"}) {
    const auto endpoint = Endpoint::Parse(bad);
    ASSERT_FALSE(endpoint) << bad;
    EXPECT_EQ(endpoint.error().message.find("hunter2"), std::string::npos);
  }
}

}  // namespace
}  // namespace ebbcache::s3
