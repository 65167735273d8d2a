#include "harness/lockstep/promises.h"

#include <algorithm>
#include <regex>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "compiler/lowering/inlining.h"

namespace lockstep {
namespace {

constexpr int64_t kMostPaddingBytes = 256;

bool IsCaptured(const Plan& plan, ScalarOp op) {
  for (const Partition& partition : plan.partitions) {
    for (int i = partition.begin; i < partition.end && partition.captured; ++i) {
      for (const TermId id : plan.terms.Reachable(plan.steps[i].nest.Roots())) {
        if (plan.terms[id].kind == Term::Kind::kOp && plan.terms[id].op == op) return true;
      }
    }
  }
  return false;
}

// An elementary function can be told in a plan, unless a definition or a gradient has it too.
absl::Status CheckListedOps(const Config& config, const Graph& source, const Plan& plan) {
  const auto opens = [](const Node& node) { return node.kind() >= OpKind::kBackward; };
  if (config.custom_should_partition_ops.empty() || std::ranges::any_of(source.nodes, opens))
    return absl::OkStatus();
  for (const Node& node : source.nodes) {
    const ScalarOp op = node.op->scalar;
    if (IsElementary(op) && IsListed(config, *node.op) && IsCaptured(plan, op))
      return Internal("partition: a listed op is captured\n", node.name());
  }
  return absl::OkStatus();
}

// A composite op's last step has the op's name, unless a rule first made another op of it.
absl::Status CheckListedComposites(const Config& config, const Graph& source, const Trace& trace,
                                   const Plan& plan) {
  for (const Node& node : source.nodes) {
    if (node.kind() != OpKind::kComposite || !IsListed(config, *node.op)) continue;
    const std::string ending = "@" + EscapeSitePart(node.name());
    const auto rewrote = [&](const Decision& x) {
      return x.allowed && absl::StrContains(x.site, "/pre_grad_passes/") &&
             absl::EndsWith(x.site, ending);
    };
    if (std::ranges::any_of(trace.decisions.all(), rewrote)) continue;
    for (const Partition& partition : plan.partitions) {
      for (int i = partition.begin; i < partition.end && partition.captured; ++i) {
        if (std::ranges::count(plan.steps[i].names, node.name()) > 0)
          return Internal("partition: a listed op is captured\n", node.name());
      }
    }
  }
  return absl::OkStatus();
}

// A plan that captures too little is only slower, so no result shows it.
absl::Status CheckCutsAreTight(const Config& config, const Plan& plan) {
  if (!config.graph_partition || !config.capture || !config.gate.empty()) return absl::OkStatus();
  for (const Partition& partition : plan.partitions) {
    for (int i = partition.begin; i < partition.end && !partition.captured; ++i) {
      const Step& step = plan.steps[i];
      if (!step.host && (step.region == nullptr || !IsListed(config, *step.region)))
        return Internal("partition: a kernel is left out of the capture\n", step.name());
    }
  }
  return absl::OkStatus();
}

std::vector<std::string> Matches(const std::string& text, const std::regex& pattern) {
  return {std::sregex_token_iterator(text.begin(), text.end(), pattern, 1), {}};
}

}  // namespace

absl::Status CheckSwitchesHeld(const Config& config, bool training, const Trace& trace) {
  const std::pair<bool, absl::string_view> switches[] = {
      {config.reorder_for_locality && (!training || config.reorder_for_locality_in_training),
       "/reorder_for_locality/"},
      {config.graph_partition, "/graph_partition/cut@"},
      {config.graph_partition, "/graph_partition/group@"},
      {config.capture, "/graph_partition/capture@"},
      {config.autotune, "/autotune/"}};
  for (const auto& [on, part] : switches) {
    const auto is_of = [&](const Decision& decision) {
      return absl::StrContains(decision.site, part);
    };
    if (!on && std::ranges::any_of(trace.decisions.all(), is_of))
      return Internal("settings: a pass that is turned off has run: ", part);
  }
  return absl::OkStatus();
}

absl::Status CheckForwardPlan(const Config& config, const Graph& source, const Trace& trace,
                              const Plan& plan) {
  // The definition of a custom op may call further ones.
  auto step = plan.steps.begin();
  for (const Node& node : source.nodes) {
    if (!node.op->host) continue;
    step = std::find_if(step, plan.steps.end(),
                        [&](const Step& x) { return x.host && x.host->op->name == node.op->name; });
    if (step++ == plan.steps.end())
      return Internal("effects: a host op is not called in its turn\n", node.name());
  }
  const auto is_defined = [](const Node& x) { return x.kind() == OpKind::kCustom && !x.op->host; };
  const auto is_host = [](const Step& x) { return x.host.has_value(); };
  if (std::ranges::none_of(source.nodes, is_defined) &&
      std::any_of(step, plan.steps.end(), is_host))
    return Internal("effects: a host op of the backward pass is called in the forward one");
  int64_t bytes = 0;
  for (const Buffer& buffer : plan.buffers)
    bytes += buffer.temporary() ? buffer.bytes() + kMostPaddingBytes : 0;
  if (plan.arena_bytes > bytes) return Internal("memory: the arena is larger than what it holds");
  LS_RETURN_IF_ERROR(CheckCutsAreTight(config, plan));
  LS_RETURN_IF_ERROR(CheckListedComposites(config, source, trace, plan));
  return CheckListedOps(config, source, plan);
}

absl::Status CheckAsmOperands(absl::string_view source) {
  static const auto* use = new std::regex(R"(%(-?\d+))");
  static const auto* constraint = new std::regex(R"re("[+=]?(\w)"\()re");
  const std::vector<std::string> pieces = absl::StrSplit(source, "asm volatile(");
  for (size_t i = 1; i < pieces.size(); ++i) {
    const std::string statement = pieces[i].substr(0, pieces[i].find(");\n"));
    std::vector<std::string> uses = Matches(statement, *use);
    int number = 0;
    for (const std::string& kind : Matches(statement, *constraint)) {
      const size_t count = std::erase(uses, absl::StrCat(number++));
      if (count > 1 || (count == 0 && kind != "n"))
        return Internal("asm: an operand is not used once\n", statement);
    }
    if (!uses.empty()) return Internal("asm: an operand does not exist\n", statement);
  }
  return absl::OkStatus();
}

}  // namespace lockstep
