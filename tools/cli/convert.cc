// `gen` and `convert`, which write a case without checking it.

#include <nlohmann/json.hpp>

#include "harness/oracles/from_bytes.h"
#include "harness/target/lockstep_target.h"
#include "tools/cli/commands.h"
#include "tools/cli/models.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

absl::StatusOr<int> Deliver(const Case& c, const Flags& flags, const InputFiles& inputs,
                            Target* writer = nullptr) {
  if (!flags.out.empty()) LS_RETURN_IF_ERROR(SaveModel(flags.out, c, inputs, writer));
  const std::string text = flags.out.empty() ? PrintCase(c) : "";
  flags.json ? PrintJson({{"case", flags.out}, {"nodes", c.CountOps()}, {"text", text}})
             : Say(text);
  return kExitClean;
}

}  // namespace

absl::StatusOr<int> GenCommand(const Flags& flags) {
  if (!flags.bytes.empty()) {
    LS_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(flags.bytes));
    return Deliver(CaseFromBytes(bytes, *MakeLockstepTarget()), flags, {flags.bytes});
  }
  LS_ASSIGN_OR_RETURN(
      const GeneratorOptions options,
      GeneratorOptionsOf({.nodes = flags.nodes, .ops = flags.ops, .dtypes = flags.dtypes}));
  Choices choices = Choices::FromSeed(flags.seed.value_or(0), flags.index);
  return Deliver({GenerateGraph(choices, options)}, flags, {});
}

absl::StatusOr<int> ConvertCommand(const Flags& given) {
  Flags flags = given;
  LS_RETURN_IF_ERROR(CheckOutputName(flags.out));
  LS_RETURN_IF_ERROR(CheckIsNoInput(flags.out, flags.arguments));
  std::unique_ptr<Target> target;
  if (IsModule(flags.arguments[0]) || IsModule(flags.out)) {
    flags.target = "xla";
    LS_ASSIGN_OR_RETURN(target, OpenTarget(flags));
  }
  ReadLog reads;
  LS_ASSIGN_OR_RETURN(
      const Case c,
      LoadModel(flags.arguments[0], flags,
                {.fill_inputs = flags.seed.has_value() || ExtensionOf(flags.out) == ".cc" ||
                                IsModule(flags.out),
                 .keep_unsupported = true,
                 .target = target.get(),
                 .keep_index_checks = ExtensionOf(flags.out) == ".case",
                 .may_be_open = true}));
  return Deliver(c, flags, InputsOf(flags, reads), target.get());
}

}  // namespace lockstep
