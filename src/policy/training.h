// Fitting the `learned` policy's tree to a whole trace, and showing a saved one.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ebbcache/result.h"
#include "policy/tier.h"

namespace ebbcache::policy {

// Streams: its memory is bounded, as it fits to a uniform sample of the trace's reuse gaps.
class ModelTrainer {
 public:
  // Requires: rent > 0.
  explicit ModelTrainer(Rent rent, const LearnerOptions& options = {});
  ~ModelTrainer();

  void Observe(const Access& access);
  // The model for Tier::LoadModel, as text.
  std::string Fit() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// A saved model's tree, indented, for people to read. Fails as Tier::LoadModel does.
Result<std::string> DescribeModel(std::string_view saved);
// The same tree as a standalone C++ function. Likewise.
Result<std::string> ExportModel(std::string_view saved);

}  // namespace ebbcache::policy
