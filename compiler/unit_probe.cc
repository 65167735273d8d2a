#include "compiler/unit_probe.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "absl/strings/str_format.h"
#include "compiler/base/names.h"
#include "compiler/ir/builder.h"
#include "compiler/reference/evaluate.h"

namespace lockstep {
namespace {

// Two instructions deep, so that the second has a sum to add to.
constexpr int64_t kSide = 128, kDepth = 32;

struct Numbers {
  const char* name;
  // The range of the exponents, as shares of the format's largest. Below -1 they are subnormal.
  double low, high;
  int zero_in = 0;  // One in so many is a zero of either sign.
  int special_in = 0;
};

constexpr Numbers kKinds[] = {{"small integers", 0, 0},
                              {"ordinary", -0.03, 0.03},
                              {"wide exponents", -0.4, 0.4},
                              {"mostly zeros", -0.4, 0.4, 2},
                              {"subnormal operands", -1.6, 0.9, 4},
                              {"tiny products", -0.65, -0.45},
                              {"huge products", 0.45, 0.5},
                              {"infinities and NaN", -0.1, 0.1, 8, 150}};

Tensor Draw(const TensorType& type, const Numbers& kind, std::mt19937_64& random) {
  const auto unit = [&] { return static_cast<double>(random() >> 11) * 0x1p-53; };
  const auto one_in = [&](int n) { return n > 0 && random() % n == 0; };
  const double largest = type.dtype == DType::kF16 ? 15 : 127;
  Tensor tensor(type);
  for (int64_t i = 0; i < tensor.elements(); ++i) {
    const double exponent = largest * (kind.low + unit() * (kind.high - kind.low));
    double value = kind.low == kind.high
                       ? static_cast<double>(random() % 16)
                       : std::ldexp(1 + unit(), static_cast<int>(std::floor(exponent)));
    if (one_in(kind.zero_in)) value = 0;
    if (one_in(kind.special_in)) value = one_in(4) ? NAN : INFINITY;
    tensor.set_bits(i, BitsFromDouble(type.dtype, one_in(2) ? -value : value));
  }
  return tensor;
}

absl::StatusOr<Graph> ProductOn(const std::string& unit, DType dtype) {
  Builder b;
  const Expr left = b.Input("a", {dtype, {kSide, kDepth}}),
             right = b.Input("b", {dtype, {kDepth, kSide}});
  return b.Finish({b.Op("unit_matmul", {left, right}, {{"unit", unit}})});
}

std::string Line(const Tensor& x, int64_t first, int64_t step) {
  std::vector<std::string> numbers;
  for (int64_t k = 0; k < kDepth; ++k)
    numbers.push_back(absl::StrFormat("%04x", x.bits(first + k * step)));
  return Join(numbers, " ");
}

void Compare(const std::vector<Tensor>& operands, const Tensor& seen, const Tensor& model,
             UnitProbe& probe) {
  probe.sums = seen.elements();
  for (int64_t i = 0; i < probe.sums; ++i) {
    const bool both_nan = std::isnan(seen.AsDouble(i)) && std::isnan(model.AsDouble(i));
    if (both_nan || seen.bits(i) == model.bits(i) || probe.differing++ > 0) continue;
    probe.first =
        absl::StrFormat("a: %s\nb: %s\nthe device gives %a, and the model %a",
                        Line(operands[0], i / kSide * kDepth, 1),
                        Line(operands[1], i % kSide, kSide), seen.AsDouble(i), model.AsDouble(i));
  }
}

}  // namespace

absl::StatusOr<std::vector<UnitProbe>> ProbeMatrixUnit(Compiler& compiler, MatrixUnit model) {
  std::vector<UnitProbe> probes;
  std::mt19937_64 random;
  for (DType dtype : {DType::kF16, DType::kBF16}) {
    LS_ASSIGN_OR_RETURN(const Graph graph, ProductOn(compiler.options().config.matrix_unit, dtype));
    LS_ASSIGN_OR_RETURN(const Graph modelled, ProductOn(NameOf(model), dtype));
    LS_ASSIGN_OR_RETURN(const auto program, compiler.Compile(graph));
    for (const Numbers& kind : kKinds) {
      const std::vector<Tensor> operands = {Draw(graph.nodes[0].type(), kind, random),
                                            Draw(graph.nodes[1].type(), kind, random)};
      LS_ASSIGN_OR_RETURN(const RunResult seen, program->Run(operands));
      LS_ASSIGN_OR_RETURN(const RunResult right, Evaluate(modelled, operands));
      Compare(operands, seen.outputs[0], right.outputs[0],
              probes.emplace_back(UnitProbe{absl::StrCat(NameOf(dtype), ", ", kind.name)}));
    }
  }
  return probes;
}

}  // namespace lockstep
