// Walks the nodes of a model, through its functions and subgraphs, and applies the rule of each.

#ifndef LOCKSTEP_COMPILER_ONNX_TRANSLATOR_H_
#define LOCKSTEP_COMPILER_ONNX_TRANSLATOR_H_

#include <map>
#include <string>
#include <vector>

#include "compiler/onnx/call.h"
#include "compiler/onnx/rules/rules.h"

namespace lockstep::onnx {

// The names that a graph or a function body can see.
struct Scope {
  // Null if it is not defined.
  const Item* Find(const std::string& name) const;

  const Scope* parent = nullptr;  // Of a subgraph.
  const Opsets* opsets = nullptr;
  // Within a function: the attributes of the call, and then the defaults.
  const std::vector<BoundAttribute>* arguments = nullptr;
  int depth = 0;
  std::map<std::string, Item> items;
};

// Errors go to the workspace's builder.
class Translator {
 public:
  // `opsets` are those of the model.
  Translator(const ModelProto& model, const Opsets& opsets, Workspace& workspace);

  // Whether there is a rule or a function for the node's op.
  bool Knows(const NodeProto& node) const;
  // Returns one item for each of the node's outputs, even after an error.
  Items Translate(const NodeProto& node, const Scope& scope);

  void Define(const std::string& name, Item item, Scope& scope);
  // Leaves alone those that an input has already defined.
  void DefineInitializers(const GraphProto& graph, Scope& scope);
  Item Lookup(const std::string& name, const Scope& scope);

 private:
  struct Function {
    const FunctionProto* proto;
    Opsets opsets;
  };

  Items Dispatch(const NodeProto& node, const Scope& scope);
  // Of a subgraph or a function.
  template <typename Body>
  Items Inline(const Body& body, const Items& inputs, Scope scope);
  Items InlineFunction(const Function& function, Items inputs,
                       std::vector<BoundAttribute> arguments, const Scope& caller);

  Workspace& workspace_;
  Builder& builder_;
  const Opsets& opsets_;
  std::map<std::string, Rule> rules_;
  std::map<std::string, Function> functions_;
};

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_TRANSLATOR_H_
