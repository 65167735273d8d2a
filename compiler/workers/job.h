// A job is the unit of kernel compilation. Its result depends on nothing outside it but the build
// of Lockstep, so it can be done in any process, and kept.

#ifndef LOCKSTEP_COMPILER_WORKERS_JOB_H_
#define LOCKSTEP_COMPILER_WORKERS_JOB_H_

#include <string>
#include <vector>

#include "compiler/codegen/spec.h"
#include "compiler/toolchain/toolchain.h"

namespace lockstep {

struct Job {
  Config config;
  Toolchain toolchain;
  std::vector<KernelSpec> specs;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(config, toolchain, specs);
  }
};

struct Module {
  Config config;  // What it was compiled under: the settings of the cache key.
  // The autotuner's candidates for each spec in turn. With a binary, their code is left out.
  std::vector<Kernel> kernels;
  std::vector<int> candidates;  // How many each spec has.
  std::string binary;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(config, kernels, candidates, binary);
  }
};

absl::StatusOr<Module> RunJob(const Job& job);
// Its first half: the kernels, and no binary.
absl::StatusOr<Module> GenerateModule(const Job& job);

// Identifies the program that this library is linked into.
const std::string& BuildId();

std::string CacheKey(Job job);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_WORKERS_JOB_H_
