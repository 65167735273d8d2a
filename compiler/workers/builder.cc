#include "compiler/workers/builder.h"

#include <unistd.h>

#include <cstring>

#include "compiler/base/files.h"
#include "compiler/base/wire.h"
#include "compiler/process/cores.h"
#include "compiler/workers/cache.h"

namespace lockstep {
namespace {

constexpr char kWorkerArgument[] = "--lockstep-compile-worker";
constexpr int64_t kOwnJobElements = 1 << 20;

std::string AnswerJob(const std::string& request) {
  const absl::StatusOr<Job> job = Decode<Job>(request);
  return EncodeResult(job.ok() ? RunJob(*job) : job.status());
}

// glibc gives constructors the arguments of main. The priority runs it before the program's own.
[[gnu::constructor(200)]] void BecomeWorkerIfAsked(int argc, char** argv) {
  if (argc != 2 || std::strcmp(argv[1], kWorkerArgument) != 0) return;
  Serve(Child::kSocket, AnswerJob);
  _exit(0);
}

int WorkerCount(const Config& config, const Toolchain& toolchain) {
  if (config.compile_workers >= 0) return static_cast<int>(config.compile_workers);
  return toolchain.kind == Toolchain::Kind::kSim ? 0 : UsableCores();
}

std::optional<Cache> CacheFor(const Config& config, const Toolchain& toolchain) {
  const std::string folder = config.cache_dir.empty() && toolchain.kind != Toolchain::Kind::kSim
                                 ? DefaultCacheFolder()
                                 : config.cache_dir;
  return config.cache && !folder.empty() ? std::optional(Cache(folder, config.cache_bytes))
                                         : std::nullopt;
}

// A kernel over many elements is unrolled, and takes longer to compile than a compiler to start.
bool Joins(const KernelSpec& spec, const Job& job, size_t specs_per_job) {
  const auto is_small = [](const KernelSpec& s) {
    return s.nest.rows * s.nest.steps < kOwnJobElements;
  };
  return job.specs.size() < specs_per_job && is_small(spec) && is_small(job.specs[0]);
}

std::vector<Job> Divide(std::vector<KernelSpec> specs, size_t specs_per_job, const Config& config,
                        const Toolchain& toolchain) {
  std::vector<Job> jobs;
  for (KernelSpec& spec : specs) {
    if (jobs.empty() || (specs_per_job != SIZE_MAX && !Joins(spec, jobs.back(), specs_per_job)))
      jobs.push_back({config, toolchain});
    jobs.back().specs.push_back(std::move(spec));
  }
  return jobs;
}

// Workers and the cache must see each job.
bool MayBuildJointly(const Config& config, const Toolchain& toolchain) {
  return toolchain.kind != Toolchain::Kind::kSim && WorkerCount(config, toolchain) == 0 &&
         !CacheFor(config, toolchain);
}

absl::Status CheckModule(const Module& module, const Job& job, absl::string_view origin) {
  for (const Setting* setting : Differences(module.config, CodeSettings(job.config))) {
    return Internal(setting->name, ": ", origin, " used ", setting->get(module.config), ", not ",
                    setting->get(job.config));
  }
  return module.candidates.size() == job.specs.size()
             ? absl::OkStatus()
             : Internal(origin, " gave the wrong number of kernels");
}

absl::Status DescribeLoss(const absl::Status& status) {
  if (!absl::IsAborted(status)) return Unavailable("a compile worker failed: ", status.message());
  // Only something outside sends SIGKILL.
  const bool killed = status.message() == "SIGKILL";
  return {killed ? absl::StatusCode::kUnavailable : absl::StatusCode::kInternal,
          absl::StrCat("a compile worker died: ", status.message())};
}

}  // namespace

std::vector<absl::StatusOr<Module>> ModuleBuilder::RunInWorkers(const std::vector<const Job*>& jobs,
                                                                int workers) {
  if (!pool_ || pool_->size() != workers) {
    pool_ = std::make_unique<ProcessPool>(workers, [this] {
      Environment environment = worker_environment_;
      environment.merge(CurrentEnvironment());
      return Child::Spawn({"/proc/self/exe", kWorkerArgument}, environment);
    });
  }
  std::vector<std::string> requests;
  for (const Job* job : jobs) {
    Job sent = *job;
    if (Faults::Parse(sent.config.inject).value_or(Faults())(Fault::kWorkerDropsDeterministic))
      sent.config.deterministic = Config().deterministic;
    requests.push_back(Encode(sent));
  }
  std::vector<absl::StatusOr<Module>> modules;
  for (const auto& answer :
       pool_->Map(requests, static_cast<double>(jobs[0]->config.worker_timeout_seconds))) {
    modules.push_back(answer.ok() ? DecodeResult<Module>(*answer) : DescribeLoss(answer.status()));
  }
  return modules;
}

void ModuleBuilder::Anticipate(std::vector<KernelSpec> specs, size_t specs_per_job,
                               const Config& config, const Toolchain& toolchain,
                               JointBuild& joint) {
  if (!MayBuildJointly(config, toolchain)) return;
  for (const Job& job : Divide(std::move(specs), specs_per_job, config, toolchain)) joint.Add(job);
}

absl::StatusOr<std::vector<Module>> ModuleBuilder::Build(std::vector<KernelSpec> specs,
                                                         size_t specs_per_job, const Config& config,
                                                         const Toolchain& toolchain,
                                                         const JointBuild* joint) {
  const std::vector<Job> jobs = Divide(std::move(specs), specs_per_job, config, toolchain);
  if (joint != nullptr && !MayBuildJointly(config, toolchain)) joint = nullptr;
  const std::optional<Cache> cache = CacheFor(config, toolchain);
  // The default folder may be out of reach, and then nothing is kept.
  if (cache && !config.cache_dir.empty())
    LS_RETURN_IF_ERROR(Annotate(MakeFolders(config.cache_dir), "cache_dir"));
  std::vector<Module> modules(jobs.size());
  std::vector<const Job*> missing;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (std::optional<Module> ready = joint != nullptr ? joint->Find(jobs[i]) : std::nullopt) {
      modules[i] = *std::move(ready);
      ++counts_.jobs_from_joint;
      continue;
    }
    const std::optional<std::string> entry = cache ? cache->Get(CacheKey(jobs[i])) : std::nullopt;
    absl::StatusOr<Module> module = entry ? Decode<Module>(*entry) : absl::NotFoundError("");
    if (!module.ok()) {
      missing.push_back(&jobs[i]);
      continue;
    }
    LS_RETURN_IF_ERROR(CheckModule(*module, jobs[i], "the cache"));
    modules[i] = *std::move(module);
    ++counts_.cache_hits;
  }
  const int workers = missing.empty() ? 0 : WorkerCount(config, toolchain);
  (workers > 0 ? counts_.jobs_in_workers : counts_.jobs_in_process) +=
      static_cast<int>(missing.size());
  std::vector<absl::StatusOr<Module>> built;
  if (workers > 0) built = RunInWorkers(missing, workers);
  absl::Status first_error;
  for (size_t i = 0; i < missing.size(); ++i) {
    absl::StatusOr<Module> module = workers > 0 ? std::move(built[i]) : RunJob(*missing[i]);
    const absl::Status status =
        module.ok() ? CheckModule(*module, *missing[i], "the worker") : module.status();
    first_error.Update(status);
    if (!status.ok()) continue;
    if (cache) cache->Put(CacheKey(*missing[i]), Encode(*module));
    modules[missing[i] - jobs.data()] = *std::move(module);
  }
  LS_RETURN_IF_ERROR(first_error);
  return modules;
}

}  // namespace lockstep
