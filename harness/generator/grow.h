// Chooses the steps by which a draft grows, from a random subset of all ops and idioms.

#ifndef LOCKSTEP_HARNESS_GENERATOR_GROW_H_
#define LOCKSTEP_HARNESS_GENERATOR_GROW_H_

#include <functional>
#include <vector>

#include "harness/generator/idioms.h"

namespace lockstep {

class Grower {
 public:
  explicit Grower(Draft& draft);

  // Adds from 1 to `max_ops` ops. The profile must allow an op that CanGenerate.
  void Step(int max_ops);
  // Tries a few times to add this step, and may add nothing.
  void TryStep(void (*build)(Draft&), int max_ops);

 private:
  using Move = std::function<void(Draft&)>;

  void Offer(Move move, int weight);
  bool Try(const Move& move, int max_ops, int dull_period);
  void StepWithoutChoices(int max_ops);

  Draft& draft_;
  std::vector<const OpDef*> allowed_;
  std::vector<Move> moves_;
  std::vector<int> weights_;
};

// Whether the recipe of `op` can work under `options`.
bool CanGenerate(const OpDef& op, const GeneratorOptions& options);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_GENERATOR_GROW_H_
