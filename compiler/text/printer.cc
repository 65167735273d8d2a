#include "compiler/text/printer.h"

#include <bit>

#include "compiler/base/names.h"
#include "compiler/text/lexer.h"

namespace lockstep {
namespace {

constexpr size_t kDataColumns = 92;
constexpr int64_t kBriefElements = 16;

std::string PrintAttr(const AttrSpec& spec, const Attr& attr) {
  switch (attr.kind) {
    case Attr::Kind::kInt:
      return spec.kind != AttrSpec::Kind::kFlag ? absl::StrCat(attr.integer)
             : attr.integer                     ? "true"
                                                : "false";
    case Attr::Kind::kReal:
      return FormatValue(DType::kF64, std::bit_cast<Bits>(attr.real));
    case Attr::Kind::kText:
      return spec.kind == AttrSpec::Kind::kText ? StringLiteral(attr.text) : attr.text;
    case Attr::Kind::kInts:
      return ToString(attr.ints);
  }
  return "";
}

// Attributes at their defaults are left out, except axes, which readers want to see.
void AppendAttrs(const Node& node, std::vector<std::string>& arguments) {
  for (const AttrSpec& spec : node.op->attrs) {
    const Attr& attr = *node.attrs.Find(spec.fallback.key);
    if (!spec.required && spec.kind != AttrSpec::Kind::kAxis && attr == spec.fallback) continue;
    arguments.push_back(absl::StrCat(attr.key, "=", PrintAttr(spec, attr)));
  }
}

std::string Declaration(const Result& result) {
  return absl::StrCat(PrintName(result.name), ": ", ToString(result.type));
}

std::string PrintLeaf(const Node& node, const DataPrinter& print_data) {
  std::string line = absl::StrCat(node.op->name, " ", Declaration(node.results[0]));
  if (node.kind() == OpKind::kInput) {
    if (node.attrs.Flag("grad")) line += " grad";
    if (!node.attrs.Ints("strides").empty())
      line += " strides=" + ToString(node.attrs.Ints("strides"));
  }
  if (!node.data.has_value()) return line;
  const std::string data = print_data ? print_data(node.name(), node.data) : PrintData(node.data);
  return data.empty() ? line : absl::StrCat(line, " = ", data);
}

std::string PrintOp(const Graph& graph, const Node& node) {
  std::vector<std::string> results, arguments, after;
  for (const Result& result : node.results) results.push_back(Declaration(result));
  for (Value operand : node.operands) arguments.push_back(PrintName(graph.name(operand)));
  AppendAttrs(node, arguments);
  for (int earlier : node.after) after.push_back(PrintName(graph.nodes[earlier].name()));
  return absl::StrCat(Join(results), " = ", node.op->name, "(", Join(arguments), ")",
                      after.empty() ? "" : " after ", Join(after));
}

}  // namespace

std::string PrintData(const Tensor& data) {
  bool uniform = data.elements() > 0;
  for (int64_t i = 1; uniform && i < data.elements(); ++i) uniform = data.bits(i) == data.bits(0);
  if (uniform) return FormatValue(data.dtype(), data.bits(0));
  std::string text = "[";
  size_t line_end = kDataColumns * 2 / 3;
  for (int64_t i = 0; i < data.elements(); ++i) {
    if (i > 0) text += text.size() > line_end ? ",\n    " : ", ";
    if (text.ends_with("\n    ")) line_end = text.size() + kDataColumns - 12;
    text += FormatValue(data.dtype(), data.bits(i));
  }
  return text + "]";
}

std::string PrintName(const std::string& name) {
  return IsPlainName(name) ? name : StringLiteral(name);
}

std::string PrintGraph(const Graph& graph, const DataPrinter& print_data) {
  std::string text;
  for (const Node& node : graph.nodes) {
    absl::StrAppend(&text, node.op->is_leaf() ? PrintLeaf(node, print_data) : PrintOp(graph, node),
                    "\n");
  }
  std::vector<std::string> outputs;
  for (Value output : graph.outputs) outputs.push_back(PrintName(graph.name(output)));
  return absl::StrCat(text, "return", outputs.empty() ? "" : " ", Join(outputs), "\n");
}

std::string PrintGraphBriefly(const Graph& graph) {
  Graph brief = graph;
  for (Node& node : brief.nodes) {
    if (node.kind() == OpKind::kInput || node.data.elements() > kBriefElements) node.data = {};
  }
  return PrintGraph(brief);
}

std::string PrintDot(const Graph& graph) {
  std::string dot = "digraph {\n  node [shape=box, fontname=monospace];\n";
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    std::vector<std::string> attrs;
    if (node.kind() != OpKind::kForeign) AppendAttrs(node, attrs);
    std::string label;
    for (char c :
         absl::StrCat(Declaration(node.results[0]), "\n", node.op->name, " ", Join(attrs, " "))) {
      // Graphviz takes Latin-1 or UTF-8, and a name may be neither.
      label += c == '\n'               ? "\\n"
               : c == '"' || c == '\\' ? std::string{'\\', c}
               : c == '&'              ? "&amp;"
                                       : std::string(1, c & 0x80 ? '?' : c);
    }
    absl::StrAppend(&dot, "  n", i, " [label=\"", label, "\"",
                    node.op->is_leaf() ? ", style=rounded" : "", "];\n");
    for (Value operand : node.operands)
      absl::StrAppend(&dot, "  n", operand.node, " -> n", i, ";\n");
    for (int earlier : node.after)
      absl::StrAppend(&dot, "  n", earlier, " -> n", i, " [style=dashed];\n");
  }
  dot += "  return [shape=plain];\n";
  for (Value output : graph.outputs) absl::StrAppend(&dot, "  n", output.node, " -> return;\n");
  return dot + "}\n";
}

}  // namespace lockstep
