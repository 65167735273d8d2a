#include "compiler/passes/site_names.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "compiler/base/names.h"
#include "compiler/gate/terms.h"
#include "compiler/passes/rules.h"

namespace lockstep {
namespace {

using Names = std::vector<std::string>;

constexpr char kBackward[] = ".backward";

// SUBSYSTEM/PASS/RULE for each built-in rule, with those that only a planted fault brings.
const absl::flat_hash_set<std::string>& BuiltinRules() {
  static const auto* const all = [] {
    auto* paths = new absl::flat_hash_set<std::string>;
    for (const PassInfo& pass : BuiltinPasses()) {
      Names rules = pass.rules;
      for (const Rule& rule : RulesOf(pass.name)) rules.push_back(rule.name);
      for (const std::string& rule : rules)
        paths->insert(absl::StrCat(pass.subsystem, "/", pass.name, "/", rule));
    }
    return paths;
  }();
  return *all;
}

// Empty for a term that is not a glob.
absl::string_view GlobOf(const GateTerm& term) {
  return term.text[0] == '+' || term.text[0] == '-' ? absl::string_view(term.text).substr(1) : "";
}

// The shortest name that the glob matches, if that has anything to go by.
std::string Example(absl::string_view glob) { return absl::StrReplaceAll(glob, {{"*", ""}}); }

// Whether the glob matches a site of some node. Only what follows its `@` is held to be about the
// node, or else any misspelt word could be a node's name.
bool CanMatch(absl::string_view glob, const SiteNames& known) {
  const size_t at = glob.find('@');
  if (at != glob.npos &&
      (at + 1 == glob.size() ||
       EscapeSitePart(absl::StrReplaceAll(glob.substr(at + 1), {{"*", ""}, {"%", ""}})).find('%') !=
           std::string::npos)) {
    return false;
  }
  const absl::string_view path = glob.substr(0, at);
  const std::string end = at == glob.npos ? "@" : "";
  Names graphs = {known.graph, known.graph + kBackward};
  if (const std::string first(path.substr(0, path.find_first_of("/*")));
      known.one_of_many && !first.empty()) {
    graphs.insert(graphs.end(), {first, first + kBackward});
    graphs.push_back(Example(path.substr(0, path.find('/'))));
  }
  if (path.find('*') == path.npos) {
    const SiteParts site = SplitSite(path);
    if (!end.empty() || std::ranges::count(graphs, site.graph) == 0) return false;
    if (BuiltinRules().contains(path.substr(std::min(site.graph.size() + 1, path.size()))))
      return true;
    // A bisection lists the sites of all the program's compilers, whose custom passes may differ.
    if (known.one_of_many && site.subsystem.ends_with("_passes") && FindPass(site.pass) == nullptr)
      return true;
  }
  const auto matches = [&](const std::string& rule) {
    return std::ranges::any_of(graphs, [&](const std::string& graph) {
      return MatchesGlob(path, absl::StrCat(graph, "/", rule, end));
    });
  };
  // A custom pass declares no rules, so the glob's last part may be one.
  const size_t slash = path.rfind('/');
  const std::string rule = slash == path.npos ? "" : Example(path.substr(slash + 1));
  return std::ranges::any_of(BuiltinRules(), matches) ||
         std::ranges::any_of(known.passes, [&](const CustomPass& pass) {
           return matches(absl::StrCat(pass.phase, "/", EscapeSitePart(pass.name), "/", rule));
         });
}

std::string WhyNot(absl::string_view glob, const SiteNames& known) {
  Names words = {known.graph, known.graph + kBackward};
  for (const std::string& rule : BuiltinRules()) {
    for (std::string& word : Split(rule, '/')) words.push_back(std::move(word));
  }
  for (const CustomPass& pass : known.passes) words.push_back(EscapeSitePart(pass.name));
  if (known.one_of_many) words.emplace_back(glob.substr(0, glob.find_first_of("/*@")));
  std::ranges::sort(words);
  const Names typed =
      absl::StrSplit(glob.substr(0, glob.find('@')), absl::ByAnyChar("/*"), absl::SkipEmpty());
  for (const std::string& word : typed) {
    if (std::ranges::binary_search(words, word)) continue;
    if (FindPass(word) != nullptr || std::ranges::count(Subsystems(), word) > 0)
      return absl::StrCat(Quoted(word), " makes no optional decision");
    return absl::StrCat("no graph, subsystem, pass or rule is named ", Quoted(word),
                        DidYouMean(word, words));
  }
  return "a site is GRAPH/SUBSYSTEM/PASS/RULE@NODE, and `*` stands for any text";
}

absl::Status MatchesNothing(const GateTerm& term, absl::string_view why) {
  return term.Locate(Invalid("the gate term ", Quoted(term.text), " matches no site: ", why));
}

// Passes name a new value after the one that it comes from, with a suffix.
bool DerivesFrom(absl::string_view node, const absl::flat_hash_set<std::string>& names) {
  for (size_t end = 0; (end = node.find_first_of(".:_", end + 1)) != node.npos;) {
    const bool is_number = node.find_first_not_of("0123456789", end + 1) > end + 1;
    if ((node[end] != '_' || is_number) && names.contains(node.substr(0, end))) return true;
  }
  return names.contains(node);
}

}  // namespace

absl::Status CheckGateNames(absl::string_view pattern, const SiteNames& known) {
  LS_ASSIGN_OR_RETURN(const std::vector<GateTerm> terms, ReadGateTerms(pattern));
  for (size_t i = 0; i < terms.size(); ++i) {
    const absl::string_view glob = GlobOf(terms[i]);
    if (glob.empty() || glob == "*") continue;
    // `-NAME/*,-*/NAME/*` is how a bisection says a name that may be of a graph or of a pass.
    const bool paired = i + 1 < terms.size() && GlobOf(terms[i + 1]) == absl::StrCat("*/", glob);
    if (!CanMatch(glob, known) && !(paired && CanMatch(GlobOf(terms[i + 1]), known)))
      return MatchesNothing(terms[i], WhyNot(glob, known));
    i += paired;
  }
  return absl::OkStatus();
}

absl::Status CheckGateNodes(absl::string_view pattern, const Graph& graph) {
  LS_ASSIGN_OR_RETURN(const std::vector<GateTerm> terms, ReadGateTerms(pattern));
  Names values;
  for (const Node& node : graph.nodes) {
    for (const Result& result : node.results) values.push_back(EscapeSitePart(result.name));
  }
  // With the stems of what the compiler adds of its own accord.
  absl::flat_hash_set<std::string> names = {"all", "final", "kept", "output"};
  names.insert(values.begin(), values.end());
  for (const GateTerm& term : terms) {
    const absl::string_view glob = GlobOf(term);
    if (glob.find('@') == glob.npos) continue;
    const absl::string_view node = glob.substr(glob.find('@') + 1);
    const absl::string_view stem = node.substr(0, node.find('.', 1));
    const auto matches = [&](const std::string& name) {
      return MatchesGlob(node, name) || (stem != node && MatchesGlob(stem, name));
    };
    if (!DerivesFrom(node, names) && std::ranges::none_of(names, matches))
      return MatchesNothing(
          term, absl::StrCat("no node is named ", Quoted(node), DidYouMean(node, values)));
  }
  return absl::OkStatus();
}

absl::Status CheckPassName(const std::string& name, const std::vector<CustomPass>& custom) {
  Names known;
  for (const PassInfo& pass : BuiltinPasses()) known.push_back(pass.name);
  for (const CustomPass& pass : custom) known.push_back(EscapeSitePart(pass.name));
  if (std::ranges::count(known, name) > 0) return absl::OkStatus();
  return Invalid("no pass is named ", Quoted(name), DidYouMean(name, known));
}

}  // namespace lockstep
