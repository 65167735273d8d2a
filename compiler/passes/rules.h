// The built-in rewrite rules. Each holds for every bit pattern, NaN and -0 included.

#ifndef LOCKSTEP_COMPILER_PASSES_RULES_H_
#define LOCKSTEP_COMPILER_PASSES_RULES_H_

#include <vector>

#include "compiler/passes/pattern.h"

namespace lockstep {

// The rules of simplify_layers, simplify or simplify_views. Any other pass has none.
const std::vector<Rule>& RulesOf(absl::string_view pass);

// All the decisions that a pass asks about, each as "pass/rule".
std::vector<std::string> RuleNames(const PassInfo& pass);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_PASSES_RULES_H_
