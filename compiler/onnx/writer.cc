#include "compiler/onnx/writer.h"

#include <algorithm>
#include <set>
#include <utility>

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

void Add(NodeProto& def, AttributeProto attribute) { *def.add_attribute() = std::move(attribute); }

class Writer {
 public:
  Writer(const Graph& graph, Opsets opsets, const std::map<std::string, ModelProto>& foreign)
      : graph_(graph),
        foreign_(foreign),
        opsets_(std::move(opsets)),
        opset_(static_cast<int>(opsets_.at(""))) {
    for (const Node& node : graph.nodes) {
      for (const Result& result : node.results) names_.insert(result.name);
    }
    for (Value output : graph.outputs) outputs_.insert(graph.name(output));
  }

  absl::StatusOr<ModelProto> Run() && {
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
    SetOpsets(opsets_, *model_.mutable_opset_import());
    return std::move(model_);
  }

 private:
  absl::Status Write(const Node& node) {
    if (node.kind() == OpKind::kInput) *out_.add_input() = MakeValueInfo(node.name(), node.type());
    if (node.kind() == OpKind::kConstant)
      *out_.add_initializer() = MakeTensor(node.name(), node.data);
    if (node.op->is_leaf()) return absl::OkStatus();
    for (const Result& result : node.results) {
      if (!outputs_.contains(result.name))
        *out_.add_value_info() = MakeValueInfo(result.name, result.type);
    }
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
    NodeProto& def = *out_.add_node();
    def.set_op_type(form->onnx_op ? form->onnx_op : StandInName(*node.op, dtype));
    for (Value operand : node.operands) def.add_input(graph_.name(operand));
    for (const Result& result : node.results) def.add_output(result.name);
    if (form->onnx_op == nullptr) LS_RETURN_IF_ERROR(CallStandIn(node, def));
    CopyAttributes(node, def);
    DescribeLayout(node, def);
    DescribeComputation(node, def);
    if (node.attrs.Find("stride")) DescribeWindow(node, def);
    return absl::OkStatus();
  }

  std::string Fresh(const std::string& stem) {
    std::string name = stem;
    while (!names_.insert(name).second) name = absl::StrCat(stem, "_", ++suffix_);
    return name;
  }

  void AddInput(NodeProto& def, const Shape& shape, const Shape& values) {
    const std::string name = Fresh(absl::StrCat(def.output(0), ".in", def.input_size()));
    def.add_input(name);
    *out_.add_initializer() = MakeTensor(name, Tensor::OfInts({DType::kI64, shape}, values));
  }

  void AddScalar(NodeProto& def, int64_t value) { AddInput(def, {}, {value}); }

  // A list that was an attribute until opset `since`.
  void AddList(NodeProto& def, const Shape& values, const char* name = "", int since = 0) {
    if (opset_ >= since) return AddInput(def, {std::ssize(values)}, values);
    Add(def, IntsAttribute(name, values));
  }

  // Those that differ at most in name.
  static void CopyAttributes(const Node& node, NodeProto& def) {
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
    if (def.op_type() == "Slice" || def.op_type() == "CumSum") return;
    for (auto [key, name] : kNames) {
      const Attr* attr = node.attrs.Find(key);
      if (attr == nullptr) continue;
      Add(def, attr->kind == Attr::Kind::kInt    ? IntAttribute(name, attr->integer)
               : attr->kind == Attr::Kind::kReal ? FloatAttribute(name, attr->real)
               : attr->kind == Attr::Kind::kText ? TextAttribute(name, attr->text)
                                                 : IntsAttribute(name, attr->ints));
    }
  }

  static Shape Pads(const Node& node, size_t axes) {
    Shape pads = OrDefault(node.attrs.Ints("low"), axes, 0);
    for (int64_t amount : OrDefault(node.attrs.Ints("high"), axes, 0)) pads.push_back(amount);
    return pads;
  }

  void DescribeLayout(const Node& node, NodeProto& def) {
    const Attrs& attrs = node.attrs;
    if (def.op_type() == "Reshape" || def.op_type() == "Expand") {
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
    } else if (def.op_type() == "Pad") {
      AddList(def, Pads(node, 0));
      if (node.is("pad")) def.mutable_input()->SwapElements(1, 2);
      if (node.is("pad_border")) Add(def, TextAttribute("mode", attrs.Text("mode")));
    } else if (def.op_type() == "Split") {
      AddList(def, attrs.Ints("sizes"), "split", 13);
    } else if (def.op_type() == "Trilu") {
      AddScalar(def, attrs.Int("diagonal"));
      Add(def, IntAttribute("upper", node.is("triu")));
    } else if (def.op_type() == "Resize") {
      while (def.input_size() < 3) def.add_input("");
      AddList(def, node.type().shape);
      const bool nearest = attrs.Text("mode") == "nearest";
      Add(def, TextAttribute("mode", attrs.Text("mode")));
      Add(def, TextAttribute("nearest_mode", "floor"));
      Add(def, TextAttribute("coordinate_transformation_mode", nearest ? "asymmetric"
                                                               : attrs.Flag("align_corners")
                                                                   ? "align_corners"
                                                                   : "half_pixel"));
    }
  }

  void DescribeComputation(const Node& node, NodeProto& def) {
    const Attrs& attrs = node.attrs;
    if (def.op_type().starts_with("Reduce"))
      AddList(def, attrs.Ints("axes"), "axes", def.op_type() == "ReduceSum" ? 13 : 18);
    if (node.is("backward") && def.input_size() > 1) def.mutable_input()->RemoveLast();
    if (def.op_type() == "Cast") Add(def, IntAttribute("to", CodeOf(node.type().dtype)));
    if (def.op_type() == "Mod") Add(def, IntAttribute("fmod", 1));
    if (def.op_type() == "Gemm") Add(def, IntAttribute("transB", 1));
    if (def.op_type() == "BitShift")
      Add(def, TextAttribute("direction", node.is("shl") ? "LEFT" : "RIGHT"));
    if (def.op_type() == "CumSum") AddScalar(def, attrs.axis());
    if (def.op_type() == "TopK") AddList(def, {attrs.Int("k")});
    if (def.op_type() == "ScatterElements" && attrs.Text("combine") != "none")
      Add(def, TextAttribute("reduction", attrs.Text("combine")));
    if (def.op_type() != "Range") return;
    for (int64_t value : Shape{0, attrs.Int("size"), 1}) AddScalar(def, value);
  }

  void DescribeWindow(const Node& node, NodeProto& def) const {
    const Attrs& attrs = node.attrs;
    const size_t axes = node.type().shape.size() - 2;
    const Shape& weight = graph_.type(node.operands[attrs.Find("size") ? 0 : 1]).shape;
    Add(def, IntsAttribute("kernel_shape", attrs.Find("size")
                                               ? attrs.Ints("size")
                                               : Shape(weight.begin() + 2, weight.end())));
    Add(def, IntsAttribute("strides", OrDefault(attrs.Ints("stride"), axes, 1)));
    Add(def, IntsAttribute("pads", Pads(node, axes)));
    if (OrDefault(attrs.Ints("dilation"), axes, 1) != Shape(axes, 1))
      Add(def, IntsAttribute("dilations", attrs.Ints("dilation")));
    if (attrs.Find("output_padding"))
      Add(def, IntsAttribute("output_padding", OrDefault(attrs.Ints("output_padding"), axes, 0)));
  }

  absl::Status CallStandIn(const Node& node, NodeProto& def) {
    def.set_domain(kOwnDomain);
    opsets_[kOwnDomain] = 1;
    if (!functions_.insert(FunctionKey(def)).second) return absl::OkStatus();
    Builder b;
    Exprs in;
    for (size_t i = 0; i < node.operands.size(); ++i)
      in.push_back(b.Input(absl::StrCat("x", i), {node.type().dtype, {}}));
    LS_ASSIGN_OR_RETURN(const Graph body, b.Finish({node.op->stand_in(in)}));
    LS_ASSIGN_OR_RETURN(const ModelProto written, Writer(body, {{"", opset_}}, foreign_).Run());
    FunctionProto& function = *model_.add_functions();
    function.set_domain(def.domain());
    function.set_name(def.op_type());
    *function.mutable_opset_import() = written.opset_import();
    for (const ValueInfoProto& input : written.graph().input()) function.add_input(input.name());
    function.add_output(written.graph().output(0).name());
    // A function has no initializers.
    for (int i = written.graph().initializer_size() - 1; i >= 0; --i) {
      TensorProto value = written.graph().initializer(i);
      const std::string name = std::exchange(*value.mutable_name(), "");
      *function.add_node() = MakeNode("Constant", {}, {name}, {TensorAttribute("value", value)});
    }
    function.mutable_node()->MergeFrom(written.graph().node());
    return absl::OkStatus();
  }

  absl::Status Splice(const Node& node) {
    const ModelProto& kept = foreign_.at(node.attrs.Text("payload"));
    GraphProto part = kept.graph();
    if (part.input_size() != std::ssize(node.operands) ||
        part.output_size() != std::ssize(node.results))
      return Invalid("foreign node ", Quoted(node.name()),
                     ": its operands and results do not fit its payload");
    std::map<std::string, std::string> names;
    for (int i = 0; i < part.input_size(); ++i)
      names[part.input(i).name()] = graph_.name(node.operands[i]);
    for (int i = 0; i < part.output_size(); ++i)
      names[part.output(i).name()] = node.results[i].name;
    Rename(part, [&](const std::string& name) {
      return names.contains(name) ? names[name] : names[name] = Fresh(name);
    });
    out_.mutable_initializer()->MergeFrom(part.initializer());
    for (NodeProto& def : *part.mutable_node()) {
      // The reducer may have copied the node, and runtimes want distinct names.
      if (!def.name().empty()) def.set_name(Fresh(def.name()));
      *out_.add_node() = std::move(def);
    }
    for (const FunctionProto& function : kept.functions()) {
      if (functions_.insert(FunctionKey(function)).second) *model_.add_functions() = function;
    }
    return absl::OkStatus();
  }

  void WriteOutputs() {
    std::set<std::string> returned;
    for (Value output : graph_.outputs) {
      std::string name = graph_.name(output);
      if (graph_.producer(output).op->is_leaf() || returned.contains(name)) {
        name = Fresh(name + ".out");
        *out_.add_node() = MakeNode("Identity", {graph_.name(output)}, {name});
      }
      returned.insert(name);
      *out_.add_output() = MakeValueInfo(name, graph_.type(output));
    }
  }

  const Graph& graph_;
  const std::map<std::string, ModelProto>& foreign_;
  ModelProto model_;
  GraphProto& out_ = *model_.mutable_graph();
  Opsets opsets_;
  const int opset_;
  std::set<std::string> names_, outputs_, functions_;
  int suffix_ = 1;
};

}  // namespace

absl::StatusOr<ModelProto> WriteModel(const Graph& graph, const Opsets& opsets,
                                      const std::map<std::string, ModelProto>& foreign) {
  return Writer(graph, opsets, foreign).Run();
}

}  // namespace lockstep::onnx
