#include "harness/generator/recipes.h"

#include <algorithm>

#include "compiler/base/names.h"
#include "harness/generator/attributes.h"

namespace lockstep {
namespace {

Expr BuildBinary(Draft& d, const OpDef& op, Expr x) {
  const Expr y = d.choices().OneIn(16) ? x : TakePartner(d, x);
  return d.builder().Add(op, d.choices().OneIn(4) ? Exprs{y, x} : Exprs{x, y}, {})[0];
}

Expr BuildDivision(Draft& d, const OpDef& op, Expr x) {
  if (!d.profile().portable || IsFloat(x.dtype()) || d.choices().OneIn(8))
    return BuildBinary(d, op, x);
  const Fill fill = d.choices().Pick({Fill::kPositive, Fill::kNegative, Fill::kNearOne});
  return Apply(op.name, x, NewLeaf(d, x.type(), fill));
}

// Mostly brings the operand into the function's domain first.
Expr BuildPartial(Draft& d, const OpDef& op, Expr x) {
  const char* guard = op.domain == Domain::kAboveOne    ? "cosh"
                      : op.domain == Domain::kWithinOne ? "sin"
                                                        : "abs";
  if (d.Allows(guard) && !d.choices().OneIn(3)) x = Apply(guard, x);
  return BuildPlain(d, op, x);
}

Expr BuildPower(Draft& d, const OpDef& op, Expr x) {
  if (d.choices().OneIn(2)) return BuildPartial(d, op, x);
  return Apply("pow", x, d.choices().Pick<double>({2, 3, 1, 0, 0.5, -1, -0.5, 4}));
}

Expr BuildShift(Draft& d, const OpDef& op, Expr x) {
  if (d.choices().OneIn(3)) return BuildPlain(d, op, x);
  return Apply(op.name, x,
               NewLeaf(d, {x.dtype(), NarrowerShape(d.choices(), x.shape())}, Fill::kTies));
}

Expr BuildCast(Draft& d, const OpDef&, Expr x) {
  return Apply("cast", x, {{"dtype", OtherDType(d)}});
}

Expr BuildWhere(Draft& d, const OpDef&, Expr x) {
  const Expr other = TakePartner(d, x);
  const bool compares = d.Allows("lt") && d.choices().OneIn(2);
  const Expr condition = compares ? Extend(d, "lt", x) : TakeWithin(d, {DType::kBool, x.shape()});
  return d.choices().OneIn(2) ? Where(condition, other, x) : Where(condition, x, other);
}

Expr BuildIota(Draft& d, const OpDef&, Expr) {
  return Arange(d.builder(), UsualShape(d, 1).back());
}

Expr BuildDraw(Draft& d, const OpDef& op, Expr) {
  const Expr seed = TakeSeed(d);
  return Apply(op.name, seed,
               {{"shape", UsualShape(d)}, {"dtype", UsualDType(d, Accepts::kFloats)}});
}

Expr BuildDropout(Draft& d, const OpDef& op, Expr x) {
  const Expr seed = TakeSeed(d);
  return d.builder().Add(op, {x, seed}, RandomAttrs(d.choices(), op, x.rank()))[0];
}

Expr BuildWrite(Draft& d, const OpDef& op, Expr x) {
  return Apply(op.name, x, TakeWithin(d, x.type()));
}

// A seed of ones makes many gradients constant, so it is the rarer choice.
Expr BuildBackward(Draft& d, const OpDef&, Expr x) {
  if (d.choices().OneIn(x.elements() == 1 ? 2 : 8)) return Apply("backward", x);
  return Apply("backward", x, NewLeaf(d, x.type(), Fill::kOrdinary));
}

std::vector<Recipe> ValueRecipes() {
  using enum Family;
  return {
      {"add mul sub", kArithmetic, 14, BuildBinary},
      {"minimum maximum", kArithmetic, 6, BuildBinary},
      {"div", kArithmetic, 6, BuildDivision},
      {"rem mod floordiv", kArithmetic, 4, BuildDivision},
      {"neg abs relu clone fma", kArithmetic, 4, BuildPlain},
      {"reciprocal", kArithmetic, 2, BuildPlain},
      {"cast", kArithmetic, 12, BuildCast},
      {"exp tanh sigmoid gelu", kElementary, 4, BuildPlain},
      {"sqrt", kElementary, 2, BuildPartial},
      {"pow", kElementary, 4, BuildPower},
      {"eq ne lt le gt ge and or xor", kLogic, 3, BuildBinary},
      {"not isnan isinf", kLogic, 3, BuildPlain},
      {"shl shr", kLogic, 3, BuildShift},
      {"where", kLogic, 8, BuildWhere},
      {"sum", kReduction, 14, BuildPlain},
      {"max min mean", kReduction, 7, BuildPlain},
      {"prod any all var std logsumexp", kReduction, 3, BuildPlain},
      {"argmax argmin scan cumsum softmax log_softmax", kReduction, 4, BuildPlain, 1},
      {.ops = "iota", .family = kIndexing, .weight = 3, .build = BuildIota, .is_source = true},
      {.ops = "rand randn", .family = kRandom, .weight = 4, .build = BuildDraw, .is_source = true},
      {"dropout", kRandom, 4, BuildDropout},
      {"add_ copy_ mul_ sub_", kWrite, 6, BuildWrite},
      {"demo::scale.default demo::scale.triple demo::host_reverse.default", kCustom, 6, BuildPlain},
      {"backward", kTraining, 4, BuildBackward},
  };
}

// For an op that no row names.
std::optional<Recipe> UsualRecipe(const OpDef& op) {
  if (op.is_leaf() || op.kind == OpKind::kForeign) return std::nullopt;
  return Recipe{
      .ops = op.name.c_str(),
      .family = IsElementary(op.scalar) || op.widens ? Family::kElementary : Family::kArithmetic,
      .weight = 2,
      .build = op.domain == Domain::kAll ? BuildPlain : BuildPartial};
}

}  // namespace

const Recipe* RecipeFor(const OpDef& op) {
  static const auto* const by_op = [] {
    auto* recipes = new std::vector<std::optional<Recipe>>;
    for (const OpDef& op : BuiltinOps()) recipes->push_back(UsualRecipe(op));
    for (auto table : {ValueRecipes, ShapeRecipes, LayerRecipes}) {
      for (const Recipe& recipe : table()) {
        for (const std::string& name : Split(recipe.ops, ' ')) {
          const OpDef* named = OpRegistry().Find(name);
          LS_CHECK(named != nullptr);
          (*recipes)[named - BuiltinOps().data()] = recipe;
        }
      }
    }
    return recipes;
  }();
  const std::optional<Recipe>& recipe = (*by_op)[&op - BuiltinOps().data()];
  return recipe ? &*recipe : nullptr;
}

Expr AddOp(Draft& d, const OpDef& op) {
  const Recipe& recipe = *RecipeFor(op);
  if (recipe.is_source) return recipe.build(d, op, {});
  return Extend(d, op.name, Take(d, {op.accepts, recipe.min_rank, recipe.max_rank, op.mutates}));
}

Expr Extend(Draft& d, absl::string_view op, Expr x) {
  const OpDef& def = *d.builder().ops().Find(op);
  const Recipe& recipe = *RecipeFor(def);
  const bool fits = x.rank() >= recipe.min_rank && x.rank() <= recipe.max_rank;
  return d.builder().Require(fits, "the rank does not fit") ? recipe.build(d, def, x)
                                                            : d.builder().Invalid();
}

Expr ExtendByAny(Draft& d, std::initializer_list<const char*> ops, Expr x) {
  return Extend(d, d.choices().Pick(ops), x);
}

Expr Tweak(Draft& d, Expr x) {
  Choices& c = d.choices();
  if (x.dtype() == DType::kBool) return ~x;
  if (c.OneIn(3)) {
    const char* op = c.Pick({"add", "mul", "sub"});
    return Apply(op, x, c.Pick<double>({3, 2, 1.7, 5}));
  }
  if (!IsFloat(x.dtype())) return Apply(c.Pick({"neg", "not", "square"}), x);
  return Apply(c.Pick({"neg", "abs", "sin", "tanh", "exp", "square", "sigmoid"}), x);
}

Expr Combine(Draft& d, Expr a, Expr b) {
  return Apply(a.dtype() == DType::kBool ? "xor" : d.choices().Pick({"add", "mul", "sub", "add"}),
               a, b);
}

Expr BuildPlain(Draft& d, const OpDef& op, Expr x) {
  Exprs operands = {x};
  while (std::ssize(operands) < op.min_operands) operands.push_back(TakePartner(d, x));
  return d.builder().Add(op, operands, RandomAttrs(d.choices(), op, x.rank()))[0];
}

}  // namespace lockstep
