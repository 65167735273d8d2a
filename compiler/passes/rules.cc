#include "compiler/passes/rules.h"

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

using M = const Match&;

bool OnIntegers(M m) { return !IsFloat(m.dtype()); }

// A composite rounds f16 and bf16 once, where its parts round each.
bool OnWideFloats(M m) { return IsFloat(m.dtype()) && !IsHalf(m.dtype()); }

bool KeepsType(M m) { return m["x"].type() == m.root.type(); }

bool IsTransposedWeight(M m) {
  if (!IsFloat(m.dtype()) || m["w"].rank() != 2) return false;
  if (m.faults(Fault::kLinearIgnoresPerm)) return m["w"].dim(0) == m["p"].dim(1);
  return m.attrs("p").Ints("perm") == Shape{1, 0};
}

bool IsBias(M m) { return OnWideFloats(m) && m["b"].shape() == Shape{m["w"].dim(0)}; }

std::vector<Rule> LayerRules() {
  return {
      {"linear", "matmul(x, p:permute(w))", "linear(x, w)", IsTransposedWeight},
      {"linear_bias", "add(linear(x, w), b)", "linear(x, w, b)", IsBias},
      {"silu", "mul(x, sigmoid(x))", "silu(x)", OnWideFloats},
      {"rsqrt", "reciprocal(sqrt(x))", "rsqrt(x)", OnWideFloats},
      {"relu_relu", "relu(r:relu(x))", "r"},
      {"no_dropout", "dropout(x, seed)", "x", [](M m) { return m.root.attrs.Real("p") == 0; }},
  };
}

bool HasExactReciprocal(M m) {
  const std::optional<double> c = m.Constant("c");
  if (!c || !IsFloat(m.dtype())) return false;
  int exponent = 0;
  const bool power_of_two = std::fabs(std::frexp(*c, &exponent)) == 0.5 && std::abs(exponent) < 14;
  return power_of_two || m.faults(Fault::kDivByConstant);
}

// The inner cast keeps every value, and stays among floats or among integers.
bool InnerCastIsLossless(M m) {
  const DType from = m["x"].dtype(), to = m["c"].dtype();
  if (IsFloat(from) != IsFloat(to) || (IsSigned(from) && !IsSigned(to))) return false;
  return ByteSize(to) > ByteSize(from) || m.faults(Fault::kCastChain);
}

Expr CastToRoot(M m) { return Cast(m["x"], m.dtype()); }
Expr ReshapeToRoot(M m) { return Reshape(m["x"], m.root.type().shape); }

bool PadsNothing(M m) {
  return std::all_of(m.root.attrs.begin(), m.root.attrs.end(),
                     [](const Attr& a) { return a.ints == Shape(a.ints.size()); });
}

bool ReducesNothing(M m) { return m["x"].elements() == m.root.type().elements(); }

std::vector<Rule> AlgebraRules() {
  return {
      {"add_zero", "add(x, -0)", "x"},
      {"sub_zero", "sub(x, 0)", "x"},
      {"mul_one", "mul(x, 1)", "x"},
      {"div_one", "div(x, 1)", "x"},
      {"mul_zero", "mul(x, 0)", "0",
       [](M m) { return OnIntegers(m) || m.faults(Fault::kMulZero); }},
      {"mul_minus_one", "mul(x, -1)", "neg(x)"},
      {"div_power_of_two", "div(x, c)", [](M m) { return m["x"] * (1 / *m.Constant("c")); },
       HasExactReciprocal},
      {"sub_self", "sub(x, x)", "0", OnIntegers},
      {"add_neg", "add(x, neg(y))", "sub(x, y)"},
      {"sub_neg", "sub(x, neg(y))", "add(x, y)"},
      {"neg_neg", "neg(neg(x))", "x"},
      {"not_not", "not(not(x))", "x"},
      {"abs_neg", "abs(neg(x))", "abs(x)", [](M m) { return !IsUnsigned(m.dtype()); }},
      {"max_self", "maximum(x, x)", "x"},
      {"min_self", "minimum(x, x)", "x"},
      {"where_same", "where(c, x, x)", "x"},
      {"where_not", "where(not(c), x, y)", "where(c, y, x)"},
      {"no_clone", "clone(x)", "x"},
      {"no_detach", "detach(x)", "x"},
      {"no_cast", "cast(x)", "x", KeepsType},
      {"cast_cast", "cast(c:cast(x))", CastToRoot, InnerCastIsLossless},
      {"flip_flip", "flip(f:flip(x))", "x", [](M m) { return m.attrs("f") == m.root.attrs; }},
      {"no_pad", "pad(x, fill)", "x", PadsNothing},
      {"no_concat", "concat(x)", "x"},
      {"no_sum", "sum(x)", ReshapeToRoot, ReducesNothing},
      Rule("add_zero", "add(x, 0)", "x").PlantedBy(Fault::kAddZero),
      Rule("log_exp", "log(exp(x))", "x").PlantedBy(Fault::kLogExp),
  };
}

Expr MergePermutes(M m) {
  Shape inner = m.attrs("p").Ints("perm"), outer = m.root.attrs.Ints("perm");
  if (m.faults(Fault::kMergePermutesOrder)) std::swap(inner, outer);
  for (int64_t& axis : outer) axis = inner[axis];
  return Permute(m["x"], outer);
}

bool SlicesOneAxis(M m) {
  return m.attrs("s").axis() == m.root.attrs.axis() && m.root.type().elements() > 0;
}

Expr MergeSlices(M m) {
  const Attrs &inner = m.attrs("s"), &outer = m.root.attrs;
  const int64_t count = m.root.type().shape[outer.axis()];
  const int64_t step = count == 1 ? 1 : inner.Int("step") * outer.Int("step");
  const int64_t skipped =
      outer.Int("start") * (m.faults(Fault::kMergeSlicesStep) ? 1 : inner.Int("step"));
  const int64_t start = inner.Int("start") + skipped;
  return Slice(m["x"], outer.axis(), start, start + (count - 1) * step + 1, step);
}

bool IsIdentityPermute(M m) { return std::ranges::is_sorted(m.root.attrs.Ints("perm")); }

std::vector<Rule> ViewRules() {
  return {
      {"no_reshape", "reshape(x)", "x", KeepsType},
      {"no_expand", "expand(x)", "x", KeepsType},
      {"no_slice", "slice(x)", "x", KeepsType},
      {"no_permute", "permute(x)", "x", IsIdentityPermute},
      {"reshape_reshape", "reshape(reshape(x))", ReshapeToRoot},
      {"expand_expand", "expand(expand(x))", "x"},
      {"permute_permute", "permute(p:permute(x))", MergePermutes},
      {"slice_slice", "slice(s:slice(x))", MergeSlices, SlicesOneAxis},
  };
}

}  // namespace

std::vector<std::string> RuleNames(const PassInfo& pass) {
  std::vector<std::string> names = pass.rules;
  for (const Rule& rule : RulesOf(pass.name)) {
    if (rule.fault == Fault::kNone) names.push_back(rule.name);
  }
  for (std::string& name : names) name = absl::StrCat(pass.name, "/", name);
  return names;
}

const std::vector<Rule>& RulesOf(absl::string_view pass) {
  static const auto* const tables =
      new std::vector<std::vector<Rule>>{LayerRules(), AlgebraRules(), ViewRules(), {}};
  return (*tables)[pass == "simplify_layers"  ? 0
                   : pass == "simplify"       ? 1
                   : pass == "simplify_views" ? 2
                                              : 3];
}

}  // namespace lockstep
