// Works out, on demand, the values that decide shapes, with the reference evaluator. Nothing else
// is folded: that is the compiler's job.

#ifndef LOCKSTEP_COMPILER_ONNX_FOLDING_H_
#define LOCKSTEP_COMPILER_ONNX_FOLDING_H_

#include <cstdint>
#include <set>
#include <vector>

#include "compiler/ir/builder.h"

namespace lockstep::onnx {

// A given input may decide a shape if it is a scalar, or a vector of at most this many elements.
inline constexpr int64_t kMaxSpecialisedElements = 64;

class Folding {
 public:
  Folding(const Builder& builder, int64_t max_elements)
      : builder_(builder), max_elements_(max_elements) {}

  // Whether the value depends on no input.
  bool IsConstant(Expr value);
  // Specialises the inputs that the value depends on. Unimplemented if it is only known at run
  // time.
  absl::StatusOr<Tensor> ValueOf(Expr value);
  // Counts elements against the limit. Call it before making a tensor of a size that the model
  // chose.
  absl::Status Spend(int64_t elements);

  // Call it whenever the builder has rolled back.
  void RollBack();
  // The input nodes whose values were used.
  const std::set<int>& specialised() const { return specialised_; }

 private:
  struct Fact {
    bool uses_input = false;
    int blocker = -1;  // A node that it depends on and that has no value yet.
    std::vector<Tensor> values;
  };

  void CatchUp();
  absl::Status Compute(int index);
  absl::Status SpendOn(const Graph& graph, const Node& node);

  const Builder& builder_;
  const int64_t max_elements_;
  int64_t spent_elements_ = 0;
  std::vector<Fact> facts_;
  std::set<int> specialised_;
};

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_FOLDING_H_
