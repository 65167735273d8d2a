// Makes a test of each `.case` file that is named: it passes every oracle, and matches its golden
// files. LOCKSTEP_ variables apply, so LOCKSTEP_BACKEND=hip runs the same cases on a GPU.

#include "compiler/base/files.h"
#include "compiler/config/config.h"
#include "golden/golden.h"
#include "gtest/gtest.h"
#include "harness/campaign/run.h"
#include "harness/target/case_settings.h"
#include "harness/target/lockstep_target.h"
#include "harness/testing/expect.h"

namespace lockstep {
namespace {

class CaseTest : public testing::Test {
 public:
  explicit CaseTest(std::string path) : path_(std::move(path)) {}

  void TestBody() override {
    absl::StatusOr<Case> c = ReadCase(path_);
    ASSERT_TRUE(c.ok()) << c.status().message();
    const Settings given = SettingsInEnvironment();
    const absl::Status consent = CheckConsent(c->conditions, given, given, *MakeLockstepTarget());
    ASSERT_TRUE(consent.ok()) << consent.message() << "; in a test, set its LOCKSTEP_ variable";
    ApplySettings(given, c->conditions);
    EXPECT_TRUE(PassesOracles(*c, {}));
    const auto texts = ExpectedTexts(path_);
    ASSERT_TRUE(texts.ok()) << texts.status().message();
    for (const auto& [path, text] : *texts)
      EXPECT_EQ(ReadFile(path).value(), text)
          << path << " has changed. If that is meant, run //golden:update.";
  }

 private:
  const std::string path_;
};

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  for (const std::string& path : std::vector<std::string>(argv + 1, argv + argc)) {
    if (lockstep::ExtensionOf(path) != ".case") continue;
    testing::RegisterTest("Case", lockstep::FileNameOf(path).c_str(), nullptr, nullptr,
                          path.c_str(), 1, [=] { return new lockstep::CaseTest(path); });
  }
  return testing::UnitTest::GetInstance()->total_test_count() > 0 ? RUN_ALL_TESTS() : 1;
}
