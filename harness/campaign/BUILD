load("//tools:cc.bzl", "lockstep_library")

package(default_visibility = ["//:harness_users"])

lockstep_library(
    name = "campaign",
    srcs = [
        "campaign.cc",
        "cases.cc",
        "findings.cc",
        "findings.h",
        "run.cc",
        "run_folder.cc",
    ],
    hdrs = [
        "campaign.h",
        "cases.h",
        "run.h",
        "run_folder.h",
    ],
    deps = [
        "//compiler/base",
        "//compiler/gate",
        "//compiler/process",
        "//compiler/workers",
        "//harness/generator",
        "//harness/oracles",
        "//harness/target",
        "//harness/triage",
    ],
)
