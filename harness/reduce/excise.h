// Takes nodes out of a graph and closes the wound: what still uses one of them gets its recorded
// value, and outputs that name one are dropped.

#ifndef LOCKSTEP_HARNESS_REDUCE_EXCISE_H_
#define LOCKSTEP_HARNESS_REDUCE_EXCISE_H_

#include <optional>
#include <vector>

#include "harness/reduce/subject.h"

namespace lockstep {

// What becomes of an op that had users and has lost them all. A write, a custom op or a gradient
// seed always stays, and so does code that was dead before.
enum class Orphans {
  kDrop,
  kLeave,
  kReturn,
  kReturnAndSeed,  // Also starts a gradient there, if one might have flowed through it.
};

struct Excision {
  std::vector<int> nodes;
  std::vector<int> nodes_if_unused;
  Orphans orphans = Orphans::kDrop;
  bool returns_operands = false;  // Returns all that `nodes` read, and not only the orphans.
  bool as_constants = false;      // Otherwise recorded values become inputs.
};

// `edited` has the subject's nodes in their places, perhaps changed. Leaves that have lost their
// users go too. Empty if the result is not valid.
std::optional<Case> Excise(const Subject& subject, Graph edited, const Excision& excision = {});

// For each node, how many operands and outputs name it.
std::vector<int> CountUses(const Graph& graph);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REDUCE_EXCISE_H_
