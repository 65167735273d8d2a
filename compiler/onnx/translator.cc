#include "compiler/onnx/translator.h"

#include <algorithm>

#include "compiler/base/names.h"
#include "compiler/onnx/model.h"

namespace lockstep::onnx {
namespace {

constexpr int kMaxNesting = 64;
// How many names or numbers count as much as one node against the limit on expansion.
constexpr int64_t kWordsPerNode = 16;

std::vector<BoundAttribute> Bind(const NodeProto& node, const Scope& scope) {
  std::vector<BoundAttribute> bound;
  for (const AttributeProto& attribute : node.attribute()) {
    if (attribute.ref_attr_name().empty()) {
      bound.push_back({attribute.name(), &attribute});
    } else if (scope.arguments != nullptr) {
      const auto argument = std::find_if(
          scope.arguments->begin(), scope.arguments->end(),
          [&](const BoundAttribute& a) { return a.name == attribute.ref_attr_name(); });
      if (argument != scope.arguments->end()) bound.push_back({attribute.name(), argument->value});
    }
  }
  return bound;
}

int64_t WordsIn(const std::vector<BoundAttribute>& attributes) {
  size_t words = 0;
  for (const BoundAttribute& attribute : attributes) {
    words += 1 + attribute.value->ints_size() + attribute.value->floats_size() +
             attribute.value->s().size() / 8;
    for (const std::string& text : attribute.value->strings()) words += 1 + text.size() / 8;
  }
  return static_cast<int64_t>(words);
}

// A graph declares its inputs and outputs, and a function only names them.
const std::string& ValueName(const ValueInfoProto& info) { return info.name(); }
const std::string& ValueName(const std::string& name) { return name; }

}  // namespace

const Item* Scope::Find(const std::string& name) const {
  const auto found = items.find(name);
  if (found != items.end()) return &found->second;
  return parent ? parent->Find(name) : nullptr;
}

Translator::Translator(const ModelProto& model, const Opsets& opsets, Workspace& workspace)
    : workspace_(workspace), builder_(workspace.builder), opsets_(opsets) {
  for (auto table : {ElementwiseRules, GeneratorRules, MovementRules, IndexingRules, ReductionRules,
                     ProductRules, WindowRules, ResamplingRules, NetworkRules, RecurrentRules,
                     QuantizationRules, ControlRules}) {
    for (const auto& [op, rule] : table()) rules_[op] = rule;
  }
  for (const FunctionProto& function : model.functions()) {
    Function known = {&function, OpsetsOf(function.opset_import())};
    if (!functions_.emplace(FunctionKey(function), std::move(known)).second)
      builder_.Fail(Invalid("function ", Quoted(FunctionKey(function)), " is defined twice"));
  }
}

bool Translator::Knows(const NodeProto& node) const {
  const std::string key = FunctionKey(node);
  return rules_.contains(key) || functions_.contains(key);
}

Items Translator::Translate(const NodeProto& node, const Scope& scope) {
  Items results = Dispatch(node, scope);
  for (int i = static_cast<int>(results.size()); i < node.output_size() && builder_.ok(); ++i) {
    if (!node.output(i).empty()) builder_.Fail(Unsupported("output ", i, " is not supported"));
  }
  results.resize(node.output().size());
  return results;
}

Items Translator::Dispatch(const NodeProto& node, const Scope& scope) {
  Items inputs;
  for (const std::string& name : node.input()) inputs.push_back(Lookup(name, scope));
  if (!Knows(node)) builder_.Fail(Unsupported("the op is not supported"));
  if (scope.arguments != nullptr)
    workspace_.Expand(std::ssize(node.attribute()) * std::ssize(*scope.arguments) / kWordsPerNode);
  if (!builder_.ok()) return {};
  std::vector<BoundAttribute> attributes = Bind(node, scope);
  const int64_t words = WordsIn(attributes) + std::ssize(inputs) + std::ssize(node.output());
  if (scope.depth > 0 && !workspace_.Expand(words / kWordsPerNode)) return {};

  const std::string key = FunctionKey(node);
  const auto rule = rules_.find(key);
  if (rule == rules_.end())
    return InlineFunction(functions_.at(key), std::move(inputs), std::move(attributes), scope);
  const Opsets& opsets = scope.opsets->contains("") ? *scope.opsets : opsets_;
  if (!builder_.Require(opsets.contains(""), "the model does not say which opset it uses"))
    return {};
  const auto inliner = [&](const Subgraph& body, const Items& arguments) {
    return Inline(*body.graph, arguments, {&scope, scope.opsets, scope.arguments, scope.depth + 1});
  };
  Call call(workspace_, node, static_cast<int>(opsets.at("")), std::move(inputs),
            std::move(attributes), inliner);
  Items results = rule->second(call);
  call.CheckAllRead();
  return results;
}

Items Translator::InlineFunction(const Function& function, Items inputs,
                                 std::vector<BoundAttribute> arguments, const Scope& caller) {
  const FunctionProto& body = *function.proto;
  for (const AttributeProto& fallback : body.attribute_proto()) {
    if (fallback.ref_attr_name().empty()) arguments.push_back({fallback.name(), &fallback});
  }
  workspace_.Expand(body.attribute_proto_size() / kWordsPerNode);
  inputs.resize(std::max<size_t>(inputs.size(), body.input_size()));
  return Inline(body, inputs, {nullptr, &function.opsets, &arguments, caller.depth + 1});
}

template <typename Body>
Items Translator::Inline(const Body& body, const Items& inputs, Scope scope) {
  if (scope.depth > kMaxNesting)
    builder_.Fail(Invalid("functions and subgraphs are nested past the limit of ", kMaxNesting));
  if (std::ssize(inputs) != body.input_size())
    builder_.Fail(Invalid("its body takes ", body.input_size(), " inputs, not ", inputs.size()));
  Items outputs(body.output_size());
  if (!workspace_.Expand(1 + (std::ssize(inputs) + std::ssize(outputs)) / kWordsPerNode))
    return outputs;
  for (int i = 0; i < body.input_size(); ++i) Define(ValueName(body.input(i)), inputs[i], scope);
  if constexpr (std::is_same_v<Body, GraphProto>) {
    if (!workspace_.Expand(body.initializer_size())) return outputs;
    DefineInitializers(body, scope);
  }
  for (const NodeProto& node : body.node()) {
    if (!builder_.ok()) return outputs;
    const int size = builder_.size();
    const int64_t counted = workspace_.expanded_nodes;
    const Items results = Translate(node, scope);
    // Nested bodies have counted their own nodes.
    workspace_.Expand(
        std::max<int64_t>(builder_.size() - size - (workspace_.expanded_nodes - counted), 1));
    for (int i = 0; i < node.output_size(); ++i) Define(node.output(i), results[i], scope);
    // Only the innermost node is named here, which keeps the message short.
    if (const absl::Status status = builder_.status();
        !status.ok() && status.message().substr(0, 3) != "in ") {
      workspace_.RollBack(builder_.size());
      builder_.Fail(Annotate(
          status, absl::StrCat("in ", Quoted(FunctionKey(node)), " node ", Quoted(LabelOf(node)))));
    }
  }
  for (int i = 0; i < body.output_size(); ++i)
    outputs[i] = Lookup(ValueName(body.output(i)), scope);
  return outputs;
}

void Translator::Define(const std::string& name, Item item, Scope& scope) {
  if (!name.empty() && !scope.items.emplace(name, std::move(item)).second)
    builder_.Fail(Invalid(Quoted(name), " is defined twice"));
}

void Translator::DefineInitializers(const GraphProto& graph, Scope& scope) {
  for (const TensorProto& tensor : graph.initializer()) {
    const std::string& name = tensor.name();
    if (scope.items.contains(name)) continue;
    Item item = workspace_.Constant(tensor);
    if (item.tensor && scope.depth == 0 && !name.empty()) builder_.SetName(*item.tensor, name);
    Define(name, std::move(item), scope);
  }
}

Item Translator::Lookup(const std::string& name, const Scope& scope) {
  if (const Item* item = scope.Find(name)) return *item;
  if (!name.empty()) builder_.Fail(Invalid(Quoted(name), " is used before it is defined"));
  return {};
}

}  // namespace lockstep::onnx
