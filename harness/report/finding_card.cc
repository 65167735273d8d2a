#include "harness/report/finding_card.h"

#include <algorithm>
#include <regex>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/base/files.h"
#include "compiler/base/names.h"
#include "compiler/gate/pattern.h"
#include "harness/report/picture.h"

namespace lockstep {
namespace {

constexpr int kMostDrawnNodes = 120;
constexpr double kDrawingSeconds = 20;
constexpr int64_t kMostShownFileBytes = 1 << 17;
constexpr size_t kMostSearchedDetail = 2000;

Markup Figure(const char* css_class, const Markup& caption, const Markup& content) {
  return Tag("figure", css_class, {Tag("figcaption", "", {caption}), content});
}

Markup Note(const absl::Status& status) {
  return Tag("p", "note", {std::string(status.message())});
}

// The values that a description names, in the order in which it names them.
std::vector<Value> ValuesNamedIn(const std::string& detail, const Graph& graph) {
  std::map<size_t, Value> found;
  for (int node = 0; node < graph.size(); ++node) {
    for (int i = 0; i < std::ssize(graph.nodes[node].results); ++i) {
      const size_t at = detail.find(Quoted(graph.name({node, i})));
      if (at != std::string::npos) found[at] = {node, i};
    }
  }
  std::vector<Value> values;
  for (const auto& [at, value] : found) values.push_back(value);
  return values;
}

// The node that a site is about, or -1. Passes name new values by adding to old names, so it is the
// one with the longest name that the site's starts with.
int NodeAt(const std::string& site, const Graph& graph) {
  const std::string name = SplitSite(site).node;
  int best = -1;
  size_t longest = 0;
  for (int node = 0; node < graph.size(); ++node) {
    const std::string own = EscapeSitePart(graph.nodes[node].name());
    const bool starts = name == own || name.starts_with(own + ".") || name.starts_with(own + ":");
    if (starts && own.size() > longest) std::tie(best, longest) = std::pair(node, own.size());
  }
  return best;
}

Markup Picture(const Finding& finding, const Case& c, size_t number) {
  const auto no_data = [](const OpenArgument&) { return ""; };
  const std::string text = c.open ? PrintOpenGraph(*c.open, no_data) : "";
  if (c.open && std::ssize(text) <= kMostShownFileBytes)
    return Figure("", "Graph", Tag("pre", "detail", {text}));
  const Graph& graph = c.graph;
  if (c.open || graph.size() > kMostDrawnNodes)
    return Tag("p", "note", {"The graph has ", c.CountOps(), " ops, and is too large to show."});
  PictureOptions options = {.id = absl::StrCat("graph", number),
                            .timeout_seconds = kDrawingSeconds};
  Markup legend;
  for (const Culprit& culprit : finding.culprits) {
    if (const int node = NodeAt(culprit.site, graph); node >= 0) options.classes[node] = "culprit";
  }
  // A culprit may name no site, but a case that is down to one op leaves no choice.
  if (options.classes.empty() && graph.CountOps() == 1) {
    const auto op =
        std::ranges::find_if(graph.nodes, [](const Node& node) { return !node.op->is_leaf(); });
    options.classes[static_cast<int>(op - graph.nodes.begin())] = "culprit";
  }
  if (!options.classes.empty()) legend += Tag("span", "key culprit", {"culprit"});
  const std::vector<Value> named = ValuesNamedIn(finding.detail, graph);
  if (!named.empty() && options.classes.emplace(named.back().node, "differs").second)
    legend += Tag("span", "key differs", {"differs"});
  const absl::StatusOr<std::string> svg = DrawGraph(graph, options);
  if (!svg.ok()) return Note(svg.status());
  return Figure(
      "picture", Tag("span", "", {"Graph", legend}),
      Tag("div", "", {Markup::Trusted(svg->substr(std::min(svg->find("<svg"), svg->size())))}));
}

struct Side {
  std::string value, hex, name;

  uint64_t bits() const { return std::stoull(hex, nullptr, 16); }
};

// A float is cut into sign, exponent and fraction, and anything else into bytes.
Markup BitsRow(const Side& side, uint64_t differing, std::optional<DType> dtype) {
  const int width = static_cast<int>(4 * side.hex.size());
  const bool is_float = dtype && IsFloat(*dtype) && 8 * ByteSize(*dtype) == width;
  Markup bits;
  for (int i = width - 1; i >= 0; --i) {
    const Markup bit = side.bits() >> i & 1;
    bits += (differing >> i & 1) != 0 ? Tag("mark", "", {bit}) : bit;
    if (is_float ? i == width - 1 || i == Precision(*dtype) - 1 : i % 8 == 0 && i > 0) bits += " ";
  }
  return Tag("tr", "",
             {Tag("th", "", {side.name}), Tag("td", "", {side.value}),
              Tag("td", "", {"0x", side.hex}), Tag("td", "", {bits})});
}

// Oracles describe the first differing element as "1 (0x3f800000) compiled, 2 (0x40000000) on ...".
Markup DifferingBits(const Finding& finding, const Graph& graph) {
  const std::regex pattern(R"((\S+) \(0x([0-9a-f]{2,16})\) ?([^,;\n]*))");
  const std::string detail = finding.detail.substr(0, kMostSearchedDetail);
  std::vector<Side> sides;
  for (std::sregex_iterator it(detail.begin(), detail.end(), pattern), end; it != end; ++it)
    sides.push_back({it->str(1), it->str(2), it->str(3)});
  if (sides.size() < 2 || sides[0].hex.size() != sides[1].hex.size()) return {};
  const std::vector<Value> named = ValuesNamedIn(detail, graph);
  const auto dtype = named.empty() ? std::nullopt : std::optional(graph.type(named[0]).dtype);
  const uint64_t differing = sides[0].bits() ^ sides[1].bits();
  return Figure(
      "bits", dtype ? absl::StrCat("Differing bits, ", NameOf(*dtype)) : "Differing bits",
      Tag("div", "scrolls",
          {Tag("table", "",
               {BitsRow(sides[0], differing, dtype), BitsRow(sides[1], differing, dtype)})}));
}

Markup Change(const std::string& change) {
  if (change.empty()) return {};
  std::string before, after;
  for (absl::string_view line : absl::StrSplit(change, '\n', absl::SkipEmpty())) {
    const bool removed = absl::ConsumePrefix(&line, "- ");
    const bool added = !removed && absl::ConsumePrefix(&line, "+ ");
    if (!added) absl::StrAppend(&before, line, "\n");
    if (!removed) absl::StrAppend(&after, line, "\n");
  }
  return Tag("div", "change",
             {Figure("before", "IR without the culprit", Tag("pre", "", {before})),
              Figure("after", "IR with it", Tag("pre", "", {after}))});
}

Markup Copyable(const std::string& text) {
  return Tag("div", "copyable",
             {Tag("pre", "", {Tag("code", "", {text})}), Tag("button", "", {"Copy"})});
}

Markup FoldedFile(const std::string& folder, const std::string& file) {
  const absl::StatusOr<std::string> text = ReadFile(folder + "/" + file, kMostShownFileBytes);
  return Folded(file, text.ok() ? Copyable(*text) : Note(text.status()));
}

}  // namespace

std::vector<std::pair<const char*, std::string>> FactsOf(const Finding& f) {
  std::vector<std::pair<const char*, std::string>> facts = {{"signature", f.failure.signature()},
                                                            {"oracle", f.oracle},
                                                            {"ops", Join(f.ops)},
                                                            {"cases", WithCommas(f.count)},
                                                            {"batch", DescribeBatch(f)},
                                                            {"rate", DescribeRate(f)},
                                                            {"workaround", f.workaround},
                                                            {"version", f.target_version},
                                                            {"muted by", f.muted_by}};
  for (const Culprit& culprit : f.culprits) facts.emplace_back("site", culprit.site);
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

Markup FindingCard(const ListedFinding& finding, size_t number, const ReportInput& input) {
  const absl::StatusOr<Case> c = ReadCase(input.folder + "/" + finding.file);
  const Graph none;
  Markup files = FoldedFile(input.folder, finding.file);
  for (const std::string& file : finding.attachments) files += FoldedFile(input.folder, file);
  files += Folded(absl::StrCat("First seen in case ", finding.first_case, ", by build ",
                               finding.build.substr(0, 12)),
                  Copyable(finding.command));
  const Markup story =
      Tag("div", "story",
          {Tag("pre", "detail", {finding.detail}), DifferingBits(finding, c.ok() ? c->graph : none),
           Change(finding.change), Definitions("facts", FactsOf(finding)),
           Figure("replay", "Replay", Copyable(input.replay_command(finding))),
           Tag("div", "", {files})});
  Attributes attributes = {{"class", "finding"}, {"id", absl::StrCat("finding-", number)}};
  if (finding.muted_by.empty()) attributes.emplace_back("open", "");
  return Element(
      "details", attributes,
      {Tag("summary", "", {Tag("h3", "", {number, ". ", finding.title})}),
       Tag("div", "body", {c.ok() ? Picture(finding, *c, number) : Note(c.status()), story})});
}

}  // namespace lockstep
