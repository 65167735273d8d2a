// Runs of steps that a simplifier, a mutation analysis or a scheduler treats as one.
#include "harness/generator/idioms.h"

namespace lockstep {
namespace {

using enum Accepts;

// Each is removed by another rule, and the rules meet on one value.
void StackedNoOps(Draft& d) {
  Expr x = Take(d, {kNumbers});
  for (int64_t more = d.choices().Between(2, 3); more > 0; --more) x = AddNoOp(d, x);
  if (d.choices().OneIn(2)) Tweak(d, x);
}

// Such as (1 / x) * y or (x * y) / y: laws of the reals, tried on integers and floats alike.
void FieldLaw(Draft& d) {
  Choices& c = d.choices();
  const TensorType type = {UsualDType(d, c.OneIn(3) ? kIntegers : kNumbers), UsualShape(d)};
  const Expr x = NewLeaf(d, type, c.Pick({Fill::kPositive, Fill::kNegative, Fill::kTies}));
  const Expr y = c.OneIn(3) ? AddNoOp(d, TakePartner(d, x)) : TakePartner(d, x);
  const auto term = [&] {
    return c.OneIn(2) ? ScalarLike(x, c.Pick({1, 1, 0, -1, 2})) : c.OneIn(2) ? x : y;
  };
  const auto join = [&](const char* op, Expr a, Expr b) {
    return c.OneIn(2) ? Apply(op, a, b) : Apply(op, b, a);
  };
  const bool products = !c.OneIn(3);
  const char* inner = products ? c.Pick({"div", "div", "mul"}) : c.Pick({"sub", "add"});
  const char* outer = products ? c.Pick({"mul", "mul", "div"}) : c.Pick({"add", "sub", "mul"});
  const Expr left = term(), right = c.OneIn(4) ? term() : x;
  const Expr first = c.OneIn(3) ? Apply(inner, right, left) : Apply(inner, left, right);
  join(outer, first, c.OneIn(4) ? term() : y);
}

// A tensor is updated several times, each time from its own elements.
void RepeatedUpdate(Draft& d) {
  Choices& c = d.choices();
  const TensorType type = {UsualDType(d, kNumbers), UsualShape(d, 1)};
  const Expr x =
      c.OneIn(3) ? Tweak(d, TakeExactly(d, type)) : NewLeaf(d, type, Fill::kOrdinary, true);
  for (int64_t more = c.Between(2, 3); more > 0; --more) {
    if (c.OneIn(2)) {
      const int axis = static_cast<int>(c.Below(x.rank()));
      const Expr index = TakeIndices(d, x.shape(), x.dim(axis), {.apart_along = axis});
      const Expr values = c.OneIn(3) ? TakeExactly(d, type) : Tweak(d, x);
      const std::string combine = c.Pick({"none", "none", "add"});
      d.builder().Op("scatter_", {x, index, values}, {{"axis", axis}, {"combine", combine}});
    } else {
      const Expr source = c.OneIn(4) ? Tweak(d, x) : AddShuffle(d, x);
      Apply(c.Pick({"add_", "copy_", "mul_", "sub_"}), x, source);
    }
  }
  d.Return(x);
}

// Pointwise ops and reductions over one shape, each on any earlier ones. They can be fused in many
// ways, and which is chosen depends on their order.
void FusionWeb(Draft& d) {
  Choices& c = d.choices();
  const TensorType type = {UsualDType(d, kFloats),
                           {c.Pick({8, 5, 17, 32}), c.Pick({33, 18, 64, 100})}};
  Exprs values;
  for (int64_t more = c.Between(1, 3); more > 0; --more)
    values.push_back(NewLeaf(d, type, Fill::kOrdinary));
  for (int64_t more = c.Between(9, 16); more > 0; --more) {
    const Expr x = c.Pick(values);
    if (c.OneIn(3)) {
      const char* op = c.Pick({"sum", "mean", "sum", "var", "max"});
      const int64_t axis = c.Below(2);
      if (x.dim(axis) > 1)
        values.push_back(Reduce(op, x, c.OneIn(5) ? Shape{0, 1} : Shape{axis}, true));
    } else if (c.OneIn(3)) {
      values.push_back(Apply(c.Pick({"tanh", "sin", "sigmoid", "cos", "relu"}), x));
    } else {
      values.push_back(Combine(d, x, c.Pick(values)));
    }
  }
}

// Each pair of reduction and dtype has its own identity and its own code for a partial vector, so
// the dtype is drawn evenly, whatever the rest of the case leans to.
void SeveralReductions(Draft& d) {
  Choices& c = d.choices();
  const TensorType type = {c.Pick(d.profile().allowed_dtypes),
                           {c.Between(1, 4), c.Pick({5, 9, 18, 31, 33, 50, 65})}};
  const Expr x = NewLeaf(
      d, type, c.Pick({Fill::kPositive, Fill::kNegative, Fill::kPositive, Fill::kSprinkled}));
  std::vector<std::string> ops = {"min", "max", "sum", "prod", "argmin", "argmax", "any", "all"};
  for (int64_t more = c.Between(2, 4); more > 0; --more) {
    const std::string op = c.Pick(ops);
    std::erase(ops, op);
    const int64_t axis = c.OneIn(4) ? 0 : 1;
    d.Return(
        Apply(op, x, {op.starts_with("arg") ? Attr("axis", axis) : Attr("axes", Shape{axis})}));
  }
}

}  // namespace

std::vector<Idiom> RewriteIdioms() {
  using enum Family;
  return {{kArithmetic, 16, StackedNoOps},
          {kArithmetic, 24, FieldLaw},
          {kWrite, 50, RepeatedUpdate},
          {kReduction, 16, FusionWeb},
          {kReduction, 70, SeveralReductions}};
}

}  // namespace lockstep
