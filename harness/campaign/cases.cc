#include "harness/campaign/cases.h"

#include "compiler/base/hash.h"
#include "harness/campaign/outside_cases.h"

namespace lockstep {
namespace {

// Beyond this a compiler's start no longer counts.
constexpr int kOpsPerModule = 160;
constexpr int kMostCasesPerModule = 16;

}  // namespace

void BatchResult::Count(const Graph& graph, bool checked, Counters by_checks,
                        const std::vector<Judged>& judged) {
  for (const Node& node : graph.nodes) {
    if (node.op->is_leaf()) continue;
    const bool by_result =
        node.operands.empty() || node.is("where") || node.attrs.Find("dtype") != nullptr;
    by_checks[absl::StrCat(
        "op/", node.op->name, "/",
        NameOf(by_result ? node.type().dtype : graph.type(node.operands[0]).dtype))] = 1;
  }
  if (!graph.GradientInputs().empty()) by_checks["training"] = 1;
  // Each counts cases, however often one case reached it.
  for (const auto& [name, times] : by_checks) ++reached[name];
  ++cases;
  skipped += !checked;
  elements.Add(judged);
}

absl::StatusOr<CaseSource> CaseSource::Create(const RunSpec& spec, std::vector<Graph> seeds) {
  CaseSource source;
  source.spec_ = spec;
  source.seeds_ = std::move(seeds);
  LS_ASSIGN_OR_RETURN(source.generator_, GeneratorOptionsOf(spec));
  // An outside target has oracles of its own.
  if (!spec.target.empty()) return source;
  LS_ASSIGN_OR_RETURN(source.oracles_, OraclesNamed(spec.oracles));
  return source;
}

Case CaseSource::Make(int64_t index, const GeneratorOptions& options) const {
  Choices choices = Choices::FromSeed(spec_.seed, index);
  Case c = {seeds_.empty() ? GenerateGraph(choices, options)
                           : MutateGraph(seeds_[index % std::ssize(seeds_)], choices, options)};
  c.conditions.target = spec_.target;
  c.conditions.tolerance = spec_.tolerance;
  ApplySettings(spec_.settings, c.conditions);
  return c;
}

std::vector<const Oracle*> CaseSource::OraclesFor(int64_t index) const {
  std::vector<const Oracle*> chosen = oracles_;
  // By hash, so that every shard gets its share of each.
  if (spec_.oracles.empty())
    std::erase_if(chosen, [&](const Oracle* oracle) {
      return StableHash(oracle->name, index) % oracle->period != 0;
    });
  return chosen;
}

int CaseSource::cases_per_module() const {
  const auto backend = spec_.settings.find("backend");
  if (!spec_.target.empty() || backend == spec_.settings.end() || backend->second == "sim" ||
      backend->second == "reference")
    return 0;
  int ops = std::max(generator_.nodes, 1);
  for (const Graph& seed : seeds_) ops = std::max(ops, seed.CountOps());
  return std::clamp(kOpsPerModule / ops, 1, kMostCasesPerModule);
}

absl::StatusOr<BatchResult> CaseSource::Check(Target& target, int64_t first, int64_t stride,
                                              int64_t count) const {
  if (cases_per_module() == 0) return CheckEach(target, first, stride, count);
  std::vector<int64_t> together;
  for (int64_t i = 0; i < count; ++i) together.push_back(first + i * stride);
  target.Rehearse([&] {
    for (int64_t index : together) CheckEach(target, index, 1, 1).IgnoreError();
  });
  LS_ASSIGN_OR_RETURN(BatchResult result, CheckEach(target, first, stride, count));
  result.together = std::move(together);
  return result;
}

absl::StatusOr<BatchResult> CaseSource::CheckEach(Target& target, int64_t first, int64_t stride,
                                                  int64_t count) const {
  BatchResult result;
  for (int64_t index = first; result.cases < count && !result.failure.failed(); index += stride) {
    const Case c = Make(index);
    Trial trial(c, target);
    bool checked = false;
    std::vector<Judged> judged;
    for (const Oracle* oracle : OraclesFor(index)) {
      LS_ASSIGN_OR_RETURN(const Verdict verdict,
                          lockstep::Check(trial, Prepare(*oracle, c, target, spec_.seed, index)));
      const bool skipped = verdict.kind == Verdict::Kind::kSkip;
      trial.reached[skipped ? "skip/" + verdict.signature : absl::StrCat("oracle/", oracle->name)] =
          1;
      checked |= !skipped;
      MergeJudged(verdict.judged, judged);
      if (!verdict.failed()) continue;
      result.failure = verdict;
      result.oracle = oracle->name;
      break;
    }
    result.Count(c.graph, checked, std::move(trial.reached), judged);
  }
  return result;
}

absl::StatusOr<std::vector<BatchResult>> CaseSource::CheckBatch(Target& target, int64_t first,
                                                                int64_t stride,
                                                                int64_t count) const {
  LS_ASSIGN_OR_RETURN(const OutsideCases cases, OutsideCases::Create(*this, *target.outside()));
  return cases.Check(first, stride, count);
}

}  // namespace lockstep
