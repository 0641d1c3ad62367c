#include "server/admin.h"

#include <array>

#include "base/check.h"
#include "embedded/kChartJs.h"
#include "embedded/kDashboardCss.h"
#include "embedded/kDashboardHtml.h"
#include "embedded/kDashboardJs.h"
#include "s3/errors.h"
#include "server/dashboard.h"

namespace ebbcache::server {
namespace {

struct Asset {
  std::string_view path;
  std::string_view type;
  std::string_view text;
};

constexpr std::string_view kScript = "text/javascript; charset=utf-8";
constexpr auto kAssets =
    std::to_array<Asset>({{"/", "text/html; charset=utf-8", embedded::kDashboardHtml},
                          {"/dashboard.css", "text/css; charset=utf-8", embedded::kDashboardCss},
                          {"/dashboard.js", kScript, embedded::kDashboardJs},
                          {"/chart.js", kScript, embedded::kChartJs}});

class Admin final : public Service {
 public:
  Admin(Site& site, const HttpServer& endpoint, const Setup& setup,
        const std::atomic<bool>& draining)
      : site_(site),
        endpoint_(endpoint),
        setup_(setup),
        draining_(draining),
        authenticator_(site.keys, site.clock),
        started_(site.clock.Now()) {
    history_.Add(Look());
  }

  Answer Begin(const HttpRequest& request, Connection& connection) override {
    // Health checks often name no host. A browser always does.
    if (!request.host.empty() && site_.hosts.BucketIn(request.host) != "") {
      return s3::S3Error(403, "AccessDenied",
                         "The admin port answers only to its own host names, which --host-name "
                         "adds to");
    }
    if (request.method != "GET" && request.method != "HEAD") {
      return s3::S3Error(405, "MethodNotAllowed", "The admin port changes nothing");
    }
    if (request.path == "/healthz") {
      return draining_ ? Show(connection, "text/plain", "draining\n", 503)
                       : Show(connection, "text/plain", "ok\n");
    }
    if (request.path == "/stats") return Show(connection, "application/json", StatsJson(Look()));
    if (request.path == "/metrics") {
      return Show(connection, "text/plain; version=0.0.4; charset=utf-8", PrometheusText(Look()));
    }
    if (request.path == "/dashboard.json") {
      const auto caller = authenticator_.Identify(request);
      EBB_TRY(caller);
      return Show(connection, "application/json",
                  DashboardJson(Look(), history_, site_.cache.TopPrefixes(10), caller->key));
    }
    for (const Asset& asset : kAssets) {
      if (request.path == asset.path) return Show(connection, asset.type, asset.text);
    }
    return s3::S3Error(404, "NotFound",
                       "This is the admin port, which has /, /healthz, /stats and /metrics");
  }

  void Tick(Instant now) override {
    if (history_.Due(now - started_)) history_.Add(Look());
  }

 private:
  Snapshot Look() const {
    return {setup_, site_.clock.Now() - started_, site_.cache.Stats(), site_.upstream.Stats(),
            endpoint_.Stats()};
  }

  static Answer Show(Connection& connection, std::string_view type, std::string_view text,
                     int status = 200) {
    connection.BeginHead(status);
    connection.AddHeader("Content-Type", type);
    connection.AddHeader("Cache-Control", "no-store");
    connection.AddHeader("X-Content-Type-Options", "nosniff");
    connection.AddHeader("Content-Security-Policy",
                         "default-src 'self'; img-src data:; form-action 'none'; "
                         "frame-ancestors 'none'");
    connection.EndHead(text.size());
    connection.Queue(connection.head_request() ? "" : text);
    return nullptr;
  }

  Site& site_;
  const HttpServer& endpoint_;
  const Setup setup_;
  const std::atomic<bool>& draining_;
  Authenticator authenticator_;
  const Instant started_;
  History history_;
};

}  // namespace

std::unique_ptr<Service> MakeAdmin(Site& site, const HttpServer& endpoint, const Setup& setup,
                                   const std::atomic<bool>& draining) {
  return std::make_unique<Admin>(site, endpoint, setup, draining);
}

}  // namespace ebbcache::server
