// Makes graphs to test compilers with. docs/generator.md says what they hold and how often.
//
// Every graph passes the verifier and runs on the reference. It depends only on the choices and the
// options, and is the same on every machine.

#ifndef LOCKSTEP_HARNESS_GENERATOR_GENERATOR_H_
#define LOCKSTEP_HARNESS_GENERATOR_GENERATOR_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "harness/generator/choices.h"

namespace lockstep {

inline constexpr int kMaxGeneratedNodes = 10'000;

struct GeneratorOptions {
  // The exact number of ops, not counting inputs and constants. 0: varied, about 4 to 24.
  int nodes = 0;
  // Only these built-in ops; `ns::op` stands for all of its overloads. Empty: all.
  std::vector<std::string> ops;
  // Every value has one of these dtypes, indices and conditions too. Empty: all.
  std::vector<DType> dtypes;
  // Keeps indices in range, and mostly keeps integer divisors from 0 and scattered writes apart:
  // Lockstep defines those results, and other compilers do not.
  bool portable = false;
  // A few ops on sizes past a tile, a block and a split reduction. It takes far longer to check.
  bool large = false;
};

// Refuses a count out of range, an unknown op, and an op that the dtypes rule out.
absl::Status CheckGeneratorOptions(const GeneratorOptions& options);

// The values of the inputs are in Node::data. `options` must pass CheckGeneratorOptions.
Graph GenerateGraph(Choices& choices, const GeneratorOptions& options = {});

// A valid graph after a few small edits: another attribute, op, operand or value, an extra output,
// or new ops spliced in. The ops and dtypes of `options` bind what is added; `nodes` is ignored.
// The old outputs keep their places and types. Inputs without a value may stay so.
Graph MutateGraph(const Graph& graph, Choices& choices, const GeneratorOptions& options = {});

// The graph with most axes grown to thousands or millions, and with no values for its inputs. The
// new size of an axis depends only on the old one, on the seed and on the highest rank.
absl::StatusOr<Graph> Enlarged(const Graph& graph, uint64_t seed, const OpRegistry& ops = {});

// Gives a value to each input that has none: small finite numbers that suit its use, such as
// indices in range, positive variances, and weights scaled to their fan-in. A value depends on the
// seed and on its input's name, type and use. Fails if the values would not fit in memory.
absl::Status FillMissingInputs(Graph& graph, uint64_t seed);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_GENERATOR_GENERATOR_H_
