#include "s3/errors.h"

#include <fmt/format.h>

#include <pugixml.hpp>

#include "s3/http.h"
#include "s3/xml.h"

namespace ebbcache::s3 {
namespace {

struct StatusAndCode {
  int status;
  std::string_view code;
};

StatusAndCode Implied(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument:
      return {400, "InvalidArgument"};
    case ErrorCode::kNotFound:
      return {404, "NoSuchKey"};
    case ErrorCode::kAccessDenied:
      return {403, "AccessDenied"};
    case ErrorCode::kPreconditionFailed:
      return {412, "PreconditionFailed"};
    case ErrorCode::kInvalidRange:
      return {416, "InvalidRange"};
    case ErrorCode::kOverloaded:
      return {503, "SlowDown"};
    case ErrorCode::kUnavailable:
    case ErrorCode::kCancelled:
      return {503, "ServiceUnavailable"};
    case ErrorCode::kUnsupported:
      return {501, "NotImplemented"};
    default:
      return {500, "InternalError"};
  }
}

ErrorCode KindOfStatus(int status) {
  switch (status) {
    case 401:
    case 403:
      return ErrorCode::kAccessDenied;
    case 404:
      return ErrorCode::kNotFound;
    case 412:
      return ErrorCode::kPreconditionFailed;
    case 416:
      return ErrorCode::kInvalidRange;
    case 405:
    case 501:
      return ErrorCode::kUnsupported;
    case 408:
    case 429:
      return ErrorCode::kUnavailable;
    default:
      return status / 100 == 4 ? ErrorCode::kInvalidArgument : ErrorCode::kUnavailable;
  }
}

}  // namespace

Error S3Error(int status, std::string_view s3_code, std::string message) {
  return {KindOfStatus(status), std::move(message), status, std::string(s3_code)};
}

int StatusOf(const Error& error) {
  return error.http_status >= 400 ? error.http_status : Implied(error.code).status;
}

std::string_view CodeOf(const Error& error) {
  return error.s3_code.empty() ? Implied(error.code).code : error.s3_code;
}

std::string ErrorXml(const Error& error, std::string_view resource) {
  std::string out(kXmlDeclaration);
  out += "<Error>";
  AppendElement(out, "Code", CodeOf(error));
  AppendElement(out, "Message", error.message);
  if (!resource.empty()) AppendElement(out, "Resource", resource);
  return out + "</Error>";
}

Error ParseErrorReply(int status, std::string_view body) {
  constexpr std::size_t kMaxCodeBytes = 64;
  constexpr std::size_t kMaxMessageBytes = 1024;
  pugi::xml_document document;
  document.load_buffer(body.data(), body.size());
  pugi::xml_node root = document.child("Error");
  if (!root) root = document.child("ErrorResponse").child("Error");  // As STS wraps it.

  const auto line = [&](const char* name, std::size_t limit) {
    std::string text(std::string_view(root.child_value(name)).substr(0, limit));
    for (char& c : text) c = static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    return text;
  };
  const std::string code = line("Code", kMaxCodeBytes);
  std::string message = line("Message", kMaxMessageBytes);
  if (message.empty()) message = Trimmed(fmt::format("HTTP status {} {}", status, code));
  Error error = S3Error(status, code, std::move(message));
  if (code == "RequestTimeout") error.code = ErrorCode::kUnavailable;
  return error;
}

bool RefusesCredentials(const Error& error) {
  const std::string& code = error.s3_code;
  return code == "ExpiredToken" || code == "InvalidAccessKeyId" || code == "InvalidToken" ||
         code == "InvalidTokenId" || code == "SignatureDoesNotMatch" ||
         code == "TokenRefreshRequired";
}

std::string RegionInErrorReply(std::string_view body) {
  pugi::xml_document document;
  document.load_buffer(body.data(), body.size());
  return document.child("Error").child_value("Region");
}

}  // namespace ebbcache::s3
