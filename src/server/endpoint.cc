#include "server/endpoint.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "s3/errors.h"
#include "s3/xml.h"
#include "server/buffered.h"
#include "server/control.h"
#include "server/object_reply.h"
#include "server/relay.h"
#include "server/s3_request.h"

namespace ebbcache::server {
namespace {

class Endpoint final : public Service {
 public:
  explicit Endpoint(Site& site) : site_(site), authenticator_(site.keys, site.clock) {}

  Answer Begin(const HttpRequest& http, Connection& connection) override {
    const auto caller = authenticator_.Identify(http);
    EBB_TRY(caller);
    const auto host_bucket = site_.hosts.BucketIn(http.host);
    if (caller->key == nullptr) EBB_TRY(AdmitAnonymous(*caller, host_bucket.has_value()));
    if (AccessRecord* record = connection.record()) {
      record->key_id = caller->authorization.access_key_id;
      if (!host_bucket.value_or("").empty())
        record->path.insert(0, fmt::format("/{}", *host_bucket));
    }
    const auto request = Classify(caller->request, host_bucket.value_or(""));
    EBB_TRY(request);
    const ClientKey& key = caller->key != nullptr ? *caller->key : anonymous_;
    EBB_TRY(Authorize(*request, key));

    if (request->kind != S3Request::Kind::kCachedRead) {
      return PassBy(*request, caller->authorization, key, connection);
    }
    auto overrides = HeaderOverrides(*request);
    EBB_TRY(overrides);
    return ReplyFromCache(site_.cache, request->read, std::move(*overrides), connection);
  }

 private:
  Result<void> AdmitAnonymous(const Caller& caller, bool own_host) const {
    if (!site_.allow_anonymous) {
      return s3::S3Error(403, "AccessDenied", "Access Denied: this cache needs a signed request");
    }
    if (!own_host) {
      return s3::S3Error(403, "AccessDenied",
                         "Anonymous clients must use one of the cache's own host names, which "
                         "--host-name adds to");
    }
    // As in S3: a link could otherwise have any object run as a page.
    if (std::ranges::any_of(caller.request.query, [](const s3::Parameter& p) {
          return p.name.starts_with("response-");
        })) {
      return s3::S3Error(400, "InvalidRequest", "Anonymous requests cannot override headers");
    }
    return {};
  }

  Answer PassBy(const S3Request& request, const s3::Authorization& authorization,
                const ClientKey& key, Connection& connection) {
    using Kind = S3Request::Kind;
    Quota::Share share = (request.kind == Kind::kForward ? site_.transfers : site_.calls).Take();
    if (!share) {
      return Error{ErrorCode::kOverloaded,
                   "The cache has too many requests of this kind under way"};
    }
    if (request.kind == Kind::kListing) return List(request, std::move(share), connection);

    auto payload = s3::PayloadDecoder::Open(request.http.headers, authorization, key.secret);
    EBB_TRY(payload);
    if (request.kind == Kind::kControl) {
      auto next = Control(request, key);
      EBB_TRY(next);
      return GatherPayload(std::move(*payload), kMaxControlBodyBytes, std::move(share), *next,
                           connection);
    }

    Passage passage{site_.upstream, ToForward(request), site_.invalidator, TouchedBy(request)};
    passage.request.body_length = payload->body_length();
    passage.request.payload_hash = payload->payload_hash();
    passage.request.trailer_name = payload->trailer_name();
    if (request.kind == Kind::kBatchDelete) {
      return GatherPayload(std::move(*payload), s3::kMaxDeleteBytes, std::move(share),
                           DeleteBatch(std::move(passage), key), connection);
    }
    if (payload->body_length() > 0) {
      return Relay(std::move(passage), std::move(*payload), std::move(share), connection);
    }
    // With no last byte to hold back, nothing may leave before all is verified.
    AfterPayload relay = [whole = std::move(passage)](const std::string&,
                                                      const std::string& trailer, Quota::Share held,
                                                      Connection& client) {
      return Answer(Relay(whole, "", trailer, std::move(held), client));
    };
    return GatherPayload(std::move(*payload), 0, std::move(share), std::move(relay), connection);
  }

  static Touched TouchedBy(const S3Request& request) {
    if (!request.key.empty()) {
      if (!request.writes() && !Opens(request)) return {};
      return {{{std::string(request.bucket), std::string(request.key)}}};
    }
    const auto selects = [](const s3::Parameter& p) {
      return p.name != "x-id" && !s3::IsSignatureParameter(p.name);
    };
    if (request.http.method != "DELETE" || std::ranges::any_of(request.http.query, selects))
      return {};
    return {.deleted_bucket = std::string(request.bucket)};
  }

  Answer List(const S3Request& request, Quota::Share share, Connection& connection) {
    s3::ForwardRequest forward = ToForward(request);
    auto tell_cache = [&site = site_, bucket = forward.bucket, query = forward.query,
                       ticket = site_.cache.TakeTicket()](const s3::Reply& reply) -> Result<void> {
      const auto listing = site.listings.Read(bucket, query, reply.body);
      EBB_TRY(listing);
      site.cache.Listed(*listing, ticket);
      return {};
    };
    auto reply = std::make_unique<BufferedReply>(std::move(share), std::move(tell_cache));
    s3::Call(site_.upstream, std::move(forward), "", s3::kMaxListingBytes,
             reply->awaited().Expect(connection));
    return reply;
  }

  static AfterPayload DeleteBatch(Passage passage, const ClientKey& key) {
    return [whole = std::move(passage), key](const std::string& xml, const std::string& trailer,
                                             Quota::Share share, Connection& connection) -> Answer {
      auto names = s3::ParseDeleteRequest(whole.request.bucket, xml);
      EBB_TRY(names);
      for (const ObjectName& name : *names) {
        EBB_TRY(Authorize(Access::kWrite, name.bucket, name.key, key));
      }
      Passage checked = whole;
      checked.touched.objects = std::move(*names);
      return Relay(std::move(checked), xml, trailer, std::move(share), connection);
    };
  }

  Result<AfterPayload> Control(const S3Request& request, const ClientKey& key) {
    const auto parsed =
        ParseControl(request.http.method, request.bucket, request.key, request.http.query);
    EBB_TRY(parsed);
    const bool purge = parsed->action == ControlRequest::Action::kPurge;
    EBB_TRY(Authorize(purge ? Access::kWrite : Access::kRead, parsed->bucket, parsed->key_or_prefix,
                      key));
    return
        [&site = site_, control = *parsed](std::string payload, const std::string&,
                                           Quota::Share share, Connection& connection) -> Answer {
          // The job holds the share, so that clients who leave cannot lengthen the queue.
          const std::shared_ptr<Quota> held = std::move(share);
          auto reply = std::make_unique<BufferedReply>(nullptr);
          const Callback<s3::Reply> done = reply->awaited().Expect(connection);
          site.control_workers.Post([&cache = site.cache, control, body = std::move(payload), held,
                                     done, interest = reply->awaited().interest()] {
            if (interest.expired()) return;
            auto json = RunControl(cache, control, body);
            if (!json) return done(json.error());
            done(s3::Reply{{200, {{"content-type", "application/json"}}}, std::move(*json)});
          });
          return reply;
        };
  }

  Site& site_;
  Authenticator authenticator_;
  const ClientKey anonymous_{.read = {Scope{}}};
};

}  // namespace

std::unique_ptr<Service> MakeEndpoint(Site& site) { return std::make_unique<Endpoint>(site); }

}  // namespace ebbcache::server
