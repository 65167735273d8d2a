#include "compiler/onnx/import.h"

#include <algorithm>
#include <set>

#include "compiler/base/files.h"
#include "compiler/base/names.h"
#include "compiler/ir/rewriter.h"
#include "compiler/onnx/decode.h"
#include "compiler/onnx/foreign.h"
#include "compiler/onnx/translator.h"
#include "compiler/reference/index_checks.h"

namespace lockstep::onnx {
namespace {

constexpr size_t kMaxListedCauses = 50;
constexpr size_t kMaxListedNodes = 8;
constexpr size_t kMaxScopeNameBytes = 100;
// Each foreign node repeats the functions and constants that it needs.
constexpr int64_t kMaxPayloadGrowth = 16;

absl::Status CheckOpsets(const Opsets& opsets) {
  const auto own = opsets.find("");
  if (own == opsets.end() || (own->second >= 1 && own->second <= kNewestOpset))
    return absl::OkStatus();
  return Unsupported("opset ", own->second, " is not supported; Lockstep reads 1 to ",
                     kNewestOpset);
}

bool HasShape(const ValueInfoProto& info) { return info.type().tensor_type().has_shape(); }
const auto& DimsOf(const ValueInfoProto& info) { return info.type().tensor_type().shape().dim(); }

// The sizes of symbolic dimensions.
class Symbols {
 public:
  explicit Symbols(std::map<std::string, int64_t> sizes) : sizes_(std::move(sizes)) {}

  // Checks a value against its declaration, and learns from it.
  absl::Status Match(const ValueInfoProto& info, const TensorType& type) {
    if (CodeOf(type.dtype) != CodeOf(info))
      return Invalid("is ", NameOf(*DTypeOfCode(CodeOf(info))), ", but its value is ",
                     ToString(type));
    if (!HasShape(info)) return absl::OkStatus();
    const auto& dims = DimsOf(info);
    if (dims.size() != type.rank())
      return Invalid("has rank ", dims.size(), ", but its value is ", ToString(type));
    for (int axis = 0; axis < type.rank(); ++axis) {
      const std::string& symbol = dims[axis].dim_param();
      int64_t size = dims[axis].has_dim_value() ? dims[axis].dim_value() : -1;
      if (!symbol.empty()) size = sizes_.emplace(symbol, type.shape[axis]).first->second;
      if (size < 0 || size == type.shape[axis]) continue;
      return Invalid("has size ", symbol.empty() ? "" : Quoted(symbol) + " = ", size, " on axis ",
                     axis, ", but its value is ", ToString(type));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<TensorType> TypeOf(const ValueInfoProto& info) const {
    const std::optional<DType> dtype = DTypeOfCode(CodeOf(info));
    if (!dtype) return Invalid("is not a tensor of a supported type");
    if (!HasShape(info)) return Invalid("has no declared shape");
    TensorType type = {*dtype, {}};
    for (const auto& dim : DimsOf(info)) {
      const std::string& symbol = dim.dim_param();
      const auto known = sizes_.find(symbol);
      const bool fixed = dim.has_dim_value();
      if (!fixed && symbol.empty()) return Invalid("has no size for axis ", type.rank());
      if (!fixed && known == sizes_.end())
        return Invalid("has no size for dimension ", Quoted(symbol));
      type.shape.push_back(fixed ? dim.dim_value() : known->second);
    }
    return type;
  }

 private:
  std::map<std::string, int64_t> sizes_;
};

// Everything that is unsupported, by cause.
class Refusals {
 public:
  bool empty() const { return places_.empty(); }
  void Add(const std::string& cause, std::string place) {
    places_[cause].push_back(std::move(place));
  }

  absl::Status status() const {
    std::string text = "the model uses what Lockstep does not support:";
    size_t listed = 0;
    for (const auto& [cause, places] : places_) {
      if (listed++ == kMaxListedCauses)
        return Unsupported(text, "\n  and ", places_.size() - kMaxListedCauses, " more");
      const size_t shown = std::min(places.size(), kMaxListedNodes);
      absl::StrAppend(
          &text, "\n  ", cause, " (", Join({places.begin(), places.begin() + shown}),
          shown < places.size() ? absl::StrCat(" and ", places.size() - shown, " more") : "", ")");
    }
    return Unsupported(text);
  }

 private:
  std::map<std::string, std::vector<std::string>> places_;
};

// Imports the main graph: its inputs, its outputs, and what becomes of nodes that have no rule.
class Importer {
 public:
  Importer(ModelProto model, const OnnxOptions& options, int64_t file_bytes)
      : model_(std::move(model)),
        opsets_(OpsetsOf(model_.opset_import())),
        options_(options),
        workspace_(options.max_expanded_nodes, options.max_computed_elements),
        translator_(model_, opsets_, workspace_),
        scope_{.opsets = &opsets_},
        symbols_(options.dims),
        payload_bytes_left_(kMaxPayloadGrowth * file_bytes + options.max_computed_elements) {
    for (const ValueInfoProto& info : model_.graph().value_info()) declared_[info.name()] = &info;
    for (const ValueInfoProto& info : model_.graph().output()) declared_[info.name()] = &info;
  }

  absl::StatusOr<Graph> Run() {
    LS_RETURN_IF_ERROR(CheckOpsets(opsets_));
    for (const FunctionProto& function : model_.functions())
      LS_RETURN_IF_ERROR(CheckOpsets(OpsetsOf(function.opset_import())));
    LS_RETURN_IF_ERROR(CheckGivenNames());
    LS_RETURN_IF_ERROR(AddInputs());
    TakeWeights();
    translator_.DefineInitializers(model_.graph(), scope_);
    LS_RETURN_IF_ERROR(builder_.status());
    for (const NodeProto& node : model_.graph().node()) {
      const absl::Status status = AddNode(node);
      if (!status.ok())
        return Annotate(status,
                        absl::StrCat(Quoted(FunctionKey(node)), " node ", Quoted(LabelOf(node))));
    }
    LS_ASSIGN_OR_RETURN(const Exprs outputs, Outputs());
    if (!refusals_.empty()) return refusals_.status();
    LS_ASSIGN_OR_RETURN(Graph graph, builder_.Finish(outputs));
    for (int input : workspace_.folding.specialised()) {
      graph.nodes[input].op = builder_.ops().Find("const");
      graph.nodes[input].attrs = {};
    }
    Graph checked = graph;
    for (int i = 0; i < graph.size(); ++i) {
      if (IsIndexCheck(graph.nodes[i])) checked.outputs.push_back({i, 0});
    }
    return KeepOnly(graph, LiveNodes(checked));
  }

 private:
  static Item Unknown() {
    Item item;
    item.unknown = true;
    return item;
  }

  // So that they are held once. A foreign node gets them as operands, not from the message.
  void TakeWeights() {
    for (TensorProto& tensor : *model_.mutable_graph()->mutable_initializer()) {
      if (!workspace_.ValueOf(tensor).has_value()) continue;
      TensorProto name_alone;
      name_alone.set_name(tensor.name());
      tensor.Swap(&name_alone);
    }
  }

  absl::Status CheckGivenNames() const {
    std::vector<std::string> inputs, symbols;
    for (const ValueInfoProto& input : model_.graph().input()) inputs.push_back(input.name());
    for (const auto* infos :
         {&model_.graph().input(), &model_.graph().value_info(), &model_.graph().output()}) {
      for (const ValueInfoProto& info : *infos) {
        for (const auto& dim : DimsOf(info)) symbols.push_back(dim.dim_param());
      }
    }
    for (const auto& [name, value] : options_.inputs) {
      if (std::count(inputs.begin(), inputs.end(), name) == 0)
        return Invalid("the model has no input ", Quoted(name), DidYouMean(name, inputs));
      if (!value.has_value()) return Invalid("input ", Quoted(name), " is given no value");
    }
    for (const auto& [name, size] : options_.dims) {
      if (std::count(symbols.begin(), symbols.end(), name) == 0)
        return Invalid("the model has no dimension ", Quoted(name), DidYouMean(name, symbols));
      if (size < 0) return Invalid("dimension ", Quoted(name), " cannot be negative");
    }
    return absl::OkStatus();
  }

  absl::Status AddInputs() {
    for (const ValueInfoProto& info : model_.graph().input()) {
      const auto given = options_.inputs.find(info.name());
      if (given == options_.inputs.end() || !DTypeOfCode(CodeOf(info))) continue;
      const absl::Status status = symbols_.Match(info, given->second.type());
      if (!status.ok()) return Invalid("input ", Quoted(info.name()), " ", status.message());
    }
    absl::Status first_error;
    std::set<std::string> initialized;
    for (const TensorProto& tensor : model_.graph().initializer())
      initialized.insert(tensor.name());
    for (const ValueInfoProto& info : model_.graph().input()) {
      if (initialized.contains(info.name()) && !options_.inputs.contains(info.name())) continue;
      const absl::StatusOr<Item> input = InputFor(info);
      if (first_error.ok()) first_error = input.status();
      translator_.Define(info.name(), input.value_or(Unknown()), scope_);
    }
    // There is no point in asking for the sizes of a model that will be refused anyway.
    return refusals_.empty() && !first_error.ok() ? first_error : builder_.status();
  }

  absl::StatusOr<Item> InputFor(const ValueInfoProto& info) {
    const std::string place = "input " + Quoted(info.name());
    if (info.name().empty() ||
        (CodeOf(info) == 0 && (info.type().has_tensor_type() || info.type().ByteSizeLong() == 0)))
      return Invalid(place, " needs a name and a type");
    if (!DTypeOfCode(CodeOf(info))) {
      refusals_.Add(CodeOf(info) == 0 ? "a value that is not a tensor"
                                      : "element type " + NameOfCode(CodeOf(info)),
                    place);
      return Unknown();
    }
    const auto given = options_.inputs.find(info.name());
    const Tensor data = given == options_.inputs.end() ? Tensor() : given->second;
    const absl::StatusOr<TensorType> type = data.has_value() ? data.type() : symbols_.TypeOf(info);
    if (!type.ok())
      return Invalid(place, " ", type.status().message(),
                     "; give its value, or the size of each named dimension");
    if (const absl::Status limits = CheckLimits(*type); !limits.ok())
      return Annotate(limits, place);
    return Item(builder_.Input(info.name(), *type, {}, data));
  }

  absl::Status AddNode(const NodeProto& node) {
    const std::vector<std::string> read = ValuesReadBy(node);
    bool blind = false;
    for (const std::string& name : read) blind |= translator_.Lookup(name, scope_).unknown;
    LS_RETURN_IF_ERROR(builder_.status());
    const int size = builder_.size();
    builder_.StartScope(node.output().empty() ? "v"
                                              : node.output(0).substr(0, kMaxScopeNameBytes) + ".");
    Items results(node.output().size(), Unknown());
    if (blind) {
      // Without the types of its inputs, all that can be said is whether the op is known.
      if (!translator_.Knows(node)) Refuse(node, "");
    } else if (Items translated = translator_.Translate(node, scope_); builder_.ok()) {
      results = std::move(translated);
      if (options_.keep_every_node) LS_RETURN_IF_ERROR(KeepTranslated(node, read, size, results));
    } else if (const absl::Status status = builder_.status(); absl::IsUnimplemented(status)) {
      workspace_.RollBack(size);
      std::string reason = translator_.Knows(node) ? absl::StrCat(": ", status.message()) : "";
      const absl::Status kept =
          options_.keep_unsupported ? KeepForeign(node, read, results) : status;
      if (!kept.ok() && options_.keep_unsupported)
        absl::StrAppend(&reason, "; it cannot be kept because ", kept.message());
      if (!kept.ok()) Refuse(node, reason);
    }
    for (int i = 0; i < node.output_size() && builder_.ok(); ++i) {
      const std::optional<Expr>& tensor = results[i].tensor;
      if (tensor && tensor->value().node >= size && !node.output(i).empty())
        builder_.SetName(*tensor, node.output(i));
      translator_.Define(node.output(i), results[i], scope_);
    }
    return builder_.status();
  }

  void Refuse(const NodeProto& node, const std::string& reason) {
    const std::string quoted = Quoted(FunctionKey(node));
    refusals_.Add(quoted.substr(1, quoted.size() - 2) + reason, "node " + Quoted(LabelOf(node)));
  }

  // Takes back a translation, of which it needs only the types.
  absl::Status KeepTranslated(const NodeProto& node, const std::vector<std::string>& read, int size,
                              Items& results) {
    std::map<std::string, TensorType> types;
    for (int i = 0; i < node.output_size(); ++i) {
      if (node.output(i).empty()) continue;
      if (!results[i].tensor || results[i].tensor->node().kind() == OpKind::kConstant)
        return absl::OkStatus();
      const TensorType& type = types[node.output(i)] = results[i].tensor->type();
      // A later shape may need its value, which a kept node would hide.
      if ((!IsFloat(type.dtype) || type.elements() <= kMaxSpecialisedElements) &&
          workspace_.folding.IsConstant(*results[i].tensor))
        return absl::OkStatus();
    }
    workspace_.RollBack(size);
    return KeepForeign(node, read, results, types);
  }

  absl::Status KeepForeign(const NodeProto& node, const std::vector<std::string>& read,
                           Items& results, const std::map<std::string, TensorType>& inferred = {}) {
    GraphProto graph;
    *graph.add_node() = node;
    Exprs operands;
    for (const std::string& name : read) {
      const Item item = translator_.Lookup(name, scope_);
      if (item.opaque != nullptr) {
        TensorProto& constant = *graph.add_initializer() = *item.opaque;
        constant.set_name(name);
        continue;
      }
      if (!item.tensor) return Invalid(Quoted(name), " is not a tensor");
      graph.add_input()->set_name(name);
      operands.push_back(*item.tensor);
    }
    Types types;
    for (const std::string& name : node.output()) {
      if (name.empty()) continue;
      if (!declared_.contains(name) && !inferred.contains(name))
        return Invalid(Quoted(name),
                       " has no declared type; run ONNX's shape inference on the model");
      const absl::StatusOr<TensorType> type =
          inferred.contains(name) ? inferred.at(name) : symbols_.TypeOf(*declared_[name]);
      if (!type.ok()) return Invalid(Quoted(name), " ", type.status().message());
      graph.add_output()->set_name(name);
      types.push_back(*type);
    }
    if (payload_bytes_left_ < 0) return Invalid("the nodes kept so far are too large");
    LS_ASSIGN_OR_RETURN(const std::string payload, PackForeign(std::move(graph), model_, opsets_));
    payload_bytes_left_ -= std::ssize(payload) + 64 * std::ssize(model_.functions());
    const Exprs made =
        builder_.Foreign(operands, {{"op", FunctionKey(node)}, {"payload", payload}}, types);
    for (int i = 0, next = 0; i < node.output_size() && builder_.ok(); ++i) {
      if (!node.output(i).empty()) results[i] = made[next++];
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Exprs> Outputs() {
    if (model_.graph().output().empty()) return Invalid("the model has no outputs");
    Exprs outputs;
    for (const ValueInfoProto& info : model_.graph().output()) {
      const std::string place = "output " + Quoted(info.name());
      const Item item = translator_.Lookup(info.name(), scope_);
      if (!builder_.ok()) return Annotate(builder_.status(), place);
      if (!item.tensor && !item.unknown)
        refusals_.Add(item.opaque ? "element type " + NameOfCode(item.opaque->data_type())
                                  : "a value that is not a tensor",
                      place);
      if (!item.tensor) continue;
      Expr output = *item.tensor;
      if (CodeOf(info) != 0 && CodeOf(info) != CodeOf(output.dtype()))
        return Invalid(place, " is declared ", NameOfCode(CodeOf(info)), " but is ",
                       ToString(output.type()));
      // An op that does nothing leaves its result with the name of its operand.
      if (output.node().results[output.value().index].name != info.name()) {
        output = Apply("clone", output);
        builder_.SetName(output, info.name());
      }
      outputs.push_back(output);
    }
    return outputs;
  }

  ModelProto model_;
  const Opsets opsets_;
  const OnnxOptions& options_;
  Workspace workspace_;
  Builder& builder_ = workspace_.builder;
  Translator translator_;
  Scope scope_;
  Symbols symbols_;
  std::map<std::string, const ValueInfoProto*> declared_;
  Refusals refusals_;
  int64_t payload_bytes_left_;
};

}  // namespace
}  // namespace lockstep::onnx

namespace lockstep {

absl::StatusOr<Graph> ImportOnnx(absl::string_view bytes, const OnnxOptions& options) {
  LS_ASSIGN_OR_RETURN(onnx::ModelProto model, onnx::DecodeModel(bytes, options.folder));
  return onnx::Importer(std::move(model), options, std::ssize(bytes)).Run();
}

absl::StatusOr<Graph> ReadOnnx(const std::string& path, OnnxOptions options) {
  LS_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  if (!options.folder) options.folder = FolderOf(path);
  absl::StatusOr<Graph> graph = ImportOnnx(bytes, options);
  if (!graph.ok()) return Annotate(graph.status(), path);
  return graph;
}

absl::StatusOr<Tensor> ParseOnnxTensor(absl::string_view bytes) {
  LS_ASSIGN_OR_RETURN(const onnx::TensorProto tensor, onnx::DecodeTensor(bytes));
  Tensor value = onnx::ValueOf(tensor);
  if (!value.has_value())
    return Unsupported("element type ", onnx::NameOfCode(tensor.data_type()), " is not supported");
  return value;
}

}  // namespace lockstep
