// The Lockstep ops that are one ONNX op, and the conditions under which they are.

#ifndef LOCKSTEP_COMPILER_ONNX_FORMS_H_
#define LOCKSTEP_COMPILER_ONNX_FORMS_H_

#include <cstdint>
#include <optional>

#include "compiler/ir/graph.h"

namespace lockstep::onnx {

// A bit for each DType.
using DTypeSet = uint32_t;

struct Form {
  absl::string_view op;
  const char* onnx_op;  // Null for an op that is written as its stand-in.
  // The dtypes that both ONNX and the CPU kernels of ONNX Runtime take.
  DTypeSet dtypes;
  int since = 1;
  int integers_since = 1;
  // Whether the low bits of the result depend only on the low bits of the operands.
  bool wraps = false;
};

// The dtype that picks the op's variant: that of its data, not of a condition or an index.
DType DataType(const Graph& graph, const Node& node);

// Null if this opset has no op for the node, with its attributes and shapes.
const Form* FormOf(const Graph& graph, const Node& node, int opset);

// `dtype` if the form takes it, or else one that it takes and that gives the same result once it is
// cast back.
std::optional<DType> CarrierFor(const Form& form, DType dtype, int opset);

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_FORMS_H_
