#include "compiler/onnx/writer.h"

#include <algorithm>
#include <set>

#include "compiler/base/names.h"
#include "compiler/ir/expr.h"
#include "compiler/onnx/foreign.h"
#include "compiler/onnx/forms.h"
#include "compiler/onnx/stand_ins.h"

namespace lockstep::onnx {
namespace {

constexpr size_t kMaxListedNodes = 8;

Shape OrDefault(const Shape& values, size_t length, int64_t fallback) {
  return values.empty() ? Shape(length, fallback) : values;
}

class Writer {
 public:
  Writer(const Graph& graph, const std::map<std::string, Model>& foreign, Model& model)
      : graph_(graph),
        foreign_(foreign),
        model_(model),
        out_(model.graph),
        opset_(static_cast<int>(model.opsets.at(""))) {
    for (const Node& node : graph.nodes) {
      for (const Result& result : node.results) names_.insert(result.name);
    }
  }

  absl::Status Run() {
    std::vector<std::string> refused;
    size_t count = 0;
    for (const Node& node : graph_.nodes) {
      const absl::Status status = Write(node);
      if (!absl::IsUnimplemented(status)) LS_RETURN_IF_ERROR(status);
      if (!status.ok() && count++ < kMaxListedNodes)
        refused.push_back(
            absl::StrCat("\n  ", status.message(), " (node ", Quoted(node.name()), ")"));
    }
    if (count > refused.size())
      refused.push_back(absl::StrCat("\n  and ", count - refused.size(), " more"));
    if (count > 0) return Unsupported("ONNX opset ", opset_, " cannot express:", Join(refused, ""));
    WriteOutputs();
    return absl::OkStatus();
  }

 private:
  absl::Status Write(const Node& node) {
    if (node.kind() == OpKind::kInput)
      out_.inputs.push_back(ValueInfo::Of(node.name(), node.type()));
    if (node.kind() == OpKind::kConstant) out_.initializers.push_back({node.name(), node.data});
    if (node.op->is_leaf()) return absl::OkStatus();
    for (const Result& result : node.results)
      out_.value_infos.push_back(ValueInfo::Of(result.name, result.type));
    if (node.kind() == OpKind::kForeign) return Splice(node);
    if (node.kind() == OpKind::kRand) return Unsupported("a random draw with defined bits");
    if (node.kind() == OpKind::kCustom)
      return Unsupported(node.op->name, ", which runs on the host");
    const Form* form = FormOf(graph_, node, opset_);
    const DType dtype = DataType(graph_, node);
    // ONNX itself takes these two where ONNX Runtime has no kernel.
    const bool valid_anyway =
        dtype == DType::kF64 || (dtype == DType::kU64 && opset_ >= 14 && !node.is("pow"));
    if (form == nullptr || (!valid_anyway && CarrierFor(*form, dtype, opset_) != dtype))
      return Unsupported(node.op->name, " giving ", ToString(node.type()));
    NodeDef def = {.op = form->onnx_op ? form->onnx_op : StandInName(*node.op, dtype)};
    for (Value operand : node.operands) def.inputs.push_back(graph_.name(operand));
    for (const Result& result : node.results) def.outputs.push_back(result.name);
    if (form->onnx_op == nullptr) LS_RETURN_IF_ERROR(CallStandIn(node, def));
    CopyAttributes(node, def);
    DescribeLayout(node, def);
    DescribeComputation(node, def);
    if (node.attrs.Find("stride")) DescribeWindow(node, def);
    out_.nodes.push_back(std::move(def));
    return absl::OkStatus();
  }

  std::string Fresh(const std::string& stem) {
    std::string name = stem;
    while (!names_.insert(name).second) name = absl::StrCat(stem, "_", ++suffix_);
    return name;
  }

  void AddInput(NodeDef& def, const Shape& shape, const Shape& values) {
    def.inputs.push_back(Fresh(absl::StrCat(def.outputs[0], ".in", def.inputs.size())));
    out_.initializers.push_back({def.inputs.back(), Tensor::OfInts({DType::kI64, shape}, values)});
  }

  void AddScalar(NodeDef& def, int64_t value) { AddInput(def, {}, {value}); }

  // A list that was an attribute until opset `since`.
  void AddList(NodeDef& def, const Shape& values, const char* name = "", int since = 0) {
    if (opset_ >= since) return AddInput(def, {std::ssize(values)}, values);
    def.attributes.push_back(Attribute::Ints(name, values));
  }

  // Those that differ at most in name.
  static void CopyAttributes(const Node& node, NodeDef& def) {
    constexpr std::pair<const char*, const char*> kNames[] = {
        {"alpha", "alpha"},
        {"approximate", "approximate"},
        {"axis", "axis"},
        {"beta", "beta"},
        {"eps", "epsilon"},
        {"equation", "equation"},
        {"groups", "group"},
        {"keepdim", "keepdims"},
        {"largest", "largest"},
        {"perm", "perm"},
        {"count_padding", "count_include_pad"}};
    if (def.op == "Slice" || def.op == "CumSum") return;
    for (auto [key, name] : kNames) {
      const Attr* attr = node.attrs.Find(key);
      if (attr == nullptr) continue;
      def.attributes.push_back(
          attr->kind == Attr::Kind::kInt    ? Attribute::Int(name, attr->integer)
          : attr->kind == Attr::Kind::kReal ? Attribute::Float(name, attr->real)
          : attr->kind == Attr::Kind::kText ? Attribute::Text(name, attr->text)
                                            : Attribute::Ints(name, attr->ints));
    }
  }

  static Shape Pads(const Node& node, size_t axes) {
    Shape pads = OrDefault(node.attrs.Ints("low"), axes, 0);
    for (int64_t amount : OrDefault(node.attrs.Ints("high"), axes, 0)) pads.push_back(amount);
    return pads;
  }

  void DescribeLayout(const Node& node, NodeDef& def) {
    const Attrs& attrs = node.attrs;
    if (def.op == "Reshape" || def.op == "Expand") {
      AddList(def, node.type().shape);
    } else if (node.is("slice")) {
      AddList(def, {attrs.Int("start")}, "starts", 10);
      AddList(def, {attrs.Int("stop")}, "ends", 10);
      AddList(def, {attrs.axis()}, "axes", 10);
      if (attrs.Int("step") != 1) AddList(def, {attrs.Int("step")});
    } else if (node.is("flip")) {
      const Shape& axes = attrs.Ints("axes");
      for (const Shape& list :
           {Shape(axes.size(), -1), Shape(axes.size(), INT64_MIN), axes, Shape(axes.size(), -1)})
        AddList(def, list);
    } else if (def.op == "Pad") {
      AddList(def, Pads(node, 0));
      if (node.is("pad")) std::swap(def.inputs[1], def.inputs[2]);
      if (node.is("pad_border"))
        def.attributes.push_back(Attribute::Text("mode", attrs.Text("mode")));
    } else if (def.op == "Split") {
      AddList(def, attrs.Ints("sizes"), "split", 13);
    } else if (def.op == "Trilu") {
      AddScalar(def, attrs.Int("diagonal"));
      def.attributes.push_back(Attribute::Int("upper", node.is("triu")));
    } else if (def.op == "Resize") {
      def.inputs.resize(3);
      AddList(def, node.type().shape);
      const bool nearest = attrs.Text("mode") == "nearest";
      def.attributes = {Attribute::Text("mode", attrs.Text("mode")),
                        Attribute::Text("nearest_mode", "floor"),
                        Attribute::Text("coordinate_transformation_mode",
                                        nearest                       ? "asymmetric"
                                        : attrs.Flag("align_corners") ? "align_corners"
                                                                      : "half_pixel")};
    }
  }

  void DescribeComputation(const Node& node, NodeDef& def) {
    const Attrs& attrs = node.attrs;
    if (def.op.starts_with("Reduce"))
      AddList(def, attrs.Ints("axes"), "axes", def.op == "ReduceSum" ? 13 : 18);
    if (node.is("backward")) def.inputs.resize(1);
    if (def.op == "Cast") def.attributes.push_back(Attribute::Int("to", CodeOf(node.type().dtype)));
    if (def.op == "Mod") def.attributes.push_back(Attribute::Int("fmod", 1));
    if (def.op == "Gemm") def.attributes.push_back(Attribute::Int("transB", 1));
    if (def.op == "BitShift")
      def.attributes.push_back(Attribute::Text("direction", node.is("shl") ? "LEFT" : "RIGHT"));
    if (def.op == "CumSum") AddScalar(def, attrs.axis());
    if (def.op == "TopK") AddList(def, {attrs.Int("k")});
    if (def.op == "ScatterElements" && attrs.Text("combine") != "none")
      def.attributes.push_back(Attribute::Text("reduction", attrs.Text("combine")));
    if (def.op != "Range") return;
    for (int64_t value : Shape{0, attrs.Int("size"), 1}) AddScalar(def, value);
  }

  void DescribeWindow(const Node& node, NodeDef& def) const {
    const Attrs& attrs = node.attrs;
    const size_t axes = node.type().shape.size() - 2;
    const Shape& weight = graph_.type(node.operands[attrs.Find("size") ? 0 : 1]).shape;
    def.attributes.push_back(Attribute::Ints(
        "kernel_shape",
        attrs.Find("size") ? attrs.Ints("size") : Shape(weight.begin() + 2, weight.end())));
    def.attributes.push_back(Attribute::Ints("strides", OrDefault(attrs.Ints("stride"), axes, 1)));
    def.attributes.push_back(Attribute::Ints("pads", Pads(node, axes)));
    if (OrDefault(attrs.Ints("dilation"), axes, 1) != Shape(axes, 1))
      def.attributes.push_back(Attribute::Ints("dilations", attrs.Ints("dilation")));
    if (attrs.Find("output_padding"))
      def.attributes.push_back(
          Attribute::Ints("output_padding", OrDefault(attrs.Ints("output_padding"), axes, 0)));
  }

  absl::Status CallStandIn(const Node& node, NodeDef& def) {
    def.domain = kOwnDomain;
    model_.opsets[kOwnDomain] = 1;
    if (!functions_.insert(FunctionKey(def)).second) return absl::OkStatus();
    Builder b;
    Exprs in;
    for (size_t i = 0; i < node.operands.size(); ++i)
      in.push_back(b.Input(absl::StrCat("x", i), {node.type().dtype, {}}));
    LS_ASSIGN_OR_RETURN(const Graph body, b.Finish({node.op->stand_in(in)}));
    Model written = {.opsets = {{"", opset_}}};
    LS_RETURN_IF_ERROR(Writer(body, foreign_, written).Run());
    // A function has no initializers.
    for (const StoredTensor& tensor : written.graph.initializers)
      written.graph.nodes.insert(
          written.graph.nodes.begin(),
          {"Constant", {}, {tensor.name}, {Attribute::OfTensor("value", tensor.value)}});
    model_.functions.push_back({.domain = def.domain,
                                .name = def.op,
                                .body = std::move(written.graph),
                                .opsets = written.opsets});
    return absl::OkStatus();
  }

  absl::Status Splice(const Node& node) {
    const Model& kept = foreign_.at(node.attrs.Text("payload"));
    if (kept.graph.inputs.size() != node.operands.size() ||
        kept.graph.outputs.size() != node.results.size())
      return Invalid("foreign node ", Quoted(node.name()),
                     ": its operands and results do not fit its payload");
    std::map<std::string, std::string> names;
    for (size_t i = 0; i < node.operands.size(); ++i)
      names[kept.graph.inputs[i].name] = graph_.name(node.operands[i]);
    for (size_t i = 0; i < node.results.size(); ++i)
      names[kept.graph.outputs[i].name] = node.results[i].name;
    const GraphDef part = Renamed(kept.graph, [&](const std::string& name) {
      return names.contains(name) ? names[name] : names[name] = Fresh(name);
    });
    out_.initializers.insert(out_.initializers.end(), part.initializers.begin(),
                             part.initializers.end());
    for (NodeDef def : part.nodes) {
      // The reducer may have copied the node, and runtimes want distinct names.
      if (!def.name.empty()) def.name = Fresh(def.name);
      out_.nodes.push_back(std::move(def));
    }
    for (const FunctionDef& function : kept.functions) {
      if (functions_.insert(FunctionKey(function)).second) model_.functions.push_back(function);
    }
    return absl::OkStatus();
  }

  void WriteOutputs() {
    std::set<std::string> returned;
    for (Value output : graph_.outputs) {
      std::string name = graph_.name(output);
      if (graph_.producer(output).op->is_leaf() || returned.contains(name)) {
        name = Fresh(name + ".out");
        out_.nodes.push_back({"Identity", {graph_.name(output)}, {name}});
      }
      returned.insert(name);
      out_.outputs.push_back(ValueInfo::Of(name, graph_.type(output)));
    }
    std::erase_if(out_.value_infos,
                  [&](const ValueInfo& info) { return returned.contains(info.name); });
  }

  const Graph& graph_;
  const std::map<std::string, Model>& foreign_;
  Model& model_;
  GraphDef& out_;
  const int opset_;
  std::set<std::string> names_, functions_;
  int suffix_ = 1;
};

}  // namespace

absl::Status WriteGraph(const Graph& graph, const std::map<std::string, Model>& foreign,
                        Model& model) {
  return Writer(graph, foreign, model).Run();
}

}  // namespace lockstep::onnx
