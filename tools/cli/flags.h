// The command line, after parsing. Each command reads the flags that it declares in main.cc.

#ifndef LOCKSTEP_TOOLS_CLI_FLAGS_H_
#define LOCKSTEP_TOOLS_CLI_FLAGS_H_

#include <optional>
#include <string>
#include <vector>

namespace lockstep {

struct Flags {
  std::vector<std::string> arguments;  // Models or folders.
  std::vector<std::string> program;    // What follows `--`.
  std::string command_line;

  std::string backend, target, inject;
  std::vector<std::string> sets;
  std::string python;
  std::vector<std::string> preloads;
  bool json = false;

  std::vector<std::string> inputs, dims, data, oracles;
  std::optional<uint64_t> seed;
  std::string out;
  std::string time, timeout, memory;
  std::optional<double> rtol, atol;
  std::vector<std::string> suppressions;
  int64_t every = 1;
  int jobs = 0;  // 0: one for each core.

  std::optional<int64_t> cases, findings;
  int nodes = 0;
  int64_t index = 0;
  std::vector<std::string> ops, dtypes, mutate;
  std::string shard, bytes, corpus, guidance;
  bool no_triage = false, verbose = false;

  std::string test, from;
  std::string emit, arch;
  bool trace = false;
  std::vector<std::string> dumps;
  bool score = false;
  int seeds = 3;
};

inline bool IsGuided(const Flags& flags) {
  return flags.guidance.empty() ? !flags.corpus.empty() : flags.guidance == "on";
}

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_CLI_FLAGS_H_
