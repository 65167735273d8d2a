// Gets modules for kernel specs: from the cache, from worker processes, or from this process.
//
// A worker is this same program, started again with an argument that this library acts on before
// `main`. It takes all its settings from each job and sends back those that it used. A module that
// was compiled under other settings than were asked for is an error that names them.

#ifndef LOCKSTEP_COMPILER_WORKERS_BUILDER_H_
#define LOCKSTEP_COMPILER_WORKERS_BUILDER_H_

#include <memory>
#include <vector>

#include "compiler/process/pool.h"
#include "compiler/workers/job.h"
#include "compiler/workers/joint.h"

namespace lockstep {

struct BuildCounts {
  int cache_hits = 0;
  int jobs_in_workers = 0;
  int jobs_in_process = 0;
  int jobs_from_joint = 0;
};

class ModuleBuilder {
 public:
  // The specs are divided into jobs of at most `specs_per_job`, whose modules come back in order.
  absl::StatusOr<std::vector<Module>> Build(std::vector<KernelSpec> specs, size_t specs_per_job,
                                            const Config& config, const Toolchain& toolchain,
                                            const JointBuild* joint = nullptr);
  // Adds to `joint` those of Build's jobs that would take a compiler of this process.
  static void Anticipate(std::vector<KernelSpec> specs, size_t specs_per_job, const Config& config,
                         const Toolchain& toolchain, JointBuild& joint);

  // Variables to add to the environment of workers that start from now on.
  void set_worker_environment(Environment environment) {
    worker_environment_ = std::move(environment);
  }
  std::vector<pid_t> worker_pids() const { return pool_ ? pool_->pids() : std::vector<pid_t>{}; }
  const BuildCounts& counts() const { return counts_; }

 private:
  std::vector<absl::StatusOr<Module>> RunInWorkers(const std::vector<const Job*>& jobs,
                                                   int workers);

  std::unique_ptr<ProcessPool> pool_;
  Environment worker_environment_;
  BuildCounts counts_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_WORKERS_BUILDER_H_
