#include "server/buffered.h"

#include <fmt/format.h>

#include <utility>

#include "base/check.h"
#include "s3/errors.h"

namespace ebbcache::server {
namespace {

class Gatherer final : public Responder {
 public:
  Gatherer(s3::PayloadDecoder decoder, Quota::Share share, AfterPayload next)
      : decoder_(std::move(decoder)), share_(std::move(share)), next_(std::move(next)) {}

  Step Advance(Connection& connection) override {
    while (!successor_) {
      const auto state =
          ReadPayload(connection, decoder_, [this](std::span<const std::byte> bytes) {
            payload_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
          });
      if (!state) return connection.Fail(state.error());
      if (*state == PayloadState::kWaiting) return Step::kWaiting;
      if (*state == PayloadState::kMore) continue;
      Service::Answer answer =
          next_(std::move(payload_), decoder_.trailer_value(), std::move(share_), connection);
      if (!answer) return connection.Fail(answer.error());
      successor_ = std::move(*answer);
      if (!successor_) return Step::kDone;
    }
    return successor_->Advance(connection);
  }

 private:
  s3::PayloadDecoder decoder_;  // It never hands out more than its body_length().
  Quota::Share share_;
  AfterPayload next_;
  std::string payload_;
  std::unique_ptr<Responder> successor_;
};

}  // namespace

Result<PayloadState> ReadPayload(Connection& connection, s3::PayloadDecoder& decoder,
                                 const std::function<void(std::span<const std::byte>)>& take) {
  const auto piece = connection.ReadBody();
  EBB_TRY(piece);
  for (auto input = std::as_bytes(std::span(*piece)); !input.empty();) {
    const auto payload = decoder.Decode(input);
    EBB_TRY(payload);
    if (!payload->empty()) take(*payload);
  }
  if (!connection.body_done()) return piece->empty() ? PayloadState::kWaiting : PayloadState::kMore;
  EBB_TRY(decoder.Finish());
  return PayloadState::kVerified;
}

Service::Answer GatherPayload(s3::PayloadDecoder decoder, std::size_t max_bytes, Quota::Share share,
                              AfterPayload next, Connection& connection) {
  if (decoder.body_length() > max_bytes) {
    return s3::S3Error(400, "MaxMessageLengthExceeded",
                       fmt::format("This request's body may have at most {} bytes", max_bytes));
  }
  connection.AskForBody();
  return std::make_unique<Gatherer>(std::move(decoder), std::move(share), std::move(next));
}

void WriteOriginHead(const s3::ReplyHead& head, Connection& connection) {
  connection.BeginHead(head.status);
  for (const auto& [name, value] : head.headers) {
    if (name != "date") connection.AddHeader(name, value);
  }
  connection.EndHead(head.content_length);
}

Responder::Step BufferedReply::Advance(Connection& connection) {
  if (!connection.reply_begun()) {
    auto arrived = awaited_.Take();
    if (!arrived) return Step::kWaiting;
    if (!*arrived) return connection.Fail(arrived->error());
    s3::Reply& reply = **arrived;
    if (inspect_ && reply.head.status == 200) {
      if (const auto seen = inspect_(reply); !seen) return connection.Fail(seen.error());
    }
    reply.head.content_length = reply.body.size();
    WriteOriginHead(reply.head, connection);
    if (!connection.head_request()) body_ = std::move(reply.body);
  }
  sent_ += connection.Send(std::string_view(body_).substr(sent_));
  return sent_ == body_.size() ? Step::kDone : Step::kWaiting;
}

}  // namespace ebbcache::server
