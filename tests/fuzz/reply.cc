// All that an origin, or an issuer of credentials, answers.
#include <algorithm>

#include "fuzz/driver.h"
#include "s3/errors.h"
#include "s3/http.h"
#include "s3/issuers.h"
#include "s3/jobs.h"
#include "s3/list_objects.h"
#include "s3/xml.h"
#include "server/listings.h"

namespace ebbcache::fuzz {
namespace {

using s3::TakeUntil;

// A listing's object, listed by us in turn, reads back the same.
void CheckListedAgain(const Listing::Object& object) {
  const std::vector<s3::Parameter> query{{"encoding-type", "url"}};
  auto builder = s3::PageBuilder::Open("lake", query);
  builder->Offer({object.key, object.size, "\"1\""});
  const auto page = s3::ParseListing("lake", query, builder->Xml());
  const Listing::Object& again = page->listing.objects.at(0);
  EBB_CHECK(again.key == object.key && again.size == object.size);
}

// The first line is the request's query.
bool CheckListing(std::string_view xml) {
  s3::Query query;
  if (!query.Parse(TakeUntil(xml, '\n'))) return false;
  const auto listing = server::ListingReader().Read("lake", query.parameters(), xml);
  if (!Accepted(listing)) return false;
  // What a page covers is for the request to say, and not the reply.
  EBB_CHECK(listing->bucket == "lake" && listing->prefix == query.Find("prefix").value_or(""));
  for (const Listing::Object& object : listing->objects) {
    EBB_CHECK(object.etag.empty() || object.etag.ends_with('"'));
  }
  if (!listing->objects.empty() && !listing->objects[0].key.empty()) {
    CheckListedAgain(listing->objects[0]);
  }
  return true;
}

bool CheckBuckets(std::string_view xml) { return Accepted(s3::ParseBuckets(xml)); }

// An error is one short line, and reaches the client unchanged.
bool CheckError(std::string_view body) {
  const int status = 400 + static_cast<int>(TakeByte(body) % 200);
  const Error error = s3::ParseErrorReply(status, body);
  Accepted(Result<void>(error));
  EBB_CHECK(s3::StatusOf(error) == status && error.message.size() <= 1_KiB);
  const Error passed_on = s3::ParseErrorReply(status, s3::ErrorXml(error, body));
  EBB_CHECK(s3::Trimmed(error.message).empty() || passed_on.message == error.message);
  const std::string region = s3::RegionInErrorReply(body);
  EBB_CHECK(!s3::IsRegionName(region) || region.find_first_of("./:@ ") == std::string::npos);
  return !error.s3_code.empty();
}

// "STATUS LENGTH CONTENT-RANGE". What is accepted lies within the object, and has that length.
bool CheckExtent(std::string_view text) {
  s3::ReplyHead head{.status = TakeUntil(text, ' ') == "200" ? 200 : 206};
  head.content_length = s3::ParseUnsigned(TakeUntil(text, ' '));
  if (!text.empty()) head.headers.push_back({"content-range", std::string(text)});
  const auto extent = s3::ExtentOf(head);
  if (!Accepted(extent)) return false;
  const ByteRange body = extent->body;
  EBB_CHECK(body.length <= extent->size && body.offset <= extent->size - body.length);
  EBB_CHECK(head.content_length.value_or(body.length) == body.length);
  return true;
}

// A date that can be written in all three forms reads back the same from each.
bool CheckDate(std::string_view text) {
  using namespace std::chrono;
  bool accepted = false;
  for (const auto time :
       {s3::ParseHttpDate(text), s3::ParseIsoDate(text), s3::ParseAmzDate(text)}) {
    if (!time) continue;
    accepted = true;
    const std::string for_clients = s3::FormatHttpDate(*time);
    if (*time < sys_seconds() || *time >= sys_days(9999y / 1 / 1)) continue;
    EBB_CHECK(s3::ParseHttpDate(for_clients) == time);
    EBB_CHECK(s3::ParseIsoDate(s3::FormatIsoDate(*time)) == time);
    EBB_CHECK(s3::ParseAmzDate(s3::FormatAmzDate(*time)) == time);
  }
  return accepted;
}

// No refusal repeats the secret.
bool CheckCredentials(std::string_view text) {
  const auto issued =
      text.starts_with('<') ? s3::ParseIssuedXml(text, "AssumeRole") : s3::ParseIssuedJson(text);
  if (!Accepted(issued)) {
    EBB_CHECK(issued.error().message.find("hush") == std::string::npos);
    return false;
  }
  EBB_CHECK(issued->expiry.value_or(Instant()) >= Instant());
  return !issued->credentials.secret_access_key.empty();
}

std::string ListingSeed(const std::string& raw_query) {
  s3::Query query;
  EBB_CHECK(query.Parse(raw_query));
  auto builder = s3::PageBuilder::Open("lake", query.parameters());
  for (const char* key : {"a <b>", "c/d", "e"}) builder->Offer({key, 10, "\"1\""});
  return raw_query + "\n" + builder->Xml();
}

}  // namespace

std::vector<Parser> Parsers() {
  return {
      {CheckListing,
       {ListingSeed("list-type=2&delimiter=/&max-keys=2&encoding-type=url&continuation-token=20"),
        ListingSeed("marker=a&max-keys=1&prefix=")}},
      {CheckBuckets,
       {"<ListAllMyBucketsResult><Buckets><Bucket><Name>lake</Name></Bucket></Buckets>"
        "</ListAllMyBucketsResult>"}},
      {CheckError,
       {"\4<Error><Code>NoSuchKey</Code><Message>a &lt; "
        "b</Message><Region>eu-west-1</Region></Error>",
        "\3<ErrorResponse><Error><Code>ExpiredToken</Code></Error></ErrorResponse>"}},
      {CheckExtent, {"206 10 bytes 0-9/100", "206 - bytes 5-5/18446744073709551615", "200 7"}},
      {CheckDate,
       {"Sun, 06 Nov 1994 08:49:37 GMT", "2024-02-29T23:59:59.5+05:30", "20231114T221320Z"}},
      {CheckCredentials,
       {R"({"AccessKeyId": "id", "SecretAccessKey": "hush", "Token": "t",)"
        R"( "Expiration": "2030-01-01T00:00:00Z"})",
        "<R><AssumeRoleResult><Credentials><SecretAccessKey>hush</SecretAccessKey><Expiration>"
        "2030-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></R>"}}};
}

}  // namespace ebbcache::fuzz
