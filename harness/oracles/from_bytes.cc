#include "harness/oracles/from_bytes.h"

#include "harness/generator/generator.h"
#include "harness/oracles/oracle.h"

namespace lockstep {

Case CaseFromBytes(absl::string_view bytes, const Target& target) {
  Choices choices = Choices::FromBytes(bytes);
  const std::string oracle = choices.Pick({"reference", "reorder", "partition", "config",
                                           "metamorphic", "determinism", "config", "stages"});
  const int64_t index = choices.Below(1 << 16);
  Case c = {GenerateGraph(choices)};
  c.conditions = Prepare(OracleNamed(target, oracle).value(), c, 0, index);
  return c;
}

}  // namespace lockstep
