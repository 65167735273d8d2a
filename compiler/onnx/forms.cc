#include "compiler/onnx/forms.h"

#include <algorithm>

namespace lockstep::onnx {
namespace {

using enum DType;

template <typename... DTypes>
constexpr DTypeSet SetOf(DTypes... dtypes) {
  return ((DTypeSet{1} << static_cast<int>(dtypes)) | ...);
}

constexpr DTypeSet kSingle = SetOf(kF16, kF32), kFloats = kSingle | SetOf(kF64),
                   kWide = SetOf(kF32, kF64);
constexpr DTypeSet kCommon = kFloats | SetOf(kI32, kI64), kBytes = SetOf(kI8, kU8);
constexpr DTypeSet kIntegers = kBytes | SetOf(kI16, kI32, kI64, kU16, kU32, kU64);
constexpr DTypeSet kNumbers = kFloats | kIntegers, kNo16 = kNumbers & ~SetOf(kI16, kU16);
constexpr DTypeSet kLogical = SetOf(kBool), kEverything = kNumbers | kLogical | SetOf(kBF16);
constexpr bool kWraps = true;

// Before this opset, arithmetic on narrow and unsigned integers is patchy.
constexpr int kAllIntegersSince = 14;
// A longer cumsum is not a plain running sum.
constexpr int64_t kLongestPlainCumsum = 256;

// For bool, a row with only that dtype wins over a later row for the same op.
constexpr Form kForms[] = {
    {"abs", "Abs", kNumbers, 6},
    {"acos", "Acos", kSingle, 7},
    {"acosh", "Acosh", kSingle, 9},
    {"add", "Add", kNumbers, 7, 7, kWraps},
    {"and", "And", kLogical, 7},
    {"and", "BitwiseAnd", kIntegers, 18},
    {"argmax", "ArgMax", kCommon | kBytes},
    {"argmin", "ArgMin", kCommon | kBytes},
    {"asin", "Asin", kSingle, 7},
    {"asinh", "Asinh", kSingle, 9},
    {"atan", "Atan", kSingle, 7},
    {"atanh", "Atanh", kSingle, 9},
    {"avg_pool", "AveragePool", kSingle, 7},
    {"backward", "Identity", kEverything},
    {"batch_norm", "BatchNormalization", kSingle, 7},
    {"cast", "Cast", kEverything, 6},
    {"ceil", "Ceil", kFloats},
    {"clamp", "Clip", kNo16, 11, 12},
    {"clone", "Identity", kEverything},
    {"concat", "Concat", kEverything, 4},
    {"conv", "Conv", kSingle},
    {"conv_transpose", "ConvTranspose", kSingle},
    {"cos", "Cos", kSingle, 7},
    {"cosh", "Cosh", kSingle, 9},
    {"cumsum", "CumSum", kCommon & ~SetOf(kF16), 11, 11, kWraps},
    {"detach", "Identity", kEverything},
    {"div", "Div", kNumbers, 7},
    {"einsum", "Einsum", kCommon, 12, 12, kWraps},
    {"elu", "Elu", kSingle},
    {"embedding", "Gather", kEverything},
    {"eq", "Equal", kNumbers | kLogical, 11},
    {"erf", "Erf", kSingle, 9},
    {"exp", "Exp", kFloats},
    {"expand", "Expand", kNumbers | kLogical, 8, 8, kWraps},
    {"flip", "Slice", kEverything, 10},
    {"floor", "Floor", kFloats},
    {"gather", "GatherElements", kEverything, 11},
    {"ge", "GreaterOrEqual", kNumbers, 12},
    {"gelu", "Gelu", kSingle, 20},
    {"gt", "Greater", kNumbers, 7, 9},
    {"hardsigmoid", "HardSigmoid", kSingle},
    {"hardswish", "HardSwish", SetOf(kF32), 14},
    {"index_select", "Gather", kEverything},
    {"iota", "Range", kEverything, 11},
    {"isinf", "IsInf", kWide, 10},
    {"isnan", "IsNaN", kFloats, 9},
    {"layer_norm", "LayerNormalization", kSingle, 17},
    {"le", "LessOrEqual", kNumbers, 12},
    {"leaky_relu", "LeakyRelu", kSingle},
    {"linear", "Gemm", kFloats, 7},
    {"log", "Log", kFloats},
    {"log_softmax", "LogSoftmax", kFloats},
    {"logsumexp", "ReduceLogSumExp", kFloats},
    {"lt", "Less", kNumbers, 7, 9},
    {"matmul", "MatMul", kCommon | SetOf(kU32, kU64), 1, 9, kWraps},
    {"max", "ReduceMax", kCommon | kBytes},
    {"max_pool", "MaxPool", kFloats},
    {"maximum", "Max", kNo16, 8, 12},
    {"mean", "ReduceMean", kFloats},
    {"min", "ReduceMin", kCommon | kBytes},
    {"minimum", "Min", kNo16, 8, 12},
    {"mish", "Mish", SetOf(kF32), 18},
    {"mul", "Mul", kNumbers, 7, 7, kWraps},
    {"neg", "Neg", kCommon | SetOf(kI8, kI16), 6, 6, kWraps},
    {"not", "Not", kLogical},
    {"not", "BitwiseNot", kIntegers, 18},
    {"or", "Or", kLogical, 7},
    {"or", "BitwiseOr", kIntegers, 18},
    {"pad", "Pad", kNo16, 11, 11, kWraps},
    {"pad_border", "Pad", kNo16, 11, 11, kWraps},
    {"permute", "Transpose", kEverything},
    {"pow", "Pow", kCommon, 7, 12},
    {"prod", "ReduceProd", kCommon, 1, 1, kWraps},
    {"reciprocal", "Reciprocal", kFloats},
    {"relu", "Relu", kFloats | SetOf(kI8, kI32), 1, 14},
    {"rem", "Mod", kNumbers, 10},
    {"reshape", "Reshape", kEverything, 5},
    {"resize", "Resize", kSingle, 13},
    {"round", "Round", kFloats, 11},
    {"scan", "CumSum", kCommon & ~SetOf(kF16), 11, 11, kWraps},
    {"scatter", "ScatterElements", kWide | kIntegers, 11},
    {"shl", "BitShift", SetOf(kU8, kU32, kU64), 14},
    {"shr", "BitShift", SetOf(kU8, kU32, kU64), 14},
    {"sigmoid", "Sigmoid", kFloats},
    {"sign", "Sign", kNumbers, 9},
    {"sin", "Sin", kFloats, 7},
    {"sinh", "Sinh", kSingle, 9},
    {"slice", "Slice", kEverything},
    {"softmax", "Softmax", kFloats},
    {"softplus", "Softplus", kSingle},
    {"split", "Split", kEverything, 2},
    {"sqrt", "Sqrt", kFloats},
    {"sub", "Sub", kNumbers, 7, 7, kWraps},
    {"sum", "ReduceSum", kCommon, 1, 1, kWraps},
    {"tan", "Tan", kSingle, 7},
    {"tanh", "Tanh", kFloats},
    {"topk", "TopK", kCommon | kBytes | SetOf(kI16), 11},
    {"tril", "Trilu", kFloats | kLogical | SetOf(kI64), 14, 14, kWraps},
    {"triu", "Trilu", kFloats | kLogical | SetOf(kI64), 14, 14, kWraps},
    {"where", "Where", kCommon | SetOf(kU8), 9, 9, kWraps},
    {"xor", "Xor", kLogical, 7},
    {"xor", "BitwiseXor", kIntegers, 18},
};

// Of every op with a stand-in.
constexpr Form kOwnFunction = {"", nullptr, kWide, 12};

// Whether each number in the list `key` is less than its counterpart in `limits`.
bool Below(const Node& node, const char* key, const Shape& limits) {
  const Shape& values = node.attrs.Ints(key);
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] < 0 || values[i] >= (limits.empty() ? 1 : limits[i])) return false;
  }
  return true;
}

bool PaddingBelow(const Node& node, const Shape& limits) {
  return Below(node, "low", limits) && Below(node, "high", limits);
}

// ONNX, or ONNX Runtime, takes less than these ops do.
bool Fits(const Graph& graph, const Node& node, int opset) {
  const Attrs& attrs = node.attrs;
  const auto shape = [&](size_t i) -> const Shape& { return graph.type(node.operands[i]).shape; };
  const auto all_shaped = [&](const Shape& wanted) {
    return std::all_of(node.operands.begin() + 1, node.operands.end(),
                       [&](Value v) { return graph.type(v).shape == wanted; });
  };
  if (node.is("clamp")) return all_shaped({});
  if (node.is("batch_norm")) return all_shaped({shape(0)[1]});
  if (node.is("layer_norm"))
    return node.operands.size() > 1 &&
           all_shaped({shape(0).begin() + attrs.axis(), shape(0).end()});
  if (node.is("linear")) return opset >= 11 || node.operands.size() == 3;
  if (node.is("softmax") || node.is("log_softmax"))
    return opset >= 13 || attrs.axis() + 1 == node.type().rank();
  if (node.is("mean") || node.is("logsumexp")) return !attrs.Ints("axes").empty();
  if (node.is("conv_transpose")) return Below(node, "output_padding", attrs.Ints("stride"));
  if (node.is("resize")) return shape(0).size() == 4;
  if (node.is("pad_border"))
    return PaddingBelow(node, shape(0)) && (opset >= 19 || attrs.Text("mode") != "wrap");
  if (node.is("slice")) return opset >= 10 || attrs.Int("step") == 1;
  if (node.is("scan"))
    return !IsFloat(node.type().dtype) || shape(0)[attrs.axis()] <= kLongestPlainCumsum;
  if (node.is("scatter"))
    return attrs.Text("combine") == "none" || opset >= 18 ||
           (opset >= 16 && (attrs.Text("combine") == "add" || attrs.Text("combine") == "mul"));
  if (!node.is("max_pool") && !node.is("avg_pool")) return true;
  const Shape& size = attrs.Ints("size");
  const bool dilated = !Below(node, "dilation", Shape(size.size(), 2));
  return size.size() <= 3 && PaddingBelow(node, size) &&
         (!dilated || opset >= (node.is("max_pool") ? 10 : 19));
}

bool Takes(const Form& form, DType dtype, int opset) {
  if ((form.dtypes & SetOf(dtype)) == 0) return false;
  if (!IsInteger(dtype) || form.dtypes == kEverything) return true;
  return opset >= (dtype == kI32 || dtype == kI64 ? form.integers_since : kAllIntegersSince);
}

}  // namespace

DType DataType(const Graph& graph, const Node& node) {
  return node.operands.empty() ? node.type().dtype
                               : graph.type(node.operands[node.op->first_data_operand()]).dtype;
}

const Form* FormOf(const Graph& graph, const Node& node, int opset) {
  if (node.op->stand_in) return opset >= kOwnFunction.since ? &kOwnFunction : nullptr;
  for (const Form& form : kForms) {
    if (!node.is(form.op) || (form.dtypes == kLogical && DataType(graph, node) != kBool)) continue;
    return opset >= form.since && Fits(graph, node, opset) ? &form : nullptr;
  }
  return nullptr;
}

std::optional<DType> CarrierFor(const Form& form, DType dtype, int opset) {
  std::vector<DType> candidates = {dtype};
  if (IsHalf(dtype)) candidates.push_back(kF32);
  if (dtype == kBool) candidates.push_back(kU8);
  if (!IsFloat(dtype) && ByteSize(dtype) < 4) candidates.push_back(kI32);
  if (!IsFloat(dtype) && (ByteSize(dtype) < 8 || form.wraps)) candidates.push_back(kI64);
  for (DType candidate : candidates) {
    if (Takes(form, candidate, opset)) return candidate;
  }
  return std::nullopt;
}

}  // namespace lockstep::onnx
