load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "oracles",
    srcs = [
        "batch.cc",
        "batch.h",
        "checks.h",
        "compare.cc",
        "equivalence.cc",
        "expectations.cc",
        "expectations.h",
        "from_bytes.cc",
        "judge.cc",
        "meaning.cc",
        "meaning.h",
        "metamorphic.cc",
        "oracle.cc",
        "outside_trials.cc",
        "prober.cc",
        "reference.cc",
        "result_judge.cc",
        "result_judge.h",
        "settings.cc",
        "trial.cc",
    ],
    hdrs = [
        "compare.h",
        "from_bytes.h",
        "judge.h",
        "oracle.h",
        "outside_trials.h",
        "prober.h",
        "trial.h",
        "verdict.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/ir",
        "//compiler/onnx:export",
        "//compiler/onnx:import",
        "//compiler/process",
        "//compiler/reference",
        "//harness/bounds",
        "//harness/generator",
        "//harness/generator:choices",
        "//harness/target",
    ],
)

lockstep_test(
    name = "judge_test",
    srcs = ["judge_test.cc"],
    deps = [
        ":oracles",
        "//compiler/text",
        "//harness/generator",
    ],
)
