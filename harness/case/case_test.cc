#include "harness/case/case.h"

#include <filesystem>

#include "compiler/base/files.h"
#include "compiler/ir/expr.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

constexpr char kFinding[] = R"(lockstep 1
target lockstep
backend sim
inject add_zero
gate -simplify
oracle reference
signature output differs: f32
set deterministic=true
set wave_size=64
vary reorder_for_locality=false
tolerance rtol=0.001 atol=1e-05
preload "/my passes/a.py" 0123
rate 5/512
batch before "lockstep 1 # \"a\"\nreturn\n"
batch after "lockstep 1\nreturn\n"
culprit joint_graph_passes simplify add_zero@y
culprit codegen generate

input x: f32[2] grad = [-0, 1]
const zero: f32[] = 0
y: f32[2] = add(x, zero)
seeded: f32[2] = backward(y)
return y

expect y = [0, 1]
expect grad(x) = 1
)";

absl::Status ErrorOf(const char* lines) {
  return ParseCase(absl::StrCat("lockstep 1\n", lines, "\nreturn"), {.file_name = "a.case"})
      .status();
}

TEST(Case, ReadsAndPrintsEveryField) {
  const Case c = ParseCase(kFinding).value();
  EXPECT_EQ(c.conditions.failure.signature(), "output differs: f32");
  EXPECT_EQ(c.conditions.settings, (Settings{{"deterministic", "true"}, {"wave_size", "64"}}));
  EXPECT_EQ(c.conditions.culprits[1], (Culprit{"codegen", "generate", ""}));
  EXPECT_EQ(c.conditions.tolerance, (Tolerance{1e-3, 1e-5}));
  EXPECT_EQ(c.conditions.preloads[0].path, "/my passes/a.py");
  EXPECT_EQ(c.conditions.rate, (Rate{5, 512}));
  EXPECT_EQ(c.conditions.batch.before[0], "lockstep 1 # \"a\"\nreturn\n");
  EXPECT_TRUE(c.expectations[1].gradient);
  EXPECT_EQ(PrintCase(c), kFinding);
}

TEST(Case, ConditionsMayHaveStraySpacesAndComments) {
  const Case c =
      ParseCase("lockstep 1\r\n  backend \t sim  # fast\r\nset a = b c # d\r\nreturn").value();
  EXPECT_EQ(c.conditions.backend, "sim");
  EXPECT_EQ(c.conditions.settings, (Settings{{"a", "b c"}}));
}

TEST(Case, AToleranceIsOneOrTwoNumbers) {
  const auto read = [](const char* text) {
    return ParseCase(absl::StrCat("lockstep 1\r\ntolerance ", text, "\r\nreturn"));
  };
  EXPECT_EQ(read("atol = 2, rtol = .5  # loose").value().conditions.tolerance, (Tolerance{0.5, 2}));
  EXPECT_EQ(read("rtol=1E-3").value().conditions.tolerance, (Tolerance{1e-3, 0}));
  for (const char* bad : {"", "1e-3", "rtol", "rtol=-1", "rtol=nan", "rtol=0,5", "rtol=1 rtol=2",
                          "tol=1", "rtol=1\ntolerance atol=1"})
    EXPECT_TRUE(absl::IsInvalidArgument(read(bad).status())) << bad;
}

TEST(Case, AnyTextSurvivesPrinting) {
  for (const char* text : {"(a) b", ": a", "=", ",a", " padded ", "a # b", "two\nlines",
                           "\"quoted\"", "back\\slash", "\xc2\xa0\xff"}) {
    Case c;
    c.conditions = {.settings = {{"name", text}},
                    .failure = Failure::Parse(text),
                    .culprits = {{"subsystem", "pass", text}, {text, text, ""}, {"only", "", ""}}};
    const absl::StatusOr<Case> back = ParseCase(PrintCase(c));
    ASSERT_TRUE(back.ok()) << back.status() << "\n" << PrintCase(c);
    EXPECT_EQ(back->conditions.failure.signature(), text);
    EXPECT_EQ(back->conditions.settings, c.conditions.settings);
    EXPECT_EQ(back->conditions.culprits, c.conditions.culprits) << PrintCase(c);
  }
}

TEST(Case, ErrorsGiveTheLineAndTheCause) {
  EXPECT_EQ(ErrorOf("\nbakend sim"),
            Invalid("a.case:3: unknown statement 'bakend'; did you mean 'backend'?"));
  EXPECT_EQ(ErrorOf("oracle a\noracle b"), Invalid("a.case:3: there is already a 'oracle' line"));
  EXPECT_EQ(ErrorOf("set fusion"), Invalid("a.case:2: expected NAME=VALUE, found 'fusion'"));
  EXPECT_EQ(ErrorOf("culprit codegen"),
            Invalid("a.case:2: expected 'culprit SUBSYSTEM PASS [SITE]'"));
  EXPECT_EQ(ErrorOf("expect y = 1"), Invalid("a.case:2: 'y' is not defined on an earlier line"));
  Settings settings;
  EXPECT_EQ(AddSetting(" =1", settings), Invalid("expected NAME=VALUE, found ' =1'"));
}

TEST(Case, LargeValuesGoToFilesThatMoveWithIt) {
  const TemporaryFolder folder = TemporaryFolder::Create(testing::TempDir()).value();
  const Tensor large = Tensor::OfInts({DType::kI32, {70000}}, AxisRange(0, 70000));
  Builder b;
  ASSERT_TRUE(
      WriteCase(folder.path() + "/old/a b.case", {.graph = b.Finish({b.Constant(large)}).value()})
          .ok());
  std::filesystem::rename(folder.path() + "/old", folder.path() + "/new");
  const std::string path = folder.path() + "/new/a b.case";
  EXPECT_LT(ReadFile(path).value().size(), 200);
  EXPECT_TRUE(Identical(ReadCase(path).value().graph.nodes[0].data, large));
}

TEST(Case, AFilePastTheLimitIsRefusedUnread) {
  const TemporaryFolder folder = TemporaryFolder::Create(testing::TempDir()).value();
  const std::string path = folder.path() + "/sparse.case";
  ASSERT_TRUE(WriteFile(path, kFinding).ok());
  std::filesystem::resize_file(path, kMaxCaseFileBytes + 1);
  EXPECT_EQ(ReadCase(path).status(),
            Invalid(path, ": the file is larger than the limit of 1073741824 bytes"));
}

}  // namespace
}  // namespace lockstep
