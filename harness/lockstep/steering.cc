#include "harness/lockstep/steering.h"

#include <algorithm>

#include "compiler/base/hash.h"
#include "compiler/gate/pattern.h"
#include "compiler/ir/rewriter.h"
#include "compiler/passes/site_names.h"
#include "harness/lockstep/anatomy.h"

namespace lockstep {
namespace {

using Sites = std::vector<std::string>;

// Those that are allowed.
absl::StatusOr<Sites> SitesUnder(const std::string& pattern, CompilerOptions options,
                                 const Graph& graph, const std::string& name) {
  options.config.gate = pattern;
  options.config.site_log.clear();
  LS_RETURN_IF_ERROR(CheckConfig(options.config, options.ops, options.passes, name));
  LS_RETURN_IF_ERROR(CheckGateNodes(pattern, graph));
  Trace trace;
  LS_RETURN_IF_ERROR(
      Compiler(std::move(options)).MakePlans(graph, {.name = name, .trace = &trace}).status());
  Sites sites;
  for (const Decision& decision : trace.decisions.all()) {
    if (decision.allowed) sites.push_back(decision.site);
  }
  return sites;
}

absl::Status AddUnusedCopy(Graph& graph, Gate& gate, const Context& context) {
  if (graph.outputs.empty() || !gate.Allow("copy", graph.name(graph.outputs[0])))
    return absl::OkStatus();
  Rewriter rewriter(graph, context.ops);
  for (int i = 0; i < graph.size(); ++i) rewriter.Keep(i);
  Apply("clone", rewriter.Map(graph.outputs[0]));
  LS_ASSIGN_OR_RETURN(graph, rewriter.Finish());
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckGateIsObeyed(const CompilerOptions& options, const Graph& graph,
                               const std::string& name) {
  const auto under = [&](const std::string& pattern) -> absl::StatusOr<Sites> {
    absl::StatusOr<Sites> sites = SitesUnder(pattern, options, graph, name);
    if (!absl::IsInvalidArgument(sites.status())) return sites;
    return Internal("gate: a pattern of its own sites is refused\n", sites.status().message());
  };
  LS_ASSIGN_OR_RETURN(const Sites all, under(""));
  if (all.empty()) return absl::OkStatus();
  const GateAnatomy anatomy;
  const std::string& site = all[StableHash(all.back(), all.size()) % all.size()];
  const SiteParts parts = SplitSite(site);
  for (const std::string& scope : {std::string(), parts.pass, parts.graph}) {
    LS_ASSIGN_OR_RETURN(const Sites again, under(anatomy.Only("", scope, all)));
    if (again != all) return Internal("gate: the list of a compile's sites does not repeat it");
  }
  for (const std::string& pattern : {"-" + site, anatomy.Without("", anatomy.CulpritAt(site))}) {
    LS_ASSIGN_OR_RETURN(const Sites rest, under(pattern));
    if (std::ranges::count(rest, site) > 0)
      return Internal("gate: a site that is refused is allowed\n", site);
  }
  for (const std::string& misspelt :
       {"-?" + site, absl::StrCat("-*/", parts.pass, "/misspelt@*"), std::string("-*@misspelt")}) {
    const bool is_open = FindPass(parts.pass) == nullptr;  // A custom pass declares no rules.
    if (!is_open && !absl::IsInvalidArgument(SitesUnder(misspelt, options, graph, name).status()))
      return Internal("gate: a term that can match no site is accepted\n", misspelt);
  }
  return absl::OkStatus();
}

CompilerOptions WithIdlePasses(CompilerOptions options) {
  for (const std::string phase : {"pre_grad_passes", "joint_graph_passes", "post_grad_passes"})
    options.passes.push_back({phase, "idle_in_" + phase, AddUnusedCopy});
  return options;
}

}  // namespace lockstep
