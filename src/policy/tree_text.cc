// A tree as text: saved, described and exported.
#include <fmt/format.h>

#include <sstream>

#include "base/check.h"
#include "policy/training.h"
#include "policy/tree.h"

namespace ebbcache::policy {
namespace {

constexpr std::string_view kModelMagic = "ebbcache-model";
constexpr unsigned kModelVersion = 1;
constexpr std::size_t kLongestModel = 64_KiB;

// Nodes are saved depth first, as "FEATURE CODE GAPS" or "ttl BIN GAPS".
void SaveNode(const Tree& tree, std::size_t i, std::string& out) {
  const Tree::Node& node = tree.nodes[i];
  if (node.leaf()) {
    out += fmt::format("ttl {} {}\n", node.ttl, node.gaps);
    return;
  }
  out += fmt::format("{} {} {}\n", kFeatures[node.feature].name, node.code, node.gaps);
  SaveNode(tree, 2 * i, out);
  SaveNode(tree, 2 * i + 1, out);
}

bool ParseNode(std::istream& in, std::size_t i, Tree& tree) {
  std::string name;
  unsigned number = 0;
  if (i >= tree.nodes.size() || !(in >> name >> number >> tree.nodes[i].gaps)) return false;
  Tree::Node& node = tree.nodes[i];
  if (name == "ttl") {
    node.ttl = static_cast<Bin>(number);
    return number < kBinCount;
  }
  node.feature = static_cast<Feature>(std::ranges::find(kFeatures, name, &FeatureInfo::name) -
                                      kFeatures.begin());
  node.code = static_cast<Code>(number);
  return !node.leaf() && number < kLastCode && ParseNode(in, 2 * i, tree) &&
         ParseNode(in, 2 * i + 1, tree);
}

// `number` formats the threshold.
std::string Condition(const Tree::Node& node, fmt::format_string<double> number) {
  const std::string_view name = kFeatures[node.feature].name;
  if (node.feature == kOperation) return fmt::format("{} == {}", name, node.code);
  return fmt::format("{} <= {}", name, fmt::format(number, Decode(node.feature, node.code)));
}

void DescribeNode(const Tree& tree, std::size_t i, const std::string& indent, std::string& out) {
  const Tree::Node& node = tree.nodes[i];
  if (node.leaf()) {
    out += fmt::format("{}keep for {:.3g} x break-even ({} gaps)\n", indent, TtlOf(node.ttl),
                       node.gaps);
    return;
  }
  out += fmt::format("{}if {}:\n", indent, Condition(node, "{:.7g}"));
  DescribeNode(tree, 2 * i, indent + "  ", out);
  out += indent + "else:\n";
  DescribeNode(tree, 2 * i + 1, indent + "  ", out);
}

void ExportNode(const Tree& tree, std::size_t i, const std::string& indent, std::string& out) {
  const Tree::Node& node = tree.nodes[i];
  if (node.leaf()) {
    out += fmt::format("{}return {};\n", indent, TtlOf(node.ttl));
    return;
  }
  out += fmt::format("{}if (page.{}) ", indent, Condition(node, "{}"));
  if (tree.nodes[2 * i].leaf()) {
    ExportNode(tree, 2 * i, "", out);
  } else {
    out += "{\n";
    ExportNode(tree, 2 * i, indent + "  ", out);
    out += indent + "}\n";
  }
  ExportNode(tree, 2 * i + 1, indent, out);
}

}  // namespace

std::string Tree::Save() const {
  std::string out = fmt::format("{} {}\nsettled {}\n", kModelMagic, kModelVersion, settled_gaps);
  SaveNode(*this, 1, out);
  return out + "end\n";
}

Result<Tree> Tree::Parse(std::string_view saved) {
  std::istringstream in{std::string(saved.substr(0, kLongestModel))};
  std::string word;
  unsigned version = 0;
  if (!(in >> word >> version) || word != kModelMagic || version == 0) {
    return Error{ErrorCode::kCorrupt, "not an ebbcache model"};
  }
  if (version > kModelVersion) {
    return Error{ErrorCode::kUnsupported,
                 fmt::format("the model has format {}, and this ebbcache reads only format {}",
                             version, kModelVersion)};
  }
  Tree tree;
  const bool whole = in >> word >> tree.settled_gaps && word == "settled" &&
                     ParseNode(in, 1, tree) && in >> word && word == "end" && !(in >> word);
  if (!whole) return Error{ErrorCode::kCorrupt, "the model is damaged or cut short"};
  return tree;
}

Result<std::string> DescribeModel(std::string_view saved) {
  const auto tree = Tree::Parse(saved);
  EBB_TRY(tree);
  std::string out;
  DescribeNode(*tree, 1, "", out);
  std::string legend;
  for (const FeatureInfo& feature : kFeatures) {
    if (out.find(fmt::format("if {} ", feature.name)) == std::string::npos) continue;
    legend += fmt::format("{:<14}{}\n", feature.name, feature.meaning);
  }
  return legend.empty() ? out : out + "\n" + legend;
}

Result<std::string> ExportModel(std::string_view saved) {
  const auto tree = Tree::Parse(saved);
  EBB_TRY(tree);
  std::string out = "// Written by `ebbcache train`.\nstruct EbbcachePage {\n";
  for (const FeatureInfo& feature : kFeatures) {
    out += fmt::format("  double {};  // {}\n", feature.name, feature.meaning);
  }
  out +=
      "};\n\n// How long to keep a page after a read, as a multiple of its break-even TTL.\n"
      "inline double EbbcacheTtl([[maybe_unused]] const EbbcachePage& page) {\n";
  ExportNode(*tree, 1, "  ", out);
  return out + "}\n";
}

}  // namespace ebbcache::policy
