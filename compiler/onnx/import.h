// Reads ONNX models of opsets 1 to 27 as graphs with static shapes. docs/onnx.md lists the ops.
//
// A broken model gives InvalidArgument. A sound one that uses what Lockstep lacks gives one
// Unimplemented status that lists the ops and nodes concerned. No bytes make it crash, and its time
// and memory are bounded by the size of the files and the limits below.
//
// The graph says which indices the model accepts; see compiler/reference/index_checks.h.

#ifndef LOCKSTEP_COMPILER_ONNX_IMPORT_H_
#define LOCKSTEP_COMPILER_ONNX_IMPORT_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "compiler/ir/graph.h"

namespace lockstep {

struct OnnxOptions {
  // Values for some of the inputs. Each fixes the symbolic dimensions of its input and becomes the
  // node's `data`. An input whose value decides a shape is specialised: it becomes a constant and
  // is no longer one of the graph's inputs. An input with an initializer is a constant unless it is
  // given here.
  std::map<std::string, Tensor> inputs;
  // Sizes for symbolic dimensions that `inputs` leave open.
  std::map<std::string, int64_t> dims;
  // Where external data is. Without it such data is refused.
  std::optional<std::string> folder;
  // Keeps unsupported nodes as foreign ops, which ExportOnnx writes back. The model must declare
  // the types of their results.
  bool keep_unsupported = false;
  // Also keeps the nodes that Lockstep could translate, so that another runtime gets back the ops
  // that it was given. Only computations of constants and shapes are still folded.
  bool keep_every_node = false;

  // How many nodes inlining functions and unrolling loops may add.
  int64_t max_expanded_nodes = 200'000;
  // How many elements may be computed while importing, for shapes and tables of indices.
  int64_t max_computed_elements = int64_t{1} << 24;
};

absl::StatusOr<Graph> ImportOnnx(absl::string_view bytes, const OnnxOptions& options = {});

// The folder defaults to that of the file. Errors name the file.
absl::StatusOr<Graph> ReadOnnx(const std::string& path, OnnxOptions options = {});

// A serialised TensorProto, as in the `.pb` files of ONNX's test data.
absl::StatusOr<Tensor> ParseOnnxTensor(absl::string_view bytes);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_ONNX_IMPORT_H_
