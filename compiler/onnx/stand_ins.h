// The names of the functions that hold OpDef::stand_in in an exported model. Import reads a call of
// one as the op itself, so their bodies are only for other runtimes.

#ifndef LOCKSTEP_COMPILER_ONNX_STAND_INS_H_
#define LOCKSTEP_COMPILER_ONNX_STAND_INS_H_

#include <string>

#include "compiler/ir/op.h"

namespace lockstep::onnx {

inline constexpr char kOwnDomain[] = "lockstep";

inline std::string StandInName(const OpDef& op, DType dtype) {
  return absl::StrCat(op.name, "_", NameOf(dtype));
}

inline std::string OpOfStandIn(const std::string& name) { return name.substr(0, name.rfind('_')); }

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_STAND_INS_H_
