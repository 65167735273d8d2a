// Reads the text format of docs/case-format.md. Errors start with "FILE:LINE: ".

#ifndef LOCKSTEP_COMPILER_TEXT_PARSER_H_
#define LOCKSTEP_COMPILER_TEXT_PARSER_H_

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"

namespace lockstep {

inline constexpr int kCaseFormatVersion = 1;
inline constexpr int64_t kMaxCaseFileBytes = int64_t{1} << 30;
// What the values in one file may add up to, not counting `.npy` files.
inline constexpr int64_t kMaxLiteralBytes = int64_t{1} << 30;

// A line `key text` that means something to the harness and nothing to the compiler.
struct Directive {
  int line = 0;
  std::string key;
  std::string text;
};

// What a value must be when the program ends, or what an input's gradient must be.
struct Expectation {
  std::string name;
  bool gradient = false;
  Tensor value;
};

struct Program {
  Graph graph;
  std::vector<Directive> directives;
  std::vector<Expectation> expectations;
};

struct ParseOptions {
  std::string file_name = "text";
  // Where `file("x.npy")` looks. Without it such values are refused.
  std::optional<std::string> folder;
  OpRegistry ops;
  int64_t max_literal_bytes = kMaxLiteralBytes;
  // Further files and folders that `file(...)` may reach. It is kept within these and `folder`.
  std::vector<std::string> readable;
};

// A whole file, from its `lockstep 1` line on.
absl::StatusOr<Program> ParseProgram(absl::string_view text, const ParseOptions& options = {});

// Only the lines of a graph.
absl::StatusOr<Graph> ParseGraph(absl::string_view text, const OpRegistry& ops = {});

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_TEXT_PARSER_H_
