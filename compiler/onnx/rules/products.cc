// Matrix products and einsum.

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "compiler/onnx/rules/rules.h"

namespace lockstep::onnx {
namespace {

constexpr size_t kMaxEquationBytes = 1024;

Items Gemm(Call& c) {
  c.Ignore("broadcast");
  Expr a = c.In(0);
  const Expr b = c.In(1);
  const DType dtype = a.dtype();
  const double alpha = c.Real("alpha", 1), beta = c.Real("beta", 1);
  const bool transposed = c.Flag("transB");
  c.Require(a.rank() == 2 && b.rank() == 2, "takes matrices");
  if (c.Flag("transA")) a = SwapAxes(a, 0, 1);
  const bool plain_bias =
      !c.Has(2) || (beta == 1 && c.In(2).shape() == Shape{b.dim(transposed ? 0 : 1)});
  if (IsFloat(dtype) && alpha == 1 && plain_bias) {
    Exprs operands = {a, transposed ? b : SwapAxes(b, 0, 1)};
    if (c.Has(2)) operands.push_back(c.In(2));
    return {c.builder().Op("linear", operands)};
  }
  const auto scaled = [&](Expr x, double factor) {
    c.Supports(IsFloat(dtype) || factor == std::trunc(factor), "scaling integers by a fraction");
    return factor == 1 ? x : x * factor;
  };
  Expr y = scaled(Matmul(Widened(a), Widened(transposed ? SwapAxes(b, 0, 1) : b)), alpha);
  if (c.Has(2)) {
    // As in BLAS, a factor of 0 hides even a NaN.
    const Expr bias = ExpandTo(Widened(c.In(2)), y.shape());
    if (beta != 0) y = y + scaled(bias, beta);
  }
  return {Cast(y, dtype)};
}

// Rewrites an equation into the explicit form that the einsum op takes, with no ellipsis.
class Equation {
 public:
  explicit Equation(std::string text) {
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    if (arrow != text.npos) output_ = text.substr(arrow + 2);
    for (char letter : text.substr(0, arrow)) {
      if (letter == ',') {
        terms_.emplace_back();
      } else {
        terms_.back() += letter;
        ++uses_[letter];
      }
    }
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (absl::ascii_isalpha(letter) && text.find(letter) == text.npos) spare_ += letter;
    }
  }

  Expr Apply(Call& c, Exprs operands) {
    c.Require(terms_.size() == operands.size(), "the equation needs one term for each input");
    size_t widest = 0;
    std::map<char, int64_t> sizes;
    for (size_t i = 0; i < operands.size() && c.ok(); ++i) {
      const int64_t hidden = operands[i].rank() + 3 - std::ssize(terms_[i]);
      if (terms_[i].find("...") != std::string::npos && hidden >= 0 &&
          hidden <= std::ssize(spare_)) {
        SpellOut(terms_[i], hidden);
        widest = std::max<size_t>(widest, hidden);
      }
      if (!c.Require(std::ssize(terms_[i]) == operands[i].rank(),
                     "a term needs one label for each axis"))
        break;
      for (int axis = 0; axis < operands[i].rank(); ++axis) {
        int64_t& size = sizes.emplace(terms_[i][axis], 1).first->second;
        if (size == 1) size = operands[i].dim(axis);
      }
    }
    std::string text;
    for (size_t i = 0; i < operands.size() && c.ok(); ++i) {
      Shape shape;
      for (char letter : terms_[i]) shape.push_back(sizes[letter]);
      operands[i] = ExpandTo(operands[i], shape);
      absl::StrAppend(&text, i == 0 ? "" : ",", terms_[i]);
    }
    std::string output = output_.value_or(ImplicitOutput());
    SpellOut(output, widest);
    return c.builder().Op("einsum", operands, {{"equation", text + "->" + output}});
  }

 private:
  // Ellipses line up at their ends, as in broadcasting.
  void SpellOut(std::string& term, size_t axes) const {
    if (const size_t dots = term.find("..."); dots != term.npos)
      term.replace(dots, 3, spare_.substr(spare_.size() - axes));
  }

  std::string ImplicitOutput() const {
    std::string output = "...";
    for (auto [letter, count] : uses_) {
      if (count == 1) output += letter;
    }
    return output;
  }

  std::vector<std::string> terms_ = {""};
  std::optional<std::string> output_;
  std::map<char, int> uses_;
  std::string spare_;  // Letters that the equation does not use.
};

Items Einsum(Call& c) {
  const std::string text = c.Text("equation");
  if (!c.Require(text.size() <= kMaxEquationBytes, "the equation is too long")) return {};
  return {Equation(text).Apply(c, c.AllIn())};
}

}  // namespace

Expr NumpyMatmul(Expr a, Expr b) {
  Expr product = Matmul(a.rank() == 1 ? Unsqueeze(a, 0) : a, b.rank() == 1 ? Unsqueeze(b, 1) : b);
  if (!product.valid()) return product;
  if (a.rank() == 1) product = Squeeze(product, product.rank() - 2);
  return b.rank() == 1 && product.valid() ? Squeeze(product, product.rank() - 1) : product;
}

Rules ProductRules() {
  return {
      {"Einsum", Einsum},
      {"Gemm", Gemm},
      {"MatMul", [](Call& c) { return Items{NumpyMatmul(c.In(0), c.In(1))}; }},
  };
}

}  // namespace lockstep::onnx
