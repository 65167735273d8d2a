#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <random>
#include <set>
#include <thread>

#include "absl/strings/ascii.h"
#include "compiler/base/files.h"
#include "compiler/base/wire.h"
#include "compiler/testing.h"
#include "compiler/workers/cache.h"

namespace lockstep {
namespace {

constexpr char kGraph[] = "input x: f32[2,300]\ny = softmax(x)\nreturn y";

std::vector<KernelSpec> Specs() {
  return Compiler().MakePlans(TestGraph(kGraph))->kernels[0].specs;
}

// Every setting that is declared, at each of its samples.
void ForEachChange(const std::function<void(const Setting&, const Config&)>& visit) {
  for (const Setting& setting : AllSettings()) {
    for (const std::string& sample : setting.samples) {
      SCOPED_TRACE(setting.name + "=" + sample);
      Config config;
      ASSERT_TRUE(config.Set(setting.name, sample).ok());
      ASSERT_NE(config, Config());
      visit(setting, config);
    }
  }
}

TEST(JointBuild, GraphsShareOneBinaryAndTheirEqualKernels) {
  Compiler compiler({{.backend = "host", .compile_workers = 0, .cache = false}});
  const Graph graphs[] = {TestGraph(kGraph), TestGraph("input x: f32[5]\ny = exp(x)\nreturn y"),
                          TestGraph("input a: f32[5]\ninput x: f32[2,300]\nb = exp(a)\n"
                                    "y = softmax(x)\nreturn b, y")};
  JointBuild joint;
  for (const Graph& graph : graphs) ASSERT_TRUE(compiler.Anticipate(graph, {"g"}, joint).ok());
  joint.Build();
  std::set<std::string> binaries, kernels;
  const auto on_module = [&](const Module& module) {
    binaries.insert(module.binary);
    for (const Kernel& kernel : module.kernels) kernels.insert(kernel.name);
  };
  const CompileHooks hooks = {.name = "g", .on_module = on_module, .joint = &joint};
  for (const Graph& graph : graphs) EXPECT_TRUE(RunsExactly(compiler, graph, hooks).value());
  EXPECT_EQ(binaries.size(), 1);
  EXPECT_EQ(kernels.size(), 2);
  EXPECT_EQ(compiler.module_builder().counts().jobs_in_process, 0);

  compiler.options().config.wave_size = 64;
  EXPECT_TRUE(RunsExactly(compiler, graphs[0], hooks).value());
  EXPECT_EQ(compiler.module_builder().counts().jobs_in_process, 1);
}

TEST(Workers, EverySettingReachesAWarmWorkerWhateverItsEnvironment) {
  ModuleBuilder builder;
  builder.set_worker_environment(
      {{"LOCKSTEP_DETERMINISTIC", "0"}, {"LOCKSTEP_WAVE_SIZE", "nonsense"}});
  std::set<pid_t> pids;
  ForEachChange([&](const Setting&, Config config) {
    config.compile_workers = 1;
    const Module there = builder.Build(Specs(), 8, config, {}).value()[0];
    EXPECT_EQ(there.config, CodeSettings(config));
    EXPECT_EQ(Encode(there), Encode(RunJob({config, {}, Specs()}).value()));
    pids.insert(builder.worker_pids().at(0));
  });
  EXPECT_EQ(pids.size(), 1);
  EXPECT_EQ(builder.counts().jobs_in_process, 0);
}

TEST(Cache, TheKeyHasEverySettingOfTheCodeAndNoOther) {
  const std::string usual = CacheKey({{}, {}, Specs()});
  ForEachChange([&](const Setting& setting, const Config& config) {
    EXPECT_EQ(CacheKey({config, {}, Specs()}) != usual, setting.scope == Setting::Scope::kCode);
  });
  EXPECT_NE(CacheKey({{.inject = "add_zero"}, {}, Specs()}), usual);
  EXPECT_NE(CacheKey({{}, {.arch = "gfx942"}, Specs()}), usual);
  EXPECT_NE(CacheKey({{}, {}, {}}), usual);
  EXPECT_GE(BuildId().size(), 16);
}

TEST(Cache, AHitHidesNoSite) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  Compiler compiler({{.backend = "sim", .cache_dir = folder.path()}});
  Trace cold, warm;
  EXPECT_TRUE(RunsExactly(compiler, TestGraph(kGraph), {"g", &cold}).value());
  EXPECT_TRUE(RunsExactly(compiler, TestGraph(kGraph), {"g", &warm}).value());
  EXPECT_EQ(compiler.module_builder().counts().cache_hits, 1);
  EXPECT_EQ(Fired(cold, ""), Fired(warm, ""));
}

TEST(Cache, DamageIsAMissAndSizeIsBounded) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  const Cache cache(folder.path(), 16 * 1000);
  cache.Put("a1", "value");
  const std::string path = ListFolder(folder.path() + "/a").at(0), whole = ReadFile(path).value();
  EXPECT_EQ(cache.Get("a1"), "value");
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^= 4;
    for (const std::string& damaged : {flipped, whole.substr(0, i)}) {
      ASSERT_TRUE(WriteFile(path, damaged).ok());
      EXPECT_EQ(cache.Get("a1"), std::nullopt);
    }
  }
  ASSERT_TRUE(WriteFile(folder.path() + "/a/a2.kernels", whole).ok());
  EXPECT_EQ(cache.Get("a2"), std::nullopt);
  for (int i = 0; i < 50; ++i) cache.Put(absl::StrCat("a", i), std::string(300, 'x'));
  EXPECT_EQ(ListFolder(folder.path() + "/a").size(), 3);
  Cache("/proc/no/such/folder", 1000).Put("a1", "is not an error");
}

std::vector<pid_t> ChildrenOfThisProcess() {
  std::vector<pid_t> pids;
  for (const std::string& entry : ListFolder("/proc")) {
    const std::string status =
        absl::ascii_isdigit(FileNameOf(entry)[0]) ? ReadFile(entry + "/status").value_or("") : "";
    if (status.find(absl::StrCat("\nPPid:\t", getpid(), "\n")) != status.npos)
      pids.push_back(std::stoi(FileNameOf(entry)));
  }
  return pids;
}

TEST(Workers, KillsAndTruncatedEntriesGiveTheRightBitsOrAClearError) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  int right = 0, errors = 0;
  {
    Compiler compiler({{.backend = "sim", .compile_workers = 2, .cache_dir = folder.path()}});
    std::atomic<bool> done = false;
    std::thread vandal([&] {
      for (std::minstd_rand random; !done; usleep(random() % 4000)) {
        for (pid_t pid : ChildrenOfThisProcess()) kill(pid, SIGKILL);
        for (const std::string& file :
             ListFolder(absl::StrCat(folder.path(), "/", absl::Hex(random() % 16))))
          std::ignore = truncate(file.c_str(), static_cast<off_t>(random() % 500));
      }
    });
    for (int i = 0; i < 1000; ++i) {
      const absl::StatusOr<bool> exact = RunsExactly(
          compiler,
          TestGraph(absl::StrCat("input x: f32[2,", 2 + i % 60, "]\ny = softmax(x)\nreturn y")));
      ++(exact.ok() ? right : errors);
      if (exact.ok()) {
        EXPECT_TRUE(*exact);
      } else {
        EXPECT_THAT(exact, FailsWith("UNAVAILABLE: a compile worker died: SIGKILL"));
      }
    }
    done = true;
    vandal.join();
    const BuildCounts& counts = compiler.module_builder().counts();
    std::printf("%d right, %d errors, %d cache hits, %d jobs\n", right, errors, counts.cache_hits,
                counts.jobs_in_workers);
    EXPECT_GT(counts.jobs_in_workers, 60);
  }
  EXPECT_GT(right, 0);
  EXPECT_THAT(ChildrenOfThisProcess(), testing::IsEmpty());
}

TEST(Workers, AStoppedWorkerCostsOneJob) {
  Compiler compiler({{.backend = "sim", .compile_workers = 1}});
  EXPECT_TRUE(RunsExactly(compiler, TestGraph(kGraph)).value());
  kill(compiler.module_builder().worker_pids().at(0), SIGSTOP);
  compiler.options().config.worker_timeout_seconds = 1;
  EXPECT_THAT(RunsExactly(compiler, TestGraph(kGraph)), FailsWith("no answer in 1 s"));
  compiler.options().config.worker_timeout_seconds = 600;
  EXPECT_TRUE(RunsExactly(compiler, TestGraph(kGraph)).value());
}

}  // namespace
}  // namespace lockstep
