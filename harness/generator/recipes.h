// How to add each op to a draft: given its first operand, a recipe chooses the other operands and
// the attributes. An op that no row of the three tables names gets BuildPlain, mostly within its
// domain.

#ifndef LOCKSTEP_HARNESS_GENERATOR_RECIPES_H_
#define LOCKSTEP_HARNESS_GENERATOR_RECIPES_H_

#include <vector>

#include "harness/generator/operands.h"

namespace lockstep {

// A case uses or leaves out each of these as a whole.
enum class Family : uint8_t {
  kArithmetic,
  kElementary,
  kLogic,
  kLayout,
  kIndexing,
  kReduction,
  kLayer,
  kRandom,
  kWrite,
  kCustom,
  kTraining,
};
inline constexpr int kFamilies = static_cast<int>(Family::kTraining) + 1;

struct Recipe {
  const char* ops;  // Their names, with spaces between.
  Family family;
  int weight;  // Of each op.
  Expr (*build)(Draft& d, const OpDef& op, Expr x);
  // Of the first operand.
  int min_rank = 0;
  int max_rank = kMaxGeneratedRank;
  // If set, `build` chooses the first operand too, and is not given one.
  bool is_source = false;
};

std::vector<Recipe> ShapeRecipes();
std::vector<Recipe> LayerRecipes();

// Null for inputs, constants and foreign ops.
const Recipe* RecipeFor(const OpDef& op);

// Adds `op` over operands of its recipe's choosing.
Expr AddOp(Draft& d, const OpDef& op);
// Adds the op named `op`, or one of `ops`, with `x` as its first operand.
Expr Extend(Draft& d, absl::string_view op, Expr x);
Expr ExtendByAny(Draft& d, std::initializer_list<const char*> ops, Expr x);
// Adds a pointwise op of one operand that keeps the type of `x` and the variety of its values.
Expr Tweak(Draft& d, Expr x);
// Adds a pointwise op that keeps the dtype of `a` and `b`, and depends on both.
Expr Combine(Draft& d, Expr a, Expr b);

// The recipe of ops whose operands broadcast together and whose attributes take any value.
Expr BuildPlain(Draft& d, const OpDef& op, Expr x);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_GENERATOR_RECIPES_H_
