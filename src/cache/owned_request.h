#pragma once

#include <string>

#include "ebbcache/reader.h"

namespace ebbcache::cache {

// A ReadRequest that keeps its own text.
class OwnedRequest {
 public:
  explicit OwnedRequest(const ReadRequest& request)
      : name_{std::string(request.bucket), std::string(request.key),
              std::string(request.version_id)},
        if_match_(request.if_match),
        if_none_match_(request.if_none_match),
        request_(request) {
    request_.bucket = name_.bucket;
    request_.key = name_.key;
    request_.version_id = name_.version_id;
    request_.if_match = if_match_;
    request_.if_none_match = if_none_match_;
  }
  OwnedRequest(const OwnedRequest&) = delete;
  OwnedRequest& operator=(const OwnedRequest&) = delete;

  const ObjectName& name() const { return name_; }
  const ReadRequest& operator*() const { return request_; }
  const ReadRequest* operator->() const { return &request_; }

 private:
  const ObjectName name_;
  const std::string if_match_;
  const std::string if_none_match_;
  ReadRequest request_;
};

inline ReadRequest RequestFor(const ObjectName& name) {
  return {.bucket = name.bucket, .key = name.key, .version_id = name.version_id};
}

}  // namespace ebbcache::cache
