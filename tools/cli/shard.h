// Which shard of a run this process is: from --shard, a Slurm array or a Kubernetes indexed Job.

#ifndef LOCKSTEP_TOOLS_CLI_SHARD_H_
#define LOCKSTEP_TOOLS_CLI_SHARD_H_

#include <string>

#include "compiler/process/child.h"
#include "harness/campaign/run.h"

namespace lockstep {

// Gives only the index and the count. The flag wins, and with none of the three it is 0 of 1.
absl::StatusOr<Shard> ChooseShard(const std::string& flag, const Environment& environment);

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_CLI_SHARD_H_
