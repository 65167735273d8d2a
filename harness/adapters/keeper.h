// A program under a keeper: a small process that outlives it, and so can end all that it started.
//
// The keeper adopts every orphan below it, so `setsid` and double forks lead nowhere. It kills them
// all when the program ends, when together they pass the memory limit, and when the process that
// started it stops it or dies, even by SIGKILL.

#ifndef LOCKSTEP_HARNESS_ADAPTERS_KEEPER_H_
#define LOCKSTEP_HARNESS_ADAPTERS_KEEPER_H_

#include <cstdint>
#include <functional>
#include <memory>

#include "compiler/process/child.h"

namespace lockstep {

class Keeper {
 public:
  struct End {
    int wait_status = 0;  // The program's.
    bool over_memory = false;
  };

  // Runs `main` as Child::Fork does. `memory_bytes` is resident, and 0 sets no limit.
  static absl::StatusOr<std::unique_ptr<Keeper>> Start(const std::function<void(int socket)>& main,
                                                       int64_t memory_bytes);
  Keeper(const Keeper&) = delete;
  ~Keeper();

  int socket() const { return child_.socket(); }
  // Whether the program has ended, and all that it started.
  bool Ended() const { return child_.Ended(); }
  End Stop();

 private:
  Keeper(Child child, End* end) : child_(std::move(child)), end_(end) {}

  Child child_;
  End* const end_;  // In memory that is shared with the keeper.
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ADAPTERS_KEEPER_H_
