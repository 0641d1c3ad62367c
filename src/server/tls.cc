#include "server/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <string>

#include "base/check.h"
#include "base/text.h"

namespace ebbcache::server {
namespace {

Error TlsError(const std::string& what) {
  const auto code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return SystemError(what, ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return {ErrorCode::kInvalidArgument, what + ": " + (reason != nullptr ? reason : "unusable")};
}

}  // namespace

void FreeTls::operator()(SSL* session) const { SSL_free(session); }
void FreeTls::operator()(SSL_CTX* context) const { SSL_CTX_free(context); }

Result<void> TlsContext::Load(const std::filesystem::path& chain,
                              const std::filesystem::path& key) {
  std::unique_ptr<SSL_CTX, FreeTls> context(SSL_CTX_new(TLS_server_method()));
  EBB_CHECK(context != nullptr);
  SSL_CTX* c = context.get();
  SSL_CTX_set_min_proto_version(c, TLS1_2_VERSION);
  // HTTP frames its own messages, so a connection that just ends hides nothing.
  SSL_CTX_set_options(c, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(c, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                          SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(c, 1);
  // OpenSSL would otherwise wait at the terminal for an encrypted key's password.
  SSL_CTX_set_default_passwd_cb(c, [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(c, chain.c_str()) != 1) {
    return TlsError("cannot read a PEM certificate from " + Quoted(chain.string()));
  }
  if (SSL_CTX_use_PrivateKey_file(c, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(c) != 1) {
    return TlsError("cannot read the certificate's unencrypted PEM key from " +
                    Quoted(key.string()));
  }
  const std::scoped_lock lock(mutex_);
  context_ = std::move(context);
  return {};
}

TlsSession TlsContext::Accept(int socket) {
  const std::scoped_lock lock(mutex_);
  TlsSession session(SSL_new(context_.get()));
  if (!session || SSL_set_fd(session.get(), socket) != 1) return nullptr;
  SSL_set_accept_state(session.get());
  return session;
}

}  // namespace ebbcache::server
