// Builds the kernels of many jobs into one binary. A compiler then starts once, and builds a kernel
// that several jobs have only once.

#ifndef LOCKSTEP_COMPILER_WORKERS_JOINT_H_
#define LOCKSTEP_COMPILER_WORKERS_JOINT_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/workers/job.h"

namespace lockstep {

class JointBuild {
 public:
  void Add(const Job& job);
  // Builds what was added since the last call, and forgets all else. A job that fails, or shares a
  // binary that does, is left out, so that its own build can report the error.
  void Build();
  std::optional<Module> Find(const Job& job) const;

 private:
  struct Binary {
    Toolchain toolchain;
    std::vector<Kernel> kernels;
    std::map<std::string, std::string> names;  // By the encoded kernel.
    std::string bytes;
  };
  struct Entry {
    Module module;  // Without the binary.
    std::shared_ptr<const Binary> binary;
  };

  std::map<std::string, std::shared_ptr<Binary>> unbuilt_;  // By the encoded toolchain.
  std::map<std::string, Entry> added_, built_;              // By cache key.
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_WORKERS_JOINT_H_
