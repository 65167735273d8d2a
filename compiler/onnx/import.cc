#include "compiler/onnx/import.h"

#include <algorithm>
#include <set>

#include "compiler/base/files.h"
#include "compiler/base/names.h"
#include "compiler/ir/rewriter.h"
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

// The sizes of symbolic dimensions.
class Symbols {
 public:
  explicit Symbols(std::map<std::string, int64_t> sizes) : sizes_(std::move(sizes)) {}

  // Checks a value against its declaration, and learns from it.
  absl::Status Match(const ValueInfo& info, const TensorType& type) {
    if (CodeOf(type.dtype) != info.code)
      return Invalid("is ", NameOf(*DTypeOfCode(info.code)), ", but its value is ", ToString(type));
    if (!info.shape) return absl::OkStatus();
    if (info.shape->size() != type.shape.size())
      return Invalid("has rank ", info.shape->size(), ", but its value is ", ToString(type));
    for (int axis = 0; axis < type.rank(); ++axis) {
      auto [size, symbol] = (*info.shape)[axis];
      if (!symbol.empty()) size = sizes_.emplace(symbol, type.shape[axis]).first->second;
      if (size < 0 || size == type.shape[axis]) continue;
      return Invalid("has size ", symbol.empty() ? "" : Quoted(symbol) + " = ", size, " on axis ",
                     axis, ", but its value is ", ToString(type));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<TensorType> TypeOf(const ValueInfo& info) const {
    const std::optional<DType> dtype = DTypeOfCode(info.code);
    if (!dtype) return Invalid("is not a tensor of a supported type");
    if (!info.shape) return Invalid("has no declared shape");
    TensorType type = {*dtype, {}};
    for (const auto& [size, symbol] : *info.shape) {
      const auto known = sizes_.find(symbol);
      if (size < 0 && symbol.empty()) return Invalid("has no size for axis ", type.rank());
      if (size < 0 && known == sizes_.end())
        return Invalid("has no size for dimension ", Quoted(symbol));
      type.shape.push_back(size < 0 ? known->second : size);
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
  Importer(const Model& model, const OnnxOptions& options, int64_t file_bytes)
      : model_(model),
        options_(options),
        workspace_(options.max_expanded_nodes, options.max_computed_elements),
        translator_(model, workspace_),
        scope_{.opsets = &model.opsets},
        symbols_(options.dims),
        payload_bytes_left_(kMaxPayloadGrowth * file_bytes + options.max_computed_elements) {
    for (const ValueInfo& info : model.graph.value_infos) declared_[info.name] = &info;
    for (const ValueInfo& info : model.graph.outputs) declared_[info.name] = &info;
  }

  absl::StatusOr<Graph> Run() {
    LS_RETURN_IF_ERROR(CheckOpsets(model_.opsets));
    for (const FunctionDef& function : model_.functions)
      LS_RETURN_IF_ERROR(CheckOpsets(function.opsets));
    LS_RETURN_IF_ERROR(CheckGivenNames());
    LS_RETURN_IF_ERROR(AddInputs());
    translator_.DefineInitializers(model_.graph, scope_);
    LS_RETURN_IF_ERROR(builder_.status());
    for (const NodeDef& node : model_.graph.nodes) {
      const absl::Status status = AddNode(node);
      if (!status.ok())
        return Annotate(status, absl::StrCat(Quoted(FunctionKey(node)), " node ", LabelOf(node)));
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

  absl::Status CheckGivenNames() const {
    std::vector<std::string> inputs, symbols;
    for (const ValueInfo& input : model_.graph.inputs) inputs.push_back(input.name);
    for (const auto* infos :
         {&model_.graph.inputs, &model_.graph.value_infos, &model_.graph.outputs}) {
      for (const ValueInfo& info : *infos) {
        for (size_t i = 0; info.shape && i < info.shape->size(); ++i)
          symbols.push_back((*info.shape)[i].symbol);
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
    for (const ValueInfo& info : model_.graph.inputs) {
      const auto given = options_.inputs.find(info.name);
      if (given == options_.inputs.end() || !DTypeOfCode(info.code)) continue;
      const absl::Status status = symbols_.Match(info, given->second.type());
      if (!status.ok()) return Invalid("input ", Quoted(info.name), " ", status.message());
    }
    absl::Status first_error;
    std::set<std::string> initialized;
    for (const StoredTensor& tensor : model_.graph.initializers) initialized.insert(tensor.name);
    for (const ValueInfo& info : model_.graph.inputs) {
      if (initialized.contains(info.name) && !options_.inputs.contains(info.name)) continue;
      const absl::StatusOr<Item> input = InputFor(info);
      if (first_error.ok()) first_error = input.status();
      translator_.Define(info.name, input.value_or(Unknown()), scope_);
    }
    // There is no point in asking for the sizes of a model that will be refused anyway.
    return refusals_.empty() && !first_error.ok() ? first_error : builder_.status();
  }

  absl::StatusOr<Item> InputFor(const ValueInfo& info) {
    const std::string place = "input " + Quoted(info.name);
    if (info.name.empty() || (info.code == 0 && info.wire.empty()))
      return Invalid(place, " needs a name and a type");
    if (!DTypeOfCode(info.code)) {
      refusals_.Add(
          info.code == 0 ? "a value that is not a tensor" : "element type " + NameOfCode(info.code),
          place);
      return Unknown();
    }
    const auto given = options_.inputs.find(info.name);
    const Tensor data = given == options_.inputs.end() ? Tensor() : given->second;
    const absl::StatusOr<TensorType> type = data.has_value() ? data.type() : symbols_.TypeOf(info);
    if (!type.ok())
      return Invalid(place, " ", type.status().message(),
                     "; give its value, or the size of each named dimension");
    if (const absl::Status limits = CheckLimits(*type); !limits.ok())
      return Annotate(limits, place);
    return Item(builder_.Input(info.name, *type, {}, data));
  }

  absl::Status AddNode(const NodeDef& node) {
    const std::vector<std::string> read = ValuesReadBy(node);
    bool blind = false;
    for (const std::string& name : read) blind |= translator_.Lookup(name, scope_).unknown;
    LS_RETURN_IF_ERROR(builder_.status());
    const int size = builder_.size();
    builder_.StartScope(node.outputs.empty() ? "v"
                                             : node.outputs[0].substr(0, kMaxScopeNameBytes) + ".");
    Items results(node.outputs.size(), Unknown());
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
    for (size_t i = 0; i < results.size() && builder_.ok(); ++i) {
      const std::optional<Expr>& tensor = results[i].tensor;
      if (tensor && tensor->value().node >= size && !node.outputs[i].empty())
        builder_.SetName(*tensor, node.outputs[i]);
      translator_.Define(node.outputs[i], results[i], scope_);
    }
    return builder_.status();
  }

  void Refuse(const NodeDef& node, const std::string& reason) {
    const std::string quoted = Quoted(FunctionKey(node));
    refusals_.Add(quoted.substr(1, quoted.size() - 2) + reason, "node " + LabelOf(node));
  }

  // Takes back a translation, of which it needs only the types.
  absl::Status KeepTranslated(const NodeDef& node, const std::vector<std::string>& read, int size,
                              Items& results) {
    std::map<std::string, TensorType> types;
    for (size_t i = 0; i < results.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (!results[i].tensor || results[i].tensor->node().kind() == OpKind::kConstant)
        return absl::OkStatus();
      const TensorType& type = types[node.outputs[i]] = results[i].tensor->type();
      // A later shape may need its value, which a kept node would hide.
      if ((!IsFloat(type.dtype) || type.elements() <= kMaxSpecialisedElements) &&
          workspace_.folding.IsConstant(*results[i].tensor))
        return absl::OkStatus();
    }
    workspace_.RollBack(size);
    return KeepForeign(node, read, results, types);
  }

  absl::Status KeepForeign(const NodeDef& node, const std::vector<std::string>& read,
                           Items& results, const std::map<std::string, TensorType>& inferred = {}) {
    GraphDef graph = {.nodes = {node}};
    Exprs operands;
    for (const std::string& name : read) {
      const Item item = translator_.Lookup(name, scope_);
      if (item.opaque != nullptr) {
        graph.initializers.push_back(*item.opaque);
        graph.initializers.back().name = name;
        continue;
      }
      if (!item.tensor) return Invalid(Quoted(name), " is not a tensor");
      graph.inputs.push_back({name});
      operands.push_back(*item.tensor);
    }
    Types types;
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      if (!declared_.contains(name) && !inferred.contains(name))
        return Invalid(Quoted(name),
                       " has no declared type; run ONNX's shape inference on the model");
      const absl::StatusOr<TensorType> type =
          inferred.contains(name) ? inferred.at(name) : symbols_.TypeOf(*declared_[name]);
      if (!type.ok()) return Invalid(Quoted(name), " ", type.status().message());
      graph.outputs.push_back({name});
      types.push_back(*type);
    }
    if (payload_bytes_left_ < 0) return Invalid("the nodes kept so far are too large");
    LS_ASSIGN_OR_RETURN(const std::string payload, PackForeign(std::move(graph), model_));
    payload_bytes_left_ -= std::ssize(payload) + 64 * std::ssize(model_.functions);
    const Exprs made =
        builder_.Foreign(operands, {{"op", FunctionKey(node)}, {"payload", payload}}, types);
    for (size_t i = 0, next = 0; i < results.size() && builder_.ok(); ++i) {
      if (!node.outputs[i].empty()) results[i] = made[next++];
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Exprs> Outputs() {
    if (model_.graph.outputs.empty()) return Invalid("the model has no outputs");
    Exprs outputs;
    for (const ValueInfo& info : model_.graph.outputs) {
      const std::string place = "output " + Quoted(info.name);
      const Item item = translator_.Lookup(info.name, scope_);
      if (!builder_.ok()) return Annotate(builder_.status(), place);
      if (!item.tensor && !item.unknown)
        refusals_.Add(item.opaque ? "element type " + NameOfCode(item.opaque->code)
                                  : "a value that is not a tensor",
                      place);
      if (!item.tensor) continue;
      Expr output = *item.tensor;
      if (info.code != 0 && info.code != CodeOf(output.dtype()))
        return Invalid(place, " is declared ", NameOfCode(info.code), " but is ",
                       ToString(output.type()));
      // An op that does nothing leaves its result with the name of its operand.
      if (output.node().results[output.value().index].name != info.name) {
        output = Apply("clone", output);
        builder_.SetName(output, info.name);
      }
      outputs.push_back(output);
    }
    return outputs;
  }

  const Model& model_;
  const OnnxOptions& options_;
  Workspace workspace_;
  Builder& builder_ = workspace_.builder;
  Translator translator_;
  Scope scope_;
  Symbols symbols_;
  std::map<std::string, const ValueInfo*> declared_;
  Refusals refusals_;
  int64_t payload_bytes_left_;
};

}  // namespace
}  // namespace lockstep::onnx

namespace lockstep {

absl::StatusOr<Graph> ImportOnnx(absl::string_view bytes, const OnnxOptions& options) {
  LS_ASSIGN_OR_RETURN(const onnx::Model model, onnx::DecodeModel(bytes, options.folder));
  return onnx::Importer(model, options, std::ssize(bytes)).Run();
}

absl::StatusOr<Graph> ReadOnnx(const std::string& path, OnnxOptions options) {
  LS_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  if (!options.folder) options.folder = FolderOf(path);
  absl::StatusOr<Graph> graph = ImportOnnx(bytes, options);
  if (!graph.ok()) return Annotate(graph.status(), path);
  return graph;
}

absl::StatusOr<Tensor> ParseOnnxTensor(absl::string_view bytes) {
  LS_ASSIGN_OR_RETURN(const onnx::StoredTensor tensor, onnx::DecodeTensor(bytes));
  if (!tensor.value.has_value())
    return Unsupported("element type ", onnx::NameOfCode(tensor.code), " is not supported");
  return tensor.value;
}

}  // namespace lockstep
