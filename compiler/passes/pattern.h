// Rewrite rules of one line each, and the pass that applies them.
//
//   {"sub_neg", "sub(x, neg(y))", "add(x, y)"}
//
// A word with arguments is an op, another word is a variable, and a number is a constant whose
// elements all have exactly that value (so 0 is not -0). `p:permute(x)` gives the matched node the
// name p. Commutative ops match either way round. The result is broadcast to the old node's shape.
// A rule never sees memory that the graph writes to, unless all that it matches are views.

#ifndef LOCKSTEP_COMPILER_PASSES_PATTERN_H_
#define LOCKSTEP_COMPILER_PASSES_PATTERN_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/gate/context.h"
#include "compiler/ir/expr.h"

namespace lockstep {

class Match {
 public:
  Match(const Node& root, Faults faults) : root(root), faults(faults) {}

  Expr operator[](absl::string_view name) const;
  const Attrs& attrs(absl::string_view name) const { return (*this)[name].node().attrs; }
  DType dtype() const { return root.type().dtype; }
  // The value of a constant whose elements are all the same.
  std::optional<double> Constant(absl::string_view name) const;

  const Node& root;
  const Faults faults;
  std::vector<std::pair<absl::string_view, Expr>> bound;
};

class Rule {
 public:
  using Condition = std::function<bool(const Match&)>;
  using Build = std::function<Expr(const Match&)>;

  Rule(std::string name, absl::string_view before, absl::string_view after,
       Condition when = nullptr);
  Rule(std::string name, absl::string_view before, Build after, Condition when = nullptr);

  // A wrong rule, which exists only under that planted fault.
  Rule PlantedBy(Fault planted) &&;

  struct Term {
    std::string label;
    const OpDef* op = nullptr;
    std::vector<Term> operands;
    std::optional<double> number;
  };

  std::string name;
  Term before;
  Build after;
  Condition when;
  Fault fault = Fault::kNone;
};

// One walk over the graph, in which each node sees its operands as they have been rewritten. Nodes
// that a gradient may flow through are left alone.
absl::Status ApplyRules(const std::vector<Rule>& rules, Graph& graph, Gate& gate,
                        const Context& context);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_PASSES_PATTERN_H_
