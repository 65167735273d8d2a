// An open graph: a function of a target's own ops, with the calls to make of it.
//
// Lockstep knows which step uses which value, and nothing of what an op means. The target infers
// types, runs the graph and judges it. So any op can be checked and reduced with no rule for it.

#ifndef LOCKSTEP_HARNESS_CASE_OPEN_GRAPH_H_
#define LOCKSTEP_HARNESS_CASE_OPEN_GRAPH_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/ir/tensor.h"

namespace lockstep {

// An argument of an op.
struct OpenTerm {
  enum class Kind : uint8_t {
    kValue,  // The name of a value or of a region.
    kNumber,
    kString,
    kWord,   // A constant of the target's, such as `torch.channels_last`.
    kGroup,  // Its text is "[" for a list, "(" for a tuple, or a word, as in `slice(1, 4)`.
  };

  Kind kind = Kind::kWord;
  std::string text;
  std::vector<OpenTerm> items;
  std::string key;  // Empty unless it is given by name.

  static OpenTerm Value(std::string name) { return {Kind::kValue, std::move(name)}; }
  static OpenTerm Integer(int64_t number);
  std::optional<int64_t> integer() const;
};

struct OpenStep {
  std::vector<std::string> results;
  bool unpacks = false;  // The op gives a sequence, and `results` names its items.
  std::string op;
  std::vector<OpenTerm> arguments;
  std::map<std::string, TensorType> declared;  // Types to check in the first call.
};

struct OpenFunction {
  std::vector<std::string> inputs;
  std::vector<OpenStep> steps;
  std::vector<OpenTerm> outputs;
  bool returns_one = false;  // It returns its output by itself, and not in a sequence.
};

// What one call gives one input: a number, or else a tensor.
struct OpenArgument {
  std::optional<OpenTerm> number;
  TensorType type;
  std::vector<OpenTerm> attributes;  // Each has a key, as in `strides=[1, 2]` or `grad=True`.
  // The value is `data`, or the leading part of the tensor in the .npy file `held`, which the
  // target has written. So a model's weights need not pass through each request. A case may give
  // neither.
  Tensor data;
  std::string held;
};

using OpenCall = std::map<std::string, OpenArgument>;

struct OpenGraph : OpenFunction {
  std::vector<std::pair<std::string, OpenFunction>> regions;  // Each may use those before it.
  std::vector<OpenCall> calls;  // At least one, each with every input.
  // If it is not 0, all else is empty, and this stands for a call that a running program has made.
  int64_t held_call = 0;

  int CountOps() const;
  // Sorted, each once.
  std::vector<std::string> Ops() const;
};

// Visits the terms and all that they hold, outer ones first.
void ForEachTerm(std::vector<OpenTerm>& terms, const std::function<void(OpenTerm&)>& visit);
// The values and regions that they name.
std::set<std::string> NamesIn(const std::vector<OpenTerm>& terms);

absl::Status LoadHeldValues(OpenGraph& graph);

// `print_data` gives the text of a value, or "" to leave it out.
std::string PrintOpenGraph(const OpenGraph& graph,
                           const std::function<std::string(const OpenArgument&)>& print_data);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CASE_OPEN_GRAPH_H_
