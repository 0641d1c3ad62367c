// The three kinds of request that go to an S3 server. Each function submits one.
#pragma once

#include <memory>

#include "ebbcache/origin.h"
#include "s3/upstream.h"

namespace ebbcache::s3 {

class Client;

// Which bytes of how large an object a reply holds.
struct ReplyExtent {
  ByteRange body;
  std::uint64_t size = 0;
};

// From a 2xx reply's Content-Range and Content-Length. Fails unless they agree.
Result<ReplyExtent> ExtentOf(const ReplyHead& head);

void StartHead(const std::shared_ptr<Client>& client, const ObjectName& name,
               Callback<ObjectInfo> done);
std::shared_ptr<Transfer> StartGet(const std::shared_ptr<Client>& client, const GetRequest& request,
                                   std::shared_ptr<GetHandler> handler);
std::shared_ptr<Exchange> StartForward(const std::shared_ptr<Client>& client,
                                       ForwardRequest request,
                                       std::shared_ptr<ReplyHandler> handler);

}  // namespace ebbcache::s3
