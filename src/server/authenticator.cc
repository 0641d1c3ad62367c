#include "server/authenticator.h"

#include "base/check.h"
#include "s3/errors.h"

namespace ebbcache::server {

void KeyRing::Set(ClientKeys keys) {
  const std::scoped_lock lock(mutex_);
  keys_ = std::make_shared<ClientKeys>(std::move(keys));
  latest_ = keys_.get();
}

void KeyRing::Refresh(std::shared_ptr<const ClientKeys>& held) const {
  if (held.get() == latest_) return;
  const std::scoped_lock lock(mutex_);
  held = keys_;
}

Result<Caller> Authenticator::Identify(const HttpRequest& request) {
  path_.clear();
  if (!s3::AppendDecoded(path_, request.path) || !query_.Parse(request.query)) {
    return s3::S3Error(400, "InvalidURI", "The URI has a bad % escape, or too many parameters");
  }
  const s3::RequestView view{request.method, path_, query_.parameters(), request.headers()};
  const auto authorization = s3::ParseAuthorization(view);
  EBB_TRY(authorization);
  if (authorization->kind == s3::Authorization::Kind::kAnonymous)
    return Caller{view, *authorization};

  ring_.Refresh(keys_);
  const auto found = keys_->find(authorization->access_key_id);
  if (found == keys_->end()) return s3::UnknownAccessKey();
  EBB_TRY(signer_.Verify(view, *authorization, found->second.secret, clock_.Calendar()));
  return Caller{view, *authorization, &found->second};
}

}  // namespace ebbcache::server
