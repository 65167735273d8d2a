load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "oracles",
    srcs = [
        "batch.cc",
        "checks.cc",
        "checks.h",
        "compare.cc",
        "differences.cc",
        "expectations.cc",
        "from_bytes.cc",
        "judge.cc",
        "meaning.cc",
        "metamorphic.cc",
        "open_graphs.cc",
        "oracle.cc",
        "prober.cc",
        "result_judge.cc",
        "result_judge.h",
        "trial.cc",
        "verdict.cc",
    ],
    hdrs = [
        "batch.h",
        "compare.h",
        "from_bytes.h",
        "judge.h",
        "open_graphs.h",
        "oracle.h",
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
        "//compiler/text",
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
