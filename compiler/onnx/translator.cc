#include "compiler/onnx/translator.h"

#include <algorithm>

#include "compiler/base/names.h"

namespace lockstep::onnx {
namespace {

constexpr int kMaxNesting = 64;
// How many names or numbers count as much as one node against the limit on expansion.
constexpr int64_t kWordsPerNode = 16;

std::vector<BoundAttribute> Bind(const NodeDef& node, const Scope& scope) {
  std::vector<BoundAttribute> bound;
  for (const Attribute& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      bound.push_back({attribute.name, &attribute});
    } else if (scope.arguments != nullptr) {
      const auto argument =
          std::find_if(scope.arguments->begin(), scope.arguments->end(),
                       [&](const BoundAttribute& a) { return a.name == attribute.reference; });
      if (argument != scope.arguments->end()) bound.push_back({attribute.name, argument->value});
    }
  }
  return bound;
}

int64_t WordsIn(const std::vector<BoundAttribute>& attributes) {
  size_t words = 0;
  for (const BoundAttribute& attribute : attributes) {
    words += 1 + attribute.value->ints.size() + attribute.value->floats.size();
    for (const std::string& text : attribute.value->texts) words += 1 + text.size() / 8;
  }
  return static_cast<int64_t>(words);
}

}  // namespace

const Item* Scope::Find(const std::string& name) const {
  const auto found = items.find(name);
  if (found != items.end()) return &found->second;
  return parent ? parent->Find(name) : nullptr;
}

std::string LabelOf(const NodeDef& node) {
  return Quoted(node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name);
}

Translator::Translator(const Model& model, Workspace& workspace)
    : workspace_(workspace), builder_(workspace.builder), opsets_(model.opsets) {
  for (auto table : {ElementwiseRules, GeneratorRules, MovementRules, IndexingRules, ReductionRules,
                     ProductRules, WindowRules, ResamplingRules, NetworkRules, RecurrentRules,
                     QuantizationRules, ControlRules}) {
    for (const auto& [op, rule] : table()) rules_[op] = rule;
  }
  for (const FunctionDef& function : model.functions) {
    if (!functions_.emplace(FunctionKey(function), &function).second)
      builder_.Fail(Invalid("function ", Quoted(FunctionKey(function)), " is defined twice"));
  }
}

bool Translator::Knows(const NodeDef& node) const {
  const std::string key = FunctionKey(node);
  return rules_.contains(key) || functions_.contains(key);
}

Items Translator::Translate(const NodeDef& node, const Scope& scope) {
  Items results = Dispatch(node, scope);
  for (size_t i = results.size(); i < node.outputs.size() && builder_.ok(); ++i) {
    if (!node.outputs[i].empty()) builder_.Fail(Unsupported("output ", i, " is not supported"));
  }
  results.resize(node.outputs.size());
  return results;
}

Items Translator::Dispatch(const NodeDef& node, const Scope& scope) {
  Items inputs;
  for (const std::string& name : node.inputs) inputs.push_back(Lookup(name, scope));
  if (!Knows(node)) builder_.Fail(Unsupported("the op is not supported"));
  if (scope.arguments != nullptr)
    workspace_.Expand(std::ssize(node.attributes) * std::ssize(*scope.arguments) / kWordsPerNode);
  if (!builder_.ok()) return {};
  std::vector<BoundAttribute> attributes = Bind(node, scope);
  const int64_t words = WordsIn(attributes) + std::ssize(inputs) + std::ssize(node.outputs);
  if (scope.depth > 0 && !workspace_.Expand(words / kWordsPerNode)) return {};

  const std::string key = FunctionKey(node);
  const auto rule = rules_.find(key);
  if (rule == rules_.end())
    return InlineFunction(*functions_[key], std::move(inputs), std::move(attributes), scope);
  const Opsets& opsets = scope.opsets->contains("") ? *scope.opsets : opsets_;
  if (!builder_.Require(opsets.contains(""), "the model does not say which opset it uses"))
    return {};
  const auto inliner = [&](const GraphDef& graph, const Items& arguments) {
    return Inline(graph, arguments, {&scope, scope.opsets, scope.arguments, scope.depth + 1});
  };
  Call call(workspace_, node, static_cast<int>(opsets.at("")), std::move(inputs),
            std::move(attributes), inliner);
  Items results = rule->second(call);
  call.CheckAllRead();
  return results;
}

Items Translator::InlineFunction(const FunctionDef& function, Items inputs,
                                 std::vector<BoundAttribute> arguments, const Scope& caller) {
  for (const Attribute& fallback : function.defaults) {
    if (fallback.reference.empty()) arguments.push_back({fallback.name, &fallback});
  }
  workspace_.Expand(std::ssize(function.defaults) / kWordsPerNode);
  inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
  return Inline(function.body, inputs, {nullptr, &function.opsets, &arguments, caller.depth + 1});
}

Items Translator::Inline(const GraphDef& graph, const Items& inputs, Scope scope) {
  if (scope.depth > kMaxNesting)
    builder_.Fail(Invalid("functions and subgraphs are nested past the limit of ", kMaxNesting));
  if (inputs.size() != graph.inputs.size())
    builder_.Fail(Invalid("its body takes ", graph.inputs.size(), " inputs, not ", inputs.size()));
  Items outputs(graph.outputs.size());
  if (!workspace_.Expand(1 + std::ssize(graph.initializers) +
                         (std::ssize(inputs) + std::ssize(outputs)) / kWordsPerNode))
    return outputs;
  for (size_t i = 0; i < inputs.size(); ++i) Define(graph.inputs[i].name, inputs[i], scope);
  DefineInitializers(graph, scope);
  for (const NodeDef& node : graph.nodes) {
    if (!builder_.ok()) return outputs;
    const int size = builder_.size();
    const int64_t counted = workspace_.expanded_nodes;
    const Items results = Translate(node, scope);
    // Nested bodies have counted their own nodes.
    workspace_.Expand(
        std::max<int64_t>(builder_.size() - size - (workspace_.expanded_nodes - counted), 1));
    for (size_t i = 0; i < results.size(); ++i) Define(node.outputs[i], results[i], scope);
    // Only the innermost node is named here, which keeps the message short.
    if (const absl::Status status = builder_.status();
        !status.ok() && status.message().substr(0, 3) != "in ") {
      workspace_.RollBack(builder_.size());
      builder_.Fail(Annotate(
          status, absl::StrCat("in ", Quoted(FunctionKey(node)), " node ", LabelOf(node))));
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = Lookup(graph.outputs[i].name, scope);
  return outputs;
}

void Translator::Define(const std::string& name, Item item, Scope& scope) {
  if (!name.empty() && !scope.items.emplace(name, std::move(item)).second)
    builder_.Fail(Invalid(Quoted(name), " is defined twice"));
}

void Translator::DefineInitializers(const GraphDef& graph, Scope& scope) {
  for (const StoredTensor& tensor : graph.initializers) {
    if (scope.items.contains(tensor.name)) continue;
    Item item;
    if (tensor.value.has_value()) {
      item = builder_.Constant(tensor.value);
      if (scope.depth == 0 && !tensor.name.empty()) builder_.SetName(*item.tensor, tensor.name);
    } else {
      item.opaque = &tensor;
    }
    Define(tensor.name, std::move(item), scope);
  }
}

Item Translator::Lookup(const std::string& name, const Scope& scope) {
  if (const Item* item = scope.Find(name)) return *item;
  if (!name.empty()) builder_.Fail(Invalid(Quoted(name), " is used before it is defined"));
  return {};
}

}  // namespace lockstep::onnx
