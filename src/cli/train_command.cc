#include <fmt/format.h>

#include <memory>

#include "base/whole_file.h"
#include "cli/commands.h"
#include "cli/simulate_input.h"
#include "policy/training.h"
#include "sim/findings.h"
#include "sim/simulator.h"
#include "trace/recorded_format.h"

namespace ebbcache::cli {
namespace {

struct TrainArgs {
  TraceInput input;
  std::string model;
  std::string source;
};

Result<void> Train(const TrainArgs& args) {
  const Rent rent = args.input.rent.value_or(args.input.conditions.prices.ram_rent);
  if (rent == Rent{}) {
    return Error{ErrorCode::kInvalidArgument, "with a rent of 0 nothing expires: give --rent"};
  }
  EBB_TRY(args.input.CheckOutput(args.model));
  EBB_TRY(args.input.CheckOutput(args.source));
  if (AreSameFile(args.model, args.source)) {
    return Error{ErrorCode::kInvalidArgument,
                 "--output and --export both name " + Quoted(args.model) + ": name two files"};
  }
  ProgressLine progress;
  const auto trace = args.input.Open(progress);
  EBB_TRY(trace);
  const trace::Summary& summary = trace->summary();

  policy::ModelTrainer trainer(rent);
  std::uint64_t accesses = 0;
  EBB_TRY(sim::Simulator(*trace, args.input.conditions)
              .Observe(summary.requests, [&](const policy::Access& access) {
                trainer.Observe(access);
                if (++accesses % 4096 != 0 || !progress.Due()) return;
                progress.Show("Training: " + sim::FormatCount(accesses) + " accesses");
              }));
  const std::string model = trainer.Fit();
  const auto tree = policy::DescribeModel(model);
  EBB_TRY(tree);
  const auto source = policy::ExportModel(model);
  EBB_TRY(source);
  if (!args.model.empty()) EBB_TRY(WriteWholeFile(args.model, model));
  if (!args.source.empty()) EBB_TRY(WriteWholeFile(args.source, *source));

  progress.Erase();
  fmt::print("{}\n", sim::DescribeTrace(summary));
  for (const auto& [number, word] : summary.operations) {
    if (summary.has_offsets || number < trace::kOperationNames.size()) continue;
    fmt::print("Operation {} is {}.\n", number, Quoted(word));
  }
  fmt::print("\n{}", *tree);
  return {};
}

}  // namespace

Command TrainCommand() {
  const auto args = std::make_shared<TrainArgs>();
  std::vector<Flag> flags = {
      args->input.PathsFlag(),
      {"--output", "FILE", "Save the model, for the --model of serve and simulate",
       Into(args->model)},
      {"--export", "FILE", "Write the tree as a standalone C++ function", Into(args->source)}};
  args->input.AddCostFlags(flags);
  args->input.AddFormatFlags(flags);
  return {.name = "train",
          .summary = "Fit the learned policy's tree to a trace, and print it",
          .details = "It reads the traces that `ebbcache simulate` does.",
          .examples = {{"Fit a model for the server to start from",
                        "ebbcache train reads.csv --output reads.model"},
                       {"Use the tree in another program",
                        "ebbcache train reads.csv --rent 0.125 --export ttl.h"}},
          .flags = std::move(flags),
          .run = [args] { return Train(*args); }};
}

}  // namespace ebbcache::cli
