#include "sim/report.h"

#include <embedded/kChartJs.h>
#include <embedded/kReportPage.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/json.hpp>
#include <cmath>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace ebbcache::sim {
namespace {

namespace json = boost::json;

std::string KindOf(const Candidate& policy) {
  if (!policy.takes_capacity()) return policy.name;
  return policy.kind == Candidate::Kind::kFixed ? "fixed" : "elastic";
}

// Runs every policy over the sweeps that the charts draw.
class Sweeps {
 public:
  Sweeps(Simulator& simulator, std::vector<Candidate> policies, Rent rent)
      : simulator_(&simulator), policies_(std::move(policies)), rent_(rent) {
    const Rent middle = rent > Rent{} ? rent : Prices().ram_rent;
    for (int step = -4; step <= 4; ++step) {
      rents_.push_back({middle.usd_per_gib_hour * std::pow(4, step)});
    }
  }

  // For each policy, its outcomes by capacity, by rent, and its size over time.
  Result<json::array> Run() {
    const auto capacities = simulator_->CapacitiesWorthTrying(rent_);
    EBB_TRY(capacities);
    capacities_ = *capacities;
    std::vector<Candidate> all;
    for (const Candidate& policy : policies_) {
      for (const auto& sweep : {ByCapacity(policy), ByRent(policy)}) {
        all.insert(all.end(), sweep.begin(), sweep.end());
      }
    }
    EBB_TRY(simulator_->Run(all));  // At once, to keep every thread busy.

    json::array series;
    for (const Candidate& policy : policies_) {
      const auto by_capacity = simulator_->Run(ByCapacity(policy));
      EBB_TRY(by_capacity);
      const auto by_rent = simulator_->Run(ByRent(policy));
      EBB_TRY(by_rent);
      series.push_back({{"name", policy.name},
                        {"kind", KindOf(policy)},
                        {"byCapacity", Points(*by_capacity)},
                        {"byRent", Points(*by_rent)},
                        {"sizes", json::value_from(by_capacity->back().sizes)}});
    }
    return series;
  }

 private:
  std::vector<Candidate> ByCapacity(const Candidate& policy) const {
    return AtCapacities({policy.WithRent(rent_)}, capacities_);
  }

  std::vector<Candidate> ByRent(const Candidate& policy) const {
    std::vector<Candidate> sweep;
    if (policy.kind == Candidate::Kind::kFixed) return sweep;
    for (const Rent rent : rents_) sweep.push_back(policy.WithCapacity(kUnbounded).WithRent(rent));
    return sweep;
  }

  static json::array Points(const std::vector<Outcome>& outcomes) {
    json::array points;
    for (const Outcome& outcome : outcomes) {
      const Rent rent = outcome.candidate.rent;
      points.push_back({{"capacity", outcome.candidate.capacity},
                        {"rent", rent.usd_per_gib_hour},
                        {"cost", outcome.total().usd},
                        {"costBesideRent", (outcome.total() - rent.For(outcome.byte_seconds)).usd},
                        {"gibHours", Rent{1}.For(outcome.byte_seconds).usd},
                        {"missRate", outcome.miss_rate()},
                        {"meanBytes", outcome.mean_bytes()}});
    }
    return points;
  }

  Simulator* simulator_;
  std::vector<Candidate> policies_;
  Rent rent_;
  std::vector<Rent> rents_;
  std::vector<std::uint64_t> capacities_;
};

}  // namespace

Result<std::string> Report(Simulator& simulator, const std::string& title, const Findings& findings,
                           std::vector<Candidate> policies, Rent rent) {
  const auto elastic = [](const Candidate& c) { return c.kind == Candidate::Kind::kElastic; };
  for (const std::string name : {"learned+gdsf", "gdsf", "opt", "none"}) {
    const bool present = name == "learned+gdsf"
                             ? std::ranges::any_of(policies, elastic)
                             : std::ranges::count(policies, name, &Candidate::name) > 0;
    if (!present) policies.push_back(*Candidate::Parse(name));
  }
  const auto series = Sweeps(simulator, std::move(policies), rent).Run();
  EBB_TRY(series);

  json::array tables;
  for (const Table& table : findings.tables) {
    tables.push_back({{"title", table.title}, {"rows", json::value_from(table.rows)}});
  }
  const trace::Summary& summary = simulator.trace().summary();
  std::string data = json::serialize(json::object{
      {"title", title},
      {"introduction", findings.introduction},
      {"notes", json::value_from(DescribeNotes(summary))},
      {"tables", tables},
      {"advice", json::value_from(findings.advice)},
      {"command", findings.command},
      {"seconds", Seconds(summary.last - summary.first)},
      {"rent", rent.usd_per_gib_hour},
      {"costScale", findings.to_month.value_or(1)},
      {"costTitle", findings.to_month ? "Dollars a month" : "Dollars for the measured requests"},
      {"series", *series}});
  boost::replace_all(data, "<", "\\u003c");  // So that no text ends the script element.

  // The data goes in last, so that nothing in it is taken for a place to fill.
  std::string page(embedded::kReportPage);
  boost::replace_first(page, "/*CHART_JS*/", embedded::kChartJs);
  boost::replace_last(page, "/*DATA*/", data);
  return page;
}

}  // namespace ebbcache::sim
