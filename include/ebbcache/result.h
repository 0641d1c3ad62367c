// How expected failures travel.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

namespace ebbcache {

enum class ErrorCode {
  kInvalidArgument,
  kNotFound,
  kAccessDenied,
  kPreconditionFailed,  // The object is not the version that was named or begun.
  kInvalidRange,        // The range starts past the object's end.
  kUnavailable,         // The origin is down, too slow, or answers nonsense.
  kOverloaded,
  kCorrupt,
  kIo,
  kNoSpace,
  kUnsupported,
  kCancelled,
};

struct Error {
  ErrorCode code = ErrorCode::kInvalidArgument;
  std::string message;    // One line that names the cause.
  int http_status = 0;    // The origin's status, if it answered.
  std::string s3_code{};  // The origin's error code, such as "NoSuchKey", if it gave one.

  // The same error, its message led by "context: ".
  [[nodiscard]] Error In(std::string_view context) const {
    Error error = *this;
    error.message = std::string(context) + ": " + message;
    return error;
  }
};

// A value or an Error. Asking for the one that is absent throws.
template <typename T>
class [[nodiscard]] Result {
 public:
  template <typename U = T>
    requires(std::is_convertible_v<U, T> && !std::is_same_v<std::remove_cvref_t<U>, Result>)
  Result(U&& value) : state_(std::in_place_index<0>, std::forward<U>(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  bool ok() const { return state_.index() == 0; }
  explicit operator bool() const { return ok(); }
  const Error& error() const { return std::get<1>(state_); }

  T& operator*() & { return std::get<0>(state_); }
  const T& operator*() const& { return std::get<0>(state_); }
  T operator*() && { return std::get<0>(std::move(state_)); }
  T* operator->() { return &std::get<0>(state_); }
  const T* operator->() const { return &std::get<0>(state_); }

 private:
  std::variant<T, Error> state_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  bool ok() const { return !error_; }
  explicit operator bool() const { return ok(); }
  const Error& error() const { return error_.value(); }

 private:
  std::optional<Error> error_;
};

// Receives the outcome of a call that does not block: exactly once, on any thread, and perhaps
// before that call returns. It must not block or throw.
template <typename T>
using Callback = std::function<void(Result<T>)>;

}  // namespace ebbcache
