#include "policy/learner.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/check.h"
#include "policy/gap_log.h"
#include "policy/predictor.h"
#include "policy/shadow_bills.h"
#include "policy/training.h"
#include "policy/tree.h"

namespace ebbcache::policy {

// The mean miss cost of the last few thousand accesses.
class MeanCost {
 public:
  Money Add(Money cost) {
    if (share_ > 1.0 / 4096) share_ = 1 / ++count_;
    return mean_ += (cost - mean_) * share_;
  }

 private:
  Money mean_;
  double count_ = 0;
  double share_ = 1;
};

namespace {

// A speculative page is there because a read is expected soon. It waits at least 30 s for it, or
// a quarter of its break-even time.
constexpr Bin LeastSpeculativeTtl(double break_even) {
  return BinOf(std::min(0.25, 30e9 / break_even));
}
// A loaded model stands until the tier has settled as many gaps as it had, or this many.
constexpr std::uint32_t kGapsToOutgrowAModel = 1000;

Access WithoutCostAndOperation(Access access, Money mean) {
  access.miss_cost = mean;
  access.operation = 0;
  return access;
}

// Whether a page's break-even TTL can serve as the unit of its gaps.
bool Measurable(double break_even) { return break_even >= 1 && break_even < 1e30; }

// One fit. Whoever runs it owns the other fields until `done` is set.
struct FitJob {
  void Run() {
    tree = Tree::Fit(std::exchange(gaps, {}), now);
    done.store(true, std::memory_order_release);
  }

  std::vector<Gap> gaps;
  Instant now;
  Tree tree;
  std::atomic<bool> done = false;
};

class Learner final : public Rental {
 public:
  Learner(const TierOptions& options, std::unique_ptr<Rental> randomized)
      : options_(options.learner),
        randomized_(std::move(randomized)),
        log_(options_.history_bytes, GapLog::Sampling::kRecent, options.seed) {}

  [[gnu::flatten]] double Ttl(const Access& access, double break_even) override {
    if (!Measurable(break_even)) return break_even;
    const Money mean = mean_cost_.Add(access.miss_cost);
    if (options_.hide_cost_and_operation) return DecideBlindly(access, break_even, mean);
    return Decide(access, break_even, access.miss_cost / mean);
  }

  void RaiseHistoryBytes(std::uint64_t bytes) override { log_.RaiseLimit(bytes); }
  [[gnu::flatten]] void Prefetch(std::uint64_t key) const override { log_.Prefetch(key); }

  std::string SaveModel() const override { return tree_.Save(); }

  Result<void> LoadModel(std::string_view saved) override {
    const auto tree = Tree::Parse(saved);
    EBB_TRY(tree);
    Use(*tree);
    gaps_to_replace_ = std::min(tree_.settled_gaps, kGapsToOutgrowAModel);
    return {};
  }

 private:
  double Decide(const Access& access, double break_even, double weight) {
    if (job_ && job_->now < access.now && job_->done.load(std::memory_order_acquire)) Adopt();
    const GapLog::Observation seen = log_.Observe(access, break_even);
    const Bin ttl = std::max(predictor_.Predict(seen.features),
                             access.speculative ? LeastSpeculativeTtl(break_even) : Bin{0});
    if (seen.record != nullptr) {
      seen.record->ttl = ttl;
      Bill(seen.ended, ttl, weight);
    }
    const ShadowBills::Policy policy = bills_.cheapest();
    if (++accesses_ >= FitDue() && !job_) StartFit(access.now);

    if (ttl == kBreakEvenBin || policy == ShadowBills::kBreakEven) return break_even;
    if (policy == ShadowBills::kRandomized) return randomized_->Ttl(access, break_even);
    return TtlOf(ttl) * break_even;
  }

  [[gnu::noinline]] double DecideBlindly(const Access& access, double break_even, Money mean) {
    return Decide(WithoutCostAndOperation(access, mean), break_even / (access.miss_cost / mean), 1);
  }

  // Where the tree chooses break-even, as it does until it knows better, there is no contest.
  void Bill(const std::optional<GapLog::Ended>& ended, Bin ttl, double weight) {
    if (ended && ended->ttl != kBreakEvenBin) {
      if (ended->closed) {
        bills_.Close(TtlOf(ended->ttl), ended->length, weight);
      } else if (ended->length < 1) {
        bills_.Cancel(TtlOf(ended->ttl), weight);
      }
    }
    if (ttl != kBreakEvenBin) bills_.Open(TtlOf(ttl), weight);
    bills_.Settle();
  }

  // Fits come often while there is little to go on, and then seldom enough that each access pays
  // for a fraction of one gap's share in a fit. They come sooner while the tree is losing.
  void ScheduleFit() {
    constexpr std::uint64_t kMature = 500'000;
    const std::uint64_t age = std::min(accesses_, 100 * kMature);
    const std::uint64_t interval =
        std::max<std::uint64_t>(age / 32 * (age + kMature) / kMature, 64);
    const std::uint64_t gaps = std::max<std::uint64_t>(log_.gaps().size(), 64);
    next_fit_if_losing_ = accesses_ + std::min(interval, gaps);
    next_fit_ = accesses_ + std::min(interval, 16 * gaps);
    log_.ExpectNextLookIn(FitDue() - accesses_);
  }

  std::uint64_t FitDue() const {
    return bills_.cheapest() == ShadowBills::kTree ? next_fit_ : next_fit_if_losing_;
  }

  [[gnu::noinline]] void StartFit(Instant now) {
    ScheduleFit();
    job_ = std::make_shared<FitJob>();
    job_->gaps = log_.gaps();
    job_->now = now;
    if (options_.post) {
      options_.post([job = job_] { job->Run(); });
    } else {
      job_->Run();
    }
  }

  [[gnu::noinline]] void Adopt() {
    const std::shared_ptr<FitJob> job = std::exchange(job_, nullptr);
    const bool winning = bills_.cheapest() == ShadowBills::kTree;
    if (winning && job->tree.settled_gaps < gaps_to_replace_) return;
    Use(job->tree);
    gaps_to_replace_ = 0;
  }

  void Use(const Tree& tree) {
    tree_ = tree;
    predictor_ = Predictor(tree);
  }

  LearnerOptions options_;
  std::unique_ptr<Rental> randomized_;
  GapLog log_;
  Tree tree_;
  Predictor predictor_;
  ShadowBills bills_;
  MeanCost mean_cost_;
  std::shared_ptr<FitJob> job_;
  std::uint64_t accesses_ = 0;
  std::uint64_t next_fit_ = 64;
  std::uint64_t next_fit_if_losing_ = 64;
  std::uint32_t gaps_to_replace_ = 0;
};

}  // namespace

std::unique_ptr<Rental> MakeLearner(const TierOptions& options,
                                    std::unique_ptr<Rental> randomized) {
  return std::make_unique<Learner>(options, std::move(randomized));
}

struct ModelTrainer::State {
  Rent rent;
  bool hide_cost_and_operation;
  GapLog log;
  MeanCost mean_cost;
  Instant now = Instant::min();
};

ModelTrainer::ModelTrainer(Rent rent, const LearnerOptions& options)
    : state_(new State{rent, options.hide_cost_and_operation,
                       GapLog(options.history_bytes, GapLog::Sampling::kUniform, 1)}) {}
ModelTrainer::~ModelTrainer() = default;

void ModelTrainer::Observe(const Access& access) {
  State& s = *state_;
  const Money mean = s.mean_cost.Add(access.miss_cost);
  Access shown = s.hide_cost_and_operation ? WithoutCostAndOperation(access, mean) : access;
  shown.now = s.now = std::max(s.now, access.now);
  const double break_even = BreakEvenNanoseconds(shown, s.rent);
  if (Measurable(break_even)) s.log.Observe(shown, break_even);
}

std::string ModelTrainer::Fit() const { return Tree::Fit(state_->log.gaps(), state_->now).Save(); }

}  // namespace ebbcache::policy
