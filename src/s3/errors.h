// Between Errors and S3's error replies.
#pragma once

#include <string>
#include <string_view>

#include "ebbcache/result.h"

namespace ebbcache::s3 {

// An Error that a client should receive as `status` and `s3_code`.
Error S3Error(int status, std::string_view s3_code, std::string message);

// The status and the S3 code to answer with: the error's own, or else those that its kind implies.
int StatusOf(const Error& error);
std::string_view CodeOf(const Error& error);

// The body of an error reply. `resource` is the request's path.
std::string ErrorXml(const Error& error, std::string_view resource = {});

// What an error reply says, with its code and message. `body` may be empty, or not XML.
Error ParseErrorReply(int status, std::string_view body);
// Whether the server does not know the key, the secret or the token.
bool RefusesCredentials(const Error& error);
// The region that an error reply says to sign for, if it does.
std::string RegionInErrorReply(std::string_view body);

}  // namespace ebbcache::s3
