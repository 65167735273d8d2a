#include "compiler/unit_probe.h"

#include "compiler/testing.h"

namespace lockstep {
namespace {

using testing::Each;
using testing::Field;
using testing::HasSubstr;

std::vector<UnitProbe> Probe(const char* unit, MatrixUnit model) {
  Compiler compiler({{.matrix_unit = unit, .backend = "sim"}});
  return ProbeMatrixUnit(compiler, model).value();
}

TEST(UnitProbe, TheTwoModelsOfEachUnitAgree) {
  EXPECT_THAT(Probe("sm90", MatrixUnit::kSm90), Each(Field(&UnitProbe::first, "")));
  EXPECT_THAT(Probe("cdna3", MatrixUnit::kCdna3), Each(Field(&UnitProbe::first, "")));
}

TEST(UnitProbe, AnotherUnitPassesOnlyOnExactSums) {
  const std::vector<UnitProbe> probes = Probe("sm90", MatrixUnit::kCdna3);
  EXPECT_EQ(probes[0].differing, 0);
  EXPECT_GT(probes[2].differing, probes[2].sums / 10);
  EXPECT_THAT(probes[2].first, HasSubstr("the device gives"));
}

}  // namespace
}  // namespace lockstep
