#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "compiler/gate/pattern.h"
#include "compiler/passes/rules.h"
#include "compiler/passes/site_names.h"
#include "compiler/text/printer.h"
#include "harness/lockstep/anatomy.h"
#include "harness/lockstep/steering.h"

namespace lockstep {
namespace {

using Sites = std::vector<std::string>;
using Words = std::vector<std::string>;
using Acceptor = std::function<absl::Status(const std::string& glob)>;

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

// Without a compile. With no `name`, the pattern is one for all the compiles of a program.
absl::Status Accepts(const std::string& glob, CompilerOptions options, const Graph& graph,
                     const std::string& name) {
  options.config.gate = "-" + glob;
  LS_RETURN_IF_ERROR(CheckConfig(options.config, options.ops, options.passes, name));
  return CheckGateNodes(options.config.gate, graph);
}

std::string Glob(const Words& x) {
  return absl::StrCat(Join({x.begin(), x.end() - 1}, "/"), "@", x[4]);
}

absl::Status CheckGlobsOf(const Words& words, const Acceptor& accepts, bool is_shared) {
  const std::string site = Glob(words);
  // After a leading `*`, a piece of an unknown graph's or rule's name could not be told from a
  // misspelling.
  const size_t first = is_shared ? words[0].size() : 0;
  const size_t end = FindPass(words[2]) == nullptr ? site.rfind('/') : site.find('@');
  const size_t cut = first + StableHash(site) % (end - first);
  Words fitting = {site, site.substr(0, cut) + "*", "*" + site.substr(cut), "*@" + words[4]};
  for (size_t i = 0; i < words.size(); ++i) {
    Words starred = words;
    starred[i] = "*";
    fitting.push_back(Glob(starred));
  }
  // The node's name up to its first suffix, with a `*` for its end.
  const size_t stem = std::min(words[4].find('.', 1), words[4].size());
  if (words[4].find_first_of(":_") > stem)
    fitting.push_back("*@" + words[4].substr(0, stem - 1) + "*" + words[4].substr(stem));
  if (is_shared)
    fitting.insert(fitting.end(), {"other" + site, "other*" + site.substr(words[0].size())});
  for (const std::string& glob : fitting) {
    if (const absl::Status status = accepts(glob); !status.ok())
      return Internal("gate: a glob that matches a site is refused\n", status.message());
  }
  const std::string path = site.substr(0, site.find('@'));
  Words unfitting = {path, path + "@", path + "@a b", "*/" + words[3] + "/*/*/*/*@*"};
  for (size_t parts = 1; parts < 3; ++parts)
    unfitting.push_back(Join({words.begin(), words.begin() + parts}, "/") + "@" + words[4]);
  for (const std::string& glob : unfitting) {
    if (accepts(glob).ok())
      return Internal("gate: a term that can match no site is accepted\n", glob);
  }
  return absl::OkStatus();
}

// Of a built-in pass, and with a node that the graph itself has.
absl::Status CheckMisspellingsOf(const Words& words, const Acceptor& accepts, bool is_shared) {
  if (accepts(Glob(words) + "qzq.d0").ok())
    return Internal("gate: a suffix hides a misspelt node\n", Glob(words));
  for (size_t i = is_shared; i < words.size(); ++i) {
    for (const size_t star : {words.size(), (i + 1) % words.size()}) {
      Words typed = words;
      typed[i] += star == words.size() ? "qzq" : "_qzq";
      if (star < words.size()) typed[star] = "*";
      // There, a pass that is not known may be another compiler's custom one.
      if (is_shared && i == 2 && star == words.size()) continue;
      const absl::Status status = accepts(Glob(typed));
      if (!absl::StrContains(status.message(), "named " + Quoted(typed[i])))
        return Internal("gate: a misspelt word is not named\n", Glob(typed), ": ",
                        status.message());
    }
  }
  return absl::OkStatus();
}

absl::Status CheckNamesOf(const SiteParts& site, CompilerOptions options, const Graph& graph,
                          const std::string& name) {
  Words words = {site.graph, site.subsystem, site.pass, site.rule, site.node};
  for (const std::string& known : {name, std::string()}) {
    const Acceptor accepts = [&](const std::string& x) {
      return Accepts(x, options, graph, known);
    };
    LS_RETURN_IF_ERROR(CheckGlobsOf(words, accepts, known.empty()));
    // A custom pass declares no rules.
    if (FindPass(site.pass) == nullptr || graph.outputs.empty()) continue;
    Words plain = words;
    plain[4] = EscapeSitePart(graph.name(graph.outputs[0]));
    const auto is_taken = [](const Node& node) { return absl::StrContains(node.name(), "qzq"); };
    if (plain[4].find_first_of(".:_") == std::string::npos &&
        std::ranges::none_of(graph.nodes, is_taken))
      LS_RETURN_IF_ERROR(CheckMisspellingsOf(plain, accepts, known.empty()));
  }
  for (const std::string& pass : {site.pass, site.pass + "q"}) {
    options.config.dump_pass = pass;
    if (CheckConfig(options.config, options.ops, options.passes, name).ok() != (pass == site.pass))
      return Internal("dump_pass: a pass is taken for a misspelt one, or the reverse\n", pass);
  }
  return absl::OkStatus();
}

// A bisection would otherwise spend probes on sites that do nothing, and could blame one.
absl::Status CheckSitesAct(CompilerOptions options, const Graph& graph, const std::string& name) {
  options.config.site_log.clear();
  std::string last = PrintGraph(graph), idle;
  // It is told of an optional pass only if that was allowed something.
  const auto on_stage = [&](const PassInfo& pass, const Graphs& graphs) {
    std::string text = PrintGraph(graphs.forward) + PrintGraph(graphs.backward.value_or(Graph()));
    // A node that may sink can be needed where it is.
    if (text == last && FindPass(pass.name) != nullptr && !RuleNames(pass).empty() &&
        pass.name != "reorder_for_locality")
      idle = pass.name;
    last = std::move(text);
  };
  LS_ASSIGN_OR_RETURN(
      const PlannedProgram program,
      Compiler(std::move(options)).MakePlans(graph, {.name = name, .on_stage = on_stage}));
  if (!idle.empty()) return Internal("gate: a pass was allowed a change, and made none\n", idle);
  for (const Plan& plan : program.plans) {
    std::set<std::string> names;
    for (const Step& step : plan.steps) {
      for (const std::string& part : step.names) {
        if (!names.insert(part).second) return Internal("gate: two steps share a name\n", part);
      }
    }
  }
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
  LS_RETURN_IF_ERROR(CheckSitesAct(options, graph, name));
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
  return CheckNamesOf(parts, options, graph, name);
}

}  // namespace lockstep
