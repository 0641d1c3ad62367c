#include "s3/uri.h"

#include <algorithm>

#include "s3/http.h"

namespace ebbcache::s3 {
namespace {

constexpr bool IsUnreserved(char c) {
  return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || c == '-' ||
         c == '_' || c == '.' || c == '~';
}

}  // namespace

void AppendEncoded(std::string& out, std::string_view text, Slash slash) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::size_t plain = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (IsUnreserved(text[i]) || (text[i] == '/' && slash == Slash::kKeep)) continue;
    const auto byte = static_cast<unsigned char>(text[i]);
    out.append(text.substr(plain, i - plain));
    out.append({'%', kDigits[byte >> 4U], kDigits[byte & 15U]});
    plain = i + 1;
  }
  out.append(text.substr(plain));
}

std::string Encoded(std::string_view text, Slash slash) {
  std::string out;
  AppendEncoded(out, text, slash);
  return out;
}

bool AppendDecoded(std::string& out, std::string_view text) {
  std::size_t plain = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%' && text[i] != '+') continue;
    out.append(text.substr(plain, i - plain));
    if (text[i] == '+') {
      out += ' ';
    } else {
      const auto byte = ParseUnsigned(text.substr(i + 1, 2), 16);
      if (!byte || i + 2 >= text.size()) return false;
      out += static_cast<char>(*byte);
      i += 2;
    }
    plain = i + 1;
  }
  out.append(text.substr(plain));
  return true;
}

std::optional<std::string_view> FindParameter(std::span<const Parameter> parameters,
                                              std::string_view name) {
  const auto found = std::ranges::find(parameters, name, &Parameter::name);
  if (found == parameters.end()) return std::nullopt;
  return found->value;
}

bool Query::Parse(std::string_view raw) {
  count_ = 0;
  while (!raw.empty()) {
    std::string_view pair = TakeUntil(raw, '&');
    if (pair.empty()) continue;
    if (count_ == kMaxParameters) return false;
    if (count_ == parameters_.size()) parameters_.emplace_back();
    Parameter& parameter = parameters_[count_++];
    parameter.name.clear();
    parameter.value.clear();
    if (!AppendDecoded(parameter.name, TakeUntil(pair, '='))) return false;
    if (!AppendDecoded(parameter.value, pair)) return false;
  }
  return true;
}

std::string EncodeQuery(std::span<const Parameter> parameters) {
  std::string out;
  for (const Parameter& parameter : parameters) {
    if (!out.empty()) out += '&';
    AppendEncoded(out, parameter.name, Slash::kEncode);
    out += '=';
    AppendEncoded(out, parameter.value, Slash::kEncode);
  }
  return out;
}

}  // namespace ebbcache::s3
