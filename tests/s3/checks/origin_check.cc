// origin_check URL: makes a scratch bucket on a real S3 server, checks that odd keys, ranges,
// uploads and listings work through the S3 origin, and removes the bucket.
#include <fmt/format.h>

#include <set>

#include "s3/digest.h"
#include "s3/reading.h"
#include "s3/s3_origin.h"
#include "s3/xml.h"

namespace ebbcache::s3 {
namespace {

class OriginCheck {
 public:
  explicit OriginCheck(Backend backend) : backend_(std::move(backend)) {}

  bool Run() {
    Expect("the start-up check", backend_.upstream->Check().ok());
    if (Send({"PUT", bucket_}).head.status != 200) throw std::runtime_error("cannot make a bucket");
    for (const char* key :
         {"plain", "a b", "a+b", "day=1/x=%41", "q?x#y&z", "é/日本語", "~!*'()[]{}", "tab\there",
          "<&>\"", "semi;colon,:@$", "back\\slash", "dot./..x"}) {
      CheckObject(key, NoiseBytes(1000, keys_.size() + 1), "");
    }
    CheckObject("empty", "", "");
    CheckObject("large", NoiseBytes(20_MiB + 1), "");
    for (const std::string name : {"crc32", "crc32c", "crc64nvme", "sha1", "sha256"}) {
      CheckObject(name, NoiseBytes(3_MiB + 5), "x-amz-checksum-" + name);
    }
    CheckObject("empty with a trailer", "", "x-amz-checksum-crc32");
    Expect("the listing", List() == keys_);
    for (const std::string& key : keys_) Send({"DELETE", bucket_, key});
    Expect("removing the bucket", Send({"DELETE", bucket_}).head.status == 204);
    fmt::print("{} of {} checks pass\n", checks_ - failures_, checks_);
    return failures_ == 0;
  }

 private:
  void Expect(const std::string& what, bool holds) {
    ++checks_;
    failures_ += holds ? 0 : 1;
    if (!holds) fmt::print("failed: {}\n", what);
  }

  Reply Send(const ForwardRequest& request, std::string_view body = "") const {
    Result<Reply> reply = Call(*backend_.upstream, request, body, 1_MiB);
    if (!reply) throw std::runtime_error(reply.error().message);
    return *reply;
  }

  void CheckObject(const std::string& key, const std::string& bytes, const std::string& trailer) {
    keys_.insert(key);
    const Reply put = Send({.method = "PUT",
                            .bucket = bucket_,
                            .key = key,
                            .headers = {{"x-amz-meta-note", "two  spaces"}},
                            .trailer_name = trailer},
                           bytes);
    Expect("writing " + key + " " + put.body, put.head.status == 200);
    Origin& origin = *backend_.origin;
    const ObjectName name{bucket_, key};
    const Result<ObjectInfo> info = Describe(origin, name);
    Expect("describing " + key, info && info->size == bytes.size() &&
                                    FindHeader(info->headers, "x-amz-meta-note") &&
                                    !FindHeader(info->headers, "content-encoding"));
    Expect("reading " + key, info && Fetched(origin, {name, {}, info->etag}) == bytes);
    const auto stale = Fetch(origin, {name, {}, "\"stale\""});
    Expect("a stale read of " + key,
           !stale && stale.error().code == ErrorCode::kPreconditionFailed);
    for (const Range& range : {Range{0}, Range{7, 100}, Range{900, 5000}, Range{bytes.size()},
                               Range::Last(8), Range::Last(1_GiB), Range::Last(0)}) {
      const auto part = range.Within(bytes.size());
      const auto got = Fetch(origin, {name, range});
      Expect(FormatRange(range) + " of " + key,
             part ? got && *got == bytes.substr(part->offset, part->length)
                  : !got && got.error().code == ErrorCode::kInvalidRange);
    }
  }

  std::set<std::string> List() const {
    std::set<std::string> keys;
    std::string token;
    do {
      ForwardRequest request{
          "GET", bucket_, "", {{"list-type", "2"}, {"encoding-type", "url"}, {"max-keys", "3"}}};
      if (!token.empty()) request.query.push_back({"continuation-token", token});
      const ListingPage page = *ParseListing(bucket_, request.query, Send(request).body);
      for (const auto& object : page.listing.objects) keys.insert(object.key);
      token = page.next_token;
    } while (!token.empty());
    return keys;
  }

  const Backend backend_;
  const std::string bucket_ = fmt::format("ebbcache-check-{}", std::random_device()());
  std::set<std::string> keys_;
  int checks_ = 0;
  int failures_ = 0;
};

}  // namespace
}  // namespace ebbcache::s3

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: origin_check URL");
  const auto backend = ebbcache::s3::OpenS3Backend({.endpoint = argv[1]});
  if (!backend) throw std::runtime_error(backend.error().message);
  return ebbcache::s3::OriginCheck(*backend).Run() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
