// The gate, which every optional decision of the compiler asks first. With every site refused the
// compiler is slow and still right. Sites are named after a rule and a node, so refusing one does
// not rename the others.

#ifndef LOCKSTEP_COMPILER_GATE_GATE_H_
#define LOCKSTEP_COMPILER_GATE_GATE_H_

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "compiler/gate/passes.h"
#include "compiler/gate/pattern.h"

namespace lockstep {

struct Decision {
  std::string site;
  bool allowed = false;
  const PassInfo* pass = nullptr;  // Good only while that pass runs.
};

// The decisions of one or more compiles, in the order in which they were asked.
class DecisionLog {
 public:
  // From now on each site is also written to this file at once, so that a crash loses none. An
  // empty path ends that.
  absl::Status AppendTo(const std::string& path);
  void Add(Decision decision);
  const std::vector<Decision>& all() const { return decisions_; }

 private:
  std::vector<Decision> decisions_;
  std::shared_ptr<std::FILE> file_;
};

// One pass's way to the gate.
class Gate {
 public:
  // `pattern`, `log` and `pass` must outlive the gate.
  Gate(const GatePattern& pattern, DecisionLog& log, absl::string_view graph, const PassInfo& pass);

  // Ask only about a change that will be made if it is allowed.
  bool Allow(absl::string_view rule, absl::string_view node);

  // How many times the answer was yes.
  int allowed() const { return allowed_; }

 private:
  const GatePattern& pattern_;
  DecisionLog& log_;
  const PassInfo& pass_;
  std::string prefix_;
  int allowed_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_GATE_GATE_H_
