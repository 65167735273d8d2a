// In Lockstep an index out of range reads 0 and writes nothing, while ONNX and PyTorch raise an
// error. So importers put a check_index node beside each op that takes indices. Nothing uses its
// result, and it costs a compiled program nothing.

#ifndef LOCKSTEP_COMPILER_REFERENCE_INDEX_CHECKS_H_
#define LOCKSTEP_COMPILER_REFERENCE_INDEX_CHECKS_H_

#include <string>
#include <vector>

#include "compiler/ir/graph.h"

namespace lockstep {

inline bool IsIndexCheck(const Node& node) { return node.is("check_index"); }

// Evaluates what the checks depend on, with the `data` of the inputs. The first index out of range
// is an InvalidArgument error that names the node of the source model. A check that depends on a
// foreign op, or on an input without a value, is left out.
absl::Status CheckIndices(const Graph& graph, const OpRegistry& ops = {});

// Drops the checks and what only they use, but for the values named in `spared`.
absl::StatusOr<Graph> WithoutIndexChecks(Graph graph, const std::vector<std::string>& spared = {});

// For an element of `index` that is not within low to high.
std::string DescribeBadIndex(const Tensor& index, int64_t element, int64_t low, int64_t high);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_REFERENCE_INDEX_CHECKS_H_
