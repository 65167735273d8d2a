load("//tools:cc.bzl", "lockstep_library", "lockstep_test")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "oracles",
    srcs = [
        "batch.cc",
        "batch.h",
        "bounded.cc",
        "checks.h",
        "compare.cc",
        "equivalence.cc",
        "from_bytes.cc",
        "metamorphic.cc",
        "oracle.cc",
        "outside_trials.cc",
        "prober.cc",
        "reference.cc",
        "settings.cc",
        "trial.cc",
    ],
    hdrs = [
        "bounded.h",
        "compare.h",
        "from_bytes.h",
        "oracle.h",
        "outside_trials.h",
        "prober.h",
        "trial.h",
        "verdict.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/ir",
        "//compiler/process",
        "//compiler/reference",
        "//harness/bounds",
        "//harness/generator",
        "//harness/generator:choices",
        "//harness/target",
    ],
)

lockstep_test(
    name = "bounded_test",
    srcs = ["bounded_test.cc"],
    deps = [
        ":oracles",
        "//compiler/text",
    ],
)
