#include "server/control.h"

#include <boost/json.hpp>
#include <map>

#include "base/check.h"
#include "base/text.h"
#include "s3/errors.h"
#include "s3/http.h"

namespace ebbcache::server {
namespace {

struct WarmOrder {
  Declaration declaration;
  bool dry_run = false;
};

Result<WarmOrder> ParseWarmOrder(const ControlRequest& request, std::string_view body) {
  namespace json = boost::json;
  WarmOrder order{{.name = {request.bucket, request.key_or_prefix}}};
  std::vector<std::string> ranges;
  try {
    const json::value parsed =
        json::parse(body.empty() ? "{}" : body, {}, {.allow_invalid_utf8 = true});
    for (const auto& [name, value] : parsed.as_object()) {
      if (name == "columns") {
        order.declaration.columns = json::value_to<std::vector<std::string>>(value);
      } else if (name == "ranges") {
        ranges = json::value_to<std::vector<std::string>>(value);
      } else if (name == "dry_run") {
        order.dry_run = value.as_bool();
      } else {
        return Error{.message = "the request has an unknown field, " + Quoted(name)};
      }
    }
  } catch (const std::exception&) {
    return Error{.message = R"(the body must be like {"columns": ["a"], "ranges": ["bytes=0-9"]})"};
  }
  for (const std::string& text : ranges) {
    const std::optional<Range> range = s3::ParseRange(text);
    if (!range) return Error{.message = Quoted(text) + " is not a range such as bytes=0-9"};
    order.declaration.ranges.push_back(*range);
  }
  return order;
}

Result<boost::json::object> WarmObject(ObjectCache& cache, const ControlRequest& request,
                                       std::string_view body) {
  const Result<WarmOrder> order = ParseWarmOrder(request, body);
  EBB_TRY(order);
  const Result<WarmReport> report =
      order->dry_run ? cache.PlanWarm(order->declaration) : cache.Warm(order->declaration);
  if (report) {
    return boost::json::object{{"declared_bytes", report->declared_bytes},
                               {"requests", report->requests},
                               {"fetched_bytes", report->fetched_bytes},
                               {"cost", report->cost.usd},
                               {"capacity", report->capacity}};
  }
  // Not Parquet, encrypted, not cacheable, or too short: what is asked does not apply to it.
  const Error& error = report.error();
  const bool refused_by_origin = error.http_status != 0 && error.http_status != 416;
  if (!refused_by_origin &&
      (error.code == ErrorCode::kUnsupported || error.code == ErrorCode::kInvalidRange)) {
    return boost::json::object{{"skipped", error.message}};
  }
  return error;
}

struct CachedTally {
  std::uint64_t objects = 0;
  std::uint64_t size = 0;
  std::uint64_t cached_bytes = 0;
  std::uint64_t ram_bytes = 0;
  std::uint64_t disk_bytes = 0;

  void Add(const ObjectStatus& object) {
    ++objects;
    size += object.size;
    cached_bytes += object.cached_bytes;
    ram_bytes += object.ram_bytes;
    disk_bytes += object.disk_bytes;
  }

  boost::json::object Json(std::string_view name) const {
    return {{"name", name},           {"objects", objects},
            {"size", size},           {"cached_bytes", cached_bytes},
            {"ram_bytes", ram_bytes}, {"disk_bytes", disk_bytes}};
  }
};

// The row in which `name` counts: its own, or that of its folder just below the prefix.
std::string StatusRowOf(const ObjectName& name, const ControlRequest& request) {
  const std::size_t slash = name.key.find('/', request.key_or_prefix.size());
  if (!request.by_object && slash != std::string::npos) return name.key.substr(0, slash + 1);
  return name.version_id.empty() ? name.key : name.key + "?versionId=" + name.version_id;
}

boost::json::array ColumnRows(ObjectCache& cache, const std::vector<ObjectStatus>& objects) {
  std::map<std::string, CachedTally> columns;
  for (const ObjectStatus& object : objects) {
    for (const ColumnStatus& column : cache.Columns(object.name)) {
      if (columns.size() == kMaxStatusRows && !columns.contains(column.name)) continue;
      columns[column.name].Add({.size = column.size, .cached_bytes = column.cached_bytes});
    }
  }
  boost::json::array rows;
  for (const auto& [name, tally] : columns) {
    rows.push_back({{"name", name},
                    {"objects", tally.objects},
                    {"size", tally.size},
                    {"cached_bytes", tally.cached_bytes}});
  }
  return rows;
}

boost::json::object ReportStatus(ObjectCache& cache, const ControlRequest& request) {
  const std::vector<ObjectStatus> objects = cache.Status(request.bucket, request.key_or_prefix);
  CachedTally total;
  std::map<std::string, CachedTally> entries;
  bool truncated = false;
  for (const ObjectStatus& object : objects) {
    total.Add(object);
    const std::string row = StatusRowOf(object.name, request);
    if (entries.size() < kMaxStatusRows || entries.contains(row)) {
      entries[row].Add(object);
    } else {
      truncated = true;
    }
  }
  boost::json::array rows;
  for (const auto& [name, tally] : entries) rows.push_back(tally.Json(name));
  return {{"total", total.Json(request.key_or_prefix)},
          {"entries", std::move(rows)},
          {"truncated", truncated},
          {"columns", request.with_columns ? ColumnRows(cache, objects) : boost::json::array()}};
}

}  // namespace

Result<ControlRequest> ParseControl(std::string_view method, std::string_view bucket,
                                    std::string_view key, std::span<const s3::Parameter> query) {
  using Action = ControlRequest::Action;
  const std::string_view action = s3::FindParameter(query, kControlParameter).value_or("");
  ControlRequest request{.bucket = std::string(bucket),
                         .key_or_prefix = std::string(
                             key.empty() ? s3::FindParameter(query, "prefix").value_or("") : key),
                         .by_object = s3::FindParameter(query, "objects").has_value(),
                         .with_columns = s3::FindParameter(query, "columns").has_value()};
  const bool on_bucket = !bucket.empty() && key.empty();
  if (action == "warm" && method == "POST" && !key.empty()) {
    request.action = Action::kWarm;
  } else if (action == "status" && method == "GET" && on_bucket) {
    request.action = Action::kStatus;
  } else if (action == "purge" && method == "POST" && on_bucket) {
    request.action = Action::kPurge;
  } else {
    return s3::S3Error(400, "InvalidRequest",
                       "Expected POST /BUCKET/KEY?ebbcache=warm, GET /BUCKET?ebbcache=status or "
                       "POST /BUCKET?ebbcache=purge.");
  }
  return request;
}

Result<std::string> RunControl(ObjectCache& cache, const ControlRequest& request,
                               std::string_view body) {
  if (request.action == ControlRequest::Action::kStatus) {
    return boost::json::serialize(ReportStatus(cache, request));
  }
  if (request.action == ControlRequest::Action::kPurge) {
    const PurgeReport report = cache.Purge(request.bucket, request.key_or_prefix);
    return boost::json::serialize(
        boost::json::object{{"objects", report.objects}, {"bytes", report.bytes}});
  }
  const Result<boost::json::object> warmed = WarmObject(cache, request, body);
  EBB_TRY(warmed);
  return boost::json::serialize(*warmed);
}

}  // namespace ebbcache::server
