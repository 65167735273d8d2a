load("//tools:cc.bzl", "lockstep_library")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "oracles",
    srcs = [
        "checks.h",
        "compare.cc",
        "equivalence.cc",
        "from_bytes.cc",
        "metamorphic.cc",
        "oracle.cc",
        "prober.cc",
        "reference.cc",
        "settings.cc",
        "trial.cc",
    ],
    hdrs = [
        "compare.h",
        "from_bytes.h",
        "oracle.h",
        "prober.h",
        "trial.h",
        "verdict.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/ir",
        "//compiler/process",
        "//compiler/reference",
        "//harness/generator",
        "//harness/generator:choices",
        "//harness/target",
    ],
)
