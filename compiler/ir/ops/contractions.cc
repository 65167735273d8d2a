// Matrix products, and the ops that are one in disguise.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "compiler/ir/ops/tables.h"

namespace lockstep {
namespace {

Exprs MatmulGradient(const Backprop& p) {
  return {Matmul(p.grad, SwapAxes(p.in[1], -1, -2)), Matmul(SwapAxes(p.in[0], -1, -2), p.grad)};
}

Exprs Linear(const Exprs& in, const Attrs&) {
  const Expr x = in[0], weight = in[1];
  const bool bias_fits = in.size() < 3 || in[2].shape() == Shape{weight.dim(0)};
  if (!x.builder().Require(x.rank() >= 1 && weight.rank() == 2 && bias_fits,
                           "takes x[..., in], weight[out, in] and bias[out]"))
    return {};
  Shape shape = x.shape();
  shape.back() = weight.dim(0);
  const Expr rows = Reshape(x, {NumElements(shape, 0, x.rank() - 1), x.dim(-1)});
  const Expr product = Reshape(Product(rows, SwapAxes(weight, 0, 1)), shape);
  return {in.size() < 3 ? product : product + WidenedLike(in[2], x)};
}

// A tensor with a letter for each axis.
struct Term {
  Expr value;
  std::string labels;

  bool Has(char label) const { return labels.find(label) != labels.npos; }
  int64_t Size(char label) const { return value.dim(static_cast<int64_t>(labels.find(label))); }
  Shape Sizes(const std::string& some) const {
    Shape sizes;
    for (char label : some) sizes.push_back(Size(label));
    return sizes;
  }
  Expr InOrder(const std::string& order) const {
    Shape perm;
    for (char label : order) perm.push_back(static_cast<int64_t>(labels.find(label)));
    return Permute(value, perm);
  }
};

// Takes the diagonal of each repeated label, and sums over the labels that are not `needed`.
Term Tidy(Term term, const std::string& needed) {
  for (int i = static_cast<int>(term.labels.size()) - 1; i >= 0 && term.value.valid(); --i) {
    const int first = static_cast<int>(term.labels.find(term.labels[i]));
    if (first < i) {
      term.value.builder().Require(term.value.dim(first) == term.value.dim(i),
                                   "a label stands for two sizes");
      Shape shape = term.value.shape();
      shape[i] = std::min<int64_t>(shape[i], 1);
      term.value = Gather(term.value, ExpandTo(PositionsAlong(term.value, first), shape), i);
    } else if (needed.find(term.labels[i]) != needed.npos) {
      continue;
    }
    term.value = Reduce("sum", term.value, {i});
    term.labels.erase(i, 1);
  }
  return term;
}

Term Contract(const Term& a, const Term& b, const std::string& needed) {
  std::string batch, inner, left, right;
  for (char label : a.labels)
    (!b.Has(label) ? left : needed.find(label) != needed.npos ? batch : inner) += label;
  for (char label : b.labels) {
    if (!a.Has(label)) right += label;
  }
  a.value.builder().Require(a.Sizes(batch + inner) == b.Sizes(batch + inner),
                            "a label stands for two sizes");
  const auto matrices = [&](const Term& t, const std::string& rows, const std::string& columns) {
    return Reshape(
        t.InOrder(batch + rows + columns),
        {NumElements(t.Sizes(batch)), NumElements(t.Sizes(rows)), NumElements(t.Sizes(columns))});
  };
  Shape shape = a.Sizes(batch + left);
  for (int64_t size : b.Sizes(right)) shape.push_back(size);
  const Expr product = Product(matrices(a, left, inner), matrices(b, inner, right));
  return {Reshape(Cast(product, a.value.dtype()), shape), batch + left + right};
}

// Contracts the operands from left to right. The equation is explicit, as in "bij,bjk->bik".
Exprs Einsum(const Exprs& in, const Attrs& attrs) {
  Builder& b = in[0].builder();
  const std::string& equation = attrs.Text("equation");
  const size_t arrow = equation.find("->");
  if (!b.Require(arrow != equation.npos, "the equation needs '->'")) return {};
  const std::string output = equation.substr(arrow + 2);
  std::vector<std::string> labels(1);
  for (char c : equation.substr(0, arrow)) {
    if (c == ',') {
      labels.emplace_back();
    } else {
      b.Require(absl::ascii_isalpha(c), "labels must be letters");
      labels.back() += c;
    }
  }
  if (!b.Require(labels.size() == in.size(), "the equation needs one term for each operand"))
    return {};
  Term result;
  for (size_t i = 0; i < in.size(); ++i) {
    if (!b.Require(std::ssize(labels[i]) == in[i].rank(), "a term needs one label for each axis"))
      return {};
    std::string later = output;
    for (size_t j = i + 1; j < in.size(); ++j) later += labels[j];
    const Term term = Tidy({in[i], labels[i]}, later + result.labels);
    if (!b.ok()) return {};
    result = i == 0 ? term : Contract(result, term, later);
  }
  const bool listed =
      std::is_permutation(output.begin(), output.end(), result.labels.begin(), result.labels.end());
  if (!b.Require(listed, "each output label must appear once, and in an operand")) return {};
  return {result.InOrder(output)};
}

}  // namespace

absl::StatusOr<TensorType> InferMatmul(const OpDef&, const Types& in, const Attrs&) {
  const Shape &a = in[0].shape, &b = in[1].shape;
  if (in[0].dtype != in[1].dtype) return Invalid("operands must have the same dtype; use cast");
  if (a.size() < 2 || b.size() < 2) return Invalid("operands need at least two dimensions");
  if (a.back() != b[b.size() - 2]) return Invalid("the inner sizes differ");
  std::optional<Shape> shape = Broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  if (!shape) return Invalid("the batch shapes do not broadcast");
  shape->insert(shape->end(), {a[a.size() - 2], b.back()});
  return TensorType{in[0].dtype, *shape};
}

std::vector<OpDef> ContractionOps() {
  return {
      {.name = "matmul",
       .kind = OpKind::kMatmul,
       .min_operands = 2,
       .accepts = Accepts::kNumbers,
       .widens = true,
       .infer = InferMatmul,
       .on_unit = [](const Exprs& in, const Attrs&) { return Exprs{Product(in[0], in[1])}; },
       .gradient = MatmulGradient},
      AlsoOnUnit(FloatComposite("linear", 2, 3, {}, Linear)),
      {.name = "einsum",
       .max_operands = 16,
       .accepts = Accepts::kNumbers,
       .attrs = {AttrSpec::Required("equation", AttrSpec::Kind::kText)},
       .widens = true,
       .decompose = Einsum,
       .on_unit = Einsum},
  };
}

}  // namespace lockstep
